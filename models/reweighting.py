"""Decorrelation by training again with other weights: Eq. 8 of the D+ -> gamma e+ nu paper."""

import numpy as np

from .errors import TrainingError
from .examples import Vector
from .protected import MIN_EVENTS, bin_edges, columns, effective_events, passing

_MOST_BINS = 20


def reweight(factors: Vector, protected: Vector, weight: Vector, passed: Vector) -> Vector:
    """Return the next factors on one background's training weights; the first are ones.

    Each is multiplied by ``p_passed(x) / p_all(x)`` at the event's protected variable, so the next
    training attends more to where the cut let too much through. Both densities use the physical
    ``weight``. The factors keep its sum.

    The ratio is interpolated between bins of equal weight, with 25 effective passing events a bin
    on average; with fewer than 50 in all, the factors stay. A bin counts as holding at least one
    such event, since a factor of zero could never recover.
    """
    factors, protected, weight, passed = columns(
        factors=factors, protected=protected, weight=weight, passed=passed
    )
    if weight.sum() <= 0:
        raise TrainingError("Reweighting needs background events whose weights sum above zero.")
    kept = passing(weight, passed)
    events = effective_events(kept)
    if (bins := min(int(events / MIN_EVENTS), _MOST_BINS)) > 1:
        place = np.searchsorted(bin_edges(protected, weight, bins), protected)
        before, after = (np.bincount(place, each) / each.sum() for each in (weight, kept))
        size = np.abs(weight)
        centres = np.bincount(place, size * protected) / np.bincount(place, size)
        ratio = np.maximum(after, 1 / events) / np.maximum(before, 1 / events)
        factors = factors * np.interp(protected, centres, ratio)
    return np.asarray(factors / np.average(factors, weights=weight))
