"""What enters a declared fit: bins, variations, and backgrounds from data."""

import numpy as np
import pytest
from fit_yields import XSEC, fitted, histogram, search
from scipy.stats import norm

from rarefind.processors.errors import InputError
from rarefind.stats.smoothing import smoothed
from rarefind.workflow.analysis.fitting.model.templates import Templates

ONE_REGION = {"variables": {"sr": "mass"}}
Z95 = norm.isf(0.025)


def templates(events, fit, **options):
    declaration, _, yields = search(events, ONE_REGION | fit, **options)
    return Templates(yields, declaration.fit, dict.fromkeys(yields.signals, "zprime"))


def component(made, process, region="sr"):
    return made.component(process, region, "mass", made.binning(region, "mass"))


@pytest.mark.parametrize(
    ("fit", "events", "outside"),
    [
        ({}, [400, 200, 100, 50], 0.5),
        ({"overflow": True}, [400, 200, 100, 57], 0.1),
        ({"underflow": True, "binning": {"sr": [100, 200, 400]}}, [609, 150], 0.4),
        ({"binning": {"sr": [100, 300]}}, [300], 0.75),
        ({"binning": {"sr": "count"}}, [766], 0),
    ],
)
def test_bins_and_the_signal_outside_them(tmp_path, fit, events, outside):
    flow = {("b", "sr"): (9, 7), ("z1", "sr"): (2, 8)}
    processes = {"b": {"sr": [400, 200, 100, 50]}, "z1": {"sr": [1, 2, 3, 4]}}
    result = fitted(tmp_path, processes, ONE_REGION | fit, flow=flow)
    assert result.regions[0].backgrounds["b"] == events
    assert result.limits["z1"].signal_outside == pytest.approx(outside)


@pytest.mark.parametrize("data", [[0] * 7, [9, 9, 9, 9, 9, 9, 99]])
def test_automatic_bins_hold_25_simulated_events_whatever_the_data(data):
    events = {"b": {"sr": [3, 80, 30, 20, 10, 4, 1]}, "data": {"sr": data}}
    made = templates(events, {"binning": "auto"}, weights={"b": 1}, unblind=True)
    assert made.binning("sr", "mass").edges.tolist() == [0, 200, 300, 700]


def test_an_empty_bin_allows_for_one_simulated_event(tmp_path):
    events = {"b": {"sr": [400, 0, -1]}, "z1": {"sr": [0, 5, 0]}, "data": {"sr": [400, 2, 0]}}
    result = fitted(tmp_path, events, ONE_REGION, weights={"b": 1}, unblind=True)
    # Two events against 0 ± 1 are fitted with b = 1, so q0 = 2 (2 ln 2 - 1) + 1.
    significance = result.limits["z1"].local_significance.significance
    assert significance == pytest.approx(np.sqrt(4 * np.log(2) - 1), rel=0.01)
    assert "zero or negative in 1 of 3 bins (from mass = 100)" in result.notes[0]


def test_the_signals_simulation_counts_where_the_limit_comes_from(tmp_path):
    def limit(name, weight):
        events = {"b": {"sr": [1e8, 1e4]}, "z1": {"sr": [1000, 100]}, "data": {"sr": [1e8, 10300]}}
        result = fitted(tmp_path / name, events, ONE_REGION, weights={"z1": weight}, unblind=True)
        return result.limits["z1"].observed

    fit = ONE_REGION | {"uncertainties": {"same": {"size": 0.2, "processes": "zprime"}}}
    events = {"b": {"sr": [1e8, 1e4]}, "z1": {"sr": [1000, 100]}, "data": {"sr": [1e8, 10300]}}
    same = fitted(tmp_path / "same", events, fit, unblind=True).limits["z1"].observed
    assert limit("few", 4) == pytest.approx(same, rel=0.005)
    assert same > 1.08 * limit("many", 0)


def test_uncertainties_reach_their_processes_eras_and_regions():
    events = {name: {"sr": [100, 50], "top": [10, 10]} for name in ("b", "free", "z1")}
    early = histogram({"b": {"sr": [60, 10], "top": [0, 0]}}, lambda _: 0)
    uncertainties = {
        "all": 0.1,
        "early": {"size": 0.1, "eras": "A"},
        "top_only": {"size": 0.1, "regions": "top", "processes": ["free", "zprime"]},
        "jes": {"size": 0.1, "processes": "z1"},
    }
    varied = {"jes_up": {"z1": {"sr": [105, 60]}}, "jes_down": {"z1": {"sr": [95, 40]}}}
    fit = {"free": "free", "uncertainties": uncertainties}
    made = templates(events, fit, varied=varied, by_era={"A": {"mass": early}})
    assert component(made, "b").shifts["all"][0].tolist() == [110, 55]
    assert component(made, "b").shifts["early"][1].tolist() == [94, 49]
    assert not component(made, "free").shifts
    assert list(component(made, "free", "top").shifts) == ["top_only"]
    assert component(made, "z1").shifts["jes"][0] == pytest.approx([115, 65])


