"""Whole bump hunts, on files written here and on real collisions."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pyhf
import pytest
import uproot

import rarefind
from rarefind.processors.errors import InputError
from rarefind.workflow.analysis.fitting.showing import figures

MANUAL = Path(__file__).parents[2] / "docs" / "declared" / "bump-hunt.md"
LUMINOSITY, XSEC = 1000, 0.2
PEAKS = {"width": 0.02, "masses": [150, 200]}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """The data hold 20,000 smooth events, and a peak of 300 at 200 that `known` simulates."""
    folder, rng = tmp_path_factory.mktemp("bumps"), np.random.default_rng(5)

    def dataset(name, masses, **metadata):
        with uproot.recreate(folder / f"{name}.root") as file:
            file.mktree("Events", {"m": "float64"}).extend({"m": masses})
        return {"files": [str(folder / f"{name}.root")], "metadata": metadata}

    def smooth(count):
        return 100 + rng.exponential(70, count)

    return {
        "collisions": dataset(
            "data", np.append(smooth(20_000), rng.normal(200, 4, 300)), isMC=False
        ),
        "smooth": dataset("smooth", smooth(100_000), xsec=20),
        "known": dataset("known", rng.normal(200, 4, 20_000), xsec=0.15),
        "z150": dataset("z150", rng.normal(150, 3, 40_000), xsec=XSEC, process="z", mass=150),
    }


def hunt(folder, datasets, names, bump, *, unblind=True, fit=None, **settings):
    search = {
        "variables": {"mass": {"value": "events.m", "bins": [100, 100, 300]}},
        "fit": {
            "variables": {"all": "mass"},
            "bump": {"function": "exponential", **bump},
            **(fit or {}),
        },
        **settings,
    }
    listing = {name: datasets[name] for name in names.split()}
    return rarefind.run(search, datasets=listing, out=folder, unblind=unblind, executor="iterative")


def pyhf_cls(run, name, mu):
    workspace = pyhf.Workspace(json.loads((run.folder / "workspaces" / f"{name}.json").read_text()))
    model = workspace.model()
    return pyhf.infer.hypotest(mu, workspace.data(model), model, return_expected=True)


@pytest.fixture(scope="module")
def plain(datasets, tmp_path_factory):
    bump = {**PEAKS, "window": 0.2}
    return hunt(tmp_path_factory.mktemp("plain"), datasets, "collisions", bump)


def test_data_alone_give_limits_on_events_and_find_the_peak(plain):
    results = plain.results
    assert (results["bump"]["quantity"], set(plain.limits.unit)) == ("events", {"events"})
    assert results["bump"]["functions"]["peak_200"]["signal_events"] == pytest.approx(300, abs=100)
    assert results["bump"]["functions"]["peak_150"]["range"] == [120, 180]
    overall, local = results["fit"]["global_significance"], results["limits"]["peak_200"]
    assert overall["point"] == "peak_200"
    assert local["local_significance"]["significance"] > 5
    assert overall["p_value"] == pytest.approx(2 * local["local_significance"]["p_value"], rel=0.01)
    assert {"limits", "p-values", "fit-peak_200"} <= {
        p.stem for p in plain.folder.glob("figures/*")
    }


def test_pyhf_gives_the_same_limit(plain):
    limit = plain.limits.loc["peak_150"]
    assert float(pyhf_cls(plain, "peak_150", limit.observed)[0]) == pytest.approx(0.05, rel=0.02)
    assert float(pyhf_cls(plain, "peak_150", limit.expected)[1]) == pytest.approx(0.05, rel=0.02)


def test_a_dataset_and_a_peak_of_its_shape_give_one_limit(plain, datasets, tmp_path):
    settings = {"luminosity": LUMINOSITY}
    peak = hunt(tmp_path, datasets, "collisions", {**PEAKS, "window": 0.2}, **settings)
    assert peak.results["bump"]["quantity"] == "cross-section times acceptance"
    assert list(peak.limits.observed * LUMINOSITY) == pytest.approx(
        list(plain.limits.observed), 1e-3
    )
    limit = peak.limits.observed["peak_150"]
    assert float(pyhf_cls(peak, "peak_150", limit)[0]) == pytest.approx(0.05, rel=0.02)

    run = hunt(
        tmp_path,
        datasets,
        "collisions z150",
        {"window": 0.2},
        processes={"signal": "z"},
        **settings,
    )
    assert run.limits.observed["z150"] == pytest.approx(limit, rel=0.03)
    assert float(pyhf_cls(run, "z150", run.limits.observed["z150"] / XSEC)[0]) == pytest.approx(
        0.05, rel=0.02
    )


def test_a_bad_fit_gives_no_observed_limit_until_the_background_is_added(datasets, tmp_path):
    bump = {"width": 0.02, "masses": [150, 250], "order": 1}
    bad = hunt(tmp_path, datasets, "collisions", bump)
    assert bad.limits.observed.isna().all()
    assert sum(bool(limit["local_significance"]) for limit in bad.results["limits"].values()) == 1
    assert "do not describe the data" in (tmp_path / "summary.txt").read_text("utf-8")
    bump |= {"peaking": "known", "order": None, "spurious_signal": "simulation"}
    good = hunt(
        tmp_path,
        datasets,
        "collisions smooth known",
        bump,
        fit={"free": "known"},
        luminosity=LUMINOSITY,
    )
    function = good.results["bump"]["functions"]["peak_150"]
    assert function["order"] == 1
    assert function["goodness_of_fit"] > 0.01
    assert 0 < function["spurious_signal"] < 60
    assert good.limits.observed.notna().all()


def test_a_blind_hunt_uses_no_collision(datasets, tmp_path):
    nothing = hunt(tmp_path / "a", datasets, "collisions", PEAKS, unblind=False)
    assert nothing.limits.expected.isna().all()
    assert "needs --unblind" in (nothing.folder / "summary.txt").read_text("utf-8")
    bump = {**PEAKS, "spurious_signal": 0}
    blind, simulated = (
        hunt(tmp_path / "b", datasets, names, bump, unblind=False, luminosity=LUMINOSITY).limits
        for names in ("collisions smooth", "smooth")
    )
    assert blind.observed.isna().all()
    assert list(blind.expected) == list(simulated.expected)
    # With a known background the limit would be 1.96 sqrt(2 sqrt(pi) sigma b) events.
    known = 1.96 * np.sqrt(2 * np.sqrt(np.pi) * 3 * 20_000 / 70 * np.exp(-50 / 70))
    assert 1 < blind.expected["peak_150"] * LUMINOSITY / known < 1.15


@pytest.mark.parametrize(
    ("bump", "fit", "message"),
    [
        ({}, {}, "needs a signal"),
        ({"width": 0.02}, {}, "either masses"),
        ({"width": 2, "masses": [150]}, {}, "0.3"),
        ({"width": 1e-5, "scan": [110, 290]}, {}, "the limit is 1,000"),
        ({"width": 0.02, "masses": [50]}, {}, "not inside the fitted range"),
        ({"width": 0.001, "masses": [150], "window": 0.01}, {}, "finer bins"),
        ({**PEAKS, "function": "dijet"}, {}, "sqrt_s"),
        ({**PEAKS, "peaking": "top"}, {}, "no simulated background 'top'"),
        ({**PEAKS, "spurious_signal": "simulation"}, {}, "no simulated smooth background"),
        (PEAKS, {"overflow": True}, "overflow does not act"),
        (PEAKS, {"binning": "auto"}, "needs its bins"),
    ],
)
def test_mistakes_are_refused_before_any_work(datasets, tmp_path, bump, fit, message):
    with pytest.raises(InputError, match=message):
        hunt(tmp_path, datasets, "collisions", bump, fit=fit)
    assert not (tmp_path / "stages").exists()


def test_real_dimuons(reference_data, tmp_path):
    search = tomllib.loads(
        re.findall(r"```toml\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[0]
    )
    files = {"files": [str(reference_data / "cms-dimuon-2012.root")], "metadata": {"isMC": False}}
    options = {
        "datasets": {"muons": files},
        "out": tmp_path,
        "unblind": True,
        "executor": "iterative",
    }
    search["fit"]["bump"] = {"width": 0.015, "masses": [15, 25, 50], "window": 0.25}
    limits = rarefind.run(search, **options).limits
    assert (
        (limits.minus_2_sigma < limits.observed) & (limits.observed < limits.plus_2_sigma)
    ).all()

    search["variables"]["mass"]["bins"] = [60, 3.3, 4.3]
    search["fit"]["bump"] = {"width": 0.01, "masses": [3.55, 3.686, 3.9]}
    excess = rarefind.run(search, **options).results["fit"]["global_significance"]
    assert excess["point"] == "peak_3.686"  # The ψ(2S).
    assert excess["significance"] > 8


def test_a_peaks_mass_has_the_unit_of_the_variable(datasets, tmp_path, monkeypatch):
    labels, draw = [], figures.panels

    def noted(title, along, *scales):
        labels.append(along.label)
        return draw(title, along, *scales)

    monkeypatch.setattr(figures, "panels", noted)
    variables = {"mass": {"value": "events.m", "bins": [100, 100, 300], "unit": "MeV"}}
    hunt(tmp_path, datasets, "collisions", {**PEAKS, "window": 0.2}, variables=variables)
    assert labels == ["Mass [MeV]"] * 2
