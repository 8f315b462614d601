"""The files that the report of a declared search writes, and what `rarefind.open` reads of them."""

import dataclasses
import json
from urllib.parse import unquote

import hist
import numpy as np
import pytest
import uproot
from made_yields import FACTORS, made_yields, masses, write_run

from rarefind.results import open_results
from rarefind.workflow.totals import Totals

EDGES = np.linspace(200, 2200, 21)


def counted(process, region):
    values, weight = masses(process, region)
    return np.histogram(values, [-np.inf, *EDGES, np.inf])[0], weight


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    cuts = {"two <muons>": "count(muons) >= 2"}
    return write_run(tmp_path_factory.mktemp("report"), made_yields(), cuts=cuts)


def test_histograms_have_flow_squared_weights_and_a_label(folder):
    with uproot.open(folder / "histograms.root") as file:
        assert set(file.keys(cycle=False, filter_classname="TH1D")) == {
            *(f"signal/mass/{name}" for name in ("dy", "ttbar", "zprime_1000")),
            *(f"top/mass/{name}" for name in ("dy", "ttbar", "zprime_1000", "data")),
        }
        stored = file["top/mass/dy"]
    entries, weight = counted("dy", "top")
    assert entries[0] > 0
    assert entries[-1] > 0
    np.testing.assert_allclose(stored.values(flow=True), entries * weight)
    np.testing.assert_allclose(stored.variances(flow=True), entries * weight**2)
    np.testing.assert_array_equal(stored.axis().edges(), EDGES)
    assert stored.to_hist().axes[0].label == "m(μμ) [GeV]"
    assert not (folder / "comparable.root").exists()


def test_variations_keep_their_names_and_flow(folder):
    with uproot.open(folder / "variations.root") as file:
        stored = file["signal/mass/ttbar"]
    entries, weight = counted("ttbar", "signal")
    assert stored.axis(0).labels() == list(FACTORS)
    weights = weight * np.array(list(FACTORS.values()))
    np.testing.assert_allclose(stored.values(flow=True)[1:-1], np.outer(weights, entries))
    np.testing.assert_allclose(stored.variances(flow=True)[1:-1], np.outer(weights**2, entries))


def test_results_and_page(folder):
    results = json.loads((folder / "results.json").read_text())
    assert results["cutflow"]["dy"]["two <muons>"] == {
        "events": 12100,
        "yield": 3025,
        "error": 27.5,
    }
    assert results["regions"]["top"]["data"]["yield"] == 3000
    assert results["regions"]["signal"]["dy"] == {"yield": 1500, "error": pytest.approx(375**0.5)}
    assert "data" not in results["regions"]["signal"]
    assert results["variations"]["top"]["dy"]["tune"] == pytest.approx([0.25, -0.2])
    assert (results["blind"], results["limits"], results["trial"]) == (["signal"], {}, False)
    page = (folder / "index.html").read_text("utf-8")
    assert "two &lt;muons&gt;" in page
    assert "count(muons) &gt;= 2" in page
    assert "no subtraction" in page
    assert "top: 3,000 collision events, 3,000 ± 27" in (folder / "summary.txt").read_text("utf-8")
    assert {path.name for path in (folder / "figures").iterdir()} == {
        f"{region}-mass.{suffix}" for region in ("signal", "top") for suffix in ("png", "pdf")
    }


def test_an_opened_run_gives_back_the_yields(folder):
    run, made = open_results(str(folder)), made_yields().histograms["mass"]
    assert list(run.histograms) == ["signal", "top"]
    for region, histograms in run.histograms.items():
        opened = histograms["mass"]
        assert opened.axes.name == ("process", "variation", "value")
        assert ("data" in list(opened.axes["process"])) == (region == "top")
        for process in opened.axes["process"]:
            for variation in FACTORS:
                expected = made[process, region, variation, :].view(flow=True)
                np.testing.assert_array_equal(
                    opened[process, variation, :].view(flow=True), expected
                )
    assert run.cutflow.loc["dy", "two <muons>"].to_list() == [12100, 3025, 27.5]
    assert run.limits.empty
    with pytest.raises(KeyError, match="signal"):
        run.histograms["sr"]


def test_awkward_names_stay_whole_and_distinct(tmp_path):
    backgrounds = ("a/b", "a%2Fb", "a;1", "a:b", "$\\mu", "_x", "μ 日")
    regions = ("../..", "e/μ", "E:μ")
    variables = {"m": hist.axis.Variable([200, 300, 1000, np.inf], name="value")}
    yields = made_yields(backgrounds, (), regions, (), has_data=False, variables=variables)
    folder = write_run(tmp_path, yields)
    with uproot.open(folder / "histograms.root") as file:
        keys = file.keys(cycle=False, filter_classname="TH1D")
    assert {tuple(map(unquote, key.split("/"))) for key in keys} == {
        (region, "m", process) for region in regions for process in backgrounds
    }
    assert len({path.name.casefold() for path in folder.glob("figures/*.png")}) == len(regions)
    opened = open_results(folder).histograms["e/μ"]["m"]
    assert tuple(opened.axes["process"]) == backgrounds
    assert opened.axes["value"].edges.tolist() == [200, 300, 1000, np.inf]


def test_simulation_that_the_data_lack_is_set_apart(tmp_path):
    yields = made_yields(varied=False)
    less = yields.histograms["mass"] * 0.5
    folder = write_run(tmp_path, dataclasses.replace(yields, comparable={"mass": less}))
    with uproot.open(folder / "histograms.root") as whole:
        assert whole["top/mass/dy"].values(flow=True).sum() == 1500
    with uproot.open(folder / "comparable.root") as part:
        assert part["top/mass/dy"].values(flow=True).sum() == 750
    assert "Do not compare the data of top" in (folder / "index.html").read_text("utf-8")
    assert "3,000 ±" not in (folder / "summary.txt").read_text("utf-8").splitlines()[1]
    assert not (folder / "variations.root").exists()


def test_blind_data_alone_give_no_figure_and_losses_come_first(tmp_path):
    yields = made_yields((), (), ("signal",), varied=False)
    totals = Totals(9, float("nan"), 9, 0.5, {"bad.root": "It is cut short."}, is_trial=True)
    folder = write_run(tmp_path, dataclasses.replace(yields, totals={"data": totals}))
    assert not list(folder.glob("figures/*"))
    assert (folder / "summary.txt").read_text("utf-8").startswith("Trial run")
    results = json.loads((folder / "results.json").read_text())
    assert results["datasets"]["data"]["sum_weights"] is None
    assert results["skipped_files"][0]["file"] == "bad.root"
    assert not open_results(folder).histograms
