"""The search from end to end, on the embedded data."""

import json
import re
import shutil

import numpy as np
import pyhf
import pytest
import uproot
from hepdata_validator.full_submission_validator import FullSubmissionValidator
from spreading import contents, selected

from rarefind.analyses.ds_gamma import SEARCH, paper
from rarefind.analyses.ds_gamma.counting import UNIT, expected_limit
from rarefind.analyses.ds_gamma.decay import Signal
from rarefind.analyses.ds_gamma.settings import Limit
from rarefind.analyses.ds_gamma.taggers import NAMES
from rarefind.processors.files import inspect, read_file
from rarefind.stats.toys import Toys
from rarefind.workflow.embedded import read_listing
from rarefind.workflow.wording import scientific

EMBEDDED = SEARCH.demo_datasets.parent
QUICK = "".join(
    f"[{section}]\nepochs = 1\nbatch_size = 128\ntrees = 20\n"
    for section in ("training", "transformer.training")
)


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def embedded_datasets():
    return read_listing(SEARCH.demo_datasets)


@pytest.fixture(scope="module")
def demo(demo_folder):
    return demo_folder / "ds-gamma"


@pytest.fixture(scope="module")
def own_search(rarefind, stock_delphes, tmp_path_factory):
    """Run the search on the skims, a stock Delphes file, and a skim that stands in for data."""
    folder = tmp_path_factory.mktemp("own")
    datasets = embedded_datasets()
    datasets["more <b>signal</b>"] = {
        "files": {str(stock_delphes): "Delphes"},
        "metadata": {"process": "ds_gamma"},
    }
    shutil.copy(EMBEDDED / "ds_gamma.root", folder / "collisions.root")
    datasets["collisions"] = {"files": ["collisions.root"], "metadata": {"isMC": "False"}}
    (folder / "sets.json").write_text(json.dumps(datasets))
    unsmeared = "[inputs]\nimpact_parameters = false\n"  # As a stock file is.
    # At so low a luminosity the mass fit would take toys, for many minutes.
    limit = '[limit]\nluminosity = 0.5\nmethod = "asymptotic"\n'
    (folder / "quick.toml").write_text(QUICK + unsmeared + limit)

    def run(name, *options):
        files = ["--datasets", folder / "sets.json", "--config", folder / "quick.toml"]
        finished = rarefind("ds-gamma", *files, "--out", folder / name, *options)
        return folder / name, finished

    return run


def test_the_papers_numbers_give_its_limit():
    visible = np.dot(Signal().xsecs, [paper.EFFICIENCY_W_PLUS, paper.EFFICIENCY_W_MINUS])
    ours = expected_limit(Limit(), Toys(), paper.LUMINOSITY * visible, paper.BACKGROUND)
    assert ours == pytest.approx(2.87e-4, rel=0.02)


def test_the_embedded_data_stay_small():
    assert sum(path.stat().st_size for path in EMBEDDED.iterdir()) <= 12e6


def test_the_demo_trains_useful_taggers(demo):
    taggers = results_in(demo)["taggers"]
    assert set(NAMES) <= set(taggers)
    for name in NAMES:
        figures = taggers[name]
        assert (0.89 if name == "cnn" else 0.93) < figures["auc"] < 0.985
        assert figures["auc"] == pytest.approx((figures["auc_gluon"] + figures["auc_quark"]) / 2)
        assert figures["auc_gluon"] > figures["auc_quark"]
        assert figures["eff_at_1000_error"] is None  # Too few jets, so a bound.


def test_impact_parameters_help_in_every_bin_of_pt(demo):
    results = results_in(demo)
    assert results["taggers"]["transformer"]["auc"] > results["taggers"]["combined"]["auc"]
    assert len(results["by_pt"]) == 5
    for each in results["by_pt"]:
        assert each["taggers"]["bdt_impact"]["auc"] > each["taggers"]["bdt"]["auc"]
        assert 0 < each["taggers"]["transformer"]["auc_error"] < 0.02
    assert "Transformer, with impact parameters" in (demo / "summary.txt").read_text("utf-8")


