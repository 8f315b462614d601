import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import kstest, norm

from rarefind.models.decorrelation import Decorrelation
from rarefind.models.errors import TrainingError
from rarefind.models.quantile_map import QuantileMap
from rarefind.models.reweighting import reweight
from rarefind.models.sculpting import sculpting

CENTRES = np.array([[0, 0], [2.5, 0], [0, 2.5]])


def centre(mass):
    """A bump under the signal's peak, as a network that sees the mass makes."""
    return 3 * np.exp(-np.square(mass / 0.25) / 2)


def width(mass):
    return 1 + 0.3 * mass


def background(seed, size):
    rng = np.random.default_rng(seed)
    mass = rng.uniform(-1, 1, size)
    return rng.normal(centre(mass), width(mass)), mass, rng.uniform(0.5, 1.5, size)


def true_efficiency(quantile_map, cut):
    """The exact share that passes, at each of some masses."""
    mass, grid = np.meshgrid(np.linspace(-0.95, 0.95, 39), np.linspace(-4, 6, 2001))
    mapped = quantile_map((centre(mass) + width(mass) * grid).ravel(), mass.ravel())
    return norm.sf(grid[:, 0][np.argmax(mapped.reshape(grid.shape) < cut, axis=0)])


def three_classes(seed, size):
    """An ideal model's scores for a narrow signal, a wide peak and a flat background."""
    rng = np.random.default_rng(seed)
    target = np.repeat([0, 1, 2], size)
    mass = np.r_[rng.normal(0, 0.15, size), rng.normal(0.2, 0.3, size), rng.uniform(-1, 1, size)]
    densities = [0.95 * norm.pdf(mass, 0, 0.15) + 0.025, norm.pdf(mass, 0.2, 0.3), 0.5 + 0 * mass]
    distances = np.square(rng.normal(CENTRES[target])[:, None] - CENTRES).sum(2)
    scores = softmax(np.log(densities).T - distances / 2, axis=1)
    return scores, mass, target, rng.uniform(0.5, 1.5, 3 * size)


@pytest.mark.parametrize(("cut", "spread"), [(0.5, 0.03), (0.1, 0.08), (0.01, 0.2), (0.002, 0.3)])
def test_a_cut_on_the_map_keeps_its_share_at_every_mass(cut, spread):
    efficiency = true_efficiency(QuantileMap.fit(*background(0, 40_000)), cut) / cut
    assert efficiency.mean() == pytest.approx(1, abs=3 / np.sqrt(40_000 * cut))
    assert efficiency.std() < spread


def test_a_tail_of_twenty_events_borrows_the_bump_from_the_bulk():
    score, mass, weight = background(0, 10_000)
    efficiency = true_efficiency(QuantileMap.fit(score, mass, weight), 0.002)
    masses = np.linspace(-0.95, 0.95, 39)
    plain = norm.sf(np.quantile(score, 0.998), centre(masses), width(masses))
    assert efficiency.std() / efficiency.mean() < 0.6
    assert plain.std() / plain.mean() > 2


def test_the_map_follows_signed_weights():
    score, mass, _ = background(0, 30_000)
    spurious = (np.arange(30_000) < 3000) & (mass > 0)
    extra = np.tile(score[spurious] + 2, 2), np.tile(mass[spurious], 2)
    weight = np.r_[np.ones(30_000), np.repeat([1, -1], spurious.sum())]
    fitted = QuantileMap.fit(np.r_[score, extra[0]], np.r_[mass, extra[1]], weight)
    np.testing.assert_allclose(true_efficiency(fitted, 0.2), 0.2, atol=0.04)


def test_the_map_keeps_the_order_beyond_its_range_and_with_ties():
    score, mass, weight = background(0, 500)
    for fitted in (
        QuantileMap.fit(score, mass, weight),
        QuantileMap.fit(score.round(), np.zeros(500), weight),
    ):
        for far in (-5, 0, 5):
            mapped = fitted(np.linspace(-100, 100, 4001), np.full(4001, far))
            assert (np.diff(mapped) <= 0).all()
            assert 0 < mapped[-1] < 1e-3
            assert 0.999 < mapped[0] < 1


def test_both_backgrounds_keep_their_shapes_and_the_signal_its_peak():
    fitted, (scores, mass, target, weight) = three_classes(0, 40_000), three_classes(1, 40_000)
    cuts, maps = (0.02, 0.02), Decorrelation.fit(*fitted)
    flat = Decorrelation.model_validate_json(maps.flattened(cuts, *fitted).model_dump_json())
    plain = (scores[:, 1:] < 0.1).all(1)
    mapped, passed = ((each(scores, mass) < cuts).all(1) for each in (maps, flat))
    for own in (target == 1, target == 2):
        before, after = (sculpting(mass[own], weight[own], each[own]) for each in (plain, passed))
        assert before.divergence > 0.1
        assert after.divergence < 0.015
        assert passed[own].mean() == pytest.approx(mapped[own].mean(), rel=0.1)

    # Given the mass, each cut is one on a unit Gaussian that the signal shifts by 2.5.
    signal = target == 0
    assert mapped[signal].mean() == pytest.approx(norm.cdf(2.5 - norm.isf(0.02)) ** 2, abs=0.03)
    assert mass[signal & passed].mean() == pytest.approx(0, abs=0.01)
    assert mass[signal & passed].std() == pytest.approx(0.15, rel=0.05)


