"""A declared fit's limits and workspaces, against pyhf and against formulae."""

import json

import numpy as np
import pyhf
import pytest
from fit_yields import XSEC, fitted, search
from hepdata_validator.full_submission_validator import FullSubmissionValidator
from scipy.stats import norm

from rarefind.processors.errors import InputError
from rarefind.stats.limits import upper_limit
from rarefind.workflow.analysis.fitting import fitter
from rarefind.workflow.analysis.fitting.checks import check_fit
from rarefind.workflow.analysis.yields import SignalPoint
from rarefind.workflow.blind_workspaces import is_marked

EVENTS = {
    "dy": {"sr": [400, 150, 60], "top": [30, 12, 5]},
    "ttbar": {"sr": [200, 90, 30], "top": [900, 400, 150]},
    "z250": {"sr": [5, 20, 30], "top": [0, 1, 2]},
    "data": {"sr": [650, 262, 104], "top": [1120, 480, 190]},
}
JES = {
    "jes_up": {"dy": {"sr": [410, 160, 68]}, "z250": {"sr": [4, 20, 34]}},
    "jes_down": {"dy": {"sr": [392, 141, 53]}, "z250": {"sr": [6, 20, 26.5]}},
}
FIT = {
    "variables": {"sr": "mass", "top": "mass"},
    "free": ["ttbar"],
    "uncertainties": {"lumi": 0.016, "dy_norm": {"size": 0.05, "processes": ["dy"]}},
}
WEIGHTS = {"dy": 0.5, "ttbar": 0.2, "z250": 0.05}
ONE_REGION = {"variables": {"sr": "mass"}}


def workspace_of(folder, name="z250"):
    return json.loads((folder / "public" / "workspaces" / f"{name}.json").read_text())


def pyhf_cls(spec, mu):
    workspace = pyhf.Workspace(spec)
    model = workspace.model()
    observed, expected = pyhf.infer.hypotest(
        mu, workspace.data(model), model, return_expected_set=True
    )
    return [*expected, observed]


def by_hand():
    """The same model as one would write it, with a statistical error for each signal bin."""

    def sample(process, region):
        events = EVENTS[process][region]
        errors = np.sqrt(np.multiply(events, WEIGHTS[process])).tolist()
        modifiers = [(f"stat_{region}_{process[0] == 'z'}", "staterror", errors)]
        if process == "ttbar":
            modifiers.append(("k", "normfactor", None))
        else:
            modifiers.append(("luminosity", "normsys", {"hi": 1.016, "lo": 0.984}))
            if region == "sr":
                sides = np.array([JES[side][process][region] for side in JES])
                high, low = sides.sum(axis=1) / sum(events)
                up, down = (sides / [[high], [low]]).tolist()
                modifiers.append(("jes", "normsys", {"hi": high, "lo": low}))
                modifiers.append(("jes", "histosys", {"hi_data": up, "lo_data": down}))
        if process == "dy":
            modifiers.append(("dy", "normsys", {"hi": 1.05, "lo": 0.95}))
        if process == "z250":
            modifiers.append(("mu", "normfactor", None))
        modifiers = [dict(zip(("name", "type", "data"), row, strict=True)) for row in modifiers]
        return {"name": process, "data": events, "modifiers": modifiers}

    regions = ("sr", "top")
    return {
        "version": "1.0.0",
        "channels": [{"name": r, "samples": [sample(p, r) for p in WEIGHTS]} for r in regions],
        "observations": [{"name": r, "data": EVENTS["data"][r]} for r in regions],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
    }


