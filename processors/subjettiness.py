"""N-subjettiness (Thaler and Van Tilburg) with exclusive winner-take-all kT axes."""

import math

import numba
import numpy as np

from .jagged import Vector

MAX_AXES = 3


@numba.njit(cache=True, error_model="numpy")
def subjettiness(
    starts: Vector, pt: Vector, rapidity: Vector, phi: Vector, radius: float
) -> Vector:
    """Return ``sum(pT * smallest dR to one of N axes) / (R * sum(pT))`` by N from 1 and by jet.

    It is 0 for N or fewer constituents.
    """
    taus = np.zeros((MAX_AXES, len(starts) - 1), np.float32)
    for jet in range(len(starts) - 1):
        own = slice(starts[jet], starts[jet + 1])
        _cluster(pt[own], rapidity[own], phi[own], radius, taus[:, jet])
    return taus


@numba.njit(cache=True, error_model="numpy")
def _cluster(pt: Vector, rapidity: Vector, phi: Vector, radius: float, out: Vector) -> None:
    """Merge one jet's constituents down to one axis, and note the last three taus on the way.

    A winner-take-all merger keeps the direction of the harder partner, so every axis lies on a
    constituent, and a merger only removes the one with the least pT * dR to its neighbour.
    """
    size, total = len(pt), pt.sum()
    if size < 2 or total <= 0:
        return
    work = np.empty((size + 2, size))
    squared, merged_pt, to_neighbour = work[:size], work[size], work[size + 1]
    axes = np.arange(size)
    for i in range(size):
        for j in range(size):
            angle = abs(phi[i] - phi[j])
            squared[i, j] = (rapidity[i] - rapidity[j]) ** 2 + min(angle, math.tau - angle) ** 2
        squared[i, i] = np.inf
        merged_pt[i] = pt[i]
        to_neighbour[i] = _nearest(squared, i, axes, size)[1]

    for count in range(size - 1, 0, -1):
        softer, harder = _remove_softest(squared, merged_pt, to_neighbour, axes, count + 1)
        merged_pt[harder] += merged_pt[softer]
        if count <= MAX_AXES:
            out[count - 1] = _spread(squared, pt, axes, count) / (radius * total)


@numba.njit(cache=True, inline="always")
def _nearest(squared: Vector, i: int, axes: Vector, count: int) -> tuple[int, float]:
    """Return the nearest of ``axes[:count]`` to ``i``, and its squared distance."""
    nearest, least = i, np.inf
    for slot in range(count):
        j = axes[slot]
        nearest = j if squared[i, j] < least else nearest
        least = min(least, squared[i, j])
    return nearest, least


@numba.njit(cache=True, inline="always")
def _remove_softest(
    squared: Vector, pt: Vector, to_neighbour: Vector, axes: Vector, count: int
) -> tuple[int, int]:
    """Move the axis with the least kT to ``axes[count - 1]``; return it and its neighbour.

    Neighbours only ever recede, so a stored distance is a lower bound, and it is enough to
    refresh that of the candidate.
    """
    while True:
        softest, least = 0, np.inf
        for slot in range(count):
            kt2 = pt[axes[slot]] ** 2 * to_neighbour[axes[slot]]
            softest = slot if kt2 < least else softest
            least = min(least, kt2)
        softer = axes[softest]
        harder, distance = _nearest(squared, softer, axes, count)
        if distance <= to_neighbour[softer]:
            axes[softest], axes[count - 1] = axes[count - 1], softer
            return softer, harder
        to_neighbour[softer] = distance


@numba.njit(cache=True, inline="always")
def _spread(squared: Vector, pt: Vector, axes: Vector, count: int) -> float:
    """Return the sum of pT * dR to the nearest axis, over the constituents that are none."""
    spread = 0.0
    for slot in range(count, len(pt)):
        spread += pt[axes[slot]] * math.sqrt(_nearest(squared, axes[slot], axes, count)[1])
    return spread