def test_the_demos_limit_is_pyhfs_for_its_workspace_and_yields(demo):
    limit = results_in(demo)["limit"]
    workspace = pyhf.Workspace(json.loads((demo / "workspace.json").read_text()))
    model, poi = workspace.model(), limit["counting"] / UNIT
    bounds = [(0, 10 * poi), *model.config.suggested_bounds()[1:]]
    assert model.config.poi_index == 0
    pyhf.set_backend("numpy", "minuit")
    try:
        assert pyhf.infer.hypotest(
            poi, workspace.data(model), model, par_bounds=bounds
        ) == pytest.approx(0.05, rel=0.02)
    finally:
        pyhf.set_backend("numpy", "scipy")
    chosen = limit["chosen"]
    efficiency = chosen["efficiency"]
    signal = 1000 * (111_700 * efficiency["W+"][0] + 83_000 * efficiency["W−"][0])
    background, error = chosen["background"]
    known = 1.96 * np.hypot(background**0.5, 0.005 * background) / signal
    assert limit["counting_known_background"] == pytest.approx(known, rel=0.03)
    assert limit["counting"] == pytest.approx(np.hypot(known, 1.96 * error / signal), rel=0.04)
    assert limit["counting"] == chosen["expected"][0] > 20 * known
    assert scientific(limit["counting"]) in (demo / "summary.txt").read_text("utf-8")
    assert background == pytest.approx(sum(value for value, _ in chosen["by_process"].values()))
    assert chosen["background_without_qg"][0] < background
    assert (limit["observed"], limit["method"]) == (None, "asymptotic")


def test_the_mass_fit_takes_only_the_signal_and_the_peaks_from_simulation(demo):
    limit = results_in(demo)["limit"]
    fit, spec = limit["shape_fit"], json.loads((demo / "fit" / "workspace.json").read_text())
    for channel in spec["channels"]:
        for sample in channel["samples"][2:]:
            assert {each["type"] for each in sample["modifiers"]} <= {"shapefactor", "normfactor"}
    signal, background = (
        np.array([each[key] for each in fit["regions"]]) for key in ("signal", "background")
    )
    assert fit["error"] > fit["statistical"] > 1.1 * np.sum(signal**2 / background) ** -0.5
    assert limit["shape"] == pytest.approx(1.96 * fit["error"], rel=0.06)
    assert max(map(abs, fit["fakes"].values())) <= 1.01
    counting = limit["counting_transformer"]["expected"][0]
    assert limit["gains"]["tagger"] == pytest.approx(limit["counting"] / counting)
    assert limit["gains"]["fit"] == pytest.approx(counting / limit["shape"])
    assert limit["sculpting"]["transformer"][0]["p_value"] > 0.001
    assert FullSubmissionValidator().validate(directory=str(demo / "fit" / "hepdata"))


def test_yields_are_cross_section_times_luminosity(demo):
    results = results_in(demo)
    assert results["datasets"]["ds_gamma"]["events"] == 180_000
    for process in ("qcd", "gamma_jet"):
        xsec = sum(
            each["xsec"] for each in results["datasets"].values() if each["process"] == process
        )
        assert results["cutflow"]["backgrounds"][process][0] == pytest.approx(1000 * xsec, rel=0.1)


def test_the_run_folder_is_complete_and_its_page_self_contained(demo):
    html = (demo / "index.html").read_text(encoding="utf-8")
    figures = {
        "inputs",
        "images",
        "learning",
        "roc",
        "scores",
        "by_pt",
        "importance",
        "mass",
        "cls",
        "pulls",
        "impacts",
    }
    for suffix in ("png", "pdf"):
        assert figures <= {path.stem for path in demo.glob(f"figures/*.{suffix}")}
    assert html.count('src="data:image/png') == len(list(demo.glob("figures/*.png")))
    assert not re.search(r'(src|href)="(?!data:|#)', html)
    assert 'href="ds-gamma/index.html"' in (demo.parent / "index.html").read_text(encoding="utf-8")
    assert {path.suffix for path in (demo / "models").iterdir()} == {
        ".json",
        ".safetensors",
        ".ubj",
    }
    assert json.loads((demo / "provenance.json").read_text())["packages"]["torch"].startswith(
        "2.13.0"
    )
    assert FullSubmissionValidator().validate(directory=str(demo / "hepdata"))
    with uproot.open(demo / "histograms.root") as file:
        window = file["mass/backgrounds/qcd"].values()[10:20].sum()
    assert window == pytest.approx(results_in(demo)["limit"]["chosen"]["by_process"]["qcd"][0])


