"""Chooses among selections on the validation events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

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
class Trials:
    """For each trial selection, the signal's efficiency, and each background with its variance."""

    efficiency: Vector
    events: Vector
    variance: Vector

    @classmethod
    def from_sums(cls, sums: Vector, signal: float) -> Self:
        """Take the passing weights and squared weights by class and trial, and all signal's."""
        events, variance = sums[:, list(BACKGROUNDS)]
        return cls(sums[0, Source.SIGNAL] / signal, events, variance)

    @classmethod
    def of(cls, passed: Sequence[Vector], candidates: Candidates) -> Self:
        """Take who passes each trial."""
        tuning = candidates.part == Part.VALIDATION
        sums = [_sums(candidates[tuning & each]) for each in passed]
        return cls.from_sums(np.stack(sums, -1), candidates[tuning].of(Source.SIGNAL).events)

    def best(self) -> int:
        """Return the trial of the largest Punzi figure that leaves each background a template."""
        allowed = np.asarray(_is_populated(self.events, self.variance).all(axis=0))
        return _largest(punzi(self.efficiency, self.events.sum(axis=0) * allowed), allowed)

    def keeping(self, efficiency: float) -> int:
        """Return the trial with the least background that keeps this share of the signal."""
        events, variance = self.events.sum(axis=0), self.variance.sum(axis=0)
        return _largest(-events, _is_populated(events, variance) & (self.efficiency >= efficiency))


@dataclass(frozen=True)
class Cuts:
    """The largest value of each variable that passes."""

    limits: Vector

    def __call__(self, variables: Vector) -> Vector:
        """Return which rows pass."""
        return np.asarray((variables <= self.limits).all(axis=-1))


class CutScan:
    """Every combination of upper cuts, on a grid of the signal's quantiles."""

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
        sums = _sums(table, *cells)
        for axis in range(2, sums.ndim):
            sums = sums.cumsum(axis)
        signal_events = table.of(Source.SIGNAL).events
        self._trials = Trials.from_sums(sums.reshape(2, len(CLASSES), -1), signal_events)

    def best(self) -> Cuts:
        """Return the cuts of :meth:`Trials.best`."""
        return self._cuts(self._trials.best())

    def keeping(self, efficiency: float) -> Cuts:
        """Return the cuts of :meth:`Trials.keeping`."""
        return self._cuts(self._trials.keeping(efficiency))

    def _cuts(self, trial: int) -> Cuts:
        places = np.unravel_index(trial, [len(grid) for grid in self._grids])
        return Cuts(np.array([grid[at] for grid, at in zip(self._grids, places, strict=True)]))


def _sums(table: Candidates, *cells: tuple[Vector, int]) -> Vector:
    return np.stack([tally(table.weight**n, (table.source, len(CLASSES)), *cells) for n in (1, 2)])


def _largest(merit: Vector, allowed: Vector) -> int:
    if not allowed.any():
        raise StatsError(
            f"A background has fewer than {MIN_EFFECTIVE_EVENTS} effective validation events, so "
            "no cut can be chosen. Simulate more."
        )
    return int(np.argmax(np.where(allowed, merit, -np.inf)))


def _is_populated(events: Vector, variance: Vector) -> Vector:
    return np.asarray((events > 0) & (ratio(events**2, variance) >= MIN_EFFECTIVE_EVENTS))
