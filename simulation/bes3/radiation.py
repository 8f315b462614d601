"""Final-state radiation: each charged product of a decay at rest may emit one photon."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.constants import fine_structure

from ...processors.bes3.vectors import dot, norm
from ...processors.jagged import Vector
from .kinematics import boost, on_shell, tilted
from .particles import PHOTON, Particles

SOFTEST_PHOTON = 0.001
_NEWTON_STEPS = 5


def radiate(products: Particles, parent_mass: float, rng: Generator) -> Particles:
    """Add photons, and restore the parent's four-momentum.

    A particle of velocity b gives the share z of its momentum to a photon with the density
    (alpha / pi) (ln((1 + b) / (1 - b)) / b - 2) (1 - z + z^2 / 2) / z. Emitters do not interfere.
    """
    size = norm(products.momentum)
    rows = np.flatnonzero((products.charge != 0) & (size > SOFTEST_PHOTON))
    rapidity = np.arcsinh(size[rows] / products.mass[rows])
    log_range = np.log(size[rows] / SOFTEST_PHOTON)
    chance = 2 * fine_structure / np.pi * (rapidity / np.tanh(rapidity) - 1) * log_range
    share = np.exp(-log_range * rng.random(len(rows)))
    emits = rng.random(len(rows)) < chance * (1 - share + share**2 / 2)
    rows, share = rows[emits], share[emits, None]

    momentum = products.momentum.copy()
    axis = momentum[rows, :3] / size[rows, None]
    direction = tilted(axis, emission_cosines(rapidity[emits], rng), rng)
    emitted = on_shell(direction * share * size[rows, None], 0)
    momentum[rows] *= 1 - share
    photons = Particles.at_origin(PHOTON, emitted, products.owner[rows])
    return _balance(Particles.join([replace(products, momentum=momentum), photons]), parent_mass)


def emission_cosines(rapidity: Vector, rng: Generator) -> Vector:
    """Draw photons' angles to their emitters from sin^2 / (1 - b cos)^2, where b = tanh(y)."""
    cosine, waiting = np.empty(len(rapidity)), np.arange(len(rapidity))
    while len(waiting):
        # Trials follow 1 / (1 - b cos).
        limit = rapidity[waiting]
        speed = np.tanh(limit)
        retarded = np.exp(rng.uniform(-limit, limit)) / np.cosh(limit)
        cosine[waiting] = trial = (1 - retarded) / speed
        waiting = waiting[2 * rng.random(len(waiting)) * retarded > 1 - trial**2]
    return cosine


def _balance(products: Particles, parent_mass: float) -> Particles:
    """Go to each decay's own rest frame, and scale its momenta until the energy is the mass."""
    owner, mass = products.owner, products.mass
    momentum = on_shell(products.momentum, mass)
    total = np.column_stack([np.bincount(owner, axis) for axis in momentum.T])
    momentum = boost(momentum, (total * [-1, -1, -1, 1])[owner])
    squared, scale = dot(momentum, momentum), np.ones(len(total))
    for _ in range(_NEWTON_STEPS):
        energy = np.sqrt(scale[owner] ** 2 * squared + mass**2)
        slope = scale * np.bincount(owner, squared / energy)
        scale -= (np.bincount(owner, energy) - parent_mass) / slope
    return replace(products, momentum=on_shell(momentum * scale[owner, None], mass))
