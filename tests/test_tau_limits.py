"""When the W' search gives a limit, on toy files whose yields are known."""

import json

import awkward as ak
import numpy as np
import pytest
import uproot
import yaml
from toy_wprime import LUMINOSITY, arguments, falling, jets, peak, saved_by, signals, taus

W_XSEC, QCD_XSEC, SIZE = 0.05, 0.01, 1500
EXPECTED = round(LUMINOSITY * (W_XSEC + QCD_XSEC))
VARIATION = '[[variations.weights]]\nname = "more"\nup = "nudge"\nprocesses = ["qcd"]\n'


def multijet(pt, first, xsec, **more):
    nudge = np.full(len(pt), 1.01, np.float32)
    return jets(pt, first, nudge=nudge, **more), {"process": "qcd", "xsec": xsec}


def collisions(pt):
    return taus(pt, 10**7, is_data=True)


@pytest.fixture(scope="module")
def search(rarefind, tmp_path_factory):
    """Run with more datasets, or with collision data of these tau momenta."""
    base = signals((400, 2000, 4000)) | {
        "w_taunu": (taus(falling(SIZE, 1), 10**5, boson=1500), {"xsec": W_XSEC}),
        "qcd": multijet(falling(SIZE, 2), 2 * 10**5, QCD_XSEC),
    }

    def run(data=None, *options, **more):
        folder = tmp_path_factory.mktemp("toy")
        if data is not None:
            more["data"], options = (collisions(data), {"isMC": False}), (*options, "--unblind")
        finished = rarefind(*arguments(folder, base | more, VARIATION), *options)
        return folder / "run", finished.stdout

    return run


def limit_stage(search, data=None, **more):
    return saved_by(search(data, "--until", "limit", **more)[0].parent, "limit")


def expected_limit(saved):
    return saved["estimators"]["mt"]["limits"]["4000"]["expected"][2]


@pytest.fixture(scope="module")
def plain(search):
    return limit_stage(search)


def test_a_deficit_gives_no_observed_limit_anywhere(search, plain):
    folder, headline = search(falling(EXPECTED // 3, 3))
    assert "No observed limit" in headline
    assert "does not describe the data" in (folder / "index.html").read_text(encoding="utf-8")
    results = json.loads((folder / "results.json").read_text())
    assert results["goodness_of_fit"]["mt"] < 1e-3
    for name, by_pole in results["estimators"].items():
        assert results["reach"][name]["observed"] is None
        assert all(figures["observed"] is None for figures in by_pole.values())
    assert results["estimators"]["mt"]["4000"]["limit"] == pytest.approx(expected_limit(plain))
    tables = [path.read_text() for path in folder.glob("hepdata/*/*.yaml")]
    assert len(tables) == 6
    assert not any("observed" in table for table in tables)
    workspace = json.loads((folder / "workspaces" / "mt-4000.json").read_text())
    assert workspace["measurements"][0]["name"].endswith("_blind")


def test_a_deficit_just_below_the_fit_gives_no_observed_limit(search):
    pt = falling(EXPECTED, 3)
    saved = limit_stage(search, pt[pt > 380])
    assert saved["goodness_of_fit"]["mt"] > 0.01
    assert saved["goodness_of_fit"]["sideband"] < 1e-3
    assert saved["estimators"]["mt"]["limits"]["4000"]["observed"] is None


@pytest.mark.parametrize("mass", [3000, 4000])
def test_a_signal_at_a_pole_or_between_two_is_no_failure(search, mass):
    saved = limit_stage(search, np.concatenate([falling(EXPECTED, 3), peak(60, mass, 4)]))
    assert saved["no_observed_limit"] is None
    assert saved["estimators"]["mt"]["limits"]["4000"]["observed"] > expected_limit(saved)


@pytest.fixture(scope="module")
def unblinded(search):
    return search(falling(EXPECTED, 3))


def test_data_like_the_simulation_are_fitted(unblinded):
    folder, headline = unblinded
    assert "Observed limits" in headline
    results = json.loads((folder / "results.json").read_text())
    figures = results["estimators"]["mt"]["4000"]
    assert figures["limit_bands"][0] < figures["observed"] < figures["limit_bands"][4]
    data = collisions(falling(EXPECTED, 3))
    mt = 2 * np.sqrt(ak.to_numpy(data["Tau"].pt[:, 0]) * data["MET_pt"]) * np.sin(3 / 2)
    counted = np.histogram(mt, [*results["fit_bins"]["mt"], np.inf])[0]
    workspace = json.loads((folder / "workspaces" / "mt-4000.json").read_text())
    assert workspace["observations"][0]["data"] == counted.tolist()
    table = yaml.safe_load((folder / "hepdata" / "4000" / "limit.yaml").read_text())
    assert len(table["dependent_variables"][0]["values"]) == 6


def test_a_pole_below_the_fit_is_named_and_costs_no_other_its_limit(unblinded):
    folder, headline = unblinded
    assert "No limit at 0.4 TeV" in headline
    by_pole = json.loads((folder / "results.json").read_text())["estimators"]["symmetric"]
    assert [figures["limit"] is None for figures in by_pole.values()] == [True, False, False]


def test_the_histograms_hold_their_sums_of_squared_weights(unblinded):
    """All events of a toy sample have one weight, and three quarters of them are measured."""
    w, qcd = (LUMINOSITY * xsec / (0.75 * SIZE) for xsec in (W_XSEC, QCD_XSEC))
    with uproot.open(unblinded[0] / "histograms.root") as file:
        for name, weight in {"w_taunu": w, "qcd": qcd, "data": 1}.items():
            histogram = file[f"mt/{name}"]
            assert histogram.values().sum() > 1000
            np.testing.assert_allclose(histogram.variances(), weight * histogram.values())
        w_events, qcd_events = (file[f"mt/{name}"].values() for name in ("w_taunu", "qcd"))
    with uproot.open(unblinded[0] / "variations.root") as file:
        background, signal = (file[f"mt/{name}"].to_hist() for name in ("background", "4000"))
    squares = w * w_events + 1.01**2 * qcd * qcd_events
    np.testing.assert_allclose(background["more_up", :].variances(), squares, rtol=1e-6)
    per_fb = LUMINOSITY / 1000 / (0.75 * 300)
    np.testing.assert_allclose(signal.variances(), per_fb * signal.values())


def slice_without_met(size, pt, xsec):
    return multijet(np.full(size, pt), 3 * 10**5, xsec, MET_pt=np.full(size, 20, np.float32))


def test_a_slice_without_a_selected_event_carries_the_weight_of_one(search, plain):
    xsec = 0.05
    saved = limit_stage(search, hard=slice_without_met(200, 2000.0, xsec))
    errors = saved["estimators"]["mt"]["unseen"]["hard"]
    assert max(errors) == pytest.approx(LUMINOSITY * xsec / (0.75 * 200))
    assert expected_limit(saved) > 1.2 * expected_limit(plain)


def test_a_slice_whose_one_event_outweighs_the_background_stops_the_limit(search):
    _, headline = search(hard=slice_without_met(200, 2000.0, 1000))
    assert "No limit: Dataset 'hard' has too few selected events" in headline


def test_a_slice_that_cannot_reach_the_fit_changes_nothing(search, plain):
    saved = limit_stage(search, soft=slice_without_met(5, 100.0, 1e6))
    assert expected_limit(saved) == pytest.approx(expected_limit(plain))