def test_a_two_region_limit_is_that_of_pyhf(tmp_path):
    result = fitted(tmp_path, EVENTS, FIT, weights=WEIGHTS, varied=JES, unblind=True)
    point = result.limits["z250"]
    assert (point.mass, point.method, point.notes) == (250, "asymptotic", [])
    for curve, limit in enumerate([*point.expected, point.observed]):
        # CLs changes by 5% where the limit does by 1%.
        assert pyhf_cls(by_hand(), limit / XSEC)[curve] == pytest.approx(0.05, rel=0.03)
    written = workspace_of(tmp_path)
    assert not is_marked(written)
    assert pyhf_cls(written, point.observed / XSEC)[-1] == pytest.approx(0.05, rel=0.003)
    model = pyhf.Workspace(written).model()
    p_value = pyhf.infer.hypotest(0, pyhf.Workspace(written).data(model), model, test_stat="q0")
    assert point.local_significance.p_value == pytest.approx(p_value, rel=0.01)
    assert FullSubmissionValidator().validate(directory=str(tmp_path / "public" / "hepdata"))


@pytest.mark.parametrize("signal", [0.1, 1e5])
def test_pyhf_finds_the_limit_within_the_workspaces_own_bounds(tmp_path, signal):
    events = {"b": {"sr": [400]}, "z1": {"sr": [signal]}, "data": {"sr": [410]}}
    fit = ONE_REGION | {"uncertainties": {"norm": {"size": 0.05, "processes": "b"}}}
    point = fitted(tmp_path, events, fit, weights={"b": 0.1, "z1": 0}, unblind=True).limits["z1"]
    workspace = pyhf.Workspace(workspace_of(tmp_path, "z1"))
    model = workspace.model()
    observed, expected = pyhf.infer.intervals.upper_limits.upper_limit(workspace.data(model), model)
    ours = np.array([point.observed, *point.expected]) / XSEC
    np.testing.assert_allclose([observed, *expected], ours, rtol=0.005)


def test_a_blind_region_expects_what_the_control_region_measures(tmp_path):
    # The yields hold the blind region's data, so that any use of them would show.
    result = fitted(tmp_path, EVENTS, {"variables": FIT["variables"], "free": "ttbar"})
    point = result.limits["z250"]
    assert point.observed is point.local_significance is None
    assert result.goodness_of_fit is result.global_significance is None
    factor = result.normalisations["ttbar"]
    assert factor.value == pytest.approx((1790 - 47) / 1450, rel=1e-3)
    assert factor.error == pytest.approx(1790**0.5 / 1450, rel=1e-2)
    written = workspace_of(tmp_path)
    assert is_marked(written)
    data = {region["name"]: region["data"] for region in written["observations"]}
    asimov = np.add(EVENTS["dy"]["sr"], factor.value * np.array(EVENTS["ttbar"]["sr"]))
    np.testing.assert_allclose(data["sr"], asimov, rtol=1e-6)
    assert data["top"] == EVENTS["data"]["top"]
    assert [region.data for region in result.regions] == [None, EVENTS["data"]["top"]]

    other = EVENTS | {"data": EVENTS["data"] | {"sr": [0, 0, 999]}}
    again = fitted(tmp_path / "other", other, {"variables": FIT["variables"], "free": "ttbar"})
    assert again == result


def test_a_free_background_that_no_shown_region_measures_stays_as_simulated(tmp_path):
    events = EVENTS | {"dy": {"sr": [400, 150, 60], "top": [1, 0.5, 0.1]}}
    result = fitted(tmp_path, events, {"variables": FIT["variables"], "free": ["dy", "ttbar"]})
    assert list(result.normalisations) == ["ttbar"]
    assert result.regions[0].backgrounds["dy"] == [400, 150, 60]
    assert any("do not measure 'dy'" in note for note in result.notes)


def test_without_data_the_limit_and_the_significance_follow_the_formulae(tmp_path):
    events = {"b": {"sr": [1e6]}, "z1": {"sr": [3000]}}
    point = fitted(tmp_path, events, ONE_REGION | {"level": 0.9}).limits["z1"]
    assert point.observed is None
    assert point.expected[2] == pytest.approx(XSEC * norm.isf(0.05) / 3, rel=2e-3)
    assert point.expected_significance == pytest.approx(3, rel=2e-3)


