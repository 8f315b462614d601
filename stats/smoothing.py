"""Takes the simulation's statistical noise out of a systematic variation's shape."""

import numpy as np

from .jackknife import Vector, ratio

_LEAST_BINS = 4
_WIDTHS = 8
_NARROWEST = 0.7
"""The kernel's standard deviation, in bins."""
_LARGEST_MOVE = 2.0
"""In statistical errors of the difference of two independent samples."""


def smoothed(nominal: Vector, variance: Vector, varied: Vector) -> Vector:
    """Return the varied events by bin, with a smooth ratio to the nominal ones and the same sum.

    The ratio is fitted by local straight lines, over a width that cross-validation chooses. No bin
    moves further than the nominal ``variance`` allows, so a well-measured feature stays. Bins
    without nominal events stay as they are, and so does a spectrum of under four filled bins.

    >>> nominal = np.full(8, 100.0)
    >>> noisy = nominal + 5 + 4 * (-1) ** np.arange(8)
    >>> bool(np.ptp(smoothed(nominal, nominal, noisy)) < 4)
    True
    """
    filled = (nominal > 0) & (variance > 0)
    if filled.sum() < _LEAST_BINS:
        return varied
    events, squares = nominal[filled], variance[filled]
    change, weights = varied[filled] / events - 1, events**2 / squares

    def misfit(width: float) -> float:
        unseen = _local_lines(change, weights, width, leave_out=True)
        return float(np.sum(weights * (change - unseen) ** 2))

    width = min(np.geomspace(_NARROWEST, len(events), _WIDTHS).tolist(), key=misfit)
    move = events * (_local_lines(change, weights, width, leave_out=False) - change)
    room = _LARGEST_MOVE * np.sqrt(2 * squares)
    move = np.clip(move, np.maximum(-room, -np.abs(varied[filled])), room)
    # The moves in the direction that prevails shrink until the sum is kept.
    up, down = np.maximum(move, 0), np.maximum(-move, 0)
    balanced = min(up.sum(), down.sum())
    result = np.array(varied, float)
    result[filled] += balanced * (ratio(up, up.sum()) - ratio(down, down.sum()))
    return result


def _local_lines(values: Vector, weights: Vector, width: float, *, leave_out: bool) -> Vector:
    """Return at each bin the straight line that fits its neighbours under a Gaussian kernel."""
    reach = min(int(4 * width) + 1, len(values) - 1)
    distance = np.arange(-reach, reach + 1)
    kernel = np.exp(-((distance / width) ** 2) / 2) * ((distance != 0) | (not leave_out))

    def moment(terms: Vector, power: int) -> Vector:
        return np.convolve(terms, kernel * distance**power)[reach : reach + len(values)]

    total, first, second = (moment(weights, power) for power in range(3))
    second = second + 1e-3 * total  # Where one neighbour outweighs the rest, the line is flat.
    level, tilt = moment(weights * values, 0), moment(weights * values, 1)
    return np.asarray((second * level - first * tilt) / (total * second - first**2))
