"""The figure of a bump hunt's fit, with its residuals."""

import dataclasses

import numpy as np
from matplotlib.figure import Figure

from ....stats.jackknife import Vector
from ....stats.poisson import poisson_terms
from ..reporting import marks
from ..reporting.binning import Binning
from ..reporting.panels import Scale, panels
from ..reporting.stacks import Stack, height_scale
from .results import FittedSpectrum

_BACKGROUND, _SIGNAL, _LIMIT = "#1a5fb4", "#d7191c", "#00823c"
_LARGE_PEAK = 5
"""In standard deviations of one bin."""


def fitted_spectrum(
    spectrum: FittedSpectrum, variable: Binning, title: str, data_label: str
) -> Figure:
    """Draw the data with the fit, and below their significance over the background.

    A large peak would hide all else there, so the residuals are then those of the whole fit.
    """
    binning = dataclasses.replace(variable, edges=np.array(spectrum.edges))
    data, background = np.array(spectrum.data), np.array(spectrum.background)
    curves = {"Background": (background, _BACKGROUND, "-")}
    if any(spectrum.signal):
        curves["With the fitted signal"] = background + spectrum.signal, _SIGNAL, "-"
    curves["With a signal at the limit"] = background + spectrum.signal_at_limit, _LIMIT, "--"

    total = background + spectrum.signal
    is_large = _pulls(total, background).max() > _LARGE_PEAK
    residuals = _pulls(data, total if is_large else background)
    heights = {label: events for label, (events, _, _) in curves.items()}
    reach = max(3.5, 1.15 * float(np.abs(residuals).max()))
    figure = panels(
        title,
        binning.scale(),
        height_scale(Stack(binning, data=data, signals=heights, data_label=data_label), lower=True),
        Scale(-reach, reach, "Data − fit [σ]" if is_large else "Data − bkg. [σ]"),
    )
    upper, lower = figure.axes
    x, factors = binning.centres, binning.factors
    low, high = (ends * factors for ends in marks.poisson_interval(data))
    entries = [(data_label, marks.points(upper, x, data * factors, low, high, len(x)))]
    marks.area(lower, binning.edges, 0 * x, residuals, facecolor="grey")
    for label, (events, colour, dashes) in curves.items():
        style = {"c": colour, "ls": dashes, "lw": 1.5, "zorder": 4}
        entries.append((label, marks.curve(upper, x, events * factors, **style)))
        if not is_large:
            marks.curve(lower, x, _pulls(events, background), **style)
    marks.legend(upper, entries)
    return figure


def _pulls(counts: Vector, expected: Vector) -> Vector:
    deviance = poisson_terms(counts, expected, expected)[0]
    return np.asarray(np.sign(counts - expected) * np.sqrt(np.maximum(deviance, 0)))
