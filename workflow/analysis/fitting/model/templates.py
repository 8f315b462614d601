"""Reads each process from the histograms, and smooths, prunes and completes its variations."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .....stats.binned import Template, populated_bins
from .....stats.errors import StatsError
from .....stats.jackknife import Vector
from .....stats.smoothing import smoothed
from .....stats.variations import NOMINAL as NOMINAL_SIDE
from .....stats.variations import paired
from ...declaration.fit import Fit, Uncertainty
from ...filled import DATA, NOMINAL, PROCESS, REGION, VALUE, VARIATION, Hist
from ...yields import Yields
from ..results import Treated
from .binning import Binning, edge_indices
from .components import Component

_ROUNDING = 1e-9
_UNSEEN = 0.05
"""A pruned effect is at most this many statistical errors of the region's background."""


@dataclass
class Templates:
    """The processes of ``yields`` as the fit takes them. ``log`` says what was done to them."""

    yields: Yields
    fit: Fit
    signal_processes: Mapping[str, str]
    """By signal point."""
    is_treated: bool = True
    """Whether variations are smoothed and pruned."""
    log: dict[tuple[str, str, str], Treated] = field(default_factory=dict)

    def binning(self, region: str, variable: str) -> Binning:
        """Return the bins that the settings give a fitted region."""
        edges = np.asarray(self.yields.comparable[variable].axes[VALUE].edges)
        bins = self.fit.bins_of(region)
        if bins == "count":
            return Binning.at(edges, np.array([0, len(edges) - 1]), underflow=True, overflow=True)
        flow = {"underflow": self.fit.underflow, "overflow": self.fit.overflow}
        whole = Binning.at(edges, np.arange(len(edges)), **flow)
        if bins is None:
            return whole
        if bins != "auto":
            return Binning.at(edges, edge_indices(edges, bins, ("fit", "binning", region)), **flow)
        try:
            starts = populated_bins([Template(*self._background(region, variable, whole))])
        except StatsError:
            return whole.joined()
        return Binning.at(edges, np.array([0, *starts[1:], len(edges) - 1]), **flow)

    def data(self, region: str, variable: str, binning: Binning) -> Vector | None:
        """Return the collision events, unless there are none or they are blind."""
        if not self.yields.has_data or region in self.yields.blind_regions:
            return None
        return binning.apply(self.nominal(DATA, region, variable))

    def nominal(self, process: str, region: str, variable: str) -> Vector:
        """Return a process's events in the histogram's own bins, with both flow bins."""
        return np.asarray(_contents(self.yields.comparable[variable], process, region)[NOMINAL][0])

    def component(self, process: str, region: str, variable: str, binning: Binning) -> Component:
        """Return a simulated process with all its uncertainties."""
        contents = _contents(self.yields.comparable[variable], process, region)
        events, variance = binning.apply(contents[NOMINAL])
        by_side = {
            side: binning.apply(contents[label][0]) for label, side in self.yields.sides.items()
        }
        shifts = {
            source: sides
            for source, sides in paired({NOMINAL_SIDE: events, **by_side}).items()
            if not _is_close(np.array(sides), events)
        }
        if self.is_treated and shifts:
            is_signal = process in self.yields.signals
            spread = np.inf if is_signal else sum(self._background(region, variable, binning))
            for source, sides in shifts.items():
                entry = Treated(source=source, process=process, region=region)
                smooth = self._smoothed(entry, events, variance, np.array(sides))
                up, down = self._pruned(entry, events, smooth, np.maximum(spread, 1))
                shifts[source] = up, down
                if entry.smoothed or entry.size_pruned or entry.shape_pruned:
                    self.log.setdefault((source, process, region), entry)
        for name, uncertainty in self.fit.uncertainties.items():
            if self._applies(uncertainty, process, region):
                part = self._of_eras(uncertainty, process, region, variable)
                change = uncertainty.size * (events if part is None else binning.apply(part))
                up, down = shifts.get(name, (events, events))
                shifts[name] = up + change, down - change
        return Component(events, variance, shifts)

    def _background(self, region: str, variable: str, binning: Binning) -> tuple[Vector, Vector]:
        """Return the events and the variance of all simulated backgrounds."""
        histogram = self.yields.comparable[variable]
        parts = [_contents(histogram, name, region)[NOMINAL] for name in self.yields.backgrounds]
        events, variance = sum(map(binning.apply, parts), np.zeros((2, len(binning))))
        return events, variance

    def _smoothed(self, entry: Treated, events: Vector, variance: Vector, sides: Vector) -> Vector:
        asked = self.fit.smooth
        if entry.source not in (self.yields.noisy_sources if asked is True else asked or ()):
            return sides
        smooth = np.array([smoothed(events, variance, side) for side in sides])
        entry.smoothed = not _is_close(smooth, sides)
        return smooth

    def _pruned(self, entry: Treated, events: Vector, sides: Vector, spread: Vector) -> Vector:
        """Drop the change of the size, or of the shape, if it is small and no data could see it."""
        if events.sum() <= 0 or sides.sum(axis=1).min() <= 0:
            return sides

        def is_negligible(varied: Vector) -> bool:
            change = varied - events
            is_small = np.all(np.abs(change) <= self.fit.prune * np.abs(events))
            is_unseen = np.sum(change**2 / spread, axis=1).max() < _UNSEEN**2
            return bool(is_small and is_unseen and not _is_close(varied, events))

        sizes = sides.sum(axis=1, keepdims=True) / events.sum()
        shapes = sides / sizes
        entry.size_pruned, entry.shape_pruned = is_negligible(sizes * events), is_negligible(shapes)
        kept_sizes = np.ones((2, 1)) if entry.size_pruned else sizes
        return np.asarray(kept_sizes * (events if entry.shape_pruned else shapes))

    def _applies(self, uncertainty: Uncertainty, process: str, region: str) -> bool:
        if uncertainty.regions is not None and region not in uncertainty.regions:
            return False
        if uncertainty.processes is None:
            return process not in self.fit.free
        return bool({process, self.signal_processes.get(process)} & set(uncertainty.processes))

    def _of_eras(
        self, uncertainty: Uncertainty, process: str, region: str, variable: str
    ) -> Vector | None:
        """Return the events of the uncertainty's eras, if it names some and there are several."""
        if uncertainty.eras is None or not self.yields.by_era:
            return None
        events = 0 * self.nominal(process, region, variable)
        for era in set(uncertainty.eras):
            histogram = self.yields.by_era[era][variable]
            if process in list(histogram.axes[PROCESS]):
                events += _contents(histogram, process, region)[NOMINAL][0]
        return events


def _contents(histogram: Hist, process: str, region: str) -> dict[str, Vector]:
    """Return by variation a row of events and one of variances, with both flow bins."""
    names = [axis.name for axis in histogram.axes]
    order = [names.index(name) for name in (PROCESS, REGION, VARIATION, VALUE)]
    view = np.asarray(histogram.view(flow=True)).transpose(order)
    rows = view[histogram.axes[PROCESS].index(process), histogram.axes[REGION].index(region)]
    return {
        label: np.array([row["value"], row["variance"]])
        for label, row in zip(histogram.axes[VARIATION], rows, strict=False)
    }


def _is_close(varied: Vector, events: Vector) -> bool:
    return bool(np.all(np.abs(varied - events) <= _ROUNDING * np.abs(events)))
