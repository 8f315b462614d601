"""Fits of yields whose shapes come from simulation, with the error of its limited size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...stats.bayes import Profiled
from ...stats.mixture import Component
from ...stats.posterior import Curve
from ...stats.shapes import Range, Shape, Values
from ...stats.unbinned import UnbinnedFit
from .spectra import SHOWN_BINS, Spectrum

_POINTS = 400
_WAY = np.sin(np.linspace(0, np.pi / 2, 400)) ** 2
"""Shares of the way from the best yield to another, dense at both ends."""


@dataclass(frozen=True)
class Yield:
    """The first component's events, with the errors from the data and from the shapes."""

    events: float
    error: float
    shape_error: float
    values: dict[str, float]


@dataclass(frozen=True)
class YieldFit:
    """Shapes by name, the wanted one first, and the simulated events that each was made from."""

    shapes: Mapping[str, Shape]
    simulated: Mapping[str, Spectrum]
    span: Range
    unseen: float = 0.0
    """The events that the last shape may lack, from samples of which none was selected."""

    @property
    def wanted(self) -> str:
        """The name of the component that is measured."""
        return next(iter(self.shapes))

    @property
    def expectation(self) -> dict[str, float]:
        """The simulation's yields, with none of the wanted component."""
        sums = {name: float(each.weights.sum()) for name, each in self.simulated.items()}
        return sums | {self.wanted: 0.0}

    def fit(self, data: Spectrum, *, signed: bool = False) -> Yield:
        """Float all yields; a ``signed`` wanted one may go below zero."""
        result = self._likelihood(data, signed=signed).fit()
        events, error = result.values[self.wanted], result.errors[self.wanted]
        return Yield(events, error, np.sqrt(self.variances(data, result.values)[1]), result.values)

    def best_values(self, data: Spectrum) -> dict[str, float]:
        """Return the best yields at or above zero, without errors."""
        return self._likelihood(data).best_values()

    def profile(self, data: Spectrum, *, widened: bool = True) -> Profiled:
        """Return the wanted yield's profile, ``widened`` by the shapes' statistical error."""
        profiled = self._likelihood(data).profile(self.wanted)
        if not widened:
            return profiled
        best = self.best_values(data)
        own, of_seen = replace(self, unseen=0).variances(data, best)[:2]
        factor = own / (own + of_seen) if own else 1.0
        scaled = replace(profiled, deviance=lambda values: factor * profiled.deviance(values))
        # Scaling by so large an error would stretch the Poisson tail to more than all events.
        of_unseen = self.variances(data, best)[1] - of_seen
        return _with_offset(scaled, best[self.wanted], of_unseen) if of_unseen > 0 else scaled

    def expected_data(self) -> Spectrum:
        """Return the Asimov data of the backgrounds alone, in fine bins."""
        density = np.sum(list(self.densities(self.expectation).values()), axis=0)
        events = density * np.diff(self.span) / _POINTS
        return Spectrum(self._grid, events, events)

    def densities(self, values: Values, x: Vector | None = None) -> dict[str, Vector]:
        """Return each component's events per unit of the observable."""
        points = self._grid if x is None else x
        return {
            name: values[name] * shape.density(points, self.span, values)
            for name, shape in self.shapes.items()
        }

    def variances(self, data: Spectrum, values: Values) -> tuple[float, float, float]:
        """Return the wanted yield's variance from these data, from the shapes, and at best.

        To first order an event at x moves the yield by u(x) = (V f(x))_0 / sum(N f(x)), where f
        are the shapes and V the inverse information. A simulated event moves it by as much the
        other way, times the events that it stands for. "At best" is for data of unit weights.
        """
        units = {**values, **dict.fromkeys(self.shapes, 1.0)}
        shapes = np.array(list(self.densities(units).values()))
        yields = np.maximum([values[name] for name in self.shapes], 0)
        scores = shapes / np.maximum(yields @ shapes, 1e-9)
        covariance = np.linalg.pinv(scores @ shapes.T * np.diff(self.span) / _POINTS)
        influence = covariance[0] @ scores
        of_shapes = 0.0
        for name, sample in self.simulated.items():
            if (total := sample.weights.sum()) > 0:
                moved = np.interp(sample.values, self._grid, influence)
                spread = moved - np.average(moved, weights=sample.weights)
                of_shapes += (values[name] / total) ** 2 * sample.variances @ spread**2
        of_shapes += self._unseen_variance(influence, values)
        own = data.variances @ np.interp(data.values, self._grid, influence) ** 2
        return float(own), float(of_shapes), float(covariance[0, 0])

    def drawing(self, data: Spectrum, values: Values) -> dict[str, Any]:
        """Return the data's histogram and the fitted curves, in events per bin."""
        width = np.diff(self.span) / SHOWN_BINS
        curves = {name: (each * width).tolist() for name, each in self.densities(values).items()}
        return data.histogram(self.span) | {"x": self._grid.tolist(), "curves": curves}

    @property
    def _grid(self) -> Vector:
        return np.linspace(*self.span, 2 * _POINTS + 1)[1::2]

    def _unseen_variance(self, influence: Vector, values: Values) -> float:
        """Take the worse of a spectrum that rises from zero across the span and one that falls.

        They would be a share of the last shape, so its yield bounds what they can move. A peak
        under the signal needs no cover, since leaving it out can only weaken a limit.
        """
        if not self.unseen:
            return 0.0
        name, sample = list(self.simulated.items())[-1]
        total = sample.weights.sum()
        events = max(values[name], total) * self.unseen / (total + self.unseen)
        mean = np.average(np.interp(sample.values, self._grid, influence), weights=sample.weights)
        rising = self._grid - self.span[0]
        moved = [np.average(influence, weights=slope) - mean for slope in (rising, rising[::-1])]
        return float(events**2 * np.square(moved).max())

    def _likelihood(self, data: Spectrum, *, signed: bool = False) -> UnbinnedFit:
        components = [
            Component(name, shape, signed and name == self.wanted)
            for name, shape in self.shapes.items()
        ]
        return UnbinnedFit(
            components, data.values, self.span, weights=data.weights, variances=data.variances
        )


def _with_offset(profiled: Profiled, best: float, variance: float) -> Profiled:
    """Return the profile when a Gaussian offset of this variance adds to the yield."""
    curve = Curve.scan(profiled.deviance, profiled.scale)

    def deviance(events: Vector) -> Vector:
        distance = np.asarray(events)[:, None] - best
        with np.errstate(divide="ignore"):
            fitted = -2 * np.log(curve.at(best + distance * _WAY))
        return np.asarray(np.min(fitted + (distance * (1 - _WAY)) ** 2 / variance, axis=1))

    return replace(
        profiled, deviance=deviance, scale=float(np.hypot(profiled.scale, variance**0.5))
    )
