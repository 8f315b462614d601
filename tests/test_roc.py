import numpy as np
import pytest
from scipy.stats import mannwhitneyu, norm

from rarefind.stats.jackknife import GROUPS
from rarefind.stats.roc import Roc, Scored, area_under_curve


def gaussian(rng, mean, size):
    return Scored(rng.normal(mean, 1, size), np.ones(size), rng.integers(0, GROUPS, size))


def test_the_auc_is_the_mann_whitney_statistic_with_ties():
    rng = np.random.default_rng(0)
    samples = [gaussian(rng, mean, 500) for mean in (1, 0)]
    signal, background = (Scored(each.score.round(), each.weight, each.group) for each in samples)
    expected = mannwhitneyu(signal.score, background.score).statistic / 500**2
    assert Roc(signal, [background]).auc().value == pytest.approx(expected)
    assert area_under_curve(signal, background) == pytest.approx(expected)


def test_backgrounds_mix_equally_whatever_their_sizes():
    rng = np.random.default_rng(1)
    signal, near, far = gaussian(rng, 2, 2000), gaussian(rng, 1, 3000), gaussian(rng, -1, 300)
    halves = [area_under_curve(signal, each) for each in (near, far)]
    assert Roc(signal, [near, far]).auc().value == pytest.approx(np.mean(halves))


def test_a_negative_weight_cancels_its_twin():
    rng = np.random.default_rng(2)
    signal, background = gaussian(rng, 1, 300), gaussian(rng, 0, 300)
    with_twins = Scored(
        np.append(background.score, [2.0, 2.0]),
        np.append(background.weight, [50, -50]),
        np.append(background.group, [0, 0]),
    )
    assert Roc(signal, [with_twins]).auc().value == pytest.approx(
        area_under_curve(signal, background)
    )


def test_figures_match_gaussian_formulae_with_unit_pulls():
    rng = np.random.default_rng(3)
    exact = [norm.cdf(2 / np.sqrt(2)), norm.sf(norm.isf(1 / 50) - 2), 1 / norm.sf(2)]
    pulls = []
    for _ in range(60):
        roc = Roc(gaussian(rng, 2, 2000), [gaussian(rng, 0, 5000)])
        figures = [roc.auc(), roc.efficiency_at(50), roc.rejection_at(0.5)]
        pulls.append(
            [(each.value - x) / each.error for each, x in zip(figures, exact, strict=True)]
        )
    np.testing.assert_allclose(np.mean(pulls, axis=0), 0, atol=0.4)
    np.testing.assert_allclose(np.std(pulls, axis=0), 1, atol=0.3)


def test_too_few_background_events_give_a_lower_bound():
    rng = np.random.default_rng(4)
    roc = Roc(gaussian(rng, 3, 5000), [gaussian(rng, 0, 1000)])
    efficiency, rejection = roc.efficiency_at(100), roc.rejection_at(0.2)
    assert efficiency.error is None
    assert 0.3 < efficiency.value < norm.sf(norm.isf(0.01) - 3)
    assert (rejection.value, rejection.error) == (pytest.approx(1000 / 2.996, rel=1e-3), None)
    assert roc.efficiency_at(1000).value == 0
