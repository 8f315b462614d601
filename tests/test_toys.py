"""CLs and p-values from toys, against exact Poisson sums and pyhf."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyhf
import pytest
import yaml
from scipy.optimize import brentq
from scipy.stats import norm, poisson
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

from rarefind.stats import hepdata
from rarefind.stats import toys as toy_module
from rarefind.stats.errors import StatsError
from rarefind.stats.likelihood import Likelihood
from rarefind.stats.limits import cls_scan, discovery, needs_toys, upper_limit
from rarefind.stats.profile import Profile
from rarefind.stats.toys import Toys, default_count, toy_statistics

pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")


def poisson_cls(s, b, n):
    return poisson.cdf(n, s + b) / poisson.cdf(n, b)


def poisson_limit(b, n, level):
    return brentq(lambda s: poisson_cls(s, b, n) - (1 - level), 0.01, 100)


def test_discovery_matches_pyhf_and_the_poisson_tail():
    spec = every_modifier(2)
    spec["observations"][0]["data"] = [each + 9 for each in spec["observations"][0]["data"]]
    p_value = discovery(spec, method="asymptotic").p_value
    assert 1e-6 < p_value < 0.2
    assert p_value == pytest.approx(pyhf_cls(spec, 0, test_stat="q0"), rel=0.005)
    toys = discovery(one_bin(1, 2.5, 7), method="toys", toys=Toys(20_000))
    assert toys.p_value == pytest.approx(poisson.sf(6, 2.5), abs=3 * toys.error)
    far = discovery(one_bin(1, 1, 30), toys=Toys(1000))
    assert far.p_value == pytest.approx(poisson.sf(29, 1), rel=0, abs=3 * far.error)
    assert far.error < 0.15 * far.p_value
    assert discovery(one_bin(1, 0, 3), toys=Toys(1000)).is_bound


@pytest.mark.parametrize("level", [0.9, 0.95])
@pytest.mark.parametrize(("n", "b"), [(0, 0), (0, 0.43), (3, 3), (10, 5.5)])
def test_toys_match_the_exact_poisson_ratio(n, b, level):
    spec, exact = one_bin(1, b, n), poisson_limit(b, n, level)
    scan = cls_scan(spec, exact, method="toys", toys=Toys(10_000, seed=1))
    assert scan.observed == pytest.approx([1 - level], abs=3 * scan.observed_error[0])
    assert scan.observed_error[0] < 0.1 * (1 - level)
    limit = upper_limit(spec, level=level, method="toys", toys=Toys(4000))
    assert limit.observed == pytest.approx(exact, abs=3 * limit.observed_error)
    assert limit.observed_error < 0.04 * exact
    median = poisson_limit(b, poisson.median(b) if b else 0, level)
    assert limit.expected[2] == pytest.approx(median, abs=3 * limit.expected_error[2])
    assert limit.failed_fits == 0


def test_toys_without_bands_test_fewer_values_for_the_same_median():
    whole, part = (
        upper_limit(one_bin(1, 10, 10), method="toys", toys=Toys(4000, bands=bands))
        for bands in (True, False)
    )
    assert len(part.scan.poi) < len(whole.scan.poi) / 2
    assert np.isnan(part.expected).tolist() == [True, True, False, True, True]
    assert "-2, -1, +1, +2 sigma is not computed" in part.notes[0]
    assert part.expected[2] == pytest.approx(
        poisson_limit(10, 10, 0.95), abs=3 * part.expected_error[2]
    )


def test_the_monte_carlo_error_of_a_toy_limit_is_its_spread():
    limits = [
        upper_limit(one_bin(1, 0.43, 0), method="toys", toys=Toys(1000, seed)) for seed in range(25)
    ]
    values, errors = np.array([(each.observed, each.observed_error) for each in limits]).T
    assert values.mean() == pytest.approx(2.996, abs=3 * values.std() / 5)
    assert 0.7 < errors.mean() / values.std() < 2


def test_toy_statistics_are_pyhfs():
    spec = every_modifier(3, events=5)
    likelihood, (model, _) = Likelihood(spec), pyhf_model(spec)
    data = likelihood.draw(likelihood.start, 8, np.random.default_rng(0))
    config = model.config
    settings = (config.suggested_init(), config.suggested_bounds(), config.suggested_fixed())
    expected = [pyhf.infer.test_statistics.qmu_tilde(2.0, row, model, *settings) for row in data]
    [ours] = toy_statistics(likelihood, data, likelihood.start, np.array([2.0]))
    np.testing.assert_allclose(ours, expected, atol=2e-3)


def test_toys_approach_the_formulae_at_high_counts():
    spec = one_bin(30, 400, 410, 20)
    scan = cls_scan(spec, 2.0, method="toys", toys=Toys(20_000))
    assert scan.observed == pytest.approx(
        cls_scan(spec, 2.0, method="asymptotic").observed, abs=3 * scan.observed_error[0]
    )


def test_toys_depend_on_the_seed_and_not_on_the_executor():
    def cls(**options):
        return cls_scan(
            one_bin(1, 3, 2, 1), 4.0, method="toys", toys=Toys(5500, **options)
        ).observed

    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        assert cls(seed=1, executor=executor) == cls(seed=1) != cls(seed=2)


def test_failed_toy_fits_are_counted_against_the_limit_or_refused(monkeypatch):
    def cls(every):
        def failing(*arguments):
            statistics = toy_statistics(*arguments)
            statistics[:, ::every] = np.nan
            return statistics

        monkeypatch.setattr(toy_module, "toy_statistics", failing)
        return cls_scan(one_bin(1, 3, 3), 5.0, method="toys", toys=Toys(2000))

    clean, damaged = cls_scan(one_bin(1, 3, 3), 5.0, method="toys", toys=Toys(2000)), cls(200)
    assert (clean.failed_fits, damaged.failed_fits) == (0, 20)
    assert damaged.observed > clean.observed
    with pytest.raises(StatsError, match=r"10\.0% of the toys"):
        cls(10)


def test_too_few_toys_are_multiplied_and_then_refused():
    deficit = upper_limit(one_bin(1, 6, 0), method="toys", toys=Toys(2000))
    assert deficit.toys == 8000
    assert deficit.observed == pytest.approx(2.996, abs=3 * deficit.observed_error)
    with pytest.raises(StatsError, match="too few"):
        upper_limit(one_bin(1, 12, 0), method="toys", toys=Toys(500))


@pytest.mark.parametrize(("n", "b", "level"), [(3, 3, 0.999), (20, 2, 0.95), (2, 8, 0.95)])
def test_toys_reach_high_levels_excesses_and_deficits(n, b, level):
    limit = upper_limit(one_bin(1, b, n), level=level, toys=Toys(2000))
    assert limit.observed == pytest.approx(poisson_limit(b, n, level), abs=3 * limit.observed_error)
    assert limit.observed_error < 0.04 * limit.observed


@pytest.mark.parametrize("b", [0.05, 0.8, 4.2, 12.5])
def test_all_five_bands_are_those_of_the_poisson_quantiles(b):
    limit = upper_limit(one_bin(1, b, round(b)), toys=Toys(4000))
    exact = [poisson_limit(b, n, 0.95) for n in poisson.ppf(norm.cdf([-2, -1, 0, 1, 2]), b)]
    assert np.all(np.abs(np.subtract(limit.expected, exact)) < 3 * np.array(limit.expected_error))
    assert limit.expected == pytest.approx(exact, rel=0.1)


def test_the_bands_of_two_bins_match_a_sum_over_all_outcomes():
    s, b = np.array([6.9, 6.2]), np.array([27.0, 0.67])
    counts = np.indices((90, 25)).reshape(2, -1).T
    grid = np.linspace(0, 3, 601)
    log_likelihood = poisson.logpmf(counts[:, None], b + grid[:, None] * s).sum(axis=2)
    best, probability = log_likelihood.argmax(axis=1), np.exp(log_likelihood)

    def cls(step, band):
        q = (log_likelihood.max(axis=1) - log_likelihood[:, step]) * (best < step)
        order = np.argsort(-q)
        place = np.searchsorted(np.cumsum(probability[order, 0]), norm.cdf(band))
        tail = q >= q[order[place]] - 1e-9
        return probability[tail, step].sum() / probability[tail, 0].sum()

    exact = [
        next(grid[step] for step in range(20, 600) if cls(step, band) < 0.05)
        for band in (-2, -1, 0, 1, 2)
    ]
    limit = upper_limit(workspace({"x": ([27, 1], signal(s), sample("b", b))}), toys=Toys(4000))
    assert limit.expected == pytest.approx(exact, rel=0.04)


def test_a_band_that_is_no_number_is_named_and_keeps_its_row():
    spec = workspace(
        {"x": ([50], signal([10], modifier("stat", "staterror", [3.0])), sample("b", [50]))}
    )
    limit = upper_limit(spec)
    assert "+2 sigma is infinite" in limit.notes[0]
    files = hepdata.submission(limit, spec, quantity="mu")
    cells = yaml.safe_load(files["limit.yaml"])["dependent_variables"][0]["values"]
    assert [cell["value"] for cell in cells] == [*limit.expected[:4], "-", limit.observed]
    assert "+2 sigma is infinite" in " ".join(files["submission.yaml"].split())


def test_auto_takes_toys_where_the_sensitive_bins_are_thin():
    def method(spec):
        return upper_limit(spec, method="auto", toys=Toys(500)).method

    assert method(one_bin(1, 24, 24)) == "toys"
    assert method(one_bin(1, 26, 26)) == "asymptotic"
    assert method(workspace({"x": ([900, 1], signal([1, 3]), sample("b", [900, 1]))})) == "toys"
    assert (
        method(workspace({"x": ([3] * 20, signal([1] * 20), sample("b", [3] * 20))}))
        == "asymptotic"
    )


def beside_full_bins(s, b, *modifiers):
    full = np.full(30, 1000.0)
    return workspace(
        {
            "full": (full, signal(full / 100), sample("b", full, *modifiers)),
            "thin": ([0], signal([s]), sample("b", [b])),
        }
    )


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (beside_full_bins(0.3, 0.2, modifier("norm", "normsys", {"hi": 1.3, "lo": 0.7})), True),
        (beside_full_bins(0.3, 0.2, modifier("stat", "staterror", [900.0] * 30)), True),
        (beside_full_bins(0.3, 0.2, modifier("free", "normfactor")), True),
        (beside_full_bins(2, 0), True),
        (beside_full_bins(0.01, 0.2), False),
        (beside_full_bins(0.01, 0), False),
        (beside_full_bins(0.01, 0.2, modifier("stat", "staterror", [100.0] * 30)), False),
        (one_bin(1, 26, 26, 8), False),
    ],
)
def test_auto_looks_at_the_bins_that_carry_the_sensitivity(spec, expected):
    assert needs_toys(Profile(Likelihood(spec))) == expected


def test_larger_models_get_fewer_toys_and_the_largest_must_ask():
    def count(bins):
        thin = np.full(bins, 0.01)
        errors = modifier("stat", "staterror", (thin / 5).tolist())
        samples = signal(thin), sample("b", thin, errors)
        return default_count(Likelihood(workspace({"x": (0 * thin, *samples)})))

    assert count(1) == 10_000 > count(100) > count(500) == 200
    with pytest.raises(StatsError, match=r"hours of one core.*--toys 200"):
        count(2500)


def test_toy_limits_cover_at_low_counts():
    limits = [
        upper_limit(one_bin(1, 1.5, n), level=0.9, method="toys", toys=Toys(3000)).observed
        for n in range(8)
    ]
    for truth in np.arange(0.5, 9, 0.5):
        missed = sum(poisson.pmf(n, truth + 1.5) for n, limit in enumerate(limits) if limit < truth)
        assert missed <= 0.1
