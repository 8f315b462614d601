"""Angles, four-momenta, and matching between the collections of an event.

numba's cache notices changes only in a kernel's own file. So, here and in all of this package, a
kernel uses no function or constant of another module; Python passes arrays between them.
"""

import math

import awkward as ak
import numpy as np

from .jagged import Vector, flat, offsets
from .kernels import kernel


def _delta_phi(first: float, second: float) -> float:
    """Return ``first - second`` in [-pi, pi], for two angles in that range."""
    difference = first - second
    if difference > math.pi:
        return difference - math.tau
    return difference + math.tau if difference < -math.pi else difference


@kernel(_delta_phi)
def from_axis(
    axis_eta: Vector, axis_phi: Vector, starts: Vector, eta: Vector, phi: Vector
) -> tuple[Vector, Vector]:
    """Return each constituent's distance in eta and in phi from the axis of its jet."""
    d_eta, d_phi = np.empty_like(eta), np.empty_like(phi)
    for jet in range(len(axis_eta)):
        for i in range(starts[jet], starts[jet + 1]):
            d_eta[i], d_phi[i] = eta[i] - axis_eta[jet], _delta_phi(phi[i], axis_phi[jet])
    return d_eta, d_phi


def four_momenta(pt: Vector, eta: Vector, phi: Vector, mass: Vector | float = 0.0) -> Vector:
    """Return the rows (E, px, py, pz) in double precision."""
    pt, eta, phi = (np.asarray(each, np.float64) for each in (pt, eta, phi))
    energy = np.hypot(pt * np.cosh(eta), mass)
    return np.stack([energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)])


def minkowski(first: Vector, second: Vector) -> Vector:
    """Return the scalar product of two sets of four-momenta."""
    return np.asarray(first[0] * second[0] - (first[1:] * second[1:]).sum(axis=0))


def nearest(objects: ak.Array, targets: ak.Array, within: float) -> Vector:
    """Return for each object its event's nearest target in dR, as a row of the flat targets.

    The row is -1 if no target lies within that distance.
    """
    return np.asarray(_nearest(*_directions(objects), *_directions(targets), within))


def most_opposite(objects: ak.Array, targets: ak.Array, beyond: float) -> Vector:
    """Return for each object the row of the target at the largest ``abs(dphi)``, or -1.

    Targets within dR ``beyond`` of the object are the object itself and do not count.
    """
    return np.asarray(_most_opposite(*_directions(objects), *_directions(targets), beyond))


def take(values: Vector, rows: Vector, *, default: float = 0) -> Vector:
    """Return ``values[rows]``, with the default where the row is -1."""
    return np.asarray(np.append(values, np.asarray(default, values.dtype))[rows])


def _directions(objects: ak.Array) -> tuple[Vector, Vector, Vector]:
    return offsets(objects), flat(objects["eta"], np.float64), flat(objects["phi"], np.float64)


@kernel(_delta_phi)
def _nearest(
    starts: Vector,
    eta: Vector,
    phi: Vector,
    target_starts: Vector,
    target_eta: Vector,
    target_phi: Vector,
    within: float,
) -> Vector:
    rows = np.full(len(eta), -1)
    for event in range(len(starts) - 1):
        for i in range(starts[event], starts[event + 1]):
            least = within
            for j in range(target_starts[event], target_starts[event + 1]):
                distance = math.hypot(eta[i] - target_eta[j], _delta_phi(phi[i], target_phi[j]))
                if distance < least:
                    rows[i], least = j, distance
    return rows


@kernel(_delta_phi)
def _most_opposite(
    starts: Vector,
    eta: Vector,
    phi: Vector,
    target_starts: Vector,
    target_eta: Vector,
    target_phi: Vector,
    beyond: float,
) -> Vector:
    rows = np.full(len(eta), -1)
    for event in range(len(starts) - 1):
        for i in range(starts[event], starts[event + 1]):
            widest = -1.0
            for j in range(target_starts[event], target_starts[event + 1]):
                angle = abs(_delta_phi(phi[i], target_phi[j]))
                if angle > widest and math.hypot(eta[i] - target_eta[j], angle) > beyond:
                    rows[i], widest = j, angle
    return rows