def test_smoothing_removes_noise_and_keeps_a_measured_peak_shift():
    rng = np.random.default_rng(1)
    x = np.arange(20)
    nominal = 400 * np.exp(-x / 8)
    true = nominal * (1 + 0.004 * x)
    noisy = [true + rng.normal(0, 0.5 * nominal**0.5) for _ in range(50)]
    smooth = [smoothed(nominal, nominal, varied) for varied in noisy]
    before, after = (np.mean((np.array(rows) - true) ** 2 / nominal) for rows in (noisy, smooth))
    assert after < before / 4
    np.testing.assert_allclose(np.sum(smooth, axis=1), np.sum(noisy, axis=1))

    peak, moved = (1e5 * norm.pdf(x, mean, 1.2) + 1 for mean in (10, 10.3))
    assert np.abs(smoothed(peak, peak, moved) - moved).max() < 0.05 * np.abs(moved - peak).max()


def test_smoothing_is_listed_and_says_when_it_strengthens_a_limit(tmp_path):
    nominal, spike = np.full(9, 400.0), 20.0 * (np.arange(9) == 4)
    events = {"b": {"sr": nominal}, "z1": {"sr": spike}}
    varied = {"jes_up": {"b": {"sr": nominal + spike}}, "jes_down": {"b": {"sr": nominal - spike}}}
    options = {"varied": varied, "weights": {"b": 0.25}, "noisy_sources": frozenset({"jes"})}
    result = fitted(tmp_path / "smooth", events, ONE_REGION, **options)
    raw = fitted(tmp_path / "raw", events, ONE_REGION | {"smooth": False}, **options)
    assert [(entry.source, entry.process, entry.smoothed) for entry in result.treated] == [
        ("jes", "b", True)
    ]
    assert not raw.treated
    point = result.limits["z1"]
    assert point.untreated_ratio == pytest.approx(raw.limits["z1"].expected[2] / point.expected[2])
    assert point.untreated_ratio > 1.2
    assert "Without smoothing" in point.notes[0]
    with pytest.raises(InputError, match="Did you mean 'jes'"):
        fitted(tmp_path / "typo", events, ONE_REGION | {"smooth": ["jess"]}, **options)


@pytest.mark.parametrize(("events", "is_pruned"), [(100, True), (1e6, False)])
def test_a_small_variation_is_pruned_unless_the_data_could_see_it(events, is_pruned):
    nominal = np.array([events, events])
    varied = {
        "tiny_up": {"b": {"sr": 1.001 * nominal}},
        "flat_up": {"b": {"sr": [1.1, 1.1004] * nominal}},
    }
    made = templates({"b": {"sr": nominal}}, {}, varied=varied)
    shifts = component(made, "b").shifts
    assert (shifts["tiny"][0].tolist() == nominal.tolist()) == is_pruned
    assert (np.ptp(shifts["flat"][0]) == 0) == is_pruned
    assert shifts["flat"][0].sum() == pytest.approx(2.2004 * events)
    listed = [(e.source, e.size_pruned, e.shape_pruned) for e in made.log.values()]
    assert listed == [("tiny", True, False), ("flat", False, True)] * is_pruned


def test_a_variation_may_empty_a_small_background(tmp_path):
    events = {"b": {"sr": [1e4]}, "rare": {"sr": [1]}, "z1": {"sr": [100]}}
    varied = {"jes_up": {"rare": {"sr": [0]}}, "jes_down": {"rare": {"sr": [7]}}}
    point = fitted(tmp_path, events, ONE_REGION, varied=varied).limits["z1"]
    assert point.expected[2] == pytest.approx(Z95 * XSEC, rel=0.02)


ABCD = {"a": "sr", "b": "b", "c": "c", "d": "d"}


@pytest.mark.parametrize("by_bin", [False, True])
def test_abcd_gives_the_formulas_background_and_error(tmp_path, by_bin):
    data = {"b": np.array([4200, 1100]), "c": np.array([2100, 1000]), "d": np.array([8000, 2000])}
    top = {"sr": [50, 50], "b": [200, 100], "c": [100, 0], "d": [0, 0]}
    events = {"top": top, "z1": {"sr": [10, 10]}, "data": data}
    fit = ONE_REGION | {"abcd": {"qcd": ABCD | {"by_bin": by_bin, "nonclosure": 0.03}}}
    region = fitted(tmp_path, events, fit).regions[0]
    total = (lambda counts: counts) if by_bin else np.sum
    b, c, d = data["b"] - top["b"], total(data["c"] - top["c"]), total(data["d"])
    relative = np.sqrt(data["b"] / b**2 + total(data["c"]) / c**2 + 1 / d + 0.03**2)
    np.testing.assert_allclose(region.backgrounds["qcd"], b * c / d, rtol=1e-5)
    np.testing.assert_allclose(region.error, b * c / d * relative, rtol=2e-3)


