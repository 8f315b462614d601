"""Fits many data sets side by side, by Newton's method with bounds and a line search."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from threadpoolctl import ThreadpoolController

from .errors import StatsError
from .jackknife import Vector
from .likelihood import Likelihood

TOLERANCE = 1e-9
"""A fit ends when a Newton step would gain less deviance than this."""
_STALLED = 1e-4
"""The same, for a fit in which no step gains anything any more."""
_ITERATIONS = 200
_SHORTENINGS = 25
_NUMBERS_PER_GROUP = 500_000


@dataclass(frozen=True)
class Fits:
    """The best parameters and the deviance of each row, and whether its fit converged."""

    parameters: Vector
    deviance: Vector
    converged: Vector

    def checked(self, what: str) -> "Fits":
        """Return the fits, or raise unless all converged."""
        if not self.converged.all():
            raise StatsError(f"{what} did not converge, so there is no result.")
        return self


def fit(
    likelihood: Likelihood,
    data: Vector,
    start: Vector,
    *,
    hold: Vector | int | None = None,
    negative_poi: bool = False,
) -> Fits:
    """Minimise the deviance of each row of data from its row of ``start``; the two broadcast.

    ``hold`` is the index of a parameter that stays at its start, one for all rows or one for each.
    """
    data, start = np.atleast_2d(data, start)
    count, size = max(len(data), len(start)), len(likelihood.start)
    data, start = (np.broadcast_to(each, (count, each.shape[1])) for each in (data, start))
    fixed = np.tile(likelihood.fixed, (count, 1))
    if hold is not None:
        fixed[np.arange(count), hold] = True
    lower = likelihood.at_poi(likelihood.lower, -np.inf if negative_poi else 0)
    bounds = np.where(fixed, start, lower), np.where(fixed, start, likelihood.upper)

    fits = Fits(np.clip(start, *bounds), np.empty(count), np.zeros(count, bool))
    group = max(_NUMBERS_PER_GROUP // size**2, 1)
    # The matrices are small, so threads would only spin.
    with (
        _libraries().limit(limits=1, user_api="blas"),
        np.errstate(over="ignore", invalid="ignore"),
    ):
        for first in range(0, count, group):
            _descend(likelihood, data, bounds, fits, np.arange(first, min(first + group, count)))
    return fits


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _descend(
    likelihood: Likelihood, data: Vector, bounds: tuple[Vector, Vector], fits: Fits, rows: Vector
) -> None:
    """Improve these rows of ``fits`` in place, dropping each as it finishes."""
    fits.deviance[rows], yields = likelihood.deviance(fits.parameters[rows], data[rows])
    for _ in range(_ITERATIONS):
        point, lower, upper = fits.parameters[rows], bounds[0][rows], bounds[1][rows]
        gradient, hessian = likelihood.derivatives(point, data[rows], yields)
        step, gain = _newton_step(gradient, hessian, lower - point, upper - point)
        # Rounding limits how small a gain can be seen in a large deviance.
        gain /= 1 + 1e-4 * np.abs(fits.deviance[rows])
        fits.converged[rows] = gain < _STALLED
        searching, improved = np.flatnonzero(gain >= TOLERANCE), np.zeros(len(rows), bool)
        for _ in range(_SHORTENINGS):
            if not len(searching):
                break
            own = rows[searching]
            trial = np.clip(point[searching] + step[searching], lower[searching], upper[searching])
            deviance, trial_yields = likelihood.deviance(trial, data[own])
            promised = np.sum(gradient[searching] * (trial - point[searching]), axis=1)
            better = deviance < fits.deviance[own] + 0.1 * np.minimum(promised, 0)
            fits.parameters[own[better]], fits.deviance[own[better]] = (
                trial[better],
                deviance[better],
            )
            yields[searching[better]], improved[searching[better]] = trial_yields[better], True
            searching = searching[~better]
            step[searching] *= 0.3
        rows, yields = rows[improved], yields[improved]
        if not len(rows):
            return


def _newton_step(
    gradient: Vector, hessian: Vector, down: Vector, up: Vector
) -> tuple[Vector, Vector]:
    """Return a step that respects the room ``down`` and ``up``, and the gain of a free one."""
    pinned = ((down >= 0) & (gradient >= 0)) | ((up <= 0) & (gradient <= 0))
    step = _solve(hessian, -gradient, pinned)
    gain = -np.sum(gradient * step, axis=1) / 2

    # Send the parameters that would leave their bounds to them, and solve for the others again.
    crossing = (step < down) | (step > up)
    if len(rows := np.flatnonzero(crossing.any(axis=1))):
        forced = np.where(crossing, np.clip(step, down, up), 0)[rows]
        pull = -gradient[rows] - (hessian[rows] @ forced[..., None])[..., 0]
        bounded = forced + _solve(hessian[rows], pull, (pinned | crossing)[rows])
        descends = np.sum(gradient[rows] * bounded, axis=1) < -1e-3 * np.minimum(gain[rows], 1e-3)
        step[rows[descends]] = bounded[descends]
    return step, gain


def _solve(hessian: Vector, pull: Vector, pinned: Vector) -> Vector:
    """Solve for the unpinned parameters; negative curvature is taken as positive."""
    diagonal = np.abs(np.diagonal(hessian, axis1=1, axis2=2))
    scale = np.where(pinned | (diagonal == 0), 0, np.where(diagonal > 0, diagonal, 1) ** -0.5)
    matrix = np.nan_to_num(hessian * scale[:, :, None] * scale[:, None, :], copy=False)
    each = np.arange(pull.shape[1])
    matrix[:, each, each] += np.where(scale == 0, 1, 1e-12)
    right = pull * scale
    solution, indefinite = np.empty_like(right), []
    for row, (own_matrix, own_right) in enumerate(zip(matrix, right, strict=True)):
        _, solution[row], failed = dposv(own_matrix.T, own_right)
        if failed:
            indefinite.append(row)
    if indefinite:
        values, axes = np.linalg.eigh(matrix[indefinite])
        along = (right[indefinite, None] @ axes)[:, 0] / np.maximum(np.abs(values), 1e-8)
        solution[indefinite] = (axes @ along[..., None])[..., 0]
    return np.asarray(solution * scale)
