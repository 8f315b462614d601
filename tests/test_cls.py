import copy
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyhf
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import norm, poisson
from workspaces import every_modifier, modifier, one_bin, pyhf_model, sample, signal, workspace

from rarefind.stats import toys as toy_module
from rarefind.stats.errors import StatsError
from rarefind.stats.likelihood import Likelihood
from rarefind.stats.limits import cls_scan, discovery, upper_limit
from rarefind.stats.minimise import fit
from rarefind.stats.toys import Toys, toy_statistics

pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")


def pyhf_cls(spec, poi, **options):
    model, data = pyhf_model(spec)
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0, max(10, 2 * poi))
    return pyhf.infer.hypotest(poi, data, model, par_bounds=bounds, **options)


def poisson_cls(s, b, n):
    return poisson.cdf(n, s + b) / poisson.cdf(n, b)


def poisson_limit(b, n, level):
    return brentq(lambda s: poisson_cls(s, b, n) - (1 - level), 0.01, 100)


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


@pytest.mark.parametrize("seed", range(8))
def test_pyhf_finds_the_confidence_level_at_our_limits(seed):
    spec, level = every_modifier(seed, events=[30, 5, 300, 30][seed % 4]), [0.95, 0.9][seed % 2]
    limit, band = upper_limit(spec, level=level), seed % 5
    assert pyhf_cls(spec, limit.observed) == pytest.approx(1 - level, rel=0.005)
    expected = pyhf_cls(spec, limit.expected[band], return_expected_set=True)[1]
    assert expected[band] == pytest.approx(1 - level, rel=0.005)
    assert cls_scan(spec, limit.observed).observed == pytest.approx([1 - level], rel=1e-4)


def test_the_level_is_not_ignored():
    spec = one_bin(6, 9, 9, 3)
    assert upper_limit(spec).observed == pytest.approx(1.454, abs=5e-4)
    assert upper_limit(spec, level=0.9).observed == pytest.approx(1.205, abs=1e-3)


@pytest.mark.parametrize("case", [(0.33, 0.57, 0.57, 0.057), (1, 0.43, 0, 0.16), (0.01, 50, 55, 5)])
def test_limits_beyond_the_bounds_of_the_poi_and_without_events(case):
    limit = upper_limit(one_bin(*case))
    assert pyhf_cls(one_bin(*case), limit.observed) == pytest.approx(0.05, rel=0.005)
    assert np.all(np.diff(limit.expected) > 0)


@pytest.mark.parametrize("unit", [1e-8, 1e-3, 1e4, 1e8])
def test_the_scale_and_settings_of_the_poi_do_not_matter(unit):
    spec = every_modifier(1)
    scaled = copy.deepcopy(spec)
    for channel in scaled["channels"][:2]:
        channel["samples"][0]["modifiers"].append(modifier("unit", "normfactor"))
    scaled["measurements"][0]["config"]["parameters"] += [
        {"name": "unit", "inits": [unit], "bounds": [[unit / 2, unit * 2]], "fixed": True},
        {"name": "mu", "bounds": [[-1, 1]], "fixed": True},
    ]
    limit, reference = upper_limit(scaled), upper_limit(spec)
    assert limit.observed * unit == pytest.approx(reference.observed, rel=1e-4)
    assert np.multiply(limit.expected, unit) == pytest.approx(reference.expected, rel=1e-4)


def test_huge_counts_reach_the_gaussian_limit():
    limit = upper_limit(one_bin(1, 1e12, 1e12))
    bands = [1e6 * (n + norm.isf(0.05 * norm.cdf(n))) for n in (-2, -1, 0, 1, 2)]
    assert limit.expected == pytest.approx(bands, rel=1e-4)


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


def test_no_limit_without_signal_or_with_a_background_that_absorbs_it():
    with pytest.raises(StatsError, match="no signal"):
        upper_limit(one_bin(0, 5, 5))
    free = [{"name": "norm", "bounds": [[-1e30, 1e30]]}]
    spec = workspace(
        {"x": ([5], signal([1]), sample("b", [5], modifier("norm", "normfactor")))}, free
    )
    with pytest.raises(StatsError):
        upper_limit(spec)


def test_discovery_matches_pyhf_and_the_poisson_tail():
    spec = every_modifier(2)
    spec["observations"][0]["data"] = [each + 9 for each in spec["observations"][0]["data"]]
    assert 1e-6 < discovery(spec).p_value < 0.2
    assert discovery(spec).p_value == pytest.approx(pyhf_cls(spec, 0, test_stat="q0"), rel=0.005)
    toys = discovery(one_bin(1, 2.5, 7), method="toys", toys=Toys(20_000))
    assert toys.p_value == pytest.approx(poisson.sf(6, 2.5), abs=3 * toys.error)
    assert discovery(one_bin(1, 1, 30), method="toys", toys=Toys(1000)).is_bound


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
        cls_scan(spec, 2.0).observed, abs=3 * scan.observed_error[0]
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
    deficit = upper_limit(one_bin(1, 3, 0), method="toys", toys=Toys(2000))
    assert deficit.toys == 8000
    assert deficit.observed == pytest.approx(2.996, abs=3 * deficit.observed_error)
    with pytest.raises(StatsError, match="too few"):
        upper_limit(one_bin(1, 3, 3), level=0.999, method="toys", toys=Toys(500))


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


@pytest.mark.parametrize("truth", [1.0, 3.0])
def test_asymptotic_limits_cover(truth):
    def spec(counts):
        return workspace(
            {"x": (counts, signal([30, 10]), sample("b", [200, 300], modifier("n", "normfactor")))}
        )

    rng, trials = np.random.default_rng(5), 150
    counts = rng.poisson(truth * np.array([30, 10]) + [200, 300], (trials, 2))
    covered = np.mean([upper_limit(spec(each), level=0.9).observed > truth for each in counts])
    assert covered > 0.9 - 2 * np.sqrt(0.09 / trials)
    assert truth < 2 or covered < 0.97


def test_toy_limits_cover_at_low_counts():
    limits = [
        upper_limit(one_bin(1, 1.5, n), level=0.9, method="toys", toys=Toys(3000)).observed
        for n in range(8)
    ]
    for truth in np.arange(0.5, 9, 0.5):
        missed = sum(poisson.pmf(n, truth + 1.5) for n, limit in enumerate(limits) if limit < truth)
        assert missed <= 0.1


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


def test_an_unbounded_band_is_infinite_and_the_others_stand():
    spec = workspace(
        {"x": ([50], signal([10], modifier("stat", "staterror", [3.0])), sample("b", [50]))}
    )
    for limit in (upper_limit(spec), upper_limit(spec, method="toys", toys=Toys(1000))):
        assert limit.expected[4] == np.inf
        assert limit.observed == pytest.approx(1.85, rel=0.15)


def test_a_bounded_free_efficiency_takes_its_lowest_value():
    spec = workspace(
        {"x": ([50], signal([10], modifier("k", "normfactor")), sample("b", [50]))},
        [{"name": "k", "bounds": [[0.8, 1.2]]}],
    )
    assert upper_limit(spec).observed == pytest.approx(
        upper_limit(one_bin(8, 50, 50)).observed, rel=1e-5
    )
