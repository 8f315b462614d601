"""A workspace's likelihood and its fits: derivatives, awkward bins and several minima."""

from functools import partial

import numpy as np
import pyhf
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import norm
from workspaces import (
    every_modifier,
    modifier,
    one_bin,
    pyhf_cls,
    pyhf_model,
    sample,
    signal,
    workspace,
)

from rarefind.stats import limits
from rarefind.stats.errors import StatsError
from rarefind.stats.likelihood import Likelihood
from rarefind.stats.minimise import fit

upper_limit = partial(limits.upper_limit, method="asymptotic")
discovery = partial(limits.discovery, method="asymptotic")

pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")


@pytest.mark.parametrize("seed", range(3))
def test_the_deviance_is_pyhfs_and_has_these_derivatives(seed):
    spec, rng = every_modifier(seed), np.random.default_rng(seed)
    likelihood, (model, data) = Likelihood(spec), pyhf_model(spec)
    assert {kind for _, kind in model.config.modifiers} == set(pyhf.modifiers.histfactory_set)
    size = len(likelihood.start)
    points = np.abs(likelihood.start + rng.normal(0, [[0.1], [0.7]], (2, size)))
    points[0, likelihood.poi] = 0

    def evaluate(rows):
        observed = np.tile(likelihood.observed, (len(rows), 1))
        deviance, yields = likelihood.deviance(rows, observed)
        return deviance, *likelihood.derivatives(rows, observed, yields)

    deviance, gradients, hessians = evaluate(points)
    expected = [-2 * model.logpdf(point, data)[0] for point in points]
    assert np.diff(deviance) == pytest.approx(np.diff(expected), rel=1e-10)
    for point, gradient, hessian in zip(points, gradients, hessians, strict=True):
        up, down = (evaluate(point + sign * 1e-6 * np.eye(size)) for sign in (1, -1))
        np.testing.assert_allclose(gradient, (up[0] - down[0]) / 2e-6, rtol=1e-5, atol=1e-4)
        np.testing.assert_allclose(hessian, (up[1] - down[1]) / 2e-6, rtol=1e-4, atol=1e-2)


def two_bins(s, b, n, *modifiers):
    return workspace(
        {"region": ([20, n], signal([5, s]), sample("background", [20, b], *modifiers))}
    )


def test_a_negative_bin_without_data_counts_as_empty_and_is_noted():
    likelihood = Likelihood(two_bins(0, -0.3, 0))
    assert upper_limit(likelihood).observed == pytest.approx(
        upper_limit(one_bin(5, 20, 20)).observed, rel=1e-4
    )
    assert "'region', bin 1" in likelihood.notes[0]


@pytest.mark.parametrize("n", [0, 2])
def test_a_negative_background_hides_no_signal(n):
    limit = upper_limit(two_bins(3, -2, n))
    assert limit.observed == pytest.approx(upper_limit(two_bins(3, 0, n)).observed, rel=1e-5)
    assert "lifted to 0" in limit.notes[0]


def test_a_negative_sample_in_a_positive_bin_is_kept():
    samples = [signal([5, -1]), sample("a", [25, 9]), sample("b", [-5, -2])]
    spec = workspace({"region": ([20, 6], *samples)})
    model, data = pyhf_model(spec)
    cls = pyhf.infer.hypotest(upper_limit(spec).observed, data, model, par_bounds=[(0, 6)])
    assert cls == pytest.approx(0.05, rel=0.005)


def test_data_that_only_signal_can_explain_give_the_limit_of_a_vanishing_background():
    assert upper_limit(two_bins(2, 0, 1)).observed == pytest.approx(
        brentq(lambda mu: pyhf_cls(two_bins(2, 1e-7, 1), mu) - 0.05, 1, 3, rtol=1e-4), rel=0.005
    )
    assert discovery(two_bins(2, 0, 1)).p_value == 0


@pytest.mark.parametrize(("s", "b"), [(0, 0), (0, -0.3)])
def test_data_in_a_bin_that_expects_nothing_are_named(s, b):
    with pytest.raises(StatsError, match="Channel 'region', bin 1 holds 2 events"):
        upper_limit(two_bins(s, b, 2))


def test_the_error_of_an_empty_bin_is_not_dropped():
    spec = two_bins(4, 0, 3, modifier("stat", "staterror", [0, 3.0]))
    by_hand = two_bins(
        4, 0, 3, modifier("x", "histosys", {"hi_data": [20, 3], "lo_data": [20, -3]})
    )
    limit = upper_limit(spec).observed
    assert limit == pytest.approx(upper_limit(by_hand).observed, rel=1e-5)
    assert discovery(spec).significance < 1 < discovery(two_bins(4, 0, 3)).significance
    assert "bin 1" in Likelihood(spec).notes[0]


