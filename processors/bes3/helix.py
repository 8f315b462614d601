"""Helices in BESIII's field of 1 T, and the vertex of two of them.

A helix is (drho, phi0, kappa, dz, tanl) about a pivot. With rho = -333.56 cm / kappa, its circle
has the centre (drho + rho) (cos phi0, sin phi0), and its momentum is (-sin phi0, cos phi0, tanl)
/ abs(kappa).
"""

import numpy as np

from ..jagged import Vector

RADIUS_PER_GEV = -333.5640951981521
_ITERATIONS = 10
_SETTLED = 1e-4
"""cm: a step of the vertex that ends the fit."""
_LEAST_INFORMATION = 1e-12
_TYPICAL_GAP = 0.3
"""cm: how far apart along the beam two tracks from one vertex are measured."""


def momentum(helices: Vector) -> Vector:
    """Return the momenta at the points of closest approach to the pivot."""
    phi0, kappa, tanl = helices[:, 1], helices[:, 2], helices[:, 4]
    return np.asarray(np.column_stack([-np.sin(phi0), np.cos(phi0), tanl]) / abs(kappa)[:, None])


def about(helices: Vector, pivots: Vector) -> Vector:
    """Return helices about the origin as helices about these pivots."""
    moved = helices.copy()
    moved[:, 0], turn, moved[:, 3] = _approach(helices.T, pivots.T)
    moved[:, 1] = (helices[:, 1] + turn) % (2 * np.pi)
    return moved


@np.errstate(all="ignore")
def crossings(first: Vector, second: Vector) -> Vector:
    """Return a first guess of each pair's vertex: where the two circles cross or come nearest."""
    (x1, y1, rho1), (x2, y2, rho2) = _centre(first.T), _centre(second.T)
    apart = np.hypot(x2 - x1, y2 - y1)
    along = (apart**2 + rho1**2 - rho2**2) / (2 * apart)
    across = np.sqrt(np.maximum(rho1**2 - along**2, 0))
    along = np.clip(along, -abs(rho1), abs(rho1))
    best, least = np.zeros((3, len(first))), np.full(len(first), np.inf)
    for side in (-across, across):
        x = x1 + (along * (x2 - x1) - side * (y2 - y1)) / apart
        y = y1 + (along * (y2 - y1) + side * (x2 - x1)) / apart
        z1, z2 = (_approach(each.T, np.array([x, y, 0 * x]))[2] for each in (first, second))
        # Tracks at a right angle to the beam agree in z at both; a near decay is then likelier.
        unlikely = ((z1 - z2) / _TYPICAL_GAP) ** 2 + np.hypot(x, y)
        best = np.where(unlikely < least, [x, y, (z1 + z2) / 2], best)
        least = np.fmin(unlikely, least)
    return best.T


@np.errstate(all="ignore")
def fit_vertices(
    helices: Vector, covariances: Vector, guesses: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Constrain each row's two helices to one point, by least squares.

    Return the vertices, their covariances, the chi^2 (infinite without convergence), and the
    fitted helices about the origin.
    """
    vertices, fitted, rows = guesses.copy(), helices.copy(), np.arange(len(guesses))
    errors, chi2 = np.zeros((len(rows), 3, 3)), np.full(len(rows), np.inf)
    for _ in range(_ITERATIONS):
        step, errors[rows], value, fitted[rows] = _iterate(
            helices[rows], covariances[rows], fitted[rows], vertices[rows]
        )
        vertices[rows] += step
        size = abs(step).max(axis=1)
        chi2[rows] = np.where(size < _SETTLED, value, np.inf)
        if not len(rows := rows[size >= _SETTLED]):
            break
    return vertices, errors, chi2, fitted


def _centre(helix: Vector) -> tuple[Vector, Vector, Vector]:
    rho = RADIUS_PER_GEV / helix[2]
    return (helix[0] + rho) * np.cos(helix[1]), (helix[0] + rho) * np.sin(helix[1]), rho


def _approach(helix: Vector, point: Vector) -> tuple[Vector, Vector, Vector]:
    """Return drho about the point, the angle turned to get there, and dz about it.

    Here the parameters and the coordinates are the first axis.
    """
    x, y, rho = _centre(helix)
    x, y = np.sign(rho) * (x - point[0]), np.sign(rho) * (y - point[1])
    turn = (np.arctan2(y, x) - helix[1] + np.pi) % (2 * np.pi) - np.pi
    return np.sign(rho) * np.hypot(x, y) - rho, turn, helix[3] - rho * helix[4] * turn - point[2]


def _linearise(helices: Vector, points: Vector) -> list[Vector]:
    """Return by pair and track the column of drho and dz about the point, and its derivatives."""
    helix = helices.T
    drho, turn, dz = _approach(helix, points.T)
    rho, tanl, phi = RADIUS_PER_GEV / helix[2], helix[4], helix[1] + turn
    sin, cos, reach, by_kappa = np.sin(turn), np.cos(turn), helix[0] + rho, -rho / helix[2]
    lever, zero, one = rho * tanl / (drho + rho), np.zeros_like(rho), np.ones_like(rho)
    by_phi0, by_rho = rho * tanl - lever * reach * cos, lever * sin - tanl * turn
    by_helix = [
        [cos, reach * sin, (cos - 1) * by_kappa, zero, zero],
        [lever * sin, by_phi0, by_rho * by_kappa, one, -rho * turn],
    ]
    by_point = [
        [-np.cos(phi), -np.sin(phi), zero],
        [-lever * np.sin(phi), lever * np.cos(phi), -one],
    ]
    return [np.array(each).T.mT.copy() for each in ([[drho], [dz]], by_helix, by_point)]


def _iterate(
    measured: Vector, covariance: Vector, fitted: Vector, vertex: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the vertex's step and its covariance, the chi^2, and the improved helices."""
    miss, by_helix, by_point = _linearise(fitted, vertex)
    miss += by_helix @ (measured - fitted)[..., None]
    weight = _inverse(by_helix @ covariance @ by_helix.mT, 0)
    towards = by_point.mT @ weight
    error = _inverse((towards @ by_point).sum(axis=1), _LEAST_INFORMATION)
    step = -error @ (towards @ miss).sum(axis=1)
    left = miss + by_point @ step[:, None]
    force = weight @ left
    improved = measured - (covariance @ (by_helix.mT @ force))[..., 0]
    return step[..., 0], error, (left * force).sum(axis=(1, 2, 3)), improved


def _inverse(matrices: Vector, least: float) -> Vector:
    """Return NaN where the determinant is no larger than this."""
    inverse, regular = np.full_like(matrices, np.nan), np.linalg.det(matrices) > least
    inverse[regular] = np.linalg.inv(matrices[regular])
    return inverse
