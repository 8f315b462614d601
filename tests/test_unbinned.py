import numpy as np
import pytest
from scipy import stats
from scipy.integrate import trapezoid

from rarefind.stats.bayes import Uncertainties, bayesian_limit
from rarefind.stats.errors import StatsError
from rarefind.stats.mixture import Component
from rarefind.stats.shapes import Argus, Chebyshev, Free, Gaussians
from rarefind.stats.templates import Template
from rarefind.stats.unbinned import UnbinnedFit

MASS = (1.83, 1.8865)
PEAK, FLAT = Gaussians(0.0, 0.1), Chebyshev()
UNIT = (-1.0, 1.0)


def peak_on_flat(rng, signal, background):
    return np.append(
        rng.normal(0, 0.1, rng.poisson(signal)), rng.uniform(-1, 1, rng.poisson(background))
    )


def components(*, signed=True):
    return [Component("signal", PEAK, signed=signed), Component("background", FLAT)]


def test_shapes_match_scipy_and_have_unit_area():
    x = np.linspace(*MASS, 20_001)
    references = [
        (Argus(8.0, 1.8865), stats.argus.pdf(x, 8, scale=1.8865)),
        (
            Gaussians(1.87, 0.002, 1.875, 0.01, 0.7),
            0.7 * stats.norm.pdf(x, 1.87, 0.002) + 0.3 * stats.norm.pdf(x, 1.875, 0.01),
        ),
        (Chebyshev([0.2, -0.3]), np.polyval([-0.6, 0.2, 1.3], np.linspace(-1, 1, len(x)))),
    ]
    for shape, height in references:
        np.testing.assert_allclose(
            shape.density(x, MASS, {}), height / trapezoid(height, x), rtol=1e-4, atol=1e-4
        )


def test_a_convolved_template_is_the_gaussian_of_the_summed_variance():
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 401)
    sample = rng.normal(0, 0.1, 200_000)
    double = Gaussians(0.05, 0.1, -0.1, 0.2, 0.6)
    expected = 0.6 * stats.norm.pdf(x, 0.05, np.hypot(0.1, 0.1)) + 0.4 * stats.norm.pdf(
        x, -0.1, np.hypot(0.1, 0.2)
    )
    np.testing.assert_allclose(
        Template(sample, UNIT, resolution=double).density(x, UNIT, {}), expected, atol=0.015
    )
    np.testing.assert_allclose(
        Template(sample, UNIT).density(x, UNIT, {}), stats.norm.pdf(x, 0, 0.1), atol=0.08
    )


def test_a_weighted_template_keeps_its_height_at_the_edges():
    rng, x = np.random.default_rng(1), np.linspace(-0.5, 1, 50)
    sample = rng.uniform(-1, 1, 100_000)
    density = Template(sample, UNIT, weights=3 + sample).density(x, (-0.5, 1), {})
    np.testing.assert_allclose(density, (3 + x) / 4.875, rtol=0.04)


def test_a_tag_fit_recovers_its_yield_and_resolution():
    rng = np.random.default_rng(2)
    background = stats.argus.rvs(6, scale=1.8865, size=20_000, random_state=rng)
    events = np.append(background, rng.normal(1.8700, np.hypot(0.0015, 0.001), 10_000))
    resolution = Gaussians(Free("shift", 0, -0.003, 0.003), Free("extra", 0.0005, 1e-5, 0.005))
    shapes = [
        Component(
            "tags", Template(rng.normal(1.8696, 0.0015, 100_000), MASS, resolution=resolution)
        ),
        Component("combinatorial", Argus(Free("chi", 4, 0.1, 20), 1.8865)),
    ]
    result = UnbinnedFit(shapes, events, MASS).fit()
    for name, truth in {"tags": 10_000, "shift": 0.0004, "extra": 0.001, "chi": 6}.items():
        assert result.values[name] == pytest.approx(truth, abs=3 * result.errors[name])
    assert 100 < result.errors["tags"] < 150
    assert not result.at_limit


@pytest.mark.parametrize("weighted", [False, True])
def test_pseudo_experiments_have_unit_pulls(weighted):
    rng, pulls = np.random.default_rng(3), []
    for _ in range(400):
        events = peak_on_flat(rng, 100, 600)
        weights = rng.choice([-2, 3, 6, 5], len(events)) if weighted else None
        result = UnbinnedFit(components(), events, UNIT, weights=weights).fit()
        pulls.append(
            (result.values["signal"] - (300 if weighted else 100)) / result.errors["signal"]
        )
    assert np.mean(pulls) == pytest.approx(0, abs=0.17)
    assert np.std(pulls) == pytest.approx(1, abs=0.1)


def test_bayesian_limits_from_fits_cover():
    rng, trials = np.random.default_rng(4), 120
    fits = (
        UnbinnedFit(components(signed=False), peak_on_flat(rng, 15, 40), UNIT)
        for _ in range(trials)
    )
    covered = np.mean(
        [bayesian_limit([each.profile("signal")], level=0.9).observed > 15 for each in fits]
    )
    assert 0.9 - 2 * np.sqrt(0.09 / trials) < covered < 0.99


