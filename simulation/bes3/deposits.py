"""Spreads energy over the crystals as random spots, and reads the crystals out."""

from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from ...processors.jagged import Vector

HIT_THRESHOLD = 0.0005
_RADIATION_LENGTH, _CRITICAL_ENERGY = 1.86, 0.011
_CORE_RADIUS, _CORE_SPOTS = 0.75, 10
_HALO_RADIUS, _HALO_SHARE, _HALO_SPOT = 2.6, 0.20, 0.003
_SKIRT_RADIUS, _SKIRT_SPOTS, _SKIRT_SPOT = 4.0, 32.0, 0.0007
"""Photons of about an MeV, which travel furthest: their scale in cm, number at 1 GeV and energy."""
_BLOB_RADIUS, _BLOB_SPOT = 3.0, 0.002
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
    elif shape == Shape.TRACK.value:
        count = 1 + int(sources.length[row] / 2)
        for spot in range(count):
            spots[spot, 0] = (spot + 0.5) / count * sources.length[row]
            spots[spot, 1], spots[spot, 3] = 0.3, energy / count
    else:
        count = min(2 + int(energy / _BLOB_SPOT), len(spots))
        for spot in range(count):
            spots[spot, 0] = _BLOB_RADIUS * rng.standard_normal()
            spots[spot, 1] = _BLOB_RADIUS * (
                rng.standard_exponential() + rng.standard_exponential()
            )
            spots[spot, 3] = energy / count * rng.standard_exponential()
    _place(spots, count, sources.start[row], sources.direction[row], rng)
    return count


@numba.njit(cache=True, error_model="numpy")
def _shower(energy: float, width: float, spots: Vector, rng: Generator) -> int:
    """Fill each spot's depth, distance from the axis and energy: a skirt, a halo and a core."""
    left = energy * max(1 - _LEAK * energy**0.3 * rng.standard_exponential(), 0.0)
    skirt = _poisson(_SKIRT_SPOTS * energy**0.7, rng)
    halo = skirt + _poisson(_HALO_SHARE * energy / _HALO_SPOT, rng)
    conversion = min(9 / 7 * rng.standard_exponential(), 4.0)
    centre = _RADIATION_LENGTH * (conversion + 0.7 * np.log1p(energy / _CRITICAL_ENERGY))
    count = min(halo + _CORE_SPOTS, len(spots))
    for spot in range(count):
        if spot < skirt:
            distance = _SKIRT_RADIUS * (1 + rng.standard_exponential() + rng.random())
            share = min(_SKIRT_SPOT, left / 2)
        elif spot < halo:
            distance = _HALO_RADIUS * _radial(rng)
            share = min(_HALO_SPOT * rng.standard_exponential(), left / 2)
        else:
            distance, share = _CORE_RADIUS * _radial(rng), left / (count - spot)
        spots[spot, 0] = centre * (0.5 + rng.random())
        spots[spot, 1], spots[spot, 3] = width * distance, share
        left -= share
    return count


@numba.njit(cache=True, error_model="numpy", inline="always")
def _radial(rng: Generator) -> float:
    """Draw from 2 r / (r^2 + 1)^2, the profile of Grindhammer and Peters, without its far tail."""
    inside = 0.99 * rng.random()
    return float(np.sqrt(inside / (1 - inside)))


@numba.njit(cache=True)
def _poisson(mean: float, rng: Generator) -> int:
    """Count exponential steps; this compiles much faster than the generator's own method."""
    count, total = 0, rng.standard_exponential()
    while total < mean:
        count, total = count + 1, total + rng.standard_exponential()
    return count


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
