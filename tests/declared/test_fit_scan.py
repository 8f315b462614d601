"""Excluded ranges, and the global significance against toys that are fitted."""

import dataclasses

import numpy as np
import pytest
from fit_yields import XSEC, fit_of, fitted, histogram, search
from pydantic_core import to_json
from scipy.special import xlogy
from scipy.stats import norm

from rarefind.stats.exclusion import Excluded, excluded_ranges
from rarefind.stats.look_elsewhere import global_discovery
from rarefind.workflow.analysis.declaration import Declaration, DeclaredModel, Fit
from rarefind.workflow.analysis.stages.views import Views


def test_ranges_end_at_crossings_gaps_and_the_scans_ends():
    strengths = [10, 0.1, 10, 0.1, None, 0.5, 0.5]
    assert excluded_ranges(range(7), strengths) == [
        Excluded(pytest.approx(0.5), pytest.approx(1.5), low_is_open=False, high_is_open=False),
        Excluded(pytest.approx(2.5), 3, low_is_open=False, high_is_open=True),
        Excluded(5, 6, low_is_open=True, high_is_open=True),
    ]
    assert excluded_ranges([1, 2], [2, 3]) == []


@pytest.mark.parametrize("local", [0.3, 1e-2, 1e-9])
def test_identical_points_are_one_trial_and_independent_ones_many(local):
    assert global_discovery(local, np.ones((6, 6))).p_value == pytest.approx(local)
    assert global_discovery(local, np.eye(6)).p_value == pytest.approx(1 - (1 - local) ** 6, 0.02)


def largest_q0(counts, background, signals):
    """Fit each signal beside a free background. With the sum fixed, only its share is left."""
    shares = np.geomspace(1e-3, 0.5, 120)[:, None, None]
    shapes = signals / signals.sum(axis=1, keepdims=True)
    mixed = 1 - shares + shares * shapes / (background / background.sum())
    return 2 * (counts @ xlogy(1, mixed).reshape(-1, len(background)).T).max(axis=-1)


@pytest.mark.parametrize("events", [30, 3000])
def test_the_global_significance_is_that_of_fitted_toys(tmp_path, events):
    x = np.arange(16)
    background = events * np.exp(-x / 8)
    signals = np.array([norm.pdf(x, mean, 1.2) for mean in range(2, 14)])
    data = np.round(background + 4.8 * np.sqrt(background[7]) * signals[5])
    processes = {f"z{index}": {"sr": 10 * signal} for index, signal in enumerate(signals)}
    processes |= {"b": {"sr": background}, "data": {"sr": data}}
    fit = {"variables": {"sr": "mass"}, "free": "b"}
    result = fitted(tmp_path, processes, fit, weights=dict.fromkeys(processes, 0), unblind=True)

    observed = largest_q0(data, background, signals)
    overall = result.global_significance
    local = result.limits[overall.point].local_significance
    assert local.significance == pytest.approx(observed**0.5, rel=2e-3)
    toys = np.random.default_rng(0).poisson(background, (20_000, len(x)))
    largest = np.concatenate([largest_q0(part, background, signals) for part in np.split(toys, 20)])
    assert overall.p_value == pytest.approx(np.mean(largest >= observed), rel=0.12)
    assert 4 * local.p_value < overall.p_value < 9 * local.p_value
    assert result.shown == overall.point or overall.p_value > 0.025


def test_a_parameterised_model_gives_each_point_its_own_score(tmp_path):
    signals = {"z300": {"sr": [0, 1000]}, "z500": {"sr": [0, 1000]}}
    scores = {
        f"score_{mass}": signals | {"b": {"sr": [5e6 - b, b]}, "data": {"sr": [5e6 - n, n]}}
        for mass, b, n in ((300, 1e6, 1e6 + 2000), (500, 4e6, 4e6))
    }
    declaration, datasets, yields = search(
        scores["score_300"], {"variables": {"sr": "mass"}}, unblind=True
    )
    points = {name: point.parameters for name, point in yields.signals.items()}
    model = DeclaredModel(inputs="x", parameterised=True, points=points, bins=(2, 0, 200))
    changes = {"models": {"score": model}, "fit": Fit(variables={"sr": "score"})}
    filled = {name: histogram(events, lambda _: 0) for name, events in scores.items()}
    yields = dataclasses.replace(yields, histograms=filled, comparable=filled)
    result = fit_of(tmp_path, declaration.model_copy(update=changes), datasets, yields)
    medians = [point.expected[2] / XSEC for point in result.limits.values()]
    assert medians == pytest.approx([1.96, 2 * 1.96], rel=2e-3)
    assert result.global_significance.is_bound
    assert result.global_significance.p_value == pytest.approx(1 - norm.cdf(2) ** 2, rel=0.01)


def test_the_fit_depends_on_the_bins_that_a_variable_gives_to_one_points_score():
    def key(bins, other_bins):
        points = {"z300": {"mass": 300}}
        declaration = Declaration(
            variables={
                "score_300": {"value": "score_300", "bins": (bins, 0, 1)},
                "other": {"value": "x", "bins": (other_bins, 0, 1)},
            },
            models={"score": DeclaredModel(inputs="x", parameterised=True, points=points)},
            fit={"variables": {"all": "score"}},
        )
        return to_json(Views.of(declaration).for_fit)

    assert key(5, 5) == key(5, 6) != key(6, 5)
