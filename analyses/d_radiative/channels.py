"""The fits of the two channels, and Eq. 2, which turns their yields into branching fractions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import hypot
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...stats.double_tag import TagMode, branching_fraction
from ...stats.errors import StatsError
from ...stats.mixture import Component
from ...stats.shapes import Chebyshev, Free, Gaussians, Range, Shape, resolve
from ...stats.templates import Template
from ...stats.unbinned import UnbinnedFit
from .candidates import CLASSES, UNIT, Candidates
from .spectra import Spectrum
from .yield_fit import Yield, YieldFit

_SHIFT = Free("shift", 0, -0.02, 0.02)
_RESOLUTIONS = (Gaussians(_SHIFT, Free("width", 0.005, 5e-4, 0.04)), Gaussians(_SHIFT, 5e-4))
"""Where the data are no wider than the simulation they cannot fix the first, and get the second."""


@dataclass(frozen=True)
class Normalisation:
    """Eq. 2 for one decay: the tags, and its simulation after all cuts at a known ``branching``."""

    tags: Any
    simulated: Candidates
    branching: float = UNIT

    @property
    def double_efficiency(self) -> Vector:
        """By tag mode."""
        mesons = np.divide(self.tags["yields"], self.tags["efficiency"])
        found = np.bincount(self.simulated.mode, self.simulated.weight, len(mesons))
        return np.asarray(found / (self.branching * mesons))

    @property
    def per_event(self) -> float:
        """The branching fraction that one double tag stands for."""
        columns = self.tags["yields"], self.tags["efficiency"], self.double_efficiency.tolist()
        return branching_fraction(1, map(TagMode, *columns))

    @property
    def relative_error(self) -> float:
        """From the size of the simulation.

        Pseudo-data are scaled to N_ST / eps_ST, so the error of eps_ST counts only for real ones.
        """
        if not self.tags["has_data"]:
            return self.simulated.relative_error
        relative = np.divide(self.tags["efficiency_errors"], self.tags["efficiency"])
        shares = np.bincount(self.simulated.mode, self.simulated.weight, len(relative))
        return hypot(self.simulated.relative_error, *(relative * shares / shares.sum()))

    def measure(self, found: Yield) -> tuple[float, float]:
        """Return the branching fraction, with the statistical error of data and simulation."""
        error = hypot(found.error, found.shape_error, found.events * self.relative_error)
        return found.events * self.per_event, error * self.per_event


def signal_fit(simulated: Candidates, span: Range) -> YieldFit:
    """Return the fit of Umiss with the signal, pi0 e nu and the other backgrounds."""
    samples = {
        each.name.lower(): Spectrum.of(simulated.of(each), "umiss", span) for each in CLASSES
    }
    return YieldFit({name: _template(each, span) for name, each in samples.items()}, samples, span)


def parameterised(fit: YieldFit) -> YieldFit:
    """Return the fit with two double Gaussians and a cubic, each fixed to its simulation."""
    forms = (_double_gaussian, _double_gaussian, _cubic)
    samples = zip(fit.simulated.items(), forms, strict=True)
    return replace(fit, shapes={name: form(each, fit.span) for (name, each), form in samples})


def fit_pi0(simulated: Candidates, data: Candidates, span: Range) -> tuple[YieldFit, Yield]:
    """Fit U'miss with the simulated peak ⊗ a Gaussian, over the other backgrounds."""
    peak, other = (Spectrum.of(simulated.of(each), "umiss_pi0", span) for each in CLASSES[1:])
    try:
        rest: Shape = _template(other, span)
    except StatsError:  # Too little background for a template.
        rest = Chebyshev()
    problem = StatsError()
    for resolution in _RESOLUTIONS:
        shapes = {"pi0_e_nu": _template(peak, span, resolution), "other": rest}
        fit = YieldFit(shapes, {"pi0_e_nu": peak, "other": other}, span)
        try:
            return fit, fit.fit(Spectrum.of(data, "umiss_pi0", span))
        except StatsError as error:
            problem = error
    raise problem


def with_pi0(candidates: Candidates, span: Range) -> Vector:
    """Return which candidates have a pi0 that puts U'miss within the span."""
    return np.asarray((candidates.umiss_pi0 >= span[0]) & (candidates.umiss_pi0 <= span[1]))


def _template(sample: Spectrum, span: Range, resolution: Gaussians | None = None) -> Template:
    smoothing = 0.5 if resolution else 1.0  # A convolution can only widen the shape.
    return Template(
        sample.values, span, weights=sample.weights, smoothing=smoothing, resolution=resolution
    )


def _double_gaussian(sample: Spectrum, span: Range) -> Shape:
    width = span[1] - span[0]
    free = Gaussians(
        Free("mean", 0, *span),
        Free("sigma", width / 20, width / 100, width),
        Free("second_mean", 0, *span),
        Free("second_sigma", width / 4, width / 25, 2 * width),
        Free("fraction", 0.5, 0, 1),
    )
    return _fixed(free, sample, span, lambda values: Gaussians(*values))


def _cubic(sample: Spectrum, span: Range) -> Shape:
    free = Chebyshev([Free(f"c{order}", 0, -2, 2) for order in (1, 2, 3)])
    return _fixed(free, sample, span, Chebyshev)


def _fixed(
    free: Shape, sample: Spectrum, span: Range, build: Callable[[list[float]], Shape]
) -> Shape:
    weights = sample.weights / sample.weights.mean()
    fit = UnbinnedFit([Component("events", free)], sample.values, span, weights=weights)
    return build(resolve(free.parameters, fit.best_values()))
