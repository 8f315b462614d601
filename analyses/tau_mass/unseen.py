"""The background that a dataset can hide in a bin in which it has few simulated events or none.

That is the weight of one more event. It applies only to the events whose jets are hard enough to
reach the bin, and is less if the process's other slices show that hardly any such event passes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...processors.jagged import Vector, counts, flat, offsets
from ...stats.jackknife import at_or_above, ratio, tally
from ...workflow.events import Events
from ...workflow.stages import Run
from ...workflow.totals import Totals
from .candidates import Candidates, measured_part
from .settings import Settings
from .tagging import Tagging

_HARDNESS_EDGES = np.geomspace(100, 14_000, 101)


@dataclass(frozen=True)
class Unseen:
    """Arrays by background dataset, for one estimator."""

    names: list[str]
    process: Vector
    reach: Vector
    """By cell of hardness: the mass that such events reach."""
    events: Vector
    """By cell of hardness: the simulated events in it and above, before any cut of the search."""
    weights: Vector
    """Their summed weights, as if they passed all cuts but the tag."""
    left: Vector
    """The share of the events that a preselection has left."""
    selected: Vector
    """By bin of mass: the simulated candidates in the signal region."""
    variance: Vector
    """Their summed squared weights."""
    edges: Vector
    """The lower edges of those bins."""

    @classmethod
    def of(cls, stage: Run[Settings], sums: Mapping[Any, Any], name: str, edges: Vector) -> Self:
        """Return it from the sums of :func:`hardness_sums` and :func:`selected_sums`."""
        backgrounds, saved = stage.settings.processes.backgrounds, stage.load("select")
        kept = np.array([not d.is_data and d.process in backgrounds for d in stage.datasets])
        datasets = [dataset for dataset, used in zip(stage.datasets, kept, strict=True) if used]
        totals = [Totals(**saved[dataset.name]) for dataset in datasets]
        counted = Tagging.of(stage).counted[kept, 0]
        events, weights = at_or_above(sums["hardness"][:, kept])
        stored = events[:, 0].copy()
        # A thinned skim stands for more events than it stores.
        events *= np.where(counted, 1, [t.events / max(t.entries, 1) for t in totals])[:, None]
        left = [total.preselected(d) for total, d in zip(totals, datasets, strict=True)]
        for index in np.flatnonzero(stored == 0):  # Nothing says how hard its events are.
            events[index] = 1
            weights[index] = stage.settings.limit.luminosity * (datasets[index].xsec or 0)
            weights[index] /= max(datasets[index].sum_weights or 0, totals[index].events, 1)
        mass_per_hardness = np.exp(ratio(*sums["log_mass_per_hardness", name]))
        headroom = 1 + 2 / np.sqrt(
            np.maximum(events[:, 0], 1)
        )  # Few events miss a slice's upper end.
        selected, variance = sums["selected", name][:, kept, -len(edges) :]
        return cls(
            [dataset.name for dataset in datasets],
            np.array([dataset.process for dataset in datasets]),
            np.outer(headroom * mass_per_hardness, [*_HARDNESS_EDGES, np.inf]),
            events,
            weights,
            np.where(counted | (stored == 0), 1, left),
            selected,
            variance,
            edges,
        )

    def by_dataset(self, start: int, stop: int) -> Vector:
        """Return the variance that the selected events leave out, from one bin up to another."""
        together = self.process[:, None] == self.process
        cell = np.sum(self.reach < self.edges[start], axis=1)
        # A slice may end below the bin, but a process does not: its hardest events stand in.
        hardest = np.max(together * (np.count_nonzero(self.events, axis=1) - 1), axis=1)
        place = np.arange(len(cell)), np.minimum(cell, hardest)
        events, generated = self.events[place], self.events[place] / self.left
        selected = np.maximum(together @ self.selected[:, start:stop].sum(axis=1), 1)
        passing = ratio(selected, together @ generated)
        one_more = ratio(self.weights[place], events) * np.minimum(generated * passing, 1)
        return np.asarray(np.maximum(one_more**2 - self.variance[:, start:stop].sum(axis=1), 0))

    def variance_in(self, start: int, stop: int) -> float:
        """Return that of all datasets."""
        return float(self.by_dataset(start, stop).sum())


def hardness_sums(settings: Settings, tagging: Tagging, events: Events) -> Vector:
    """Return the number of events and their weights by [dataset, cell of hardness]."""
    hardness, rows = _hardness(events, settings.legs)
    has_legs, chance = hardness > 0, np.ones(len(hardness))
    by_rates = tagging.jet_rates(events)[rows].prod(axis=0)
    chance[has_legs] = np.where(tagging.counted[events.dataset[has_legs], 0], 1, by_rates)
    catalogue = events.catalogue
    xsec_per_weight = ratio(catalogue.xsec_per_weight, catalogue.shares[:, measured_part(settings)])
    xsec = np.abs(events.column("weight")) * xsec_per_weight[events.dataset] * chance
    cell = (np.digitize(hardness, _HARDNESS_EDGES), len(_HARDNESS_EDGES) + 1)
    place = (events.dataset, len(tagging.counted)), cell
    return np.array(
        [tally(np.ones(len(xsec)), *place), settings.limit.luminosity * tally(xsec, *place)]
    )


def selected_sums(
    candidates: Candidates, weight: Vector, mass_bin: tuple[Vector, int], datasets: int
) -> Vector:
    """Return the number of candidates with a weight, and its squares, by [dataset, bin]."""
    place = (candidates.column("dataset"), datasets), mass_bin
    return np.array([tally(weight != 0, *place), tally(weight**2, *place)])


def log_mass_per_hardness(candidates: Candidates, mass: Vector, legs: int) -> Vector:
    """Return the sum of the logarithm of this ratio, and the number of candidates."""
    hardness = _hardness(candidates.events, legs)[0][candidates.event]
    return np.array([np.log(np.maximum(mass, 1) / hardness).sum(), len(mass)])


def _hardness(events: Events, legs: int) -> tuple[Vector, Vector]:
    """Return twice the mean pT of each event's hardest jets, or 0, and the rows of those jets."""
    jets = events.rows["taus"]
    has_legs = counts(jets) >= legs
    rows = offsets(jets)[:-1][has_legs] + np.arange(legs)[:, None]
    hardness = np.zeros(len(jets))
    hardness[has_legs] = 2 * flat(jets["pt"])[rows].mean(axis=0)
    return hardness, rows
