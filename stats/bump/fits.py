"""Quick fits of a curve and a peak, without nuisance parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import StatsError
from ..jackknife import Vector
from ..newton import newton_step
from ..poisson import poisson_terms
from .curves import Curve

_STEPS, _SHORTENINGS = 200, 40
_TOLERANCE, _STALLED = 1e-8, 1e-3
_LEAST_MEAN = 1e-12


@dataclass(frozen=True)
class Spectrum:
    """Events by bin, of which ``known`` are expected from other sources than the curve."""

    edges: Vector
    counts: Vector
    known: Vector | float = 0.0
    trust: Vector | float = 1.0
    """The weight of each bin's term: below 1 where a simulation is less precise than data."""


class CurveFit(NamedTuple):
    """A curve at its best parameters, and the fitted factor of the peak."""

    curve: Curve
    parameters: Vector
    peak: float
    deviance: float

    @property
    def events(self) -> Vector:
        """The curve's events by bin."""
        return np.asarray(self.curve.events(self.parameters[None])[0])


def fit_curve(
    curve: Curve, spectrum: Spectrum, peak: Vector | None = None, *, signed: bool = False
) -> CurveFit:
    """Return the Poisson fit of a curve and a ``peak``, which is negative only if ``signed``."""
    counts, size = spectrum.counts, len(curve.start)
    shape = np.zeros(len(counts)) if peak is None else peak
    # A dip cannot be deeper than the spectrum under it.
    deepest = -(shape @ counts) / (shape @ shape) if signed else 0
    lower = np.append(np.full(size, curve.bounds[0]), deepest)
    upper = np.append(np.full(size, curve.bounds[1]), 0 if peak is None else np.inf)

    def terms(point: Vector) -> Vector:
        mean = curve.events(point[None, :size])[0] + point[size] * shape + spectrum.known
        floor = np.full(len(counts), _LEAST_MEAN)
        return np.asarray(np.array(poisson_terms(counts, mean, floor)) * spectrum.trust)

    point = np.append(curve.start, 0)
    with np.errstate(all="ignore"):
        values, slope, curvature = terms(point)
        for _ in range(_STEPS):
            jacobian = np.vstack([curve.slopes(point[None, :size])[0], shape])
            gradient, hessian = jacobian @ slope, (jacobian * curvature) @ jacobian.T
            hessian[:size, :size] += curve.bend(point[None, :size], slope[None])[0]
            room = (lower - point)[None], (upper - point)[None]
            [step], [gain] = newton_step(gradient[None], hessian[None], *room)
            if gain < _TOLERANCE:
                break
            trials = (np.clip(point + step * 0.4**n, lower, upper) for n in range(_SHORTENINGS))
            tried = ((trial, terms(trial)) for trial in trials)
            better = next((pair for pair in tried if pair[1][0].sum() < values.sum()), None)
            if better is None:
                break
            point, (values, slope, curvature) = better
    if not gain < _STALLED:
        raise StatsError("The fit of the background function did not converge.")
    return CurveFit(curve, point[:size], float(point[size]), float(values.sum()))