def test_a_validation_region_gets_the_fitted_parameters_and_their_errors(tmp_path):
    events = {
        "b": {"sr": [50], "top": [1000], "check": [200]},
        "z1": {"sr": [10]},
        "data": {"top": [1600], "check": [333]},
    }
    fit = {"variables": FIT["variables"], "free": "b"}
    *_, check = fitted(tmp_path, events, fit, weights={"b": 0.02}).regions
    assert (check.region, check.is_fitted, check.data) == ("check", False, [333])
    assert check.backgrounds["b"] == pytest.approx([320])
    relative = np.sqrt(1 / 1600 + 0.02 / 1000 + 0.02 / 200)
    assert check.error == pytest.approx([320 * relative], rel=1e-3)


def test_data_that_the_model_does_not_describe_give_no_observed_limit(tmp_path):
    events = {"b": {"sr": [400, 100]}, "z1": {"sr": [1, 9]}, "data": {"sr": [200, 50]}}
    result = fitted(tmp_path, events, ONE_REGION, unblind=True)
    assert result.limits["z1"].observed is None
    assert "does not describe" in result.no_observed_limit
    assert workspace_of(tmp_path, "z1")["observations"][0]["data"] == [400, 100]
    fit = ONE_REGION | {"require_good_fit": False}
    forced = fitted(tmp_path / "forced", events, fit, unblind=True)
    assert forced.limits["z1"].observed < forced.limits["z1"].expected[0]
    assert "does not describe" in forced.warnings[0]


def test_the_excluded_range_ends_where_the_curves_cross(tmp_path):
    # The limit is 1960 events, and the signal falls tenfold every 1000 GeV.
    signals = {f"z{mass}": {"sr": [1e6 / 10 ** (mass / 1000)]} for mass in (3000, 1000, 2000, 4000)}
    events = {"b": {"sr": [1e6]}, **signals, "z5000": {"sr": [0]}}
    result = fitted(tmp_path, events, ONE_REGION)
    [excluded] = result.excluded["zprime"].expected
    assert (excluded.low, excluded.low_is_open, excluded.high_is_open) == (1000, True, False)
    assert excluded.high == pytest.approx(1000 * np.log10(1e6 / 1960), abs=1)
    assert result.excluded["zprime"].observed is None
    assert "No simulated signal event" in result.limits["z5000"].unavailable
    assert result.limits["z5000"].expected == [None] * 5
    assert result.shown == "z3000"


@pytest.mark.parametrize("method", ["auto", "bayes"])
def test_no_event_excludes_three(tmp_path, method):
    counts = {"b": {"sr": [0.5]}, "z1": {"sr": [1]}, "data": {"sr": [0]}}
    fit = ONE_REGION | {"method": method}
    point = fitted(tmp_path, counts, fit, weights={"b": 0, "z1": 0}, unblind=True).limits["z1"]
    assert point.method == {"auto": "toys"}.get(method, method)
    assert point.observed / XSEC == pytest.approx(3, rel=0.03)


def test_an_interrupted_fit_keeps_its_finished_points(tmp_path, monkeypatch):
    events = {"b": {"sr": [400]}, **{f"z{mass}": {"sr": [mass]} for mass in (10, 20, 30)}}
    done, set_limit = [], fitter.set_limit

    def counted(fit, seed, task, *executor):
        done.append(task.point.mass)
        if done == [10, 20]:
            raise KeyboardInterrupt
        return set_limit(fit, seed, task, *executor)

    monkeypatch.setattr(fitter, "set_limit", counted)
    with pytest.raises(KeyboardInterrupt):
        fitted(tmp_path, events, ONE_REGION)
    limits = [point.expected[2] for point in fitted(tmp_path, events, ONE_REGION).limits.values()]
    assert done == [10, 20, 20, 30]
    assert limits == pytest.approx(limits[0] / np.array([1, 2, 3]), rel=1e-4)


