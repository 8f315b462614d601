"""Finds showers among the hits: connected crystals, split between their local maxima."""

from typing import NamedTuple

import numba
import numpy as np

from ...processors.jagged import Vector

SMALLEST_SHOWER = 0.010
_SMALLEST_SEED, _SMALLEST_SECOND_SEED = 0.005, 0.012
_SHARING_LENGTH = 2.5
"""In cm: how fast a seed's claim on a crystal falls with their distance."""
_LOG_WEIGHT_RANGE = 4.0
SUMMARY = ("event", "x", "y", "z", "e_seed", "e3x3", "e5x5", "hits", "time")


class Clusters(NamedTuple):
    """A row of :data:`SUMMARY` for each shower, and its shares of its 5 x 5 crystals."""

    summary: Vector
    starts: Vector
    crystal: Vector
    energy: Vector


@numba.njit(cache=True, error_model="numpy")
def find_clusters(
    event_starts: Vector,
    hit: Vector,
    hit_energy: Vector,
    hit_time: Vector,
    front: Vector,
    block: Vector,
) -> Clusters:
    """Return the showers of all events; ``hit`` holds the crystals' numbers."""
    most = 0
    for value in hit_energy:
        most += value > _SMALLEST_SEED
    summary, starts = np.zeros((most, len(SUMMARY))), np.zeros(most + 1, np.int64)
    found = Clusters(summary, starts, np.empty(25 * most, np.int64), np.empty(25 * most))
    # The last item stands for the crystal -1, which is never hit.
    energy, time = np.zeros(len(front) + 1), np.zeros(len(front))
    group = np.full(len(front) + 1, -1)
    members, seeds, count = np.empty(len(front), np.int64), np.empty(len(front), np.int64), 0
    for event in range(len(event_starts) - 1):
        rows = range(event_starts[event], event_starts[event + 1])
        for row in rows:
            energy[hit[row]], time[hit[row]] = hit_energy[row], hit_time[row]
        for row in rows:
            if group[hit[row]] >= 0 or hit_energy[row] <= _SMALLEST_SEED:
                continue
            cluster = _connect(hit[row], row, energy, block, group, members)
            maxima = _maxima(cluster, energy, block, seeds)
            for seed in maxima:
                if _measure(seed, maxima, cluster, energy, group, front, block, found, count):
                    summary[count, 0], summary[count, 8] = event, time[seed]
                    count += 1
        for row in rows:
            energy[hit[row]], group[hit[row]] = 0, -1
    end = starts[count]
    return Clusters(summary[:count], starts[: count + 1], found.crystal[:end], found.energy[:end])


@numba.njit(cache=True)
def _connect(
    start: int, label: int, energy: Vector, block: Vector, group: Vector, members: Vector
) -> Vector:
    """Label and return the hits that are joined to ``start`` by sides or corners."""
    members[0], group[start] = start, label
    size, done = 1, 0
    while done < size:
        for column in range(1, 9):
            neighbour = block[members[done], column]
            if energy[neighbour] > 0 and group[neighbour] < 0:
                members[size], group[neighbour] = neighbour, label
                size += 1
        done += 1
    return members[:size]


@numba.njit(cache=True)
def _maxima(cluster: Vector, energy: Vector, block: Vector, seeds: Vector) -> Vector:
    """Return the largest crystal, and the other local maxima that are large enough to split off."""
    seeds[0], count = cluster[0], 1
    for crystal in cluster:
        if energy[crystal] > energy[seeds[0]]:
            seeds[0] = crystal
    for crystal in cluster:
        if crystal != seeds[0] and energy[crystal] > _SMALLEST_SECOND_SEED:
            highest = 0.0
            for column in range(1, 9):
                highest = max(highest, energy[block[crystal, column]])
            if energy[crystal] > highest:
                seeds[count] = crystal
                count += 1
    return seeds[:count]


@numba.njit(cache=True, error_model="numpy")
def _share(crystal: int, seed: int, seeds: Vector, energy: Vector, front: Vector) -> float:
    if len(seeds) == 1:
        return 1.0
    own, total = 0.0, 0.0
    for other in seeds:
        squared = 0.0
        for axis in range(3):
            squared += (front[crystal, axis] - front[other, axis]) ** 2
        claim = energy[other] * np.exp(-np.sqrt(squared) / _SHARING_LENGTH)
        own, total = claim if other == seed else own, total + claim
    return own / total


@numba.njit(cache=True, error_model="numpy")
def _measure(
    seed: int,
    seeds: Vector,
    cluster: Vector,
    energy: Vector,
    group: Vector,
    front: Vector,
    block: Vector,
    found: Clusters,
    row: int,
) -> bool:
    """Fill a row of ``found``, and return whether the shower is large enough to keep."""
    end, e3x3, e5x5 = found.starts[row], 0.0, 0.0
    for column in range(25):
        crystal = block[seed, column]
        if group[crystal] == group[seed]:
            own = energy[crystal] * _share(crystal, seed, seeds, energy, front)
            found.crystal[end], found.energy[end] = crystal, own
            e3x3, e5x5, end = e3x3 + own * (column < 9), e5x5 + own, end + 1
    if e5x5 < SMALLEST_SHOWER:
        return False
    found.starts[row + 1], summary, weights = end, found.summary[row], 0.0
    # Logarithmic weights avoid the pull towards the seed's centre.
    for place in range(found.starts[row], end):
        weight = max(_LOG_WEIGHT_RANGE + np.log(found.energy[place] / e5x5), 0.0)
        weights += weight
        for axis in range(3):
            summary[1 + axis] += weight * front[found.crystal[place], axis]
    for axis in range(3):
        summary[1 + axis] /= weights
    summary[4], summary[5], summary[6] = found.energy[found.starts[row]], e3x3, e5x5
    for crystal in cluster:
        summary[7] += energy[crystal] * _share(crystal, seed, seeds, energy, front) > 1e-4
    return True


@numba.njit(cache=True)
def match_showers(
    event: Vector, impact: Vector, starts: Vector, position: Vector, reach: float
) -> Vector:
    """Return each track's nearest shower within ``reach``, as a position in its event, or -1."""
    matched = np.full(len(event), -1)
    for track in range(len(event)):
        least, first = reach**2, starts[event[track]]
        for shower in range(first, starts[event[track] + 1]):
            squared = 0.0
            for axis in range(3):
                squared += (impact[track, axis] - position[shower, axis]) ** 2
            if squared < least:
                least, matched[track] = squared, shower - first
    return matched
