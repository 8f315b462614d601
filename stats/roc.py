"""ROC curves of weighted samples, and figures read from them with their statistical errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaincinv

from .jackknife import GROUPS, Vector, jackknife, ratio

MIN_EFFECTIVE_EVENTS = 25
"""A figure that rests on fewer background events is given as a bound."""
_BOUND_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Scored:
    """The scores of a sample, with signed weights and jackknife groups in ``range(GROUPS)``."""

    score: Vector
    weight: Vector
    group: Vector


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error, or, without one, a 95% lower bound."""

    value: float
    error: float | None


def area_under_curve(signal: Scored, background: Scored) -> float:
    """Return the chance that signal outscores background, quickly and without an error."""
    order = np.argsort(background.score)
    below = np.concatenate([[0], np.cumsum(background.weight[order])])
    places = (
        np.searchsorted(background.score[order], signal.score, side) for side in ("left", "right")
    )
    beaten = sum(below[place] for place in places) / 2
    return float(np.average(beaten, weights=signal.weight) / below[-1])


def poisson_bound(events: Vector | float, weight: float) -> Vector:
    """Return the 95% upper bound on a sum of events that each have this weight.

    >>> poisson_bound(0, 2.0).round(2).item()
    5.99
    """
    return np.asarray(gammaincinv(np.maximum(events, 0) / weight + 1, _BOUND_CONFIDENCE) * weight)


@dataclass(frozen=True)
class _Ranked:
    """A sample from the highest score down, with the first of the cuts that each event passes."""

    rank: Vector
    weight: Vector
    group: Vector

    @classmethod
    def of(cls, sample: Scored, cuts: Vector) -> Self:
        order = np.argsort(sample.score)[::-1]
        rank = len(cuts) - np.searchsorted(cuts, sample.score[order])
        return cls(rank, sample.weight[order].astype(float), sample.group[order].astype(int))


class Roc:
    """The efficiencies of all score cuts, for a signal and an equal mix of backgrounds."""

    def __init__(self, signal: Scored, backgrounds: Sequence[Scored]) -> None:
        samples = [signal, *backgrounds]
        cuts = np.unique(np.concatenate([each.score for each in samples]))
        self._cuts, self._samples = len(cuts) + 1, [_Ranked.of(each, cuts) for each in samples]
        self.signal, self.background = self._efficiencies(np.ones(GROUPS))
        """From the tightest cut, which nothing passes, to the loosest."""
        variance = sum(
            self._passing(each, (each.weight / each.weight.sum()) ** 2)
            for each in self._samples[1:]
        ) / np.square(len(backgrounds))
        self.effective_events = ratio(self.background**2, variance)
        """``sum(w)^2 / sum(w^2)`` of the background that passes."""
        self._event_share = max(
            float(np.sum(each.weight**2) / each.weight.sum() ** 2) for each in backgrounds
        ) / len(backgrounds)

    def auc(self) -> Estimate:
        """Return the area under the curve; ties count half."""
        return self._estimate(lambda signal, background: float(np.trapezoid(signal, background)))

    def efficiency_at(self, rejection: float) -> Estimate:
        """Return the signal efficiency where one in ``rejection`` of the background passes."""
        if self.effective_events[_first(self.background, 1 / rejection)] < MIN_EFFECTIVE_EVENTS:
            allowed = max(_first(self._background_bound(), 1 / rejection) - 1, 0)
            return Estimate(float(self.signal[allowed]), None)
        return self._estimate(lambda signal, background: _at(1 / rejection, background, signal))

    def rejection_at(self, efficiency: float) -> Estimate:
        """Return the inverse background efficiency at this signal efficiency."""
        cut = _first(self.signal, efficiency)
        if self.effective_events[cut] < MIN_EFFECTIVE_EVENTS:
            return Estimate(max(1 / float(self._background_bound()[cut]), 1.0), None)
        rate = self._estimate(lambda signal, background: _at(efficiency, signal, background))
        return Estimate(1 / rate.value, (rate.error or 0) / rate.value**2)

    def _passing(self, sample: _Ranked, weight: Vector) -> Vector:
        return np.bincount(sample.rank, weight, self._cuts).cumsum()

    def _efficiencies(self, group_weight: Vector) -> tuple[Vector, Vector]:
        sums = (self._passing(s, s.weight * group_weight[s.group]) for s in self._samples)
        signal, *backgrounds = (ratio(each, each[-1]) for each in sums)
        return signal, np.mean(backgrounds, axis=0)

    def _background_bound(self) -> Vector:
        """Return the upper bound, as if all events weighed as the heaviest sample's."""
        return poisson_bound(self.background, self._event_share)

    def _estimate(self, figure: Callable[[Vector, Vector], float]) -> Estimate:
        # Sums by group and cut would take a kilobyte for each event, so each replica sums anew.
        groups = {"weight": np.eye(GROUPS)}
        value, error = jackknife(lambda sums: figure(*self._efficiencies(sums["weight"])), groups)
        return Estimate(float(value), float(error))


def _first(curve: Vector, level: float) -> int:
    """Return where a curve first exceeds a level; negative weights may let it fall again."""
    return min(int(np.searchsorted(np.maximum.accumulate(curve), level, "right")), len(curve) - 1)


def _at(level: float, curve: Vector, other: Vector) -> float:
    return float(np.interp(level, np.maximum.accumulate(curve), other))
