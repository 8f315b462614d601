"""Follows particles through the field and the material, up to the calorimeter's front."""

from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from ...processors.jagged import Vector

RADIUS_PER_GEV = 333.564
"""In the field of 1 T, which points along -z."""
INNER_WALL = 4.8
"""Where the beam pipe and the chamber's inner wall are taken to lie together."""
FIRST_WIRE, LAST_WIRE = 7.9, 76.3
TOF_RADIUS, TOF_HALF_LENGTH, TOF_END_CAP = 84.0, 115.0, 133.0
EMC_RADIUS, EMC_HALF_LENGTH = 94.2, 139.8

_STEP, _LONGEST_PATH = 4.0, 400.0
_INNER_GRAMS, _OUTER_GRAMS_PER_CM = 0.7, 0.85
"""In g/cm^2. The chamber's outer wall and end plates and the TOF are one even layer."""
_OUTER_RADIUS, _OUTER_Z = 79.0, 125.0
_COLLISION_GRAMS = 55.0
_ELECTRON_MASS, _SOFTEST_PHOTON = 0.000511, 0.002

_State = tuple[int, float, float, float]
"""A particle's fate and path so far, and the c tau and the g/cm^2 that it has left."""


class Fate(IntEnum):
    """How a particle's path ends."""

    ARRIVES = 0
    DECAYS = 1
    COLLIDES = 2
    VANISHES = 3


class Paths(NamedTuple):
    """A row for each particle."""

    fate: Vector
    end: Vector
    end_momentum: Vector
    start: Vector
    """Where it enters the chamber, or is made if that is further out."""
    start_momentum: Vector
    reach: Vector
    """The largest radius at which it is among the wires."""
    tof_path: Vector
    """The path from its vertex to the TOF, or 0."""
    tof_end_cap: Vector
    emitted: Vector
    """The momenta of what it makes in the inner wall: a photon, or an electron and a positron."""


def transport(
    pdg: Vector,
    mass: Vector,
    charge: Vector,
    decay_length: Vector,
    vertex: Vector,
    momentum: Vector,
    inner_material: float,
    rng: Generator,
) -> Paths:
    """Return the paths of particles, which may radiate, convert, stop, collide or decay."""
    count = len(pdg)
    paths = Paths(
        fate=np.zeros(count, np.int8),
        end=vertex.copy(),
        end_momentum=momentum.copy(),
        start=vertex.copy(),
        start_momentum=momentum.copy(),
        reach=np.zeros(count),
        tof_path=np.zeros(count),
        tof_end_cap=np.zeros(count, bool),
        emitted=np.zeros((count, 2, 3)),
    )
    # In proper time, so that a particle that slows down keeps its clock.
    lifetime = rng.standard_exponential(count) * decay_length
    grams = np.where(np.abs(pdg) > 100, rng.exponential(_COLLISION_GRAMS, count), np.inf)
    _follow_all(pdg, mass, charge, lifetime, grams, inner_material, paths, rng)
    return paths


@numba.njit(cache=True, error_model="numpy")
def _follow_all(
    pdg: Vector,
    mass: Vector,
    charge: Vector,
    lifetime: Vector,
    grams: Vector,
    inner_material: float,
    paths: Paths,
    rng: Generator,
) -> None:
    for row in range(len(pdg)):
        state = (Fate.ARRIVES.value, 0.0, lifetime[row], grams[row])
        if np.hypot(paths.end[row, 0], paths.end[row, 1]) < INNER_WALL:
            state = _follow(mass[row], charge[row], state, INNER_WALL, paths, row)
            if state[0] == Fate.ARRIVES.value:
                particle = (pdg[row], mass[row], charge[row])
                state = _cross_inner_wall(particle, state, inner_material, paths, row, rng)
        if state[0] == Fate.ARRIVES.value:
            state = _follow(mass[row], charge[row], state, EMC_RADIUS, paths, row)
        paths.fate[row] = state[0]


@numba.njit(cache=True, error_model="numpy")
def _cross_inner_wall(
    particle: tuple[int, float, float],
    state: _State,
    lengths: float,
    paths: Paths,
    row: int,
    rng: Generator,
) -> _State:
    """Start the track after any radiation, but before the ionisation loss, which a fit corrects."""
    (pdg, mass, charge), (fate, path, life, grams) = particle, state
    momentum = paths.end_momentum[row]
    slant = _size(momentum) / np.hypot(momentum[0], momentum[1])
    if _showers(pdg, momentum, lengths * slant, paths.emitted[row], rng):
        fate = Fate.VANISHES.value
    for axis in range(4):
        paths.start[row, axis] = paths.end[row, axis]
        paths.start_momentum[row, axis] = momentum[axis]
    grams -= _INNER_GRAMS * slant
    if grams < 0:
        fate = Fate.COLLIDES.value
    elif _stops(mass, charge, momentum, _INNER_GRAMS * slant):
        fate = _fate_at_rest(mass, charge)
    return fate, path, life, grams


