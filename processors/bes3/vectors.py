"""Rows of (x, y, z), or of four-vectors with the time or the energy last."""

import numpy as np

from ..jagged import Vector


def dot(first: Vector, second: Vector) -> Vector:
    """Return the scalar products of the rows' first three components."""
    return np.asarray(np.einsum("ij,ij->i", first[:, :3], second[:, :3]))


def norm(vectors: Vector) -> Vector:
    """Return the lengths of the rows' first three components."""
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def unit(vectors: Vector) -> Vector:
    """Return the directions of the rows' first three components; that of a null vector is null."""
    return np.asarray(vectors[:, :3] / np.maximum(norm(vectors), 1e-30)[:, None])


def invariant_mass(momenta: Vector) -> Vector:
    """Return the invariant masses of (px, py, pz, E)."""
    return np.asarray(np.sqrt(np.maximum(momenta[:, 3] ** 2 - dot(momenta, momenta), 0)))
