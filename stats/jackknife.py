"""The delete-a-group jackknife: the statistical error of any function of sums over events."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[Any]
Sums = Mapping[str, Vector]

GROUPS = 50
"""With this many random groups of events, an error is itself known to 10%."""


def jackknife(estimate: Callable[[Sums], ArrayLike], by_group: Sums) -> tuple[Vector, Vector]:
    """Return an estimate and its standard error, from sums whose first axis is the group.

    >>> value, error = jackknife(lambda sums: sums["n"], {"n": np.array([40.0, 60.0])})
    >>> float(value), float(error)
    (100.0, 20.0)
    """
    totals = total(by_group)
    groups = len(next(iter(by_group.values())))
    scale = groups / (groups - 1)
    replicas = [
        estimate({name: (totals[name] - by_group[name][group]) * scale for name in totals})
        for group in range(groups)
    ]
    return np.asarray(estimate(totals)), np.sqrt((groups - 1) * np.var(np.array(replicas), axis=0))


def total(by_group: Sums) -> dict[str, Vector]:
    """Return the sums over all groups."""
    return {name: sums.sum(axis=0) for name, sums in by_group.items()}


def tally(weight: Vector, *axes: tuple[Vector, int]) -> Vector:
    """Return the sums of weights in an array, given each entry's index and the size by axis."""
    shape = tuple(size for _, size in axes)
    cell = np.ravel_multi_index([np.asarray(index, np.int64) for index, _ in axes], shape)
    return np.bincount(cell, weight, np.prod(shape)).astype(np.float64).reshape(shape)


def at_or_above(sums: Vector) -> Vector:
    """Return the sums from each bin of the last axis to the end."""
    return np.cumsum(sums[..., ::-1], axis=-1)[..., ::-1]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Vector:
    """Divide, with 0 where the denominator is 0."""
    return np.asarray(numerator / np.where(np.equal(denominator, 0), np.inf, denominator))
