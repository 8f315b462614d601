"""Figures of weighted scores that neither the ROC curves nor the sculpting give."""

import math

import numpy as np
from scipy.special import kolmogorov

from .....models.protected import MIN_EVENTS, bin_edges, effective_events, quantiles
from .....processors.jagged import Vector
from .....stats.jackknife import GROUPS, Sums, jackknife, ratio, tally
from .....stats.roc import MIN_EFFECTIVE_EVENTS, Estimate, Roc, Scored
from .performance import Curve, Overtraining, Shape

_MOST_BINS = 10
_ROC_POINTS = 200


def overtraining(train: Vector, test: Scored) -> Overtraining | None:
    """Compare the scores of the same events in training and out of fold, by a weighted KS test.

    The test needs independent samples, so it takes each from another half of the events.
    """
    is_first = test.group % 2 == 0
    halves = test.weight * is_first, test.weight * ~is_first
    first, second = map(effective_events, halves)
    if min(first, second) < MIN_EVENTS:
        return None
    _, place = np.unique(np.where(is_first, train, test.score), return_inverse=True)
    steps = np.bincount(place, halves[0] / halves[0].sum() - halves[1] / halves[1].sum())
    distance = float(np.abs(np.cumsum(steps)).max())
    p_value = kolmogorov(distance * math.sqrt(first * second / (first + second)))
    return Overtraining(distance=distance, p_value=float(p_value))


def shape(values: Vector, weight: Vector, edges: Vector) -> Shape:
    """Return the share of the weight in each bin. The outer bins hold what lies beyond them."""
    place, shares = np.searchsorted(edges[1:-1], values, "right"), weight / weight.sum()
    sums, squares = (np.bincount(place, shares**power, len(edges) - 1) for power in (1, 2))
    return Shape(shares=sums.tolist(), errors=np.sqrt(squares).tolist())


def roc_curve(roc: Roc) -> Curve:
    """Return the rejection against the efficiency, as far as enough background events pass."""
    is_supported = (roc.effective_events >= MIN_EFFECTIVE_EVENTS) & (roc.background > 0)
    signal, background = roc.signal[is_supported], roc.background[is_supported]
    places = np.unique(np.geomspace(1, max(len(signal), 1), _ROC_POINTS).round().astype(int))
    places = places[: len(signal)] - 1
    return Curve(x=signal[places].tolist(), y=(1 / background[places]).tolist())


def bias_and_resolution(residuals: Scored) -> tuple[Estimate, Estimate]:
    """Return the mean and the standard deviation of a regression's residuals."""
    by_group = {
        str(power): tally(residuals.weight * residuals.score**power, (residuals.group, GROUPS))
        for power in range(3)
    }

    def moments(sums: Sums) -> list[Vector]:
        mean = ratio(sums["1"], sums["0"])
        return [mean, np.sqrt(np.maximum(ratio(sums["2"], sums["0"]) - mean**2, 0))]

    values, errors = jackknife(moments, by_group)
    bias, resolution = map(Estimate, values.tolist(), errors.tolist())
    return bias, resolution


def profiles(target: Vector, residuals: Scored) -> tuple[Curve, Curve]:
    """Return the bias and the resolution against the target."""
    bins = _bins(target, residuals.weight, effective_events(residuals.weight))
    figures = [
        bias_and_resolution(Scored(*(column[rows] for column in vars(residuals).values())))
        for rows in bins
    ]
    centres = [float(np.median(target[rows])) for rows in bins]
    bias, resolution = (
        Curve(x=centres, y=[at.value for at in curve], errors=[at.error or 0 for at in curve])
        for curve in zip(*figures, strict=True)
    )
    return bias, resolution


def passing_share(scores: Vector, weight: Vector, share: float) -> Vector:
    """Return which events pass the cut that keeps this share of the weight."""
    return np.asarray(scores > quantiles(scores, weight, 1 - share))


def efficiencies(protected: Vector, weight: Vector, passed: Vector) -> Curve:
    """Return a cut's efficiency against the protected variable, in bins of equal weight."""
    bins = _bins(protected, weight, effective_events(weight * passed))
    shares = [float(np.average(passed[rows], weights=weight[rows])) for rows in bins]
    errors = [
        float(np.linalg.norm(weight[rows] * (passed[rows] - share)) / weight[rows].sum())
        for rows, share in zip(bins, shares, strict=True)
    ]
    return Curve(x=[float(np.median(protected[rows])) for rows in bins], y=shares, errors=errors)


def _bins(values: Vector, weight: Vector, events: float) -> list[Vector]:
    """Return the masks of as many bins of equal weight as so many effective events support."""
    edges = bin_edges(values, weight, int(np.clip(events / MIN_EVENTS, 1, _MOST_BINS)))
    place = np.searchsorted(edges, values)
    masks = (place == number for number in range(len(edges) + 1))
    return [rows for rows in masks if weight[rows].sum() > 0]
