"""Training weights that give both classes the same spectrum, so that no model can use it."""

from collections.abc import Callable

import numpy as np

from .examples import Vector
from .protected import MIN_EVENTS, bin_edges, effective_events

_MOST_BINS = 30


def balance(
    values: Vector, target: Vector, weight: Vector, *, per_bin: int = 4 * MIN_EVENTS
) -> Callable[[Vector, Vector], Vector]:
    """Return the function that gives the factor on the weight of values with their targets.

    Each class is weighted by the other's share of the two densities. That keeps the factors below
    2, and gives little weight to where only one class has examples. A bin holds on average
    ``per_bin`` effective events of the rarer class, or more.
    """
    weight = np.abs(weight)
    rarer = min(effective_events(weight[target == label]) for label in (0, 1))
    bins = int(np.clip(rarer / per_bin, 1, _MOST_BINS))
    edges = bin_edges(values, weight, bins)
    place = np.searchsorted(edges, values)
    sums = np.array([np.bincount(place, weight * (target == label)) for label in (0, 1)])
    densities = sums / sums.sum(axis=1, keepdims=True)
    factors = 2 * densities[::-1] / densities.sum(axis=0).clip(1e-12)
    return lambda values, target: np.asarray(factors[target, np.searchsorted(edges, values)])
