"""The extended likelihood of weighted events under a sum of shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .errors import StatsError
from .jackknife import Vector
from .shapes import Free, Range, Shape, Values, check_sample

WALL = 1e15
"""The deviance where a shape is no density."""
_LEAST_DENSITY = 1e-12


@dataclass(frozen=True)
class Component:
    """A shape and the name of its yield, which may go below zero only if ``signed``.

    A signed yield has an unbiased estimate, but needs enough background under it.
    """

    name: str
    shape: Shape
    signed: bool = False


class Mixture:
    """Components at the events within ``span``. ``free`` holds the yields, then the shapes'."""

    def __init__(
        self,
        components: Sequence[Component],
        events: ArrayLike,
        span: Range,
        weights: ArrayLike | None,
        variances: ArrayLike | None,
    ) -> None:
        values = np.asarray(events, float)
        weight = np.ones_like(values) if weights is None else np.asarray(weights, float)
        check_sample(values, weight, "The events")
        variance = weight**2 if variances is None else np.asarray(variances, float)
        check_sample(values, variance, "The events")
        inside = (values >= span[0]) & (values <= span[1])
        if span[0] >= span[1] or (len(values) and not inside.any()):
            raise StatsError(f"No event lies between {span[0]:g} and {span[1]:g}. Check the units.")
        self.components, self.span = components, span
        self._x, self.weight, self.variance = values[inside], weight[inside], variance[inside]
        self.is_weighted = bool(np.any(self.weight != self.variance))
        share = max(self.weight.sum(), 1) / len(components)
        yields = [Free(each.name, share, -np.inf if each.signed else 0) for each in components]
        shared = {p for each in components for p in each.shape.parameters if isinstance(p, Free)}
        self.free = [*yields, *sorted(shared, key=lambda each: each.name)]
        self.names = [each.name for each in self.free]
        if len(set(self.names)) < len(self.names):
            raise StatsError(f"{max(self.names, key=self.names.count)!r} names two parameters.")
        self._floor = _LEAST_DENSITY / (span[1] - span[0])
        self._densities: dict[str, tuple[list[float], Vector]] = {}

    def densities(self, x: ArrayLike, values: Values) -> dict[str, Vector]:
        """Return each component's events per unit of x, for drawing a fit."""
        points = np.asarray(x, float)
        return {
            c.name: values[c.name] * c.shape.density(points, self.span, values)
            for c in self.components
        }

    def deviance(self, point: Vector) -> float:
        """Return -2 ln L, up to a constant, at these values of the free parameters."""
        values = dict(zip(self.names, point.tolist(), strict=True))
        log_likelihood = self.weight @ np.log(np.maximum(self._intensity(values), self._floor))
        penalty = sum(
            ((values[p.name] - p.start) / p.constraint) ** 2 for p in self.free if p.constraint
        )
        deviance = 2 * (point[: len(self.components)].sum() - log_likelihood) + penalty
        return float(deviance) if np.isfinite(deviance) else WALL

    def scores(self, values: Values, steps: Mapping[str, float]) -> Vector:
        """Return the derivative of each event's log-intensity by each parameter."""
        rows = []
        for each in self.free:
            step = steps[each.name] * 1e-3
            ends = np.clip(
                [values[each.name] - step, values[each.name] + step], each.lower, each.upper
            )
            low, high = (self._intensity({**values, each.name: end}) for end in ends)
            rows.append((high - low) / np.diff(ends))
        return np.asarray(np.array(rows) / self._intensity(values))

    def information(self, scores: Vector, weight: Vector) -> Vector:
        """Return the weighted sum of the scores' products, with the constraints' terms."""
        constraints = np.diag([each.constraint**-2 if each.constraint else 0 for each in self.free])
        return np.asarray((scores * weight) @ scores.T + constraints)

    def check_positive(self, values: Values, *, check_data: bool) -> None:
        """Raise if the density is negative or, with ``check_data``, zero at an event."""
        if check_data and len(impossible := self._x[self._intensity(values) <= self._floor]):
            raise StatsError(f"No component can give the event at {impossible[0]:g}.")
        if any(values[each.name] < 0 for each in self.components):
            total = np.sum(
                list(self.densities(np.linspace(*self.span, 1001), values).values()), axis=0
            )
            if total.min() < -1e-3 * total.max():
                raise StatsError(
                    "The fitted density is negative: too few events for a signed yield."
                )

    def _intensity(self, values: Values) -> Vector:
        """Sum the components at the events; a shape is recomputed only if its parameters moved."""
        total = np.zeros(len(self._x))
        for each in self.components:
            key = [values[p.name] for p in each.shape.parameters if isinstance(p, Free)]
            if each.name not in self._densities or self._densities[each.name][0] != key:
                with np.errstate(all="ignore"):
                    self._densities[each.name] = key, each.shape.density(self._x, self.span, values)
            total += values[each.name] * self._densities[each.name][1]
        return total
