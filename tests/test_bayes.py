import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import gamma, lognorm, norm, poisson
from workspaces import modifier, one_bin, sample, signal, workspace

from rarefind.stats.bayes import Profiled, Uncertainties, bayesian_limit, workspace_limit
from rarefind.stats.double_tag import TagMode, branching_fraction
from rarefind.stats.errors import StatsError


def gaussian(mean, sigma):
    return Profiled(lambda events: ((events - mean) / sigma) ** 2)


def quantile(density, level, end):
    total = quad(density, 0, end, limit=200)[0]
    return brentq(lambda x: quad(density, 0, x)[0] - level * total, 0, end)


@pytest.mark.parametrize(
    ("n", "b", "limits"),
    [
        (0, 0, (2.303, 2.996)),
        (0, 2, (2.303, 2.996)),
        (3, 3, (4.362, 5.395)),
        (10, 5.5, (9.967, 11.517)),
    ],
)
def test_one_bin_without_nuisances(n, b, limits):
    for level, expected in zip((0.9, 0.95), limits, strict=True):
        assert workspace_limit(one_bin(1, b, n), level=level).observed == pytest.approx(
            expected, abs=6e-4
        )


def test_events_without_any_background():
    assert workspace_limit(one_bin(1, 0, 2)).observed == pytest.approx(gamma.ppf(0.95, 3), rel=1e-3)


def test_the_expected_limits_are_those_of_the_poisson_quantiles():
    counts = poisson.ppf(norm.cdf([-2, -1, 0, 1, 2]), 3.1)
    expected = [workspace_limit(one_bin(1, 3.1, n)).observed for n in counts]
    assert workspace_limit(one_bin(1, 3.1, 9)).expected == pytest.approx(expected)


def test_a_nuisance_is_profiled():
    def likelihood(s):
        def deviance(g):
            return -poisson.logpmf(9, s + 9 * g) - poisson.logpmf(9, 9 * g)

        return np.exp(-minimize_scalar(deviance, bounds=(0.01, 5), method="bounded").fun)

    assert workspace_limit(one_bin(1, 9, 9, 3)).observed == pytest.approx(
        quantile(likelihood, 0.95, 60), rel=1e-3
    )


def test_the_papers_gaussian_before_and_after_smearing():
    limit = bayesian_limit(
        [gaussian(12.2, 8.6)], level=0.9, uncertainties=Uncertainties({"": 0.109})
    )
    assert (limit.unsmeared, limit.observed) == pytest.approx((23.62, 24.46), abs=0.005)


def test_the_papers_tag_table():
    table = [
        (5552.8, 51.10, 10.78),
        (656.5, 51.42, 10.69),
        (1723.7, 24.40, 5.42),
        (1442.4, 26.45, 5.57),
        (790.2, 29.59, 6.62),
        (481.4, 40.91, 8.96),
    ]
    modes = [TagMode(1e3 * tags, single / 100, double / 100) for tags, single, double in table]
    assert branching_fraction(12.2, modes) == pytest.approx(0.536e-5, abs=0.0005e-5)


@pytest.mark.parametrize(("mean", "sigma"), [(1e-8, 1e-8), (1e8, 3e7), (1e6, 10), (-50, 10)])
def test_the_range_is_found_at_any_scale(mean, sigma):
    expected = norm.isf(0.05 * norm.sf(0, mean, sigma), mean, sigma)
    assert bayesian_limit([gaussian(mean, sigma)]).observed == pytest.approx(
        expected, abs=1e-3 * sigma
    )


def test_the_most_conservative_fit_is_kept():
    limit = bayesian_limit([gaussian(10, 8), gaussian(12.2, 8.6), gaussian(13, 7)], level=0.9)
    assert (limit.chosen, limit.observed) == (1, pytest.approx(23.62, abs=0.005))


@pytest.mark.parametrize("width", [0.3, 0.4])
def test_wide_gaussian_smearing_is_refused_and_log_normal_works(width):
    with pytest.raises(StatsError, match=r"improper.*log-normal"):
        bayesian_limit([gaussian(12.2, 8.6)], uncertainties=Uncertainties({"": width}))
    ratios = np.linspace(0.01, 8, 4000)
    weights = lognorm.pdf(ratios, np.log1p(width))
    expected = quantile(lambda n: norm.pdf(n * ratios, 12.2, 8.6) @ weights, 0.95, 500)
    limit = bayesian_limit(
        [gaussian(12.2, 8.6)], uncertainties=Uncertainties({"": width}, "lognormal")
    )
    assert limit.observed == pytest.approx(expected, rel=1e-3)


def with_efficiency(*modifiers):
    return workspace({"x": ([3], signal([1], *modifiers), sample("b", [3]))})


def test_an_improper_likelihood_in_a_workspace_is_refused():
    assert (
        5.4 < workspace_limit(with_efficiency(modifier("stat", "staterror", [0.15]))).observed < 6.2
    )
    with pytest.raises(StatsError, match="does not vanish"):
        workspace_limit(with_efficiency(modifier("stat", "staterror", [0.4])))


def test_an_uncertainty_of_the_likelihood_is_not_smeared_again():
    spec = with_efficiency(modifier("Tracking", "normsys", {"hi": 1.1, "lo": 0.9}))
    for name in ("tracking", ""):
        with pytest.raises(StatsError, match="already"):
            workspace_limit(spec, uncertainties=Uncertainties({name: 0.1}))
    limit = workspace_limit(spec, uncertainties=Uncertainties({"photon": 0.1}))
    assert limit.observed > limit.unsmeared
