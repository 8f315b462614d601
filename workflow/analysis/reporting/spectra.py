"""Reads the histograms of ``Yields`` as arrays, since slicing a ``Hist`` takes milliseconds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....stats.jackknife import Vector
from ....stats.variations import NOMINAL as NOMINAL_SIDE
from ....stats.variations import Side
from ..filled import DATA, NOMINAL, PROCESS, REGION, VALUE, VARIATION, Hist
from ..yields import Yields

_MOST_SIGNALS = 3


class Spectra:
    """A histogram with the axes process, region and variation, and perhaps value with flow bins."""

    def __init__(self, histogram: Hist) -> None:
        axes = histogram.axes
        order = [axes.name.index(name) for name in (PROCESS, REGION, VARIATION)]
        cells = np.moveaxis(np.asarray(histogram.view(flow=True)), order, (0, 1, 2))
        self._processes, self._regions = list(axes[PROCESS]), list(axes[REGION])
        self.variations: list[str] = list(axes[VARIATION])
        self._cells: Any = cells[:, :, : len(self.variations)]

    def varied(self, processes: Sequence[str], region: str) -> tuple[Vector, Vector]:
        """Return the processes' summed weights and squared weights, by variation and bin."""
        rows = [self._processes.index(process) for process in processes]
        cells = self._cells[:, self._regions.index(region)][rows]
        return cells["value"].sum(axis=0), cells["variance"].sum(axis=0)

    def nominal(self, processes: Sequence[str], region: str) -> tuple[Vector, Vector]:
        """Return the same of the nominal variation alone."""
        events, squares = self.varied(processes, region)
        place = self.variations.index(NOMINAL)
        return events[place], squares[place]

    def by_side(
        self, processes: Sequence[str], region: str, sides: Mapping[str, Side]
    ) -> dict[Side, Vector]:
        """Return the summed weights by each variation's source and side."""
        events, _ = self.varied(processes, region)
        known = {NOMINAL: NOMINAL_SIDE, **sides}
        return {known[name]: row for name, row in zip(self.variations, events, strict=True)}


def edges_of(histogram: Hist) -> Vector:
    """Return the edges of a variable's bins."""
    return np.array(histogram.axes[VALUE].edges)


def regions_of(yields: Yields) -> list[str]:
    """Return the names of all regions."""
    return list(yields.regions.axes[REGION])


def shows_data(yields: Yields, region: str) -> bool:
    """Return whether there are collision data, and the region is not blind."""
    return yields.has_data and region not in yields.blind_regions


def processes_in(yields: Yields, region: str) -> list[str]:
    """Return the backgrounds, the signal points and, where they are shown, the data."""
    return [*yields.backgrounds, *yields.signals, *([DATA] if shows_data(yields, region) else [])]


def smallest_first(yields: Yields) -> list[str]:
    """Return the backgrounds in one order for all figures, which gives them their colours."""
    counts, regions = Spectra(yields.regions), regions_of(yields)
    return sorted(
        yields.backgrounds,
        key=lambda name: sum(float(counts.nominal([name], region)[0]) for region in regions),
    )


def featured_signals(yields: Yields) -> list[str]:
    """Return the first, the middle and the last signal point, in the order of their parameters."""
    points = sorted(yields.signals, key=lambda name: [*yields.signals[name].parameters.values()])
    if len(points) <= _MOST_SIGNALS:
        return points
    return [points[0], points[len(points) // 2], points[-1]]


def overlapping_regions(yields: Yields) -> list[str]:
    """Return the regions whose data lack events that the simulation has, since they are blinded."""
    shown = [region for region in regions_of(yields) if shows_data(yields, region)]
    simulated = [*yields.backgrounds, *yields.signals]
    pairs = [
        (Spectra(whole), Spectra(yields.comparable[name]))
        for name, whole in yields.histograms.items()
        if whole is not yields.comparable[name]
    ]
    return [
        region
        for region in shown
        if any(
            not np.array_equal(whole.nominal(simulated, region), part.nominal(simulated, region))
            for whole, part in pairs
        )
    ]
