"""A shape taken from simulated events: smoothed, and optionally convolved with a resolution."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import irfft, rfft
from scipy.spatial import KDTree

from .errors import StatsError
from .jackknife import Vector, ratio
from .shapes import Gaussians, Parameter, Range, Values, check_sample

_BINS = 4096
_WIDTHS = 2.0 ** np.arange(-1, 11.1, 0.5)
_LEAST_EVENTS = 10
_NEIGHBOURS = 6
_KERNEL_REACH = 4
_ROUNDING = 1e-14
_TAIL_SHARE = 1e-9
"""A flat admixture, so that no event of the data has a density of zero."""


class Template:
    """An adaptive Gaussian kernel estimate (Abramson's) of a simulated sample.

    It covers ``span``, at whose ends it is mirrored, so that a sample which was cut there keeps its
    height. The span should reach past the fitted range where a ``resolution`` moves events across.
    ``smoothing`` scales the bandwidth, which is Silverman's for the narrowest half of the sample.
    """

    def __init__(
        self,
        sample: ArrayLike,
        span: Range,
        *,
        weights: ArrayLike | None = None,
        smoothing: float = 1.0,
        resolution: Gaussians | None = None,
    ) -> None:
        values = np.asarray(sample, float)
        weight = np.ones_like(values) if weights is None else np.asarray(weights, float)
        check_sample(values, weight, "A template's events")
        inside = (values >= span[0]) & (values <= span[1])
        values, weight = values[inside], weight[inside]
        effective = float(ratio(max(weight.sum(), 0) ** 2, np.sum(weight**2)))
        if effective < _LEAST_EVENTS:
            raise StatsError(
                f"A template has {effective:.3g} effective events between {span[0]:g} and "
                f"{span[1]:g}, and needs {_LEAST_EVENTS}."
            )
        self._edges = np.linspace(*span, _BINS + 1)
        self._step = (span[1] - span[0]) / _BINS
        counts = np.histogram(values, self._edges, weights=weight)[0]
        bandwidth = max(smoothing * _bandwidth(values, weight) / self._step, 0.5)
        # Kernels reach several neighbours, or a thin tail would have holes for signal to fill.
        centres = self._edges[:-1, None] + self._step / 2
        neighbour = round(_NEIGHBOURS * len(values) / effective)
        reach = KDTree(values[:, None]).query(centres, [neighbour])[0][:, 0]
        self._heights = _smooth(counts, bandwidth, smoothing * reach / self._step)
        self._spectrum, self._resolution = _mirrored_spectrum(self._heights), resolution

    @property
    def parameters(self) -> Sequence[Parameter]:
        """Those of the resolution."""
        return self._resolution.parameters if self._resolution else ()

    def density(self, x: Vector, span: Range, values: Values) -> Vector:
        """Return the density, of unit area over the span."""
        if span[0] < self._edges[0] or span[1] > self._edges[-1]:
            raise StatsError("The fitted range reaches beyond the span of a template.")
        heights = self._heights
        if self._resolution:
            offsets = (np.arange(-_BINS, _BINS + 1) - 0.5) * self._step
            kernel = np.diff(self._resolution.cumulative(offsets, values))
            heights = irfft(self._spectrum * rfft(np.roll(kernel, _BINS)))[:_BINS]
        heights = np.maximum(heights, 0) + _TAIL_SHARE * self._heights.mean()
        ends = np.interp(span, self._edges, np.concatenate([[0], np.cumsum(heights)]))
        return np.asarray(
            np.interp(x, self._edges[:-1] + self._step / 2, heights) / (np.diff(ends) * self._step)
        )


def _bandwidth(values: Vector, weights: Vector) -> float:
    """Measure the width by the narrowest half, so that a peak on a wide tail stays sharp."""
    quantiles = np.quantile(
        values, np.linspace(0, 1, 41), weights=np.abs(weights), method="inverted_cdf"
    )
    sigma = np.min(quantiles[20:] - quantiles[:21]) / 1.349
    return float(0.9 * sigma * (weights.sum() ** 2 / np.sum(weights**2)) ** -0.2)


def _smooth(counts: Vector, bandwidth: float, least_width: Vector) -> Vector:
    """Give each bin a kernel whose width goes as a first estimate's density to the power -1/2."""
    pilot = irfft(_mirrored_spectrum(np.abs(counts)) * _gaussian_spectrum(bandwidth))[:_BINS]
    filled = counts != 0
    log_pilot = np.log(np.where(filled, np.maximum(pilot, _ROUNDING * pilot.max()), 1))
    factor = np.exp((np.average(log_pilot, weights=np.abs(counts)) - log_pilot) / 2)
    width = np.maximum(bandwidth * factor, least_width)
    # Sharing each bin between the two nearest widths avoids steps where the width changes.
    place = np.interp(np.log(width), np.log(_WIDTHS), np.arange(len(_WIDTHS)))
    shares = (np.maximum(1 - np.abs(place - index), 0) for index in range(len(_WIDTHS)))
    spectrum = sum(
        _mirrored_spectrum(counts * share) * _gaussian_spectrum(each)
        for share, each in zip(shares, _WIDTHS, strict=True)
        if share[filled].any()
    )
    return np.asarray(irfft(spectrum)[:_BINS])


def _mirrored_spectrum(heights: Vector) -> Vector:
    """With their mirror image the bins are periodic, so that a convolution is a product."""
    return np.asarray(rfft(np.concatenate([heights, heights[::-1]])))


@functools.lru_cache(maxsize=2 * len(_WIDTHS))
def _gaussian_spectrum(width: float) -> Vector:
    radius = int(_KERNEL_REACH * width + 0.5)
    offsets = np.arange(-radius, radius + 1)
    kernel = np.bincount(offsets % (2 * _BINS), np.exp(-((offsets / width) ** 2) / 2), 2 * _BINS)
    return np.asarray(rfft(kernel / kernel.sum()).real)
