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
_ROUNDS = 12
_STEPS_IN_ROUND = 15
_LEAPS = 8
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
    search = _Search(likelihood, data, *bounds, fits)
    group = max(_NUMBERS_PER_GROUP // size**2, 1)
    # The matrices are small, so threads would only spin.
    with (
        _libraries().limit(limits=1, user_api="blas"),
        np.errstate(all="ignore"),
    ):
        for first in range(0, count, group):
            search.minimise(np.arange(first, min(first + group, count)))
    return fits


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class _Search:
    """Improves rows of ``fits`` in place."""

    likelihood: Likelihood
    data: Vector
    lower: Vector
    upper: Vector
    fits: Fits

    def minimise(self, rows: Vector) -> None:
        for _ in range(_ROUNDS):
            if not len(rows := self._descend(rows)):
                return
            self._leap(rows)
        self._descend(rows)

    def _descend(self, rows: Vector) -> Vector:
        """Take Newton steps that lower the deviance, and return the rows that are not done."""
        fits, unfinished = self.fits, [rows[:0]]
        fits.deviance[rows], yields = self.likelihood.deviance(
            fits.parameters[rows], self.data[rows]
        )
        for _ in range(_STEPS_IN_ROUND):
            gradient, step, gain = self._step(rows, fits.parameters[rows], yields, exact=True)
            # Rounding limits how small a gain can be seen in a large deviance.
            gain /= 1 + 1e-4 * np.abs(fits.deviance[rows])
            fits.converged[rows] = gain < _STALLED
            improved = self._line_search(
                rows, np.flatnonzero(gain >= TOLERANCE), gradient, step, yields
            )
            unfinished.append(rows[~improved & ~fits.converged[rows]])
            rows, yields = rows[improved], yields[improved]
            if not len(rows):
                break
        return np.concatenate([rows, *unfinished])

    def _line_search(
        self, rows: Vector, searching: Vector, gradient: Vector, step: Vector, yields: Vector
    ) -> Vector:
        """Shorten each step until it pays; update ``yields``, and return which rows moved."""
        fits, improved = self.fits, np.zeros(len(rows), bool)
        for _ in range(_SHORTENINGS):
            if not len(searching):
                break
            own = rows[searching]
            point = fits.parameters[own]
            trial = np.clip(point + step[searching], self.lower[own], self.upper[own])
            deviance, trial_yields = self.likelihood.deviance(trial, self.data[own])
            promised = np.minimum(np.sum(gradient[searching] * (trial - point), axis=1), 0)
            better = self._keep(own, trial, deviance, margin=0.1 * promised)
            yields[searching[better]], improved[searching[better]] = trial_yields[better], True
            searching = searching[~better]
            step[searching] *= 0.3
        return improved

    def _leap(self, rows: Vector) -> None:
        """Take Gauss-Newton steps even uphill, and keep the best point on the way.

        Millions of events make the valley narrow and curved, and steps that stay in it crawl.
        """
        point = self.fits.parameters[rows]
        yields = self.likelihood.yields(point)
        for _ in range(_LEAPS):
            step = np.nan_to_num(self._step(rows, point, yields, exact=False)[1])
            point = np.clip(point + step, self.lower[rows], self.upper[rows])
            deviance, yields = self.likelihood.deviance(point, self.data[rows])
            self._keep(rows, point, deviance)

    def _step(
        self, rows: Vector, point: Vector, yields: Vector, *, exact: bool
    ) -> tuple[Vector, ...]:
        gradient, hessian = self.likelihood.derivatives(point, self.data[rows], yields, exact=exact)
        room = self.lower[rows] - point, self.upper[rows] - point
        return gradient, *_newton_step(gradient, hessian, *room)

    def _keep(
        self, rows: Vector, point: Vector, deviance: Vector, margin: Vector | float = 0
    ) -> Vector:
        better: Vector = deviance < self.fits.deviance[rows] + margin
        self.fits.parameters[rows[better]] = point[better]
        self.fits.deviance[rows[better]] = deviance[better]
        return better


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
