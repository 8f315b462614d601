"""N-subjettiness (Thaler and Van Tilburg) with exclusive winner-take-all kT axes."""

import math

import numba
import numpy as np

from .jagged import Vector
from .kinematics import delta_phi

MAX_AXES = 3


@numba.njit(cache=True)
def subjettiness(pt: Vector, rapidity: Vector, phi: Vector, radius: float, out: Vector) -> None:
    """Set ``out[N - 1] = sum(pT * smallest dR to one of N axes) / (R * sum(pT))``.

    It is 0 for N or fewer constituents. A winner-take-all merger keeps the direction of the
    harder partner, so every axis lies on a constituent and one table of distances serves all.
    """
    size = len(pt)
    out[:] = 0.0
    total = pt.sum()
    if size < 2 or total <= 0:
        return
    squared = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            distance = (rapidity[i] - rapidity[j]) ** 2 + delta_phi(phi[i], phi[j]) ** 2
            squared[i, j] = squared[j, i] = distance

    merged_pt = pt.copy()
    axes = np.arange(size)
    neighbour = np.empty(size, np.int64)
    for i in range(size):
        neighbour[i] = _closest(squared, i, axes, size)
    for remaining in range(size - 1, 0, -1):
        _merge_once(squared, merged_pt, neighbour, axes, remaining + 1)
        if remaining <= MAX_AXES:
            out[remaining - 1] = _spread(squared, pt, axes, remaining) / (radius * total)


@numba.njit(cache=True, inline="always")
def _closest(squared: Vector, i: int, axes: Vector, count: int) -> int:
    closest, least = i, np.inf
    for slot in range(count):
        j = axes[slot]
        if squared[i, j] < least and j != i:
            closest, least = j, squared[i, j]
    return closest


@numba.njit(cache=True, inline="always")
def _merge_once(squared: Vector, pt: Vector, neighbour: Vector, axes: Vector, count: int) -> None:
    """Merge the pair with the least min(pT)^2 dR^2, and drop the softer from ``axes[:count]``.

    The softer of that pair has the harder as its geometric neighbour, so it is the one with the
    least pT^2 dR^2 to its neighbour.
    """
    softest_slot, least = 0, np.inf
    for slot in range(count):
        i = axes[slot]
        distance = pt[i] ** 2 * squared[i, neighbour[i]]
        if distance < least or (distance == least and pt[i] < pt[axes[softest_slot]]):
            softest_slot, least = slot, distance
    softer = axes[softest_slot]
    pt[neighbour[softer]] += pt[softer]
    axes[softest_slot] = axes[count - 1]
    for slot in range(count - 1):
        if neighbour[axes[slot]] == softer:
            neighbour[axes[slot]] = _closest(squared, axes[slot], axes, count - 1)


@numba.njit(cache=True, inline="always")
def _spread(squared: Vector, pt: Vector, axes: Vector, count: int) -> float:
    spread = 0.0
    for i in range(len(pt)):
        least = np.inf
        for slot in range(count):
            least = min(least, squared[axes[slot], i])
        spread += pt[i] * math.sqrt(least)
    return spread
