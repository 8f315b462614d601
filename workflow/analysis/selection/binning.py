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
_PARTS = ("value", "variance")
_NO_OFFSETS, _UNWEIGHTED = np.empty(0, np.int64), np.empty((0, 1))


class Members:
    """The events of each region, and their weights.

    Args:
        membership: Whether each event lies in each region, as (regions, events).
        weights: As (events, variations), or ``None`` for one variation with weights of 1.

    """

    def __init__(self, membership: Vector, weights: Vector | None) -> None:
        self.membership = membership
        self._weights = _UNWEIGHTED if weights is None else weights
        # Without weights, a region of all events need not know which of them an entry belongs to.
        self._events = [
            None if weights is None and row.all() else np.flatnonzero(row) for row in membership
        ]

    def add_totals(self, view: Any) -> None:
        """Add each event once to a weighted histogram's view with the axes region and variation."""
        if self._weights is _UNWEIGHTED:
            for part in _PARTS:
                view[part] += [[np.count_nonzero(row)] for row in self.membership]
        else:
            self.add(view[..., None], np.zeros(self.membership.shape[1], np.uint32), None)

    def add(self, view: Any, places: Vector, offsets: Vector | None) -> None:
        """Add entries at their places on a view's last axis. The two past its end are dropped."""
        regions, variations, bins = view.shape
        sums = np.zeros((regions, bins + 2, 2, variations))
        for events, region in zip(self._events, sums, strict=True):
            if events is None:
                _count(places, counts := np.zeros(len(region), np.int64))
                region[:] += counts[:, None, None]
            else:
                starts = _read_only(_NO_OFFSETS if offsets is None else offsets)
                _add(places, starts, events, _read_only(self._weights), region)
        for place, part in enumerate(_PARTS):
            np.asarray(view)[part] += sums[:, :bins, place].transpose(0, 2, 1)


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

    def add(self, view: Any, values: Values, members: Members) -> int:
        """Add the events' values to a histogram's view.

        Args:
            view: With weighted storage, and the axes region, variation and value with its flow.
            values: A number, or a list of them, for each event. Missing ones are skipped.
            members: The regions and weights of the same events.

        Returns:
            The first event with a NaN in any region, or ``NO_NAN``.

        """
        numbers, offsets, valid = values
        if numbers.dtype != np.float32:
            numbers = numbers.astype(np.float64, copy=False)
        places = np.empty(len(numbers), np.uint32)
        locate = _locate_regular if self._is_regular else _locate
        locate(_read_only(numbers), self._edges, places)
        for_missing, for_nan = len(self._edges) + 1, len(self._edges) + 2
        if valid is not None:
            places = np.where(valid, places, np.uint32(for_missing))
        members.add(view, places, offsets)
        if places.max(initial=0) < for_nan:
            return NO_NAN
        events = np.flatnonzero(places == for_nan)
        if offsets is not None:
            events = np.searchsorted(offsets, events, side="right") - 1
        return int(next(iter(events[members.membership[:, events].any(axis=0)]), NO_NAN))


def _read_only(array: Vector) -> Vector:
    """Numba would compile a kernel again for each mix of read-only and writable arrays."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@numba.njit(cache=True, nogil=True)
def _locate(values: Vector, edges: Vector, places: Vector) -> None:
    """Find each value's bin, where 0 is the underflow. A NaN goes two past the overflow."""
    for item in range(len(values)):
        value, first, span = np.float64(values[item]), 0, len(edges)
        while span > 1:  # A bisection whose only branch does not depend on the value.
            half = span // 2
            first += half * (value >= edges[np.uint64(first + half)])
            span -= half
        place = first + (value >= edges[np.uint64(first)])
        places[item] = len(edges) + 2 if np.isnan(value) else place


@numba.njit(cache=True, nogil=True)
def _locate_regular(values: Vector, edges: Vector, places: Vector) -> None:
    """Do as :func:`_locate`, for equal bins."""
    bins, low = len(edges) - 1, edges[0]
    density = bins / (edges[-1] - low)
    for item in range(len(values)):
        value = np.float64(values[item])
        # The nearest edge decides, since rounding can put a value on it into either bin.
        position = (value - low) * density + 0.5
        position = position if position > 0 else 0.0  # For a NaN too.
        nearest = np.uint32(np.int32(min(position, bins)))
        places[item] = bins + 3 if np.isnan(value) else nearest + (value >= edges[nearest])


@numba.njit(cache=True, nogil=True)
def _count(places: Vector, counts: Vector) -> None:
    for item in range(len(places)):
        counts[places[item]] += 1


@numba.njit(cache=True, nogil=True)
def _add(places: Vector, offsets: Vector, events: Vector, weights: Vector, sums: Vector) -> None:
    """Add the weights and their squares to ``sums``, of the shape (places, 2, variations)."""
    is_list, is_weighted, variations = len(offsets) > 0, len(weights) > 0, weights.shape[1]
    for position in range(len(events)):
        event = events[position]
        start, stop = (offsets[event], offsets[event + 1]) if is_list else (event, event + 1)
        for item in range(start, stop):
            place = places[item]
            if variations == 1:
                weight = weights[event, 0] if is_weighted else 1.0
                sums[place, 0, 0] += weight
                sums[place, 1, 0] += weight * weight
                continue
            for variation in range(variations):
                weight = weights[event, variation]
                sums[place, 0, variation] += weight
                sums[place, 1, variation] += weight * weight