def test_an_empty_fit_gives_the_poisson_limit():
    profile = UnbinnedFit(components(signed=False), [], UNIT).profile("signal")
    assert bayesian_limit([profile], level=0.9).observed == pytest.approx(2.303, abs=2e-3)


def test_a_common_weight_scales_the_limit():
    events = peak_on_flat(np.random.default_rng(5), 5, 100)
    plain, heavy = (
        bayesian_limit(
            [UnbinnedFit(components(), events, UNIT, weights=w).profile("signal")]
        ).observed
        for w in (None, np.full(len(events), 7.0))
    )
    assert heavy == pytest.approx(7 * plain, rel=1e-3)


def test_a_constraint_of_the_fit_is_not_smeared_again():
    peak = Gaussians(0.0, Free("resolution", 0.1, 0.01, 1, constraint=0.01))
    events = peak_on_flat(np.random.default_rng(6), 20, 50)
    profile = UnbinnedFit([Component("signal", peak), Component("b", FLAT)], events, UNIT).profile(
        "signal"
    )
    with pytest.raises(StatsError, match="already"):
        bayesian_limit([profile], uncertainties=Uncertainties({"resolution": 0.05}))


def test_a_fit_that_cannot_succeed_is_an_error():
    events = peak_on_flat(np.random.default_rng(7), 50, 100)
    twins = [Component("a", FLAT, signed=True), Component("b", FLAT, signed=True)]
    with pytest.raises(StatsError):
        UnbinnedFit(twins, events, UNIT).fit()
    with pytest.raises(StatsError):
        UnbinnedFit(components(), [0.9, -0.8, 0.7], UNIT).fit()
    with pytest.raises(StatsError, match=r"No component can give the event at 1\.886"):
        UnbinnedFit([Component("a", Argus(5.0, 1.88))], [1.85, 1.86, 1.886], MASS).fit()
    with pytest.raises(StatsError, match="NaN"):
        UnbinnedFit(components(), [0.1, np.nan], UNIT)


@pytest.mark.parametrize("signal", [0, 30])
def test_a_scan_copes_with_a_free_resolution_at_zero_yield(signal):
    rng = np.random.default_rng(8)
    peak = Template(
        rng.normal(0, 0.08, 5000), UNIT, resolution=Gaussians(0.0, Free("extra", 0.05, 0.01, 0.1))
    )
    events = peak_on_flat(rng, signal, 100)
    limits = [
        bayesian_limit(
            [
                UnbinnedFit(
                    [Component("signal", shape), Component("b", FLAT)], events, UNIT
                ).profile("signal")
            ]
        ).observed
        for shape in (peak, PEAK)
    ]
    assert limits[0] == pytest.approx(limits[1], rel=0.2)


def test_a_thin_tail_under_a_peak_has_no_holes():
    rng = np.random.default_rng(9)
    for _ in range(10):
        sample = np.append(rng.normal(-0.5, 0.02, 70), rng.uniform(-1, 1, 30))
        assert Template(sample, UNIT).density(np.linspace(-0.2, 1, 100), UNIT, {}).min() > 0.15 / 5
    with pytest.raises(StatsError, match="effective events"):
        Template(sample, UNIT, weights=[200] + [1] * 99)


def test_a_yield_at_its_bound_has_no_error():
    result = UnbinnedFit(components(signed=False), np.linspace(0.4, 1, 50), UNIT).fit()
    assert result.at_limit == ("signal",)
    assert np.isnan(result.errors["signal"])
    with pytest.raises(StatsError, match="Check the units"):
        UnbinnedFit(components(), [1865.0], UNIT)


@pytest.mark.parametrize("weighted", [False, True])
def test_fine_bins_with_their_variances_give_the_unbinned_result(weighted):
    rng = np.random.default_rng(11)
    events = peak_on_flat(rng, 3000, 20_000)
    weights = rng.uniform(1, 5, len(events)) if weighted else np.ones(len(events))
    sums, variances = (np.histogram(events, 400, UNIT, weights=weights**n)[0] for n in (1, 2))
    centres = np.linspace(*UNIT, 801)[1::2]
    binned = UnbinnedFit(components(), centres, UNIT, weights=sums, variances=variances)
    plain = UnbinnedFit(components(), events, UNIT, weights=weights).fit()
    assert binned.best_values() == pytest.approx(plain.values, rel=2e-3)
    assert binned.fit().errors == pytest.approx(plain.errors, rel=5e-3)


@pytest.mark.parametrize("scale", [1, 100, 3000])
def test_millions_of_events_have_the_errors_of_the_exact_hessian(scale):
    centres = np.linspace(*UNIT, 801)[1::2]
    shapes = np.array([stats.norm.pdf(centres, 0, 0.1), np.full(400, 0.5)])
    yields = scale * np.array([3000, 20_000])
    counts = yields @ shapes / 200
    result = UnbinnedFit(components(), centres, UNIT, weights=counts, variances=counts).fit()
    scores = shapes / (yields @ shapes)
    errors = np.sqrt(np.diag(np.linalg.inv(scores * counts @ scores.T)))
    assert list(result.errors.values()) == pytest.approx(errors, rel=1e-3)
    assert (abs(list(result.values.values()) - yields) < 0.02 * errors).all()