def test_the_histograms_errors_are_those_of_the_simulated_events(demo):
    results = results_in(demo)
    chosen = results["limit"]["chosen"]
    with uproot.open(demo / "histograms.root") as file:
        for name in ("z_ee", "z_tautau"):
            error = file[f"mass/backgrounds/{name}"].variances()[10:20].sum() ** 0.5
            assert error == pytest.approx(chosen["by_process"][name][1], rel=0.25)
        signal, scores = file["mass/signal"].to_hist()[10:20].sum(), file["scores/bdt/signal"]
        # The signal's events have equal weights, so a sum of squares gives their number.
        assert 1 / scores.variances().sum() == pytest.approx(results["test_jets"]["signal"])
    value, error = chosen["efficiency"]["W+"]
    assert 0.6 * error / value < signal.variance**0.5 / signal.value < error / value


def test_a_runs_settings_file_repeats_it_and_a_change_redoes_only_the_limit(
    demo, rarefind, tmp_path
):
    folder = shutil.copytree(demo, tmp_path / "copy")
    assert (
        "..."
        not in rarefind("ds-gamma", "--config", demo / "settings.toml", "--out", folder).stderr
    )
    config = tmp_path / "low.toml"
    config.write_text("[limit]\nluminosity = 0.002\ntoys = 1000\n")
    log = rarefind("ds-gamma", "--config", config, "--out", folder).stderr
    assert re.findall(r"^(\S+) \.\.\.", log, re.MULTILINE) == ["limit", "fit", "report"]
    assert results_in(folder)["limit"]["method"] == "toys"
    assert "count instead" in results_in(folder)["limit"]["shape_fit"]["unavailable"]
    assert "CLs with toys" in (folder / "summary.txt").read_text(encoding="utf-8")


def test_all_executors_give_the_same_result(own_search, cluster):
    """The two Dask executors differ only in ``select``, so one of them stops there."""
    folder, _ = own_search("futures", "--workers", 2, "--until", "fit")
    options = ("--executor", "dask-awkward", "--scheduler", cluster, "--chunk-size", 3000)
    remote, _ = own_search("driver-only", *options, "--until", "fit")
    local, _ = own_search("dask", "--executor", "dask", "--chunk-size", 5000, "--until", "select")
    saved = contents(folder, "stages/*/output.json", "**/workspace.json")
    assert (folder / "workspace.json").exists()
    assert contents(remote, "stages/*/output.json", "**/workspace.json") == saved
    assert contents(remote, "models/*") == contents(folder, "models/*") != {}
    assert selected(local) == selected(remote) == selected(folder)


@pytest.mark.usefixtures("cluster")  # To share the run above.
def test_data_stay_blind_until_asked(own_search):
    folder, finished = own_search("futures")
    blind, page = results_in(folder), (folder / "index.html").read_text(encoding="utf-8")
    workspace = json.loads((folder / "workspace.json").read_text())
    assert "blinded" in finished.stdout
    assert "<b>" not in page
    assert blind["limit"]["observed"] is None
    assert len(blind["cutflow"]["data"]) == 3
    assert workspace["observations"][0]["data"] == [blind["limit"]["chosen"]["background"][0]]
    assert "observed" not in (folder / "hepdata" / "limit.yaml").read_text()

    opened = results_in(own_search("futures", "--unblind")[0])
    entries = len(read_file(inspect(str(EMBEDDED / "ds_gamma.root"), None))["weight"])
    assert opened["cutflow"]["data"][0] == entries  # Not split, and not weighted.
    workspace = json.loads((folder / "workspace.json").read_text())
    observations = [each["data"][0] for each in workspace["observations"]]
    assert observations == [opened["cutflow"]["data"][-1], blind["limit"]["sidebands"]["observed"]]
    assert "staterror" in json.dumps(workspace)
    assert opened["limit"]["chosen"] == blind["limit"]["chosen"]
    assert (
        opened["limit"]["observed"] > opened["limit"]["with_data"]["expected"][4]
    )  # These "data" are signal.


