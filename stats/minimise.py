"""Fits many data sets side by side, by Newton's method with bounds and a line search."""

import functools
import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from threadpoolctl import ThreadpoolController

from .errors import StatsError
from .jackknife import Vector
from .likelihood import Likelihood
from .newton import newton_step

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
    explore: bool = True,
) -> Fits:
    """Minimise the deviance of each row of data from its row of ``start``; the two broadcast.

    ``hold`` is the index of a parameter that stays at its start, one for all rows or one for each.
    To ``explore`` is to look for a lower minimum on the other side of each folded parameter.
    """
    data, start = np.atleast_2d(data, start)
    count = max(len(data), len(start))
    data, start = (np.broadcast_to(each, (count, each.shape[1])) for each in (data, start))
    fixed = np.tile(likelihood.fixed, (count, 1))
    if hold is not None:
        fixed[np.arange(count), hold] = True
    lower = likelihood.at_poi(likelihood.lower, -np.inf if negative_poi else 0)
    bounds = np.where(fixed, start, lower), np.where(fixed, start, likelihood.upper)

    # The matrices are small, so threads would only spin.
    with _libraries().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        search = _Search.run(likelihood, data, *bounds, start)
        rows = np.arange(count)
        while explore and len(rows) and len(likelihood.folded):
            rows = search.explore(rows)
    return search.fits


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

    @classmethod
    def run(
        cls, likelihood: Likelihood, data: Vector, lower: Vector, upper: Vector, start: Vector
    ) -> Self:
        count, size = start.shape
        fits = Fits(np.clip(start, lower, upper), np.empty(count), np.zeros(count, bool))
        search = cls(likelihood, data, lower, upper, fits)
        group = max(_NUMBERS_PER_GROUP // max(size**2, likelihood.bins), 1)
        for first in range(0, count, group):
            search._minimise(np.arange(first, min(first + group, count)))
        return search

    def explore(self, rows: Vector) -> Vector:
        """Refit from either side of each folded parameter, and return the rows that gained."""
        fits, gained = self.fits, np.zeros(len(self.data), bool)
        for index, side in itertools.product(self.likelihood.folded, (-1, 1)):
            value = fits.parameters[rows, index]
            own = rows[(side * value < 0.5) & (self.lower[rows, index] < self.upper[rows, index])]
            start = fits.parameters[own]
            start[:, index] = side * np.maximum(np.abs(start[:, index]), 1)
            other = self.run(
                self.likelihood, self.data[own], self.lower[own], self.upper[own], start
            ).fits
            deviance = np.where(other.converged, other.deviance, np.inf)
            better = own[self._keep(own, other.parameters, deviance, margin=-_STALLED)]
            gained[better] = fits.converged[better] = True
        return np.flatnonzero(gained)

    def _minimise(self, rows: Vector) -> None:
        for _ in range(_ROUNDS):
            if not len(rows := self._descend(rows)):
                return
            self._leap(rows)
        if len(rows := self._descend(rows)):  # In a curved valley only Gauss-Newton sees far ahead.
            point = self.fits.parameters[rows]
            gain = self._step(rows, point, self.likelihood.yields(point), exact=False)[2]
            self.fits.converged[rows] &= gain < _STALLED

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
        lower = self.lower[rows]
        # A factor that drops to 0 at once strands its partners at the far end of a valley.
        gradual = (lower >= 0) & (point > 1e-3) & (np.arange(point.shape[1]) != self.likelihood.poi)
        down = np.where(gradual, np.maximum(lower, 0.2 * point), lower) - point
        return gradient, *newton_step(gradient, hessian, down, self.upper[rows] - point)

    def _keep(
        self, rows: Vector, point: Vector, deviance: Vector, margin: Vector | float = 0
    ) -> Vector:
        better: Vector = deviance < self.fits.deviance[rows] + margin
        self.fits.parameters[rows[better]] = point[better]
        self.fits.deviance[rows[better]] = deviance[better]
        return better
