import numpy as np
import pyhf
import pytest

from rarefind.stats import response
from rarefind.stats.binned import Template, binned_workspace, populated_bins
from rarefind.stats.errors import StatsError
from rarefind.stats.jackknife import GROUPS
from rarefind.stats.limits import upper_limit


def from_counts(counts, weight=1.0):
    return Template(weight * np.array(counts, float), weight**2 * np.array(counts, float))


def test_bins_are_merged_from_the_top_until_they_hold_25_effective_events():
    counts = from_counts([3, 30, 20, 10, 25, 24, 1, 0], 0.01)
    assert populated_bins([counts]) == [1, 2, 4, 5]
    merged = counts.merged(populated_bins([counts]))
    np.testing.assert_allclose(merged.events**2 / merged.variance, [30, 30, 25, 25])
    # One heavy event must not take the clean tail into its bin.
    assert populated_bins([from_counts([100, 100, 100], 0.01), from_counts([0, 1, 0], 50)]) == [2]
    with pytest.raises(StatsError, match="fewer than 25 effective"):
        populated_bins([from_counts([10, 14])])


def test_bins_are_merged_until_their_background_exceeds_what_a_sample_can_hide():
    counts = from_counts([400, 200, 100, 50])
    assert populated_bins([counts], lambda *_: 120**2) == [0, 1, 2]
    assert populated_bins([counts], lambda start, _: 1e12 * (start < 2)) == [2, 3]
    with pytest.raises(StatsError):
        populated_bins([counts], lambda *_: 800**2)


def test_merging_keeps_the_sums():
    values = np.arange(4.0)
    merged = Template(values, 2 * values, {"scale": (3 * values, 0 * values)}).merged([0, 3])
    assert [*merged.events, *merged.variance, *merged.shapes["scale"][0]] == [3, 3, 6, 6, 9, 9]


def test_the_workspace_gives_the_gaussian_limit_of_its_uncertainties():
    signal, background = np.array([100.0, 300.0]), np.array([40_000.0, 10_000.0])
    variance, shift, scale = np.array([30_000.0, 5000.0]), np.array([-100.0, 150.0]), 0.004
    shapes = {"energy": (background + shift, background - shift)}
    backgrounds = {
        "real": Template(background, variance, shapes, {"luminosity": scale}),
        "absent": from_counts([0, 0]),
    }
    workspace = binned_workspace(Template(signal, 0 * signal), backgrounds, None, "xsec")
    assert pyhf.Workspace(workspace).samples == ["real", "signal"]
    covariance = np.diag(background + variance) + np.outer(shift, shift)
    covariance += np.outer(background, background) * scale**2
    error = (signal @ np.linalg.solve(covariance, signal)) ** -0.5
    assert upper_limit(workspace).expected[2] == pytest.approx(1.96 * error, rel=0.01)


def test_response_figures_match_numpy_and_their_errors_match_repeated_samples():
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        ratios, weight = rng.gamma(20, 0.04, 3000), rng.uniform(0, 2, 3000)
        found.append(
            response.figures(response.tally_ratios(ratios, weight, rng.integers(0, GROUPS, 3000)))
        )
    low, median, high = np.quantile(
        ratios, [0.1587, 0.5, 0.8413], weights=weight, method="inverted_cdf"
    )
    mean = np.average(ratios, weights=weight)
    expected = {
        "response": median,
        "width68": (high - low) / 2 / median,
        "resolution": np.sqrt(np.average((ratios - mean) ** 2, weights=weight)) / mean,
    }
    for key, value in expected.items():
        assert found[-1][key] == pytest.approx(value, abs=0.001)
        errors = [each[f"{key}_error"] for each in found]
        assert np.mean(errors) == pytest.approx(np.std([each[key] for each in found]), rel=0.35)
