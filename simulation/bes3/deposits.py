"""Spreads energy over the crystals as random spots, and reads the crystals out."""

from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from ...processors.jagged import Vector

HIT_THRESHOLD = 0.0005
_RADIATION_LENGTH, _CRITICAL_ENERGY = 1.86, 0.011
_CORE_RADIUS, _HALO_RADIUS = 0.75, 3.0
_HALO_SHARE, _HALO_SPOT, _CORE_SPOTS = 0.22, 0.002, 10
_LEAK = 0.012
"""The mean share that leaves through the back at 1 GeV; it fluctuates as widely."""


class Shape(IntEnum):
    """How a source's energy is spread."""

    SHOWER = 0
    TRACK = 1
    BLOB = 2


class Sources(NamedTuple):
    """Energy that is left in the crystals, from ``start`` on along ``direction``."""

    event: Vector
    shape: Vector
    energy: Vector
    start: Vector
    direction: Vector
    length: Vector
    """Of a track."""
    time: Vector


class Rings(NamedTuple):
    """Rings of crystals, which are taken to point at the origin."""

    ring_at: Vector
    """The ring in each of many even bins of cos(theta), or -1."""
    first: Vector
    """Each ring's first crystal."""
    size: Vector
    edge: Vector
    """The azimuth at which each ring's first crystal begins."""
    radius: float
    half_length: float
    depth: float


class Hits(NamedTuple):
    """The crystals above threshold; ``starts[i]:starts[i + 1]`` are those of event ``i``."""

    starts: Vector
    crystal: Vector
    energy: Vector
    time: Vector


class _Event(NamedTuple):
    """The sums in each crystal, and the crystals that have any: ``touched[1 : touched[0] + 1]``."""

    energy: Vector
    energy_times_time: Vector
    touched: Vector


@numba.njit(cache=True, error_model="numpy")
def deposit(
    sources: Sources,
    events: int,
    rings: Rings,
    width: float,
    noise: float,
    rng: Generator,
) -> Hits:
    """Return the hits of all events. ``width`` scales showers, and ``noise`` is a crystal's."""
    size = rings.first[-1] + rings.size[-1]
    sums = _Event(np.zeros(size), np.zeros(size), np.zeros(size + 1, np.int64))
    starts, spots = np.zeros(events + 1, np.int64), np.empty((4096, 4))
    crystals, energies, times = [0][:0], [0.0][:0], [0.0][:0]
    row = 0
    for event in range(events):
        while row < len(sources.event) and sources.event[row] == event:
            count = _spots(sources, row, width, spots, rng)
            _collect(spots, count, sources.time[row], rings, sums)
            row += 1
        for place in range(1, sums.touched[0] + 1):
            crystal = sums.touched[place]
            energy = sums.energy[crystal] + noise * rng.standard_normal()
            if energy > HIT_THRESHOLD:
                crystals.append(crystal)
                energies.append(energy)
                times.append(sums.energy_times_time[crystal] / sums.energy[crystal])
            sums.energy[crystal] = sums.energy_times_time[crystal] = 0
        sums.touched[0], starts[event + 1] = 0, len(crystals)
    return Hits(starts, np.array(crystals), np.array(energies), np.array(times))


@numba.njit(cache=True, error_model="numpy")
def _spots(sources: Sources, row: int, width: float, spots: Vector, rng: Generator) -> int:
    """Fill rows of (x, y, z, energy), and return their number."""
    energy, shape = sources.energy[row], sources.shape[row]
    if energy <= 0:
        return 0
    if shape == Shape.SHOWER.value:
        count = _shower(energy, width, spots, rng)
    else:
        count = 1 + int(sources.length[row] / 2) if shape == Shape.TRACK.value else 4
        for spot in range(count):
            if shape == Shape.TRACK.value:
                along, across = (spot + 0.5) / count * sources.length[row], 0.3
            else:
                along, across = 0.0, 3.0 * rng.standard_exponential()
            spots[spot, 0], spots[spot, 1], spots[spot, 3] = along, across, energy / count
    _place(spots, count, sources.start[row], sources.direction[row], rng)
    return count


