"""Boosts and random directions, which generator and detector share."""

import numpy as np
from numpy.random import Generator

from ...processors.bes3.vectors import dot, invariant_mass, norm
from ...processors.jagged import Vector


def on_shell(momentum: Vector, mass: Vector | float) -> Vector:
    """Return the four-momenta with these space parts and masses."""
    return np.column_stack([momentum[:, :3], np.sqrt(dot(momentum, momentum) + mass**2)])


def boost(vectors: Vector, frame: Vector) -> Vector:
    """Take four-vectors out of the rest frames of the four-momenta ``frame``."""
    mass = invariant_mass(frame)
    time = (dot(vectors, frame) + vectors[:, 3] * frame[:, 3]) / mass
    boosted: Vector = vectors + frame * ((vectors[:, 3] + time) / (frame[:, 3] + mass))[:, None]
    boosted[:, 3] = time
    return boosted


def break_up_momentum(mass: Vector | float, first: Vector | float, second: float) -> Vector:
    """Return the momentum of a two-body decay, or 0 below its threshold."""
    product = (mass**2 - (first + second) ** 2) * (mass**2 - (first - second) ** 2)
    return np.asarray(np.sqrt(np.maximum(product, 0)) / (2 * mass))


def isotropic(count: int, rng: Generator) -> Vector:
    """Return random unit vectors."""
    vectors = rng.standard_normal((count, 3))
    return np.asarray(vectors / norm(vectors)[:, None])


def tilted(axis: Vector, cosine: Vector, rng: Generator) -> Vector:
    """Return unit vectors at these angles to the unit vectors ``axis``, at random azimuths."""
    across = np.cross(axis, isotropic(len(axis), rng))
    sine = np.sqrt(np.maximum(1 - cosine**2, 0))
    return np.asarray(axis * cosine[:, None] + across * (sine / norm(across))[:, None])


def draw_from(grid: Vector, density: Vector, count: int, rng: Generator) -> Vector:
    """Draw from a density that is given on a fine grid."""
    areas = np.diff(grid) * (density[1:] + density[:-1])
    cumulative = np.concatenate([[0], np.cumsum(areas)])
    return np.asarray(np.interp(rng.random(count) * cumulative[-1], cumulative, grid))


def sine_squared_cosines(count: int, rng: Generator) -> Vector:
    """Draw cos(theta) from sin^2(theta), by the inverse of its cumulative distribution."""
    return np.asarray(2 * np.sin(np.arcsin(rng.uniform(-1, 1, count)) / 3))