def test_signal_in_the_source_region_weakens_the_limit(tmp_path):
    def limit(leak):
        events = {"z1": {"sr": [1000], "anti": [leak]}, "data": {"anti": [4e6]}}
        fit = ONE_REGION | {"transfer": {"fakes": {"source": "anti", "factors": {"sr": 0.25}}}}
        return fitted(tmp_path / str(leak), events, fit).limits["z1"].expected[2]

    assert limit(0) == pytest.approx(XSEC * Z95 * 1.25**0.5, rel=3e-3)
    assert limit(2000) == pytest.approx(2 * limit(0), rel=3e-3)


@pytest.mark.parametrize(
    ("factor", "by_bin", "values", "squared_error"),
    [
        ([0.1, 0.3], False, [0.1, 0.3], 0),
        ("simulation", False, 0.2, 1 / 800 + 1 / 4000 + 0.05**2),
        (
            "simulation",
            True,
            [0.1, 0.5],
            np.array([1 / 300 + 1 / 3000, 1 / 500 + 1 / 1000]) + 0.05**2,
        ),
    ],
)
def test_a_transfer_factor_gives_the_formulas_background_and_error(
    tmp_path, factor, by_bin, values, squared_error
):
    w = {"sr": np.array([300, 500]), "anti": np.array([3000, 1000]), "check": [30, 50]}
    events = {
        "w": w,
        "top": {"anti": [100, 100]},
        "z1": {"sr": [10, 10]},
        "data": {"anti": [5100, 2100], "check": [1, 2]},
    }
    # Both regions change, but only the 5% between them reaches the factor.
    varied = {
        f"scale_{side}": {"w": {"sr": w["sr"] * both * one, "anti": w["anti"] * both}}
        for side, both, one in (("up", 1.3, 1.05), ("down", 0.7, 0.95))
    }
    transfer = {"source": "anti", "factors": {"sr": factor, "check": 0.01}, "by_bin": by_bin}
    fit = ONE_REGION | {"transfer": {"w": transfer}}
    target, _, check = fitted(tmp_path, events, fit, weights={"w": 1}, varied=varied).regions
    source = np.array([5000, 2000])
    relative = np.sqrt((source + 100) / source**2 + squared_error)
    np.testing.assert_allclose(target.backgrounds["w"], source * values, rtol=1e-5)
    np.testing.assert_allclose(target.error, source * values * relative, rtol=2e-3)
    np.testing.assert_allclose(check.backgrounds["w"], [50, 20], rtol=1e-5)


def test_without_data_the_simulation_stands_in_for_the_control_regions(tmp_path):
    qcd = {"sr": [1], "b": [400], "c": [300], "d": [600]}
    result = fitted(
        tmp_path, {"qcd": qcd, "z1": {"sr": [10]}}, ONE_REGION | {"abcd": {"qcd": ABCD}}
    )
    assert result.regions[0].backgrounds["qcd"] == pytest.approx([200])
    error = np.sqrt(200 + 200**2 * (1 / 400 + 1 / 300 + 1 / 600))
    assert result.limits["z1"].expected[2] == pytest.approx(XSEC * Z95 * error / 10, rel=0.03)


def test_a_source_bin_without_leftover_events_is_named(tmp_path):
    events = {"top": {"sr": [90, 90], "anti": [5, 5]}, "z1": {"sr": [9, 9]}}
    events["data"] = {"anti": [105, 2]}
    fit = ONE_REGION | {"transfer": {"fakes": {"source": "anti", "factors": {"sr": 0.5}}}}
    result = fitted(tmp_path, events, fit)
    assert result.regions[0].backgrounds["fakes"] == pytest.approx([50, 0], abs=1e-3)
    assert any("leave no event for 'fakes' in 1 of 2 bins" in note for note in result.notes)


def test_a_source_region_may_not_lose_its_data_to_a_blind_one(tmp_path):
    events = {"z1": {"sr": [10], "sr_other": [1]}, "data": {"anti": [400]}}
    fit = ONE_REGION | {"transfer": {"fakes": {"source": "anti", "factors": {"sr": 0.25}}}}
    shared = frozenset({("sr_other", "anti")})
    with pytest.raises(InputError, match="'anti' shares events with the blind region 'sr_other'"):
        fitted(tmp_path, events, fit, shared_regions=shared)
    assert fitted(tmp_path, events, fit, shared_regions=shared, unblind=True).limits["z1"].method
