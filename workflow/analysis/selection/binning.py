"""Fills a variable into all regions, with all weight variations at once.

``Hist.fill`` would look for each entry's bin again for every region and every weight.
"""

from typing import Any

import hist
import numba
import numpy as np

from ....processors.expressions import Values
from ....processors.jagged import Vector
from ..declaration import Variable
from ..filled import VALUE

NO_NAN = -1
_NO_OFFSETS, _ALL_VALID, _UNWEIGHTED = np.empty(0, np.int64), np.empty(0, bool), np.empty((0, 1))


class Binning:
    """The axis of a variable. A bin holds its lower edge, and not its upper one."""

    def __init__(self, variable: Variable) -> None:
        self._is_regular = variable.bins is not None and not variable.log
        self.axis: Any
        if variable.bins is None:
            self._edges = np.array(variable.edges)
        else:
            bins, low, high = variable.bins
            self._edges = (np.geomspace if variable.log else np.linspace)(low, high, bins + 1)
        if self._is_regular:
            self.axis = hist.axis.Regular(len(self._edges) - 1, *self._edges[[0, -1]], name=VALUE)
        else:
            self.axis = hist.axis.Variable(self._edges, name=VALUE)

    def add(self, view: Any, values: Values, membership: Vector, weights: Vector | None) -> int:
        """Add the events' values to a histogram's view.

        Args:
            view: With weighted storage, and the axes region, variation and value with its flow.
            values: A number, or a list of them, for each event. Missing ones are skipped.
            membership: Whether each event lies in each region, as (regions, events).
            weights: As (events, variations), or ``None`` for one variation with weights of 1.

        Returns:
            The first event with a NaN in any region, or ``NO_NAN``.

        """
        regions, variations, bins = view.shape
        sums = np.zeros((regions, bins, 2, variations))
        numbers = values.values
        arrays = (
            numbers if numbers.dtype == np.float32 else numbers.astype(np.float64, copy=False),
            _NO_OFFSETS if values.offsets is None else values.offsets,
            _ALL_VALID if values.valid is None else values.valid,
            membership,
            _UNWEIGHTED if weights is None else weights,
            self._edges,
        )
        first_nan = _add(*map(_read_only, arrays), self._is_regular, sums)  # type: ignore[call-arg, arg-type]
        view["value"] += sums[:, :, 0].transpose(0, 2, 1)
        view["variance"] += sums[:, :, 1].transpose(0, 2, 1)
        return int(first_nan)


def _read_only(array: Vector) -> Vector:
    """Numba would compile the kernel again for each mix of read-only and writable arrays."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@numba.njit(cache=True, nogil=True)
def _add(
    values: Vector,
    offsets: Vector,
    valid: Vector,
    membership: Vector,
    weights: Vector,
    edges: Vector,
    is_regular: bool,  # noqa: FBT001
    sums: Vector,
) -> int:
    regions, events = membership.shape
    low, high, bins = edges[0], edges[-1], len(edges) - 1
    density = bins / (high - low)
    for region in range(regions):
        for event in range(events):
            if not membership[region, event]:
                continue
            start, stop = (
                (offsets[event], offsets[event + 1]) if len(offsets) else (event, event + 1)
            )
            for item in range(start, stop):
                if len(valid) and not valid[item]:
                    continue
                value = np.float64(values[item])
                if low <= value < high:
                    place = _bin(value, edges, density if is_regular else 0.0)
                elif np.isnan(value):
                    return event
                else:
                    place = 0 if value < low else bins + 1
                _add_weights(sums, region, place, weights, event)
    return NO_NAN


@numba.njit(inline="always")
def _bin(value: float, edges: Vector, density: float) -> int:
    """Return the bin, counted from 1, of a value within the edges."""
    if not density:
        return int(np.searchsorted(edges, value, side="right"))
    # Rounding can put a value on an edge, such as a count, into the neighbouring bin.
    place = min(int((value - edges[0]) * density), len(edges) - 2)
    return place + int(value >= edges[place]) + int(value >= edges[place + 1])


@numba.njit(inline="always")
def _add_weights(sums: Vector, region: int, place: int, weights: Vector, event: int) -> None:
    if not len(weights):
        sums[region, place, 0, 0] += 1
        sums[region, place, 1, 0] += 1
        return
    for variation in range(weights.shape[1]):
        weight = weights[event, variation]
        sums[region, place, 0, variation] += weight
        sums[region, place, 1, variation] += weight * weight
