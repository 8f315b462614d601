"""A shard's tau candidates as flat arrays, weighted by the chance that they are tagged."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import awkward as ak
import numpy as np

from ...processors.jagged import Vector, counts, flat, offsets
from ...processors.tau_candidates import Shift, chance
from ...workflow.datasets import Dataset
from ...workflow.events import SIMULATION, Events, Part, read_shards
from ...workflow.stages import Run
from .settings import Settings

RATE_EDGES = (300.0, 1000.0)
"""The inner edges of the bins in pT in which tag rates are measured, GeV."""
RATE_BINS = ("below 300 GeV", "300 to 1000 GeV", "above 1000 GeV")


@dataclass(frozen=True)
class Candidates:
    """Some candidates of a shard. ``table`` holds what the processor measured of them."""

    events: Events
    event: Vector
    table: dict[str, Vector]

    @classmethod
    def of(cls, events: Events) -> Self:
        """Return all candidates of a shard."""
        return cls(events, events.owners("candidates"), candidate_table(events.rows))

    def __len__(self) -> int:
        return len(self.event)

    def where(self, chosen: Vector) -> "Candidates":
        """Return some of them."""
        table = {name: column[chosen] for name, column in self.table.items()}
        return Candidates(self.events, self.event[chosen], table)

    def of_process(self, *processes: str) -> Vector:
        """Return which belong to one of these processes."""
        return np.asarray(self.events.of_process(*processes)[self.event])

    def in_part(self, part: Part) -> Vector:
        """Return which belong to this part of the split."""
        return np.asarray(self.events.part[self.event] == part)

    def column(self, *path: str) -> Vector:
        """Return a field of each one's event."""
        return np.asarray(self.events.column(*path)[self.event])

    @property
    def nominal(self) -> Vector:
        """Which have the unshifted energy scale."""
        return np.asarray(self.table["shift"] == Shift.NOMINAL)

    @property
    def generated_mass(self) -> Vector:
        """The boson's mass in this event."""
        return self.column("truth", "mass")

    @cached_property
    def real(self) -> Vector:
        """Whether all legs are true taus."""
        return np.asarray(flat(self.events.rows["truth", "real"])[self.leg_rows].all(axis=0))

    def chance(self, jet_rates: Vector) -> Vector:
        """Return the probability to be selected, from the tag rate of each jet of the shard."""
        return chance(jet_rates, self._first_row, self.leg_rows)

    @property
    def _first_row(self) -> Vector:
        return np.asarray(offsets(self.events.rows["taus"])[self.event])

    @property
    def leg_rows(self) -> list[Vector]:
        """The place of each leg among the shard's jets."""
        return [self._first_row + self.table[leg] for leg in ("tau1", "tau2") if leg in self.table]


def candidate_table(rows: ak.Array) -> dict[str, Vector]:
    """Return what the processor measured of each candidate in its rows."""
    lists = rows["candidates"]
    along_met = np.repeat(ak.to_numpy(rows["pt_along_met"]), counts(lists))
    return {name: flat(lists[name]) for name in lists.fields} | {"pt_along_met": along_met}


def tau_classes(rows: ak.Array) -> tuple[Vector, Vector]:
    """Return for each jet in the acceptance whether it is a true tau, and its bin in pT."""
    return flat(rows["truth", "real"], np.int64), np.digitize(flat(rows["taus", "pt"]), RATE_EDGES)


def read_candidates(
    stage: Run[Settings], kind: str = SIMULATION, *, split_all: bool = False
) -> Iterator[Candidates]:
    """Yield each shard's candidates. Only the continuum trains, unless ``split_all`` is set."""
    return map(Candidates.of, read_shards(stage, partial(_shares, stage.settings, split_all), kind))


def measured_part(settings: Settings) -> Part:
    """Return the part of the split that the figures and templates come from."""
    return Part.VALIDATION if settings.tuning else Part.TEST


def continuum(candidates: Candidates, settings: Settings, part: Part) -> Candidates:
    """Return the unshifted true taus in a part of the continuum."""
    chosen = candidates.of_process(settings.processes.continuum) & candidates.in_part(part)
    return candidates.where(chosen & candidates.nominal & candidates.real)


def _shares(settings: Settings, split_all: bool, dataset: Dataset) -> tuple[float, float, float]:  # noqa: FBT001
    split = settings.regression
    if split_all or dataset.process == settings.processes.continuum:
        return 1 - split.validation - split.test, split.validation, split.test
    return 0, settings.split.validation, 1 - settings.split.validation
