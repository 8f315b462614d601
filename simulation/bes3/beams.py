"""The collision: energy spread, initial-state radiation, production angles and crossing angle."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.constants import fine_structure

from ...processors.bes3.vectors import invariant_mass
from ...processors.jagged import Vector
from .kinematics import boost, break_up_momentum, draw_from, on_shell, sine_squared_cosines, tilted
from .particles import D_PLUS, D_ZERO, ELECTRON, PHOTON, Particles, mass_of
from .radiation import SOFTEST_PHOTON, emission_cosines
from .recipes import StorageRing

_PSI_MASS, _PSI_WIDTH = 3.7737, 0.0272
_BARRIER_RADIUS = 7.6
"""1.5 fm, in 1/GeV."""


def meson_pairs(
    ring: StorageRing, meson: int, count: int, rng: Generator
) -> tuple[Vector, Vector, Particles]:
    """Return the momenta of the two mesons, and the radiated photons, in the collision's frame."""
    energy, radiated = _energies(ring, meson, count, rng)
    rapidity = np.full(count, np.arccosh(ring.energy / 2 / mass_of(ELECTRON)))
    cosine = emission_cosines(rapidity, rng) * rng.choice([-1, 1], count)
    photon = on_shell(_from_beam(cosine, rng) * radiated[:, None], 0)
    pair = np.outer(energy, [0, 0, 0, 1]) - photon
    mass = mass_of(meson)
    size = break_up_momentum(invariant_mass(pair), mass, mass)
    at_rest = on_shell(_from_beam(sine_squared_cosines(count, rng), rng) * size[:, None], mass)
    first = boost(at_rest, pair)
    return first, pair - first, Particles.at_origin(PHOTON, photon)[radiated > SOFTEST_PHOTON]


def quark_pairs(ring: StorageRing, count: int, rng: Generator) -> tuple[Vector, Vector]:
    """Return the flavours and momenta of light quarks, which follow 1 + cos^2."""
    grid = np.linspace(-1, 1, 200)
    direction = _from_beam(draw_from(grid, 1 + grid**2, count, rng), rng)
    energy = rng.normal(ring.energy, ring.energy_spread, (count, 1))
    flavours = rng.choice([1, 2, 3], count, p=[1 / 6, 4 / 6, 1 / 6])
    return flavours, on_shell(direction * energy / 2, 0)


def to_laboratory(ring: StorageRing, particles: Particles, count: int, rng: Generator) -> Particles:
    """Boost by the crossing angle, and move each event to its place in the beam spot."""
    frame = np.broadcast_to([np.sin(ring.half_crossing_angle), 0, 0, 1], (len(particles), 4))
    origin = rng.normal((*ring.spot, 0), (*ring.spot_size, 0), (count, 4))
    vertex = boost(particles.vertex, frame) + origin[particles.owner]
    return replace(particles, momentum=boost(particles.momentum, frame), vertex=vertex)


def _from_beam(cosine: Vector, rng: Generator) -> Vector:
    return tilted(np.broadcast_to([0.0, 0.0, 1.0], (len(cosine), 3)), cosine, rng)


def _energies(ring: StorageRing, meson: int, count: int, rng: Generator) -> tuple[Vector, Vector]:
    """Draw collision and photon energies: a Gaussian, times k^(beta - 1), times the line shape."""
    beta = 2 * fine_structure / np.pi * (2 * np.log(ring.energy / mass_of(ELECTRON)) - 1)
    hardest = ring.energy + 5 * ring.energy_spread - 2 * mass_of(meson)
    trials = 4 * count
    energy = rng.normal(ring.energy, ring.energy_spread, trials)
    radiated = hardest * rng.random(trials) ** (1 / beta)
    weight = _line_shape(np.sqrt(energy * (energy - 2 * radiated)), meson)
    peak = _line_shape(np.linspace(0, hardest, 200) + 2 * mass_of(meson), meson).max()
    kept = np.flatnonzero(rng.random(trials) * peak < weight)[:count]
    if len(kept) == count:
        return energy[kept], radiated[kept]
    more = _energies(ring, meson, count - len(kept), rng)
    return np.append(energy[kept], more[0]), np.append(radiated[kept], more[1])


def _line_shape(mass: Vector, meson: int) -> Vector:
    """Return the psi(3770)'s P-wave Breit-Wigner for one kind of pair, in arbitrary units."""
    open_at_peak = _p_wave(_PSI_MASS, D_PLUS) + _p_wave(_PSI_MASS, D_ZERO)
    width = _PSI_WIDTH * (_p_wave(mass, D_PLUS) + _p_wave(mass, D_ZERO)) / open_at_peak
    off_peak = (mass**2 - _PSI_MASS**2) ** 2 + (_PSI_MASS * width) ** 2
    return np.asarray(_p_wave(mass, meson) / off_peak)


def _p_wave(mass: Vector | float, meson: int) -> Vector:
    momentum = break_up_momentum(mass, mass_of(meson), mass_of(meson))
    return np.asarray(momentum**3 / (1 + (_BARRIER_RADIUS * momentum) ** 2))
