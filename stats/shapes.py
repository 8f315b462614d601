"""Probability densities for unbinned fits, each normalised over the fitted range."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import gamma, gammainc, ndtr

from .errors import StatsError
from .jackknife import Vector

Range = tuple[float, float]


@dataclass(frozen=True)
class Free:
    """A parameter that the fit varies. Shapes that use the same name share it.

    With ``constraint`` it also has a Gaussian term of that width around ``start``.
    """

    name: str
    start: float
    lower: float = -np.inf
    upper: float = np.inf
    constraint: float | None = None


Parameter = Free | float
Values = Mapping[str, float]


class Shape(Protocol):
    """A density with parameters, each of them free or a fixed number."""

    @property
    def parameters(self) -> Sequence[Parameter]:
        """All parameters."""

    def density(self, x: Vector, span: Range, values: Values) -> Vector:
        """Return the density, of unit area over the span, at the free parameters' values."""


def resolve(parameters: Sequence[Parameter], values: Values) -> list[float]:
    """Return the number that each parameter stands for."""
    return [float(values[each.name] if isinstance(each, Free) else each) for each in parameters]


@dataclass(frozen=True)
class Gaussians:
    """One Gaussian, or two, of which the first has the share ``fraction`` of the whole line."""

    mean: Parameter
    sigma: Parameter
    second_mean: Parameter = 0.0
    second_sigma: Parameter = 1.0
    fraction: Parameter = 1.0

    @property
    def parameters(self) -> Sequence[Parameter]:
        """All parameters."""
        return tuple(vars(self).values())

    def cumulative(self, x: Vector, values: Values) -> Vector:
        """Return the distribution function on the whole line."""
        return np.asarray(sum(share * ndtr(z) for share, z, _ in self._terms(x, values)))

    def density(self, x: Vector, span: Range, values: Values) -> Vector:
        """Return the density, of unit area over the span."""
        height = sum(
            share * np.exp(-z * z / 2) / sigma for share, z, sigma in self._terms(x, values)
        )
        area = np.sqrt(2 * np.pi) * np.diff(self.cumulative(np.array(span, float), values))
        return np.asarray(height / area)

    def _terms(self, x: Vector, values: Values) -> list[tuple[float, Vector, float]]:
        """Return the share, the standardised x and the width of each Gaussian that has a share."""
        *own, first = resolve(self.parameters, values)
        both = (first, *own[:2]), (1 - first, *own[2:])
        return [(share, (x - mean) / sigma, sigma) for share, mean, sigma in both if share]


@dataclass(frozen=True)
class Argus:
    """``x y^p exp(-chi^2 y / 2)`` with ``y = 1 - (x / endpoint)^2``.

    RooFit's slope c is ``-chi^2 / 2``.
    """

    chi: Parameter
    endpoint: Parameter
    power: Parameter = 0.5

    @property
    def parameters(self) -> Sequence[Parameter]:
        """All parameters."""
        return tuple(vars(self).values())

    def density(self, x: Vector, span: Range, values: Values) -> Vector:
        """Return the density, of unit area over the span."""
        chi, endpoint, power = resolve(self.parameters, values)
        # t = chi^2 y / 2 follows a gamma distribution. scipy's ARGUS has no free power.
        t, ends = (
            chi**2 / 2 * (1 - np.clip(each, 0, endpoint) ** 2 / endpoint**2) for each in (x, span)
        )
        area = -np.diff(gammainc(power + 1, ends)) * gamma(power + 1)
        height = np.maximum(x, 0) * (chi / endpoint) ** 2 * np.power(t, power) * np.exp(-t)
        return np.where(x < endpoint, height / area, 0)


@dataclass(frozen=True)
class Chebyshev:
    """``1 + sum c_k T_k(u)`` for k from 1, with u running from -1 to 1 over the span."""

    parameters: Sequence[Parameter] = ()

    def density(self, x: Vector, span: Range, values: Values) -> Vector:
        """Return the density, of unit area over the span."""
        series = chebyshev.Chebyshev([1, *resolve(self.parameters, values)], domain=span)
        if series.linspace(201)[1].min() < 0:
            return np.full(len(x), np.nan)
        return np.asarray(series(x) / series.integ(lbnd=span[0])(span[1]))


def check_sample(values: Vector, weights: Vector, what: str) -> None:
    """Raise unless these are finite values with a weight each."""
    if values.ndim != 1 or weights.shape != values.shape:
        raise StatsError(f"{what} must be one list of values, with one weight for each.")
    if not (np.isfinite(values).all() and np.isfinite(weights).all()):
        raise StatsError(f"{what} hold a NaN or an infinity.")
