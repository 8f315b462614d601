"""The response and resolution of an estimator, from sums that add up over any number of events."""

import numpy as np

from .jackknife import GROUPS, Vector, jackknife, ratio, tally

RATIO_EDGES = np.geomspace(0.01, 10, 1382)
"""Bins of 0.5% in estimate / truth, within which quantiles are interpolated."""
FIGURES = ("response", "resolution", "width68")
QUANTILES = (0.1587, 0.5, 0.8413)
"""The median, and the ends of the central 68%."""
_MOMENTS = 3


def tally_ratios(
    ratios: Vector, weight: Vector, group: Vector, *axes: tuple[Vector, int]
) -> Vector:
    """Return by jackknife group and further axes the histogram of ratios and their moments."""
    cells = ((group, GROUPS), *axes)
    ratio_bin = np.digitize(ratios, RATIO_EDGES[1:-1])
    moments = [tally(weight * ratios**power, *cells) for power in range(_MOMENTS)]
    histogram = tally(weight, *cells, (ratio_bin, len(RATIO_EDGES) - 1))
    return np.concatenate([histogram, np.stack(moments, axis=-1)], axis=-1)


def histogram(sums: Vector) -> Vector:
    """Return the part of :func:`tally_ratios` that lies in :data:`RATIO_EDGES`' bins."""
    return sums[..., :-_MOMENTS]


def figures(by_group: Vector) -> dict[str, float]:
    """Return the :data:`FIGURES` and their errors, as ``NAME_error``, from one cell's sums.

    The response is the median ratio, and the resolution its rms over its mean. The 68% width is
    half the distance of the 16% and 84% quantiles, over the median.
    """
    values, errors = jackknife(lambda sums: _figures(sums["all"]), {"all": by_group})
    names = (*FIGURES, *(f"{name}_error" for name in FIGURES))
    return dict(zip(names, [*values.tolist(), *errors.tolist()], strict=True))


def _figures(sums: Vector) -> tuple[float, float, float]:
    count, first, second = sums[-_MOMENTS:]
    # Negative weights can make the running sum fall.
    below = np.maximum.accumulate(np.concatenate([[0], np.cumsum(histogram(sums))]))
    low, median, high = np.interp(np.multiply(QUANTILES, count), below, RATIO_EDGES)
    resolution = np.sqrt(max(float(ratio(second * count, first**2)) - 1, 0))
    return median, resolution, (high - low) / (2 * median)