@pytest.fixture(scope="module")
def taggers_only(rarefind, tmp_path_factory):
    """Run on the tagger's samples alone, with a single input and two histograms of a variable."""
    folder = tmp_path_factory.mktemp("taggers")
    datasets = {name: embedded_datasets()[name] for name in ("ds_gamma", "qq", "gg")}
    (folder / "sets.json").write_text(json.dumps(datasets))
    (folder / "quick.toml").write_text(
        'histograms = [{variable = "pt", bins = 4, min = 0, max = 80},'
        ' {variable = "pt", min = 0, max = 300}]\n'
        f'{QUICK}[jets]\nmin_pt = 40\n[inputs]\nobservables = ["width"]\n'
    )
    files = ["--datasets", folder / "sets.json", "--config", folder / "quick.toml"]
    return folder / "out", rarefind(
        "ds-gamma", *files, "--executor", "iterative", "--out", folder / "out"
    )


def test_without_the_limits_backgrounds_there_is_a_message_and_no_number(taggers_only):
    folder, finished = taggers_only
    assert "No limit: No dataset has the process 'gamma_jet' or 'qcd' or 'z_ee'" in finished.stdout
    assert results_in(folder)["limit"]["counting"] is None


def test_a_config_chooses_the_inputs_and_adds_histograms(taggers_only):
    folder, _ = taggers_only
    assert (folder / "figures" / "histograms.png").exists()
    with uproot.open(folder / "histograms.root") as file:
        assert file["inputs"].keys(recursive=False, cycle=False) == ["width"]
        coarse, fine = (file[f"histograms/{name}/signal"].values() for name in ("pt", "pt_2"))
    assert list(coarse[:2]) == [0, 0]  # Below the cut on pT.
    assert coarse.sum() == pytest.approx(1)
    assert coarse[2] == pytest.approx(fine[4:6].sum())


def without_photons(folder):
    with uproot.recreate(folder / "bare.root") as file:
        file.mktree("Delphes", {"Event.Number": "int64"})
    return {"qq": ["bare.root"]}


def not_root(folder):
    (folder / "text.root").write_text("not ROOT " * 100)
    return {"qq": ["text.root"]}


@pytest.mark.parametrize(
    ("change", "config", "message"),
    [
        (lambda _: {"qq": ["nowhere.root"]}, "", "there is no file nowhere.root"),
        (without_photons, "", r"bare\.root: The tree has no branch Jet\.PT"),
        (not_root, "", r"text\.root: This is not a ROOT file"),
        (
            lambda _: {"qq": {"files": [str(EMBEDDED / "qq.root")], "treename": "Events"}},
            "",
            "no tree named Events.*Skim",
        ),
        (
            lambda _: {
                "qq": {"files": [str(EMBEDDED / "qq.root")], "metadata": {"process": "qdc"}}
            },
            "",
            "'qdc'. Did you mean 'qcd'",
        ),
        (lambda _: {"z_ee": [str(EMBEDDED / "z_ee.root")]}, "", "'z_ee' needs 'xsec'"),
        (
            lambda _: {
                "qcd_pt100": {
                    "files": [str(EMBEDDED / "qcd_pt100.root")],
                    "metadata": {"process": "qcd", "xsec": 1.657e6, "filter_efficiency": 0.1},
                }
            },
            "",
            "'qcd_pt100' has passed a generator's filter",
        ),
        (lambda _: {}, "[limit]\nluminosty = 1", "'limit.luminosty'. Did you mean 'luminosity'"),
        (lambda _: {}, "--unblind", "needs a dataset of collision data"),
        (
            lambda _: {
                "z_ee": {"files": [str(EMBEDDED / "z_ee.root")], "metadata": {"isMC": False}}
            },
            "--unblind",
            "set limit.luminosity",
        ),
        (lambda _: {}, "[jet]\nmin_pt = 1", "'jet'. Did you mean 'jets'"),
        (lambda _: {}, "[jets]\nmin_pt = -1", "jets.min_pt = -1"),
        (lambda _: {}, "[jets]\nmin_pt = 2,5", "not valid TOML.*line 2"),
    ],
)
def test_mistakes_are_named_before_any_processing(refusal, tmp_path, change, config, message):
    (tmp_path / "sets.json").write_text(json.dumps(embedded_datasets() | change(tmp_path)))
    (tmp_path / "config.toml").write_text(config)
    option = [config] if config.startswith("--") else ["--config", tmp_path / "config.toml"]
    files = ["--datasets", tmp_path / "sets.json", *option]
    assert re.search(
        message, refusal("ds-gamma", *files, "--executor", "iterative", "--out", tmp_path / "out")
    )
    assert not [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.arrow")]
