"""A process in a region as the likelihood has it, and a region with all its backgrounds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from .....stats.jackknife import Vector
from .....stats.variations import Shifts
from .binning import Binning

FactorKind = Literal["normfactor", "shapefactor"]


class FreeFactor(NamedTuple):
    """A parameter without a constraint, for the whole region or for each bin."""

    name: str
    kind: FactorKind
    upper: tuple[float, ...]
    """Its upper bounds."""


@dataclass(frozen=True)
class Component:
    """Events by bin, with the variance of their simulation and their values at ±1σ by source."""

    events: Vector
    variance: Vector
    shifts: Shifts = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
    """Relative uncertainties of all bins together, by the name of their parameter."""
    factors: tuple[FreeFactor, ...] = ()

    @classmethod
    def exact(cls, events: Vector, *factors: FreeFactor) -> Self:
        """Return events that have no uncertainty but that of their factors."""
        return cls(events, np.zeros(len(events)), factors=factors)

    @property
    def is_empty(self) -> bool:
        """Whether it has no event, in any variation."""
        return not (self.events.any() or self.variance.any() or np.any(list(self.shifts.values())))

    def times(self, factor: Vector) -> Self:
        """Return it with each bin's events multiplied. The variance stays."""
        shifts = {name: (up * factor, down * factor) for name, (up, down) in self.shifts.items()}
        return replace(self, events=self.events * factor, shifts=shifts)


@dataclass(frozen=True)
class Channel:
    """A region's backgrounds, and its collision data unless they are blind or absent."""

    region: str
    variable: str
    binning: Binning
    backgrounds: Mapping[str, Component]
    data: Vector | None
    unsimulated: Vector | None = None
    """In each bin without background, the weight that one simulated event would have there."""

    @property
    def events(self) -> Vector:
        """The sum of the backgrounds."""
        return sum((part.events for part in self.backgrounds.values()), np.zeros(len(self.binning)))
