"""The likelihood of a signal from zero upwards: its scan, its smearing and its quantile."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

from .errors import ImproperError
from .jackknife import Vector

Smearing = Literal["gaussian", "lognormal"]

_NEGLIGIBLE = 28.0
"""A deviance this far above the least leaves a likelihood ratio of under 1e-6."""
_DOUBLINGS = 64
_WIDEST_TAIL = 1e4
_REFINEMENTS = 40
_NEAR_RANGE, _FAR_RANGE = 10.0, 1e6
"""A smeared limit must not depend on whether the prior ends at the one or the other times it."""
_RANGE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Curve:
    """The likelihood on a fine grid, normalised to unit area, and its integral from zero."""

    signal: Vector
    density: Vector
    cumulative: Vector

    @classmethod
    def scan(cls, deviance: Callable[[Vector], Vector], scale: float) -> Self:
        """Scan -2 ln L over a range that it finds; ``scale`` is any guess of its width."""
        points, values = _refine(deviance, *_reach(deviance, scale))
        inside = np.flatnonzero(values < values.min() + _NEGLIGIBLE)
        kept = slice(max(inside[0] - 1, 0), inside[-1] + 2)
        points, values = points[kept], values[kept] - values.min()
        grid = np.interp(np.arange(0, len(points) - 1, 1 / 256), np.arange(len(points)), points)
        density = np.exp(-CubicSpline(points, values)(grid) / 2)
        cumulative = cumulative_trapezoid(density, grid, initial=0)
        return cls(grid, density / cumulative[-1], cumulative / cumulative[-1])

    def quantile(self, level: float) -> float:
        """Return the upper limit under a flat prior."""
        return float(np.interp(level, self.cumulative, self.signal))

    def at(self, signal: Vector) -> Vector:
        """Return the likelihood at these signals."""
        return np.asarray(np.interp(signal, self.signal, self.density, 0, 0))


@dataclass(frozen=True)
class Smeared:
    """``L'(N) = integral L(N x) G(x) dx``, where x is the efficiency over its nominal value.

    G is a Gaussian of relative ``width``, cut at x = 0 and at ``largest``, or a log-normal with
    median 1 whose one-sigma factor is ``1 + width``.
    """

    curve: Curve
    width: float
    smearing: Smearing = "gaussian"
    largest: float = np.inf

    def quantile(self, level: float) -> float:
        """Return the upper limit, or raise if it depends on where the flat prior ends."""
        unsmeared = self.curve.quantile(level)
        if self.smearing == "lognormal":
            return self._solve(level, np.inf)
        near, far = (self._solve(level, reach * unsmeared) for reach in (_NEAR_RANGE, _FAR_RANGE))
        if far > near * (1 + _RANGE_TOLERANCE):
            raise ImproperError(
                f"With a Gaussian smearing of {self.width:.1%} the posterior is improper: the "
                f"efficiency can reach zero, and the limit grows from {near:.4g} to {far:.4g} as "
                "the prior's range widens. Use log-normal smearing (--smearing lognormal)."
            )
        return far

    def at(self, signal: Vector) -> Vector:
        """Return the smeared likelihood, normalised like the curve."""
        ratio, weight = self._nodes()
        return np.array([self.curve.at(each * ratio) @ (weight * ratio) for each in signal])

    def _nodes(self) -> tuple[Vector, Vector]:
        """Return values of x that are even in ln(x), and G(x) at each."""
        if self.smearing == "lognormal":
            spread = np.log1p(self.width)
            log_ratio = np.linspace(
                -8 * spread - spread**2, min(8 * spread, np.log(self.largest)), 20_001
            )
            weight = np.exp(-((log_ratio / spread) ** 2) / 2 - log_ratio)
        else:
            ends = max(1 - 10 * self.width, 1e-12), min(1 + 10 * self.width, self.largest)
            log_ratio = np.linspace(np.log(ends[0]), np.log(ends[1]), 20_001)
            weight = np.exp(-((np.expm1(log_ratio) / self.width) ** 2) / 2)
        return np.exp(log_ratio), weight / weight.sum()

    def _solve(self, level: float, reach: float) -> float:
        """Use that the integral of L' up to U is that of G(x) F(U x) over ln(x)."""
        ratio, weight = self._nodes()

        def area(signal: float) -> float:
            return float(
                np.interp(signal * ratio, self.curve.signal, self.curve.cumulative) @ weight
            )

        target, centre = level * area(reach), np.log(self.curve.quantile(level))
        return float(
            np.exp(brentq(lambda log: area(np.exp(log)) - target, centre - 30, centre + 30))
        )


def _reach(deviance: Callable[[Vector], Vector], scale: float) -> tuple[Vector, Vector]:
    """Double the range until what lies beyond it is negligible."""
    points = np.array([0, scale / 4, scale / 2, scale])
    values = deviance(points)
    while len(points) < _DOUBLINGS:
        core = points[np.flatnonzero(values < values.min() + 4)[-1]] or points[1]
        if values[-1] - values.min() > max(_NEGLIGIBLE, 18 + 2 * np.log(points[-1] / core)):
            return points, values
        if points[-1] > _WIDEST_TAIL * core:
            break
        points = np.append(points, 2 * points[-1])
        values = np.append(values, deviance(points[-1:]))
    raise ImproperError(
        "The likelihood does not vanish as the signal grows, so a flat prior gives no limit. "
        "Some parameter can absorb the signal: give a wide Gaussian uncertainty on its "
        "efficiency a log-normal form, such as a normsys."
    )


def _refine(
    deviance: Callable[[Vector], Vector], points: Vector, values: Vector
) -> tuple[Vector, Vector]:
    """Halve the steps across which the likelihood changes much, and those beside its peak."""
    for _ in range(_REFINEMENTS):
        height = np.minimum(values[1:], values[:-1]) - values.min()
        change = np.abs(np.diff(values))
        coarse = (height < _NEGLIGIBLE) & (change > 0.3 + height / 3)
        coarse |= (height == 0) & (change[height == 0].max() > 0.1)
        if not coarse.any():
            break
        middles = (points[1:] + points[:-1])[coarse] / 2
        order = np.argsort(np.append(points, middles))
        points, values = (
            np.append(points, middles)[order],
            np.append(values, deviance(middles))[order],
        )
    return points, values
