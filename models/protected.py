"""Weighted samples of a protected variable: one whose shape a cut should leave alone."""

import numpy as np

from .errors import TrainingError
from .examples import Vector

MIN_EVENTS = 25
"""The effective events on which a bin or a knot should rest."""


def columns(**named: Vector) -> list[Vector]:
    """Return the arrays as floats, or raise unless they hold one finite number for each event."""
    arrays = [np.asarray(each, np.float64) for each in named.values()]
    for name, array in zip(named, arrays, strict=True):
        if array.shape != (len(arrays[0]),) or not np.isfinite(array).all():
            raise TrainingError(f"{name!r} must hold one finite number for each of the events.")
    return arrays


def passing(weight: Vector, passed: Vector) -> Vector:
    """Return the weights of the events that pass a cut, and zero for the others."""
    if not np.isin(passed, (0, 1)).all():
        raise TrainingError("'passed' must be a mask, true for each event that passes the cut.")
    return np.asarray(weight * passed)


def effective_events(weight: Vector) -> float:
    """Return ``sum(w)^2 / sum(w^2)``, or 0 if the sum is not positive."""
    return float(weight.sum() ** 2 / np.square(weight).sum()) if weight.sum() > 0 else 0.0


def quantiles(values: Vector, weight: Vector, shares: Vector | float) -> Vector:
    """Return the first values at which the summed weights, of either sign, reach these shares."""
    order = np.argsort(values)
    below = np.maximum.accumulate(np.cumsum(weight[order]))
    places = np.searchsorted(below, shares * weight.sum())
    return np.asarray(values[order[np.minimum(places, len(values) - 1)]])


def bin_edges(values: Vector, weight: Vector, bins: int) -> Vector:
    """Return the inner edges of up to so many bins of equal weight, for ``np.searchsorted``."""
    edges = np.unique(quantiles(values, weight, np.arange(1, bins) / bins))
    return np.asarray(edges[edges < values.max()])