def test_any_names_give_files_inside_the_folder(tmp_path):
    names = ["../Z′ 1", "z_1.5", "Z_1.5"]
    events = {"t/t": {"sr/a": [400]}, **{name: {"sr/a": [10]} for name in names}}
    points = dict.fromkeys(names, SignalPoint(XSEC, None, {}))
    result = fitted(tmp_path, events, {"variables": {"sr/a": "mass"}}, points=points)
    paths = [point.workspace for point in result.limits.values()]
    assert paths == [f"workspaces/{stem}.json" for stem in ("_Z_1", "z_1.5", "Z_1.5-2")]
    limit = upper_limit(workspace_of(tmp_path, "_Z_1")).expected[2]
    assert limit * XSEC == pytest.approx(result.limits["z_1.5"].expected[2])
    assert not result.excluded


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variables": {"tpo": "mass"}}, "fit.variables.tpo: There is no region 'tpo'"),
        ({"variables": {"sr": "mas"}}, "Did you mean 'mass'"),
        ({"free": "ttbr"}, "Did you mean 'ttbar'"),
        ({"free": "z250"}, "no simulated background 'z250'"),
        ({"binning": {"sr": [0, 150, 300]}}, "150 is no edge"),
        ({"show": "z25"}, "Did you mean 'z250'"),
        ({"uncertainties": {"a": {"size": 0.1, "eras": "B"}}}, "no era 'B'"),
        ({"uncertainties": {"a": {"size": 0.1, "processes": "data"}}}, "no simulation 'data'"),
        ({"transfer": {"qcd": {"source": "sr", "factors": {"top": 1}}}}, "needs control = true"),
        ({"transfer": {"qcd": {"source": "top", "factors": {"sr": "simulation"}}}}, "named 'qcd'"),
        ({"abcd": {"qcd": {"a": "sr", "b": "top", "c": "top", "d": "top"}}}, "two parts"),
    ],
)
def test_mistakes_are_found_before_any_work(change, message):
    declaration, datasets, _ = search(EVENTS, FIT | change)
    with pytest.raises(InputError, match=message):
        check_fit(declaration, datasets)


def test_regions_that_share_events_are_refused(tmp_path):
    with pytest.raises(InputError, match="'sr' and 'top' share events"):
        fitted(tmp_path, EVENTS, FIT, shared_regions=frozenset({("top", "sr")}))


def test_free_backgrounds_that_nothing_tells_apart_are_refused(tmp_path):
    fit = ONE_REGION | {"free": ["dy", "ttbar"], "binning": {"sr": "count"}}
    with pytest.raises(InputError, match="cannot measure 'dy' and 'ttbar'"):
        fitted(tmp_path, EVENTS, fit)


def test_a_limit_that_only_a_bound_gives_says_so(tmp_path):
    events = {"b": {"sr": [400]}, "z1": {"sr": [10]}}
    [note] = fitted(tmp_path, events, ONE_REGION | {"free": "b"}).limits["z1"].notes
    assert "bound of norm_b" in note


def test_pyhf_fits_a_workspace_with_empty_and_negative_bins(tmp_path):
    events = {
        "b": {"sr": [0, 400, 30, 0, -0.5]},
        "z1": {"sr": [0, 10, 10, 1, 0]},
        "data": {"sr": [0, 390, 33, 1, 0]},
    }
    varied = {"jes_up": {"b": {"sr": [0.5, 390, 36, 0.5, 0]}}}
    result = fitted(tmp_path, events, ONE_REGION, weights={"b": 0.5}, varied=varied, unblind=True)
    mu = result.limits["z1"].observed / XSEC
    assert pyhf_cls(workspace_of(tmp_path, "z1"), mu)[-1] == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize(("counts", "is_bad"), [([1010, 490], False), ([1300, 200], True)])
def test_a_blind_run_says_when_its_control_region_refutes_the_background(tmp_path, counts, is_bad):
    events = {
        "ttbar": {"sr": [100, 50], "top": [1000, 500]},
        "z1": {"sr": [10, 10]},
        "data": {"top": counts},
    }
    result = fitted(tmp_path, events, {"variables": FIT["variables"], "free": "ttbar"})
    assert result.limits["z1"].expected[2]
    assert ["not describe the data in top" in text for text in result.warnings] == [True] * is_bad