def test_pseudo_experiments_have_unit_pulls():
    likelihood = Likelihood(every_modifier(4, events=1000))
    truth = likelihood.at_poi(likelihood.start, 2.0)
    data = likelihood.draw(truth, 1500, np.random.default_rng(0))
    best = fit(likelihood, data, likelihood.start).checked("A fit").parameters
    hessians = likelihood.derivatives(best, data, likelihood.yields(best))[1]
    errors = np.sqrt(2 * np.linalg.inv(hessians).diagonal(axis1=1, axis2=2))
    pulls = (best - truth) / errors
    np.testing.assert_allclose(np.median(pulls, axis=0), 0, atol=0.12)
    np.testing.assert_allclose(pulls.std(axis=0), 1, atol=0.1)


@pytest.mark.parametrize("events", [3e7, 1e11])
def test_wide_uncertainties_on_huge_counts_converge(events):
    wide = modifier("wide", "staterror", [0.2 * events])
    narrow = modifier("narrow", "normsys", {"hi": 1.005, "lo": 0.995})
    efficiency = modifier("efficiency", "normsys", {"hi": 1.1, "lo": 0.9})
    spec = workspace(
        {"x": ([events], signal([events], efficiency), sample("b", [events], wide, narrow))}
    )

    def chi2(mu):
        return minimize_scalar(lambda a: a**2 + (mu * 0.9**a / 0.2) ** 2, bounds=(-5, 5)).fun

    expected = brentq(lambda mu: chi2(mu) - norm.isf(0.025) ** 2, 0.1, 1)
    assert upper_limit(spec).expected[2] == pytest.approx(expected, rel=2e-3)


def brute_force(spec):
    """Return Z and the observed limit from a grid over pyhf's likelihood with one nuisance."""
    alphas = np.linspace(-4, 4, 1601)
    loaded = pyhf.Workspace(spec)
    model, single = loaded.model(batch_size=len(alphas)), loaded.model()

    def profiled(mu, data):
        points = np.column_stack([alphas, alphas])
        points[:, model.config.poi_index] = mu
        deviance = -2 * model.logpdf(points, np.tile(data, (len(alphas), 1)))
        return deviance.min(), points[deviance.argmin()]

    data = loaded.data(single)
    null, nuisance = profiled(0, data)
    scan = {mu: profiled(mu, data)[0] for mu in np.linspace(0, 4, 201)}
    best, asimov = min(scan, key=scan.get), single.expected_data(nuisance)

    def cls(mu):
        q = max(profiled(mu, data)[0] - scan[best], 0)
        q_asimov = profiled(mu, asimov)[0] - profiled(0, asimov)[0]
        statistic = (
            q**0.5 - q_asimov**0.5 if q <= q_asimov else (q - q_asimov) / (2 * q_asimov**0.5)
        )
        return norm.sf(statistic + q_asimov**0.5) / norm.sf(statistic)

    return (null - scan[best]) ** 0.5, brentq(lambda mu: cls(mu) - 0.05, best + 0.1, 20, rtol=1e-4)


def lopsided(seed):
    rng = np.random.default_rng(seed)
    background = rng.uniform(50, 200, 3)
    shifted = {
        side: (background * rng.normal(1, 0.1, 3)).tolist() for side in ("hi_data", "lo_data")
    }
    samples = (
        signal(rng.uniform(5, 25, 3)),
        sample("b", background, modifier("a", "histosys", shifted)),
    )
    return workspace({"x": (rng.poisson(background * rng.normal(1, 0.08, 3)), *samples)})


@pytest.mark.parametrize(
    "spec",
    [
        workspace(
            {
                "x": (
                    [100],
                    signal([20]),
                    sample("b", [100], modifier("a", "normsys", {"hi": 0.8, "lo": 0.8})),
                )
            }
        ),
        workspace(
            {
                "x": (
                    [140],
                    signal([20]),
                    sample(
                        "b", [100], modifier("a", "histosys", {"hi_data": [120], "lo_data": [120]})
                    ),
                )
            }
        ),
        *map(lopsided, range(12)),
    ],
)
def test_one_sided_systematics_reach_the_global_minimum(spec):
    significance, limit = brute_force(spec)
    assert discovery(spec).significance == pytest.approx(significance, abs=0.03)
    assert upper_limit(spec).observed == pytest.approx(limit, rel=0.005)
