"""Helices in BESIII's field of 1 T, and the vertex of two of them.

A helix is (drho, phi0, kappa, dz, tanl) about a pivot. With rho = -333.56 cm / kappa, its circle
has the centre (drho + rho) (cos phi0, sin phi0), and its momentum is (-sin phi0, cos phi0, tanl)
/ abs(kappa).
"""

import numba
import numpy as np

from ..jagged import Vector

RADIUS_PER_GEV = -333.5640951981521
_ITERATIONS = 10
_SETTLED = 1e-4
"""cm: a step of the vertex that ends the fit."""
_TYPICAL_GAP = 0.3
"""cm: how far apart along the beam two tracks from one vertex are measured."""


def momentum(helices: Vector) -> Vector:
    """Return the momenta at the points of closest approach to the pivot."""
    phi0, kappa, tanl = helices[:, 1], helices[:, 2], helices[:, 4]
    return np.asarray(np.column_stack([-np.sin(phi0), np.cos(phi0), tanl]) / abs(kappa)[:, None])


@numba.njit(cache=True)
def about(helices: Vector, pivots: Vector) -> Vector:
    """Return helices about the origin as helices about these pivots."""
    moved = helices.copy()
    for row in range(len(helices)):
        moved[row, 0], turn, moved[row, 3] = _approach(helices[row], pivots[row])
        moved[row, 1] = (helices[row, 1] + turn) % (2 * np.pi)
    return moved


@numba.njit(cache=True)
def crossings(first: Vector, second: Vector) -> Vector:
    """Return a first guess of each pair's vertex: where the two circles cross or come nearest."""
    points = np.zeros((len(first), 3))
    for row in range(len(first)):
        _cross(first[row], second[row], points[row])
    return points


@numba.njit(cache=True)
def fit_vertices(
    helices: Vector, covariances: Vector, guesses: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Constrain each row's two helices to one point, by least squares.

    Return the vertices, their covariances, the chi^2 (infinite without convergence), and the
    fitted helices about the origin.
    """
    vertices, fitted = guesses.copy(), helices.copy()
    errors, chi2 = np.zeros((len(guesses), 3, 3)), np.full(len(guesses), np.inf)
    for row in range(len(guesses)):
        errors[row] = np.eye(3)
        for _ in range(_ITERATIONS):
            step, value = _iterate(
                helices[row], covariances[row], fitted[row], vertices[row], errors[row]
            )
            if step < _SETTLED:
                chi2[row] = value
            if not step >= _SETTLED:
                break
    return vertices, errors, chi2, fitted


@numba.njit(cache=True)
def _centre(helix: Vector) -> tuple[float, float, float]:
    rho = RADIUS_PER_GEV / helix[2]
    return (helix[0] + rho) * np.cos(helix[1]), (helix[0] + rho) * np.sin(helix[1]), rho


@numba.njit(cache=True)
def _approach(helix: Vector, point: Vector) -> tuple[float, float, float]:
    """Return drho about the point, the angle turned to get there, and dz about it."""
    x, y, rho = _centre(helix)
    x, y = np.sign(rho) * (x - point[0]), np.sign(rho) * (y - point[1])
    turn = (np.arctan2(y, x) - helix[1] + np.pi) % (2 * np.pi) - np.pi
    return np.sign(rho) * np.hypot(x, y) - rho, turn, helix[3] - rho * helix[4] * turn - point[2]


@numba.njit(cache=True, error_model="numpy")
def _cross(first: Vector, second: Vector, best: Vector) -> None:
    (x1, y1, rho1), (x2, y2, rho2) = _centre(first), _centre(second)
    apart = np.hypot(x2 - x1, y2 - y1)
    along = (apart**2 + rho1**2 - rho2**2) / (2 * apart)
    across = np.sqrt(max(rho1**2 - along**2, 0.0))
    along = min(max(along, -abs(rho1)), abs(rho1))
    point, least = np.zeros(3), np.inf
    for side in (-across, across):
        point[0] = x1 + (along * (x2 - x1) - side * (y2 - y1)) / apart
        point[1] = y1 + (along * (y2 - y1) + side * (x2 - x1)) / apart
        z1, z2 = _approach(first, point)[2], _approach(second, point)[2]
        # Tracks at a right angle to the beam agree in z at both; a near decay is then likelier.
        unlikely = ((z1 - z2) / _TYPICAL_GAP) ** 2 + np.hypot(point[0], point[1])
        if unlikely < least:
            best[0], best[1], best[2], least = point[0], point[1], (z1 + z2) / 2, unlikely


@numba.njit(cache=True, error_model="numpy")
def _linearise(
    helix: Vector, point: Vector, miss: Vector, by_helix: Vector, by_point: Vector
) -> None:
    """Fill in drho and dz about the point, and their derivatives."""
    miss[0], turn, miss[1] = _approach(helix, point)
    rho, tanl, phi = RADIUS_PER_GEV / helix[2], helix[4], helix[1] + turn
    sin, cos, reach, by_kappa = np.sin(turn), np.cos(turn), helix[0] + rho, -rho / helix[2]
    lever = rho * tanl / (miss[0] + rho)
    by_helix[0] = (cos, reach * sin, (cos - 1) * by_kappa, 0.0, 0.0)
    by_phi0, by_rho = rho * tanl - lever * reach * cos, lever * sin - tanl * turn
    by_helix[1] = (lever * sin, by_phi0, by_rho * by_kappa, 1.0, -rho * turn)
    by_point[0] = (-np.cos(phi), -np.sin(phi), 0.0)
    by_point[1] = (-lever * np.sin(phi), lever * np.cos(phi), -1.0)


@numba.njit(cache=True, error_model="numpy")
def _iterate(
    measured: Vector, covariance: Vector, fitted: Vector, vertex: Vector, error: Vector
) -> tuple[float, float]:
    """Improve ``fitted``, ``vertex`` and ``error``; return the vertex's step and the chi^2."""
    miss, by_helix, by_point = np.empty((2, 2)), np.empty((2, 2, 5)), np.empty((2, 2, 3))
    weight, information, pull = np.empty((2, 2, 2)), np.zeros((3, 3)), np.zeros(3)
    for track in range(2):
        slope, towards = by_helix[track], by_point[track]
        _linearise(fitted[track], vertex, miss[track], slope, towards)
        miss[track] += slope @ (measured[track] - fitted[track])
        (a, b), (_, d) = slope @ covariance[track] @ slope.T
        weight[track] = np.array(((d, -b), (-b, a))) / (a * d - b * b)
        information += towards.T @ weight[track] @ towards
        pull += towards.T @ (weight[track] @ miss[track])
    if not np.isfinite(information).all() or not np.linalg.det(information) > 1e-12:
        return np.nan, np.inf
    error[:] = np.linalg.inv(information)
    step, chi2 = -error @ pull, 0.0
    for track in range(2):
        left = miss[track] + by_point[track] @ step
        force = weight[track] @ left
        fitted[track] = measured[track] - covariance[track] @ (by_helix[track].T @ force)
        chi2 += left @ force
    vertex += step
    return np.abs(step).max(), chi2