@numba.njit(cache=True, error_model="numpy")
def _shower(energy: float, width: float, spots: Vector, rng: Generator) -> int:
    """Fill each spot's depth, distance from the axis and energy, for a core and a grainy halo.

    Both have the radial density 2 r R^2 / (r^2 + R^2)^2 of Grindhammer and Peters.
    """
    energy *= max(1 - _LEAK * energy**0.3 * rng.standard_exponential(), 0.0)
    centre = _RADIATION_LENGTH * (0.7 * np.log1p(energy / _CRITICAL_ENERGY))
    centre += _RADIATION_LENGTH * min(9 / 7 * rng.standard_exponential(), 4.0)
    count, left = 0, energy
    halo = _HALO_SHARE * energy / _HALO_SPOT - rng.standard_exponential()
    # A Poisson process, so that a soft photon may have no halo at all.
    while halo > 0 and count < len(spots) - _CORE_SPOTS:
        spots[count, 3] = min(_HALO_SPOT * rng.standard_exponential(), left / 2)
        left -= spots[count, 3]
        halo -= rng.standard_exponential()
        count += 1
    for spot in range(count + _CORE_SPOTS):
        inside = 0.99 * rng.random()
        radius = _HALO_RADIUS if spot < count else _CORE_RADIUS
        spots[spot, 0] = centre * (0.5 + rng.random())
        spots[spot, 1] = width * radius * np.sqrt(inside / (1 - inside))
        if spot >= count:
            spots[spot, 3] = left / _CORE_SPOTS
    return count + _CORE_SPOTS


@numba.njit(cache=True, error_model="numpy")
def _place(spots: Vector, count: int, start: Vector, axis: Vector, rng: Generator) -> None:
    """Turn each spot's depth and distance into a position, at a random azimuth about the axis."""
    x, y, z = axis[0], axis[1], axis[2]
    flat = max(np.sqrt(x * x + y * y), 1e-9)
    for spot in range(count):
        along, u, v = spots[spot, 0], rng.standard_normal(), rng.standard_normal()
        scale = spots[spot, 1] / np.sqrt(u * u + v * v)
        u, v = u * scale / flat, v * scale
        spots[spot, 0] = start[0] + along * x - u * y + v * z * x / flat
        spots[spot, 1] = start[1] + along * y + u * x + v * z * y / flat
        spots[spot, 2] = start[2] + along * z - v * flat


@numba.njit(cache=True, error_model="numpy")
def _collect(
    spots: Vector,
    count: int,
    time: float,
    rings: Rings,
    sums: _Event,
) -> None:
    """Add each spot to the crystal that it lies in, if any."""
    for spot in range(count):
        x, y, z, energy = spots[spot, 0], spots[spot, 1], spots[spot, 2], spots[spot, 3]
        distance = np.sqrt(x * x + y * y + z * z)
        beyond = max(np.sqrt(x * x + y * y) / rings.radius, abs(z) / rings.half_length)
        behind = distance * (1 - 1 / beyond)
        ring = rings.ring_at[int((z / distance + 1) / 2.000001 * len(rings.ring_at))]
        # A spot beside a slanted axis may lie just before the front; its energy is still inside.
        if ring < 0 or not -5 < behind < rings.depth + 1 or energy <= 0:
            continue
        turns = (np.arctan2(y, x) - rings.edge[ring]) / (2 * np.pi) + 1
        crystal = rings.first[ring] + int(turns * rings.size[ring]) % rings.size[ring]
        if sums.energy[crystal] == 0:
            sums.touched[0] += 1
            sums.touched[sums.touched[0]] = crystal
        sums.energy[crystal] += energy
        sums.energy_times_time[crystal] += energy * time
