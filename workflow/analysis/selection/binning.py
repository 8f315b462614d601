"""Fills a variable into all regions, with all weight variations at once.

``Hist.fill`` would look for each entry's bin again for every region and every weight.
"""

from typing import Any

import hist
import numpy as np

from ....processors.expressions import Values
from ....processors.jagged import Vector
from ..declaration import Variable
from ..filled import VALUE
from . import binning_loops

NO_NAN = -1
_PARTS = ("value", "variance")


class Members:
    """The events of each region, and their weights.

    Args:
        membership: Whether each event lies in each region, as (regions, events).
        weights: As (events, variations), or ``None`` for one variation with weights of 1.

    """

    def __init__(self, membership: Vector, weights: Vector | None) -> None:
        self.membership = membership
        self._is_weighted = weights is not None
        # Without weights, a region of all events need not know which of them an entry belongs to.
        self._events = [
            None if weights is None and row.all() else np.flatnonzero(row) for row in membership
        ]
        weighed = membership.shape[1] * any(events is not None for events in self._events)
        self._weights = np.ones((weighed, 1)) if weights is None else weights

    def add_totals(self, view: Any) -> None:
        """Add each event once to a weighted histogram's view with the axes region and variation."""
        if self._is_weighted:
            self.add(view[..., None], np.zeros(self.membership.shape[1], np.uint32), None)
        else:
            for part in _PARTS:
                view[part] += [[np.count_nonzero(row)] for row in self.membership]

    def add(self, view: Any, places: Vector, offsets: Vector | None) -> None:
        """Add entries at their places on a view's last axis. The two past its end are dropped."""
        regions, variations, bins = view.shape
        sums = np.zeros((regions, bins + 2, 2, variations))
        for events, region in zip(self._events, sums, strict=True):
            if events is None:
                region[:] = binning_loops.count(places, len(region))[:, None, None]
            else:
                binning_loops.add(region, places, events, offsets, self._weights)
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
        places = binning_loops.locate(numbers, self._edges, is_regular=self._is_regular)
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
