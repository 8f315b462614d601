"""Turns a score into the share of background that outscores it at the same protected variable."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import expit, logit

from .errors import TrainingError
from .examples import Vector
from .protected import MIN_EVENTS, columns, effective_events, quantiles

_INTERVALS = 32
"""The most straight pieces in a threshold curve. Rarer shares get 16, 8, ... of them."""
_STEP = 0.75
"""The distance between the curves, in the logit of the share."""
_FEWEST_BEYOND = 5
_PASSES = 4
_LEAST_GAP = 1e-9


class QuantileMap(BaseModel):
    """Curves of the score against the protected variable, each with a fixed share above it.

    A cut on the mapped score keeps the same share of the background everywhere. At one value of the
    protected variable the order of the scores is kept. Beyond the fitted range the curves are flat.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    knots: list[float]
    shares: list[float]
    """Falling, so that the curves rise."""
    curves: list[list[float]]
    """The score for each share and knot."""

    @classmethod
    def fit(cls, score: Vector, protected: Vector, weight: Vector) -> Self:
        """Fit to background events. The score should be unbounded, as a logit is.

        The fit works outwards from the median. Each curve is the one before it, plus a correction
        with only as many knots as the events beyond it can fix. So a curve in the far tail keeps
        the fine structure that the bulk has measured.
        """
        score, protected, weight = columns(score=score, protected=protected, weight=weight)
        if (events := effective_events(weight)) < 2 * MIN_EVENTS:
            raise TrainingError(
                f"A quantile map needs {2 * MIN_EVENTS} effective background events, but has "
                f"{events:.0f}."
            )
        knots = np.unique(quantiles(protected, weight, np.linspace(0, 1, _INTERVALS + 1)))
        sample = _Sample(score, protected, weight, knots)
        median = sample.curve(np.zeros(len(knots)), 0.5)
        shares, curves = [0.5], [median]
        for tail in expit(-np.arange(_STEP, -logit(_FEWEST_BEYOND / events), _STEP)):
            lower = np.minimum(sample.curve(curves[0], 1 - tail), curves[0] - _LEAST_GAP)
            upper = np.maximum(sample.curve(curves[-1], tail), curves[-1] + _LEAST_GAP)
            shares, curves = [1 - tail, *shares, tail], [lower, *curves, upper]
        return cls(knots=knots.tolist(), shares=shares, curves=np.array(curves).tolist())

    def __call__(self, score: Vector, protected: Vector) -> Vector:
        """Return the share of the background above each score, at the event's protected value."""
        score, protected = columns(score=score, protected=protected)
        curves = np.array([np.interp(protected, self.knots, each) for each in self.curves])
        above = np.clip((score > curves).sum(0), 1, len(curves) - 1)
        low, high = np.take_along_axis(curves, np.stack([above - 1, above]), axis=0)
        levels = logit(self.shares)
        level = levels[above - 1] + np.diff(levels)[above - 1] * (score - low) / (high - low)
        # Rounding must not let a cut at 1 reject an event, or a cut at 0 keep one.
        return np.asarray(np.clip(expit(level), np.finfo(float).tiny, np.nextafter(1, 0)))

    def bent(
        self, cut: float, share: float, score: Vector, protected: Vector, weight: Vector
    ) -> Self:
        """Return the map, moved so that ``share`` of these events lies below ``cut`` everywhere.

        An event with a score of minus infinity counts in the total, and never passes.
        """
        levels, knots = -logit(self.shares), np.array(self.knots)
        old = np.array([np.interp(-logit(cut), levels, each) for each in np.array(self.curves).T])
        floor = np.interp(protected, knots, self.curves[0])
        sample = _Sample(np.maximum(score, floor), protected, weight, knots)
        moved = np.array(self.curves) + sample.curve(old, share) - old
        return self.model_copy(update={"curves": moved.tolist()})


@dataclass(frozen=True)
class _Sample:
    score: Vector
    protected: Vector
    weight: Vector
    knots: Vector

    def curve(self, start: Vector, share: float) -> Vector:
        """Return ``start``, corrected at the knots until it has this share above it."""
        supported = effective_events(self.weight) * min(share, 1 - share) / MIN_EVENTS
        intervals = 2 ** int(np.log2(np.clip(supported, 1, _INTERVALS)))
        chosen = np.linspace(0, len(self.knots) - 1, intervals + 1 if supported >= 2 else 1)
        free = self.knots[np.unique(chosen.round().astype(int))]
        neighbours = self._neighbours(free)
        for _ in range(_PASSES):
            excess = self._excess(start)
            steps = [quantiles(excess[rows], weight, 1 - share) for rows, weight in neighbours]
            start = start + np.interp(self.knots, free, steps)
        return start + quantiles(self._excess(start), self.weight, 1 - share)

    def _excess(self, curve: Vector) -> Vector:
        return np.asarray(self.score - np.interp(self.protected, self.knots, curve))

    def _neighbours(self, free: Vector) -> list[tuple[Vector, Vector]]:
        """Return the events that each knot acts on, weighted by how much it does."""
        place = np.interp(self.protected, free, np.arange(len(free)))
        near = [np.flatnonzero(np.abs(place - knot) < 1) for knot in range(len(free))]
        return [
            (rows, self.weight[rows] * (1 - np.abs(place[rows] - knot)))
            for knot, rows in enumerate(near)
        ]
