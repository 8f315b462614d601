"""What particles do in the calorimeter: each becomes sources for :mod:`.deposits`."""

import numpy as np
from numpy.random import Generator

from ...processors.bes3.vectors import norm
from ...processors.jagged import Vector
from .crystals import CRYSTAL_LENGTH, crystals
from .deposits import Shape, Sources
from .kinematics import isotropic
from .particles import ELECTRON, K_LONG, PHOTON, Particles
from .recipes import Detector
from .transport import EMC_HALF_LENGTH, EMC_RADIUS, Fate, Paths

_INTERACTION_LENGTH = 38.0
_MINIMUM_IONISATION = 0.0057
"""In GeV/cm."""
_PROMPT, _WINDOW = 6.3, 35.0
"""The time of a prompt shower and the length of the readout, in counts of 50 ns."""
_UPSTREAM_LENGTHS, _UPSTREAM_LOSS = 0.38, 0.022
"""The radiation lengths of outer wall and TOF, and what an electron or a pair loses there."""
_SECONDARIES = {Shape.TRACK: 0.3, Shape.SHOWER: 0.15, Shape.BLOB: 0.55}
"""What a nuclear collision gives: charged fragments, photons, and neutrons that travel unseen."""
_NEUTRON_PATH = 25.0
_HAZE = 0.08
"""The share of a collision's energy that nuclear photons and slow neutrons leave around it."""


def energy_sources(
    particles: Particles, paths: Paths, events: int, detector: Detector, rng: Generator
) -> Sources:
    """Return all sources, in the order of their events."""
    ended = Particles(particles.owner, particles.pdg, paths.end_momentum, paths.end)
    arrived, light = paths.fate == Fate.ARRIVES, ended.of_kind(PHOTON, ELECTRON)
    ionising, colliding = _penetrate(ended[arrived & ~light], rng)
    parts = (
        _electromagnetic(ended[arrived & light], rng),
        ionising,
        _collisions(Particles.join([colliding, ended[paths.fate == Fate.COLLIDES]]), rng),
        _entering(colliding, Shape.BLOB, _HAZE * _released_energy(colliding, rng), 0),
        _beam_background(events, detector, rng),
    )
    joined = [np.concatenate(field) for field in zip(*parts, strict=True)]
    order = np.argsort(joined[0], kind="stable")
    return Sources(*(field.take(order, axis=0) for field in joined))


def _heading(particles: Particles) -> Vector:
    return particles.momentum[:, :3] / np.maximum(norm(particles.momentum), 1e-9)[:, None]


def _entering(
    particles: Particles, shape: Shape, energy: Vector, length: Vector | float
) -> Sources:
    shapes, time = np.full(len(energy), shape.value), np.full(len(energy), _PROMPT)
    start, length = particles.vertex[:, :3], np.broadcast_to(length, len(energy))
    return Sources(particles.owner, shapes, energy, start, _heading(particles), length, time)


def _electromagnetic(particles: Particles, rng: Generator) -> Sources:
    """Take off what is lost before the crystals and between them; the end caps lose more."""
    count, energy = len(particles), particles.momentum[:, 3]
    end_cap = np.abs(particles.vertex[:, 2]) > EMC_HALF_LENGTH - 0.1
    slant = np.hypot(1, particles.vertex[:, 2] / EMC_RADIUS)
    photon = particles.pdg == PHOTON
    early = ~photon | (rng.standard_exponential(count) < 7 / 9 * _UPSTREAM_LENGTHS * slant)
    upstream = early * rng.gamma(2, _UPSTREAM_LOSS * slant / 2)
    spread = np.where(end_cap, 0.043, 0.0175) / np.sqrt(energy)
    seen = np.maximum(energy - upstream, 0) * np.maximum(rng.normal(1, spread), 0)
    sources = _entering(particles, Shape.SHOWER, seen, 0)
    # The first few electrons of a soft shower scatter widely, and in the field they bend.
    wander = np.minimum(0.15 * (1 + early) * energy**-0.8, 4)[:, None]
    across = np.cross(sources.direction, rng.standard_normal((count, 3)))
    return sources._replace(start=sources.start + wander * across)


def _loss_per_cm(energy: Vector, mass: Vector | float) -> Vector:
    return np.asarray(_MINIMUM_IONISATION * np.maximum(1 - (mass / energy) ** 2, 0.01) ** -0.85)


