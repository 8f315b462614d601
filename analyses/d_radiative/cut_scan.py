"""Chooses upper cuts on several variables at once, on the validation events."""

from dataclasses import dataclass

import numpy as np

from ...processors.jagged import Vector
from ...stats.errors import StatsError
from ...stats.jackknife import ratio, tally
from ...stats.merit import punzi
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from ...workflow.events import Part
from .candidates import BACKGROUNDS, CLASSES, Candidates, Source

_CELLS = 400_000
_MOST_STEPS = 200


@dataclass(frozen=True)
class Cuts:
    """The largest value of each variable that passes."""

    limits: Vector

    def __call__(self, variables: Vector) -> Vector:
        """Return which rows pass."""
        return np.asarray((variables <= self.limits).all(axis=-1))


class CutScan:
    """The events that pass every combination of cuts, on a grid of the signal's quantiles."""

    def __init__(self, variables: Vector, candidates: Candidates) -> None:
        tuning = candidates.part == Part.VALIDATION
        variables, table = variables[tuning], candidates[tuning]
        steps = min(int(_CELLS ** (1 / variables.shape[1])), _MOST_STEPS)
        signal = variables[table.source == Source.SIGNAL]
        quantiles = np.quantile(signal, np.arange(1, steps) / steps, axis=0, method="lower")
        self._grids = [np.append(np.unique(each), np.inf) for each in quantiles.T]
        cells = [
            (np.searchsorted(grid, values), len(grid))
            for grid, values in zip(self._grids, variables.T, strict=True)
        ]
        sums = np.stack(
            [tally(table.weight**n, (table.source, len(CLASSES)), *cells) for n in (1, 2)]
        )
        for axis in range(2, sums.ndim):
            sums = sums.cumsum(axis)
        events, variance = sums.reshape(2, len(CLASSES), -1)
        self._efficiency = events[Source.SIGNAL] / events[Source.SIGNAL, -1]
        self._events, self._variance = events[list(BACKGROUNDS)], variance[list(BACKGROUNDS)]

    def best(self) -> Cuts:
        """Return the cuts of the largest Punzi figure that leave each background a template."""
        allowed = _is_populated(self._events, self._variance).all(axis=0)
        merit = punzi(self._efficiency, self._events.sum(axis=0) * allowed)
        return self._cuts(merit, allowed)

    def keeping(self, efficiency: float) -> Cuts:
        """Return the cuts with the least background that keep this share of the signal."""
        events, variance = self._events.sum(axis=0), self._variance.sum(axis=0)
        allowed = _is_populated(events, variance) & (self._efficiency >= efficiency)
        return self._cuts(-events, allowed)

    def _cuts(self, merit: Vector, allowed: Vector) -> Cuts:
        if not allowed.any():
            raise StatsError(
                f"A background has fewer than {MIN_EFFECTIVE_EVENTS} effective validation events, "
                "so no cut can be chosen. Simulate more."
            )
        best = np.argmax(np.where(allowed, merit, -np.inf))
        places = np.unravel_index(best, [len(grid) for grid in self._grids])
        return Cuts(np.array([grid[at] for grid, at in zip(self._grids, places, strict=True)]))


def _is_populated(events: Vector, variance: Vector) -> Vector:
    return np.asarray((events > 0) & (ratio(events**2, variance) >= MIN_EFFECTIVE_EVENTS))
