"""The least radius at which a jet's constituents are clustered into one jet again.

A sequential algorithm (Cacciari, Salam and Soyez, JHEP 04 (2008) 063) merges in an order that does
not depend on R, so one pass gives that radius. It cannot exceed the R that made the jet.
"""

import math

import numba
import numpy as np

from .jagged import Vector

ANTI_KT, CAMBRIDGE, KT = -2.0, 0.0, 2.0
"""The power of pT in each algorithm's distances."""


@numba.njit(cache=True, error_model="numpy")
def least_radii(starts: Vector, momenta: Vector, power: float) -> Vector:
    """Return that radius for each jet, from the rows (E, px, py, pz) of all constituents."""
    radii = np.zeros(len(starts) - 1)
    for jet in range(len(radii)):
        radii[jet] = _least_radius(momenta[starts[jet] : starts[jet + 1]].copy(), power)
    return radii


@numba.njit(cache=True, error_model="numpy")
def _least_radius(momenta: Vector, power: float) -> float:
    size, needed = len(momenta), 0.0
    places = np.empty((size, 3))
    for i in range(size):
        _place(momenta, places, i, power)
    # The closest pair is always some particle and its nearest neighbour in angle.
    neighbour, squared, merged = np.full(size, -1), np.zeros(size), np.zeros(size, np.bool_)
    for _ in range(size - 1):
        first, to_pair, to_beam = 0, np.inf, np.inf
        for i in range(size):
            if not merged[i]:
                if neighbour[i] < 0:
                    neighbour[i], squared[i] = _nearest(places, merged, i)
                if places[i, 0] * squared[i] < to_pair:
                    first, to_pair = i, places[i, 0] * squared[i]
                to_beam = min(to_beam, places[i, 0])
        needed, second = max(needed, to_pair / to_beam), neighbour[first]
        for axis in range(4):
            momenta[first, axis] += momenta[second, axis]
        merged[second] = True
        _place(momenta, places, first, power)
        for i in range(size):
            is_stale = i == first or neighbour[i] == first or neighbour[i] == second
            if is_stale or _squared(places, i, first) < squared[i]:
                neighbour[i] = -1
    return math.sqrt(needed)


@numba.njit(cache=True, error_model="numpy")
def _place(momenta: Vector, places: Vector, i: int, power: float) -> None:
    """Note a particle's distance from the beam, its rapidity and its azimuth."""
    energy, px, py, pz = momenta[i, 0], momenta[i, 1], momenta[i, 2], momenta[i, 3]
    places[i, 0] = math.hypot(px, py) ** power
    places[i, 1], places[i, 2] = math.atanh(pz / energy), math.atan2(py, px)


@numba.njit(cache=True)
def _squared(places: Vector, i: int, j: int) -> float:
    angle = abs(places[i, 2] - places[j, 2])
    return float((places[i, 1] - places[j, 1]) ** 2 + min(angle, math.tau - angle) ** 2)


@numba.njit(cache=True)
def _nearest(places: Vector, merged: Vector, i: int) -> tuple[int, float]:
    nearest, least = i, np.inf
    for j in range(len(merged)):
        if j != i and not merged[j] and _squared(places, i, j) < least:
            nearest, least = j, _squared(places, i, j)
    return nearest, least