def _penetrate(particles: Particles, rng: Generator) -> tuple[Sources, Particles]:
    """Return the ionisation of muons and hadrons, and the hadrons at their nuclear collisions."""
    count, mass, charge = len(particles), particles.mass, particles.charge
    energy, heading = particles.momentum[:, 3], _heading(particles)
    rate = np.abs(charge) * _loss_per_cm(energy, mass) * rng.lognormal(0, 0.07, count)
    to_rest = np.divide(energy - mass, rate, out=np.full(count, np.inf), where=rate > 0)
    hadron = np.abs(particles.pdg) > 100
    to_collision = np.where(hadron, rng.exponential(_INTERACTION_LENGTH, count), np.inf)
    length = np.minimum(np.minimum(to_rest, to_collision), CRYSTAL_LENGTH)
    # At rest, a negative hadron is captured and a kaon decays: both set their mass free.
    bursts = (length == to_rest) & hadron & ((charge < 0) | (np.abs(mass - 0.5) < 0.1))
    vertex, momentum = particles.vertex.copy(), particles.momentum.copy()
    vertex[:, :3] += heading * length[:, None]
    momentum[:, 3] -= rate * length
    inside = Particles(particles.owner, particles.pdg, momentum, vertex)
    ionising = _entering(particles, Shape.TRACK, rate * length, length)
    return ionising, inside[bursts | (length == to_collision)]


def _released_energy(hadrons: Particles, rng: Generator) -> Vector:
    """Return the kinetic energy, plus the mass of a hadron that is absorbed.

    A K+ cannot be absorbed, nor can the half of the K_L that is a K0.
    """
    mass, pdg = hadrons.mass, hadrons.pdg
    kinetic = np.maximum(hadrons.momentum[:, 3] - mass, 0)
    survives = (pdg > 2000) | ((pdg == 321) & (kinetic > 1e-6))
    survives |= (pdg == K_LONG) & (rng.random(len(pdg)) < 0.5)
    return np.asarray(kinetic + mass * np.where(pdg < -2000, 2, ~survives))


def _collisions(hadrons: Particles, rng: Generator) -> Sources:
    """Share the visible part of each collision's energy among a few secondaries."""
    released = _released_energy(hadrons, rng)
    parent = np.repeat(np.arange(len(hadrons)), 2 + rng.poisson(7 * np.sqrt(released)))
    count = len(parent)
    shape = rng.choice(list(_SECONDARIES), count, p=list(_SECONDARIES.values()))
    neutron = shape == Shape.BLOB
    share = rng.standard_exponential(count)
    energy = (released * rng.beta(3.5, 2.5, len(released)))[parent] * share
    energy *= np.where(neutron, 0.5, 1) / np.bincount(parent, share)[parent]

    direction = isotropic(count, rng) + (_heading(hadrons) * released[:, None])[parent]
    direction /= norm(direction)[:, None]
    start = hadrons.vertex[parent, :3]
    unseen = _to_front(start, direction) + neutron * rng.exponential(_NEUTRON_PATH, count)
    start = start + direction * unseen[:, None]
    length = energy / _loss_per_cm(energy + 0.5, 0.5)
    time = _PROMPT + neutron * rng.exponential(2.0, count)
    return Sources(hadrons.owner[parent], shape, energy, start, direction, length, time)


def _to_front(start: Vector, direction: Vector) -> Vector:
    """Return the straight distance to the calorimeter's front, or 0 from behind it."""
    square = np.sum(direction[:, :2] ** 2, axis=1)
    along = np.sum(start[:, :2] * direction[:, :2], axis=1)
    room = EMC_RADIUS**2 - np.sum(start[:, :2] ** 2, axis=1)
    barrel = (np.sqrt(along**2 + square * np.maximum(room, 0)) - along) / square
    end_cap = (np.copysign(EMC_HALF_LENGTH, direction[:, 2]) - start[:, 2]) / direction[:, 2]
    in_front = (room > 0) & (np.abs(start[:, 2]) < EMC_HALF_LENGTH)
    return np.where(in_front, np.minimum(barrel, end_cap), 0)


def _beam_background(events: int, detector: Detector, rng: Generator) -> Sources:
    """Return soft photons at any time, which are denser near the beam line."""
    event = np.repeat(np.arange(events), rng.poisson(detector.background_photons, events))
    count, front = len(event), crystals().front
    density = np.hypot(front[:, 0], front[:, 1]) ** -3
    start = front[rng.choice(len(front), count, p=density / density.sum())]
    direction = start / norm(start)[:, None]
    energy = 0.006 + rng.exponential(0.008, count)
    shape, time = np.full(count, Shape.SHOWER.value), rng.uniform(0, _WINDOW, count)
    start = start + rng.uniform(-2, 2, (count, 3))
    return Sources(event, shape, energy, start, direction, np.zeros(count), time)
