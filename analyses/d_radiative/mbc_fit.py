"""The fit of one tag mode's M_BC: simulated shape ⊗ double Gaussian, over an ARGUS function."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...stats.errors import StatsError
from ...stats.jackknife import Vector
from ...stats.mixture import Component
from ...stats.shapes import Argus, Free, Gaussians, Range
from ...stats.templates import Template
from ...stats.unbinned import UnbinnedFit

BINS = 480
_SHOWN_BINS = 80
_SMOOTHING = 0.5
"""A convolution can only widen the simulated shape, so its kernels are kept narrow."""
_SHIFT = Free("shift", 0, -0.002, 0.002)
_WIDTH = Free("width", 4e-4, 5e-5, 0.002)
_RESOLUTIONS = {
    "double Gaussian": Gaussians(
        _SHIFT,
        _WIDTH,
        Free("tail_shift", 0, -0.004, 0.004),
        Free("tail_width", 0.0025, 0.002, 0.006),
        Free("core", 0.9, 0.5, 1),
    ),
    "Gaussian": Gaussians(_SHIFT, _WIDTH),
    "shift": Gaussians(_SHIFT, _WIDTH.lower),
}
"""Where the data are no wider than the simulation they cannot fix the first, and get the next."""


@dataclass(frozen=True)
class TagSpectrum:
    """M_BC in ``BINS`` bins up to the beam energy, and simulated true tags with their weights."""

    span: Range
    region: Range
    events: Vector
    variance: Vector
    shape: Vector


def fit_tags(spectrum: TagSpectrum) -> dict[str, Any]:
    """Return the tags in the signal region with their error, and the curves to draw."""
    span, filled = spectrum.span, spectrum.variance > 0
    centres = np.linspace(*span, 2 * BINS + 1)[1::2]
    problem = StatsError("There is no tag.")
    for name, resolution in _RESOLUTIONS.items():
        values, weights = spectrum.shape
        peak = Template(values, span, weights=weights, smoothing=_SMOOTHING, resolution=resolution)
        for power in (Free("power", 0.5, 0.05, 2), 0.5):
            argus = Argus(Free("chi", 3, 0.1, 20), span[1], power)
            fit = UnbinnedFit(
                [Component("tags", peak), Component("combinatorial", argus)],
                centres[filled],
                span,
                weights=spectrum.events[filled],
                variances=spectrum.variance[filled],
            )
            try:
                return {"resolution": name, **_outcome(fit, spectrum, centres)}
            except StatsError as error:
                problem = error
    raise problem


def _outcome(fit: UnbinnedFit, spectrum: TagSpectrum, centres: Vector) -> dict[str, Any]:
    result = fit.fit()
    if {"tags", "shift"} & set(result.at_limit):
        raise StatsError("There is no peak at the simulated one's place. Check the beam energy.")
    fine = np.linspace(*spectrum.region, 2001)
    inside = float(np.trapezoid(fit.densities(fine, result.values)["tags"], fine))
    width = np.diff(spectrum.span)[0] / _SHOWN_BINS
    return {
        "tags": inside,
        "error": inside * result.errors["tags"] / result.values["tags"],
        "edges": np.linspace(*spectrum.span, _SHOWN_BINS + 1).tolist(),
        "events": coarse(spectrum.events),
        "variance": coarse(spectrum.variance),
        "x": centres.tolist(),
        "curves": {
            name: (density * width).tolist()
            for name, density in fit.densities(centres, result.values).items()
        },
    }


def coarse(fine: Vector) -> list[float]:
    """Return a spectrum in the bins of the figure."""
    return list(fine.reshape(_SHOWN_BINS, -1).sum(axis=1))