@numba.njit(cache=True, error_model="numpy")
def _follow(
    mass: float,
    charge: float,
    state: _State,
    goal: float,
    paths: Paths,
    row: int,
) -> _State:
    """Step to the radius ``goal`` or to an end cap, unless the path ends before."""
    _, path, life, grams = state
    at, momentum = paths.end[row], paths.end_momentum[row]
    radius = np.sqrt(at[0] ** 2 + at[1] ** 2)
    while radius < goal - 0.01 and abs(at[2]) < EMC_HALF_LENGTH - 0.01:
        size = _size(momentum)
        if path > _LONGEST_PATH or size < 1e-4:
            return Fate.VANISHES.value, path, life, grams
        in_material = radius > _OUTER_RADIUS or abs(at[2]) > _OUTER_Z
        # No surface can be nearer than these bounds, so no step overshoots.
        step = min(
            (goal - radius) * size / np.sqrt(momentum[0] ** 2 + momentum[1] ** 2),
            (EMC_HALF_LENGTH - abs(at[2])) * size / abs(momentum[2]),
            _STEP if mass > 0 else _LONGEST_PATH,
            life * size / mass,
        )
        _advance(at, momentum, step / size, charge * step / size / RADIUS_PER_GEV)
        path, life = path + step, life - step * mass / size
        radius = np.sqrt(at[0] ** 2 + at[1] ** 2)
        if charge != 0:
            _record(paths, row, radius, abs(at[2]), path)
        if life < 1e-9:
            return Fate.DECAYS.value, path, life, grams
        if in_material:
            grams -= _OUTER_GRAMS_PER_CM * step
            if grams < 0:
                return Fate.COLLIDES.value, path, life, grams
            if _stops(mass, charge, momentum, _OUTER_GRAMS_PER_CM * step):
                return _fate_at_rest(mass, charge), path, life, grams
    arrived = radius > goal - 0.02 or goal == EMC_RADIUS
    return Fate.ARRIVES.value if arrived else Fate.VANISHES.value, path, life, grams


@numba.njit(cache=True, inline="always")
def _size(momentum: Vector) -> float:
    return float(np.sqrt(momentum[0] ** 2 + momentum[1] ** 2 + momentum[2] ** 2))


@numba.njit(cache=True, error_model="numpy", inline="always")
def _advance(at: Vector, momentum: Vector, scale: float, turn: float) -> None:
    """Move exactly along a helix, by ``scale`` times the momentum."""
    px, py = momentum[0], momentum[1]
    sine, cosine, along, across = 0.0, 1.0, 1.0, 0.0
    if abs(turn) > 1e-9:
        sine, cosine = np.sin(turn), np.cos(turn)
        along, across = sine / turn, (1 - cosine) / turn
    at[0] += scale * (along * px - across * py)
    at[1] += scale * (along * py + across * px)
    at[2] += scale * momentum[2]
    at[3] += scale * momentum[3]
    momentum[0], momentum[1] = cosine * px - sine * py, cosine * py + sine * px


@numba.njit(cache=True, inline="always")
def _record(paths: Paths, row: int, radius: float, z: float, path: float) -> None:
    """Note how far a charged particle gets among the wires, and where it meets the TOF."""
    if z < min(TOF_HALF_LENGTH, 22 + 2.2 * radius):  # The chamber's ends are conical.
        paths.reach[row] = max(paths.reach[row], min(radius, LAST_WIRE))
    if paths.tof_path[row] == 0:
        end_cap = z > TOF_END_CAP and 45 < radius < TOF_RADIUS
        if end_cap or (radius > TOF_RADIUS and z < TOF_HALF_LENGTH):
            paths.tof_path[row], paths.tof_end_cap[row] = path, end_cap


@numba.njit(cache=True, error_model="numpy")
def _showers(pdg: int, momentum: Vector, lengths: float, emitted: Vector, rng: Generator) -> bool:
    """Let an electron radiate by Bethe and Heitler's law; return whether a photon converts."""
    if abs(pdg) == 11:
        share = 1 - np.exp(-rng.standard_gamma(lengths / np.log(2)))
        if share * momentum[3] > _SOFTEST_PHOTON:
            for axis in range(3):
                emitted[0, axis] = share * momentum[axis]
            _set_energy(momentum, _ELECTRON_MASS, (1 - share) * momentum[3])
    elif pdg == 22 and rng.standard_exponential() < 7 / 9 * lengths:
        share = rng.random()
        for axis in range(3):
            emitted[0, axis] = share * momentum[axis]
            emitted[1, axis] = (1 - share) * momentum[axis]
        return True
    return False


@numba.njit(cache=True, error_model="numpy")
def _stops(mass: float, charge: float, momentum: Vector, grams: float) -> bool:
    """Take the ionisation loss from a heavy charged particle; return whether it is at rest."""
    if charge == 0 or mass < 0.1:
        return False
    loss = 0.0018 * grams * (momentum[3] / _size(momentum)) ** 1.7
    _set_energy(momentum, mass, momentum[3] - loss)
    return bool(momentum[3] <= mass)


@numba.njit(cache=True)
def _fate_at_rest(mass: float, charge: float) -> int:
    """Let a nucleus capture a negative meson, and a positive kaon decay."""
    if charge < 0 and mass > 0.12:
        return Fate.COLLIDES.value
    return Fate.DECAYS.value if 0.4 < mass < 0.6 else Fate.VANISHES.value


@numba.njit(cache=True, error_model="numpy")
def _set_energy(momentum: Vector, mass: float, energy: float) -> None:
    momentum[3] = max(energy, mass)
    scale = np.sqrt(momentum[3] ** 2 - mass**2) / _size(momentum)
    for axis in range(3):
        momentum[axis] *= scale