def test_flattening_makes_up_for_the_other_backgrounds_cut():
    rng = np.random.default_rng(0)
    target, mass = np.repeat([1, 2], 20_000), rng.uniform(-1, 1, 40_000)
    ratios = rng.normal(size=(40_000, 2))
    ratios[target == 1, 1] += 0.7 * mass[target == 1]
    ratios[target == 2, 0] += 2.5
    events = softmax(np.c_[0 * mass, -ratios], axis=1), mass, target, np.ones(40_000)
    maps, cuts, own = Decorrelation.fit(*events), (0.1, 0.5), target == 1
    before, after = (
        sculpting(mass[own], np.ones(20_000), (each(*events[:2]) < cuts).all(1)[own])
        for each in (maps, maps.flattened(cuts, *events))
    )
    assert before.p_value < 1e-6
    assert after.p_value > 0.05


def test_reweighting_multiplies_by_the_ratio_of_the_shapes():
    rng = np.random.default_rng(0)
    mass = rng.uniform(-1, 1, 400_000)
    weight, passed = 2 + mass, rng.random(400_000) < 0.2 * (1 + 0.5 * mass)
    factors, inner = np.ones(400_000), np.abs(mass) < 0.85
    for power in (1, 2):
        factors, expected = reweight(factors, mass, weight, passed), (1 + 0.5 * mass) ** power
        expected /= np.average(expected, weights=weight)
        np.testing.assert_allclose(factors[inner], expected[inner], rtol=0.05 * power)


def test_iterated_reweighting_flattens_an_ideal_model():
    """The model's logit is its evidence, plus the log-ratio of the densities it was trained on."""
    rng = np.random.default_rng(0)
    mass, evidence = rng.uniform(-1, 1, 100_000), rng.normal(0, 2.5, 100_000)
    factors, weight, divergences = np.ones(100_000), np.ones(100_000), []
    for _ in range(4):
        logit = evidence + centre(mass) - np.log(factors)
        passed = logit > np.quantile(logit, 0.95)
        divergences.append(sculpting(mass, weight, passed).divergence)
        factors = reweight(factors, mass, weight, passed)
    assert divergences[0] > 0.1
    assert divergences[-1] < 0.003


def test_reweighting_silences_no_region_and_follows_no_handful_of_events():
    mass, ones = np.linspace(-1, 1, 5000), np.ones(5000)
    assert reweight(ones, mass, ones, mass > 0.9).min() > 0
    np.testing.assert_allclose(reweight(ones, mass, ones, mass > 0.99), 1)


def test_sculpting_finds_a_known_divergence_within_its_error():
    before, after = np.array([0.5, 0.5]), np.array([0.25, 0.75])
    middle = (before + after) / 2
    true = (before @ np.log2(before / middle) + after @ np.log2(after / middle)) / 2
    rng, pulls = np.random.default_rng(0), []
    for _ in range(150):
        mass, weight = rng.uniform(-1, 1, 8000), rng.exponential(size=8000)
        found = sculpting(mass, weight, rng.random(8000) < np.where(mass > 0, 0.15, 0.05))
        pulls.append((found.divergence - true) / found.error)
    assert np.mean(pulls) == pytest.approx(0, abs=0.3)
    assert np.std(pulls) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("efficiency", [0.05, 0.8])
def test_a_flat_cut_shows_no_sculpting(efficiency):
    rng, found = np.random.default_rng(0), []
    for _ in range(150):
        mass, weight = rng.normal(size=8000), rng.exponential(size=8000)
        found.append(sculpting(mass, weight, rng.random(8000) < efficiency))
    divergences = [each.divergence for each in found]
    assert abs(np.mean(divergences)) < 0.3 * np.std(divergences)
    assert kstest([each.p_value for each in found], "uniform").pvalue > 0.01


def test_too_few_or_bad_events_give_no_number():
    score, mass, weight = background(0, 1000)
    assert sculpting(mass, weight, np.arange(1000) < 40) is None
    assert sculpting(mass, weight, np.ones(1000, bool)).divergence == pytest.approx(0, abs=1e-12)
    with pytest.raises(TrainingError, match="needs 50 effective"):
        QuantileMap.fit(score[:40], mass[:40], weight[:40])
    with pytest.raises(TrainingError, match="'protected' must hold one finite"):
        QuantileMap.fit(score, mass * np.nan, weight)
    with pytest.raises(TrainingError, match="'passed' must hold"):
        reweight(weight, mass, weight, np.arange(5))
    with pytest.raises(TrainingError, match="'passed' must be a mask"):
        sculpting(mass, weight, score)
    with pytest.raises(TrainingError, match="must be probabilities"):
        Decorrelation.fit(np.c_[score, score], mass, np.ones(1000), weight)
