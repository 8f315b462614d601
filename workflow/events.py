"""The events that ``select`` wrote, with their process, split and weights."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import awkward as ak
import numpy as np

from ..processors.identity import Purpose, draw_group, split_position
from ..processors.jagged import Vector, counts
from ..stats.jackknife import GROUPS
from ..stats.variations import Side
from .datasets import Dataset
from .regroup import shard_paths
from .search import SELECT
from .stages import Run
from .totals import Totals
from .variations import Variation

SIMULATION = "simulation"
COLLISIONS = "collisions"
VARIATIONS = "variations.json"

Shares = Callable[[Dataset], tuple[float, float, float]]
"""Gives the fraction of a simulated dataset in each :class:`Part`."""


class Part(IntEnum):
    """The split of an event."""

    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True)
class Catalogue:
    """What the shards' ``dataset`` numbers stand for, as arrays by that number."""

    process: Vector
    shares: Vector
    """The fraction of the dataset in each :class:`Part`."""
    mean_weight: Vector
    """Over the generated events."""
    mean_stored_weight: Vector
    """Over the stored events, which is larger for a thinned skim."""
    xsec_per_weight: Vector
    preselected: Vector
    """The share that the generator's filter, the user's skim and the processor's cuts have left."""

    @classmethod
    def of(cls, stage: Run[Any], shares: Shares, datasets: Sequence[Dataset]) -> Self:
        """Return the catalogue of these datasets, for a stage that comes after ``select``."""
        saved = stage.load(SELECT)
        totals = [Totals(**saved[dataset.name]) for dataset in datasets]
        read = np.array([each.sum_weights for each in totals])
        generated = [
            total.generated_weights(dataset) / dataset.filter_efficiency
            for dataset, total in zip(datasets, totals, strict=True)
        ]
        return cls(
            process=np.array(["" if each.is_data else each.process for each in datasets]),
            shares=np.array(
                [(0, 0, 1) if each.holdout or each.is_data else shares(each) for each in datasets]
            ),
            mean_weight=read / [max(each.events, 1) for each in totals],
            mean_stored_weight=read / [max(each.entries, 1) for each in totals],
            xsec_per_weight=np.array([each.xsec or 0 for each in datasets]) / generated,
            preselected=read * [total.share_kept for total in totals] / generated,
        )


@dataclass(frozen=True)
class Events:
    """A shard of simulated events. The properties are arrays with an item per event."""

    rows: ak.Array
    catalogue: Catalogue
    unvaried: "Events | None" = None
    """For a variation that also changes the totals: the same events without it."""

    @property
    def as_produced(self) -> "Events":
        """The events whose weights are the denominator of an efficiency."""
        return self.unvaried or self

    @cached_property
    def dataset(self) -> Vector:
        """The number of the dataset."""
        return self.column("dataset")

    @cached_property
    def part(self) -> Vector:
        """The :class:`Part`."""
        edges = self.catalogue.shares.cumsum(axis=1)[self.dataset, :-1]
        return np.asarray(np.sum(split_position(self.column("identity"))[:, None] >= edges, axis=1))

    @cached_property
    def group(self) -> Vector:
        """The jackknife group."""
        return draw_group(self.column("identity"), GROUPS, Purpose.JACKKNIFE)

    @cached_property
    def unit_weight(self) -> Vector:
        """The weight, scaled to a mean of one over the dataset's stored events."""
        return np.asarray(self.column("weight") / self.catalogue.mean_stored_weight[self.dataset])

    @cached_property
    def generated_weight(self) -> Vector:
        """The weight, scaled to a mean of one over the dataset's generated events."""
        return np.asarray(self.column("weight") / self.catalogue.mean_weight[self.dataset])

    @cached_property
    def correction(self) -> Vector:
        """The product of the scale factors, or 0 if the event fails the triggers or flags."""
        is_corrected = "correction" in self.rows.fields
        return self.column("correction") if is_corrected else np.ones(len(self.rows))

    @cached_property
    def passing_weight(self) -> Vector:
        """The weight in the numerator of an efficiency whose denominator has the generated one."""
        preselected = self.catalogue.preselected[self.dataset]
        return np.asarray(self.generated_weight * self.correction * preselected)

    @cached_property
    def xsec(self) -> Vector:
        """The corrected cross-section that the event stands for, if only its part is summed."""
        return np.asarray(self.produced_xsec * self.correction)

    @cached_property
    def produced_xsec(self) -> Vector:
        """The same without the correction."""
        share = self.catalogue.shares[self.dataset, self.part]
        return np.asarray(
            self.column("weight") * self.catalogue.xsec_per_weight[self.dataset] / share
        )

    def column(self, *path: str) -> Vector:
        """Return a field that has one number per event."""
        return np.asarray(ak.to_numpy(self.rows[path]))

    def of_process(self, *processes: str) -> Vector:
        """Return which events belong to one of these processes."""
        return np.asarray(np.isin(self.catalogue.process, processes)[self.dataset])

    def owners(self, *path: str) -> Vector:
        """Return the event of each item of a list field."""
        return np.repeat(np.arange(len(self.rows)), counts(self.rows[path]))

    def with_column(self, name: str, values: Vector) -> Self:
        """Return the events with other values in a field."""
        return replace(self, rows=ak.with_field(self.rows, values, name))


def shard_count(stage: Run[Any], kind: str = SIMULATION) -> int:
    """Return the number of shards of simulation, of collision data or of a variation."""
    return len(shard_paths(stage.inputs[SELECT] / kind))


def read_shards(stage: Run[Any], shares: Shares, kind: str = SIMULATION) -> Iterator[Events]:
    """Yield the shards of simulation, of collision data or of a variation, one at a time."""
    datasets = list(stage.datasets)
    if kind not in {SIMULATION, COLLISIONS}:
        [read_for] = (each.datasets for each in read_variations(stage) if each.kind == kind)
        by_name = {each.name: each for each in (*datasets, *stage.varied_datasets)}
        datasets = [by_name[read_for.get(each.name, each.name)] for each in datasets]
    catalogue, saved = Catalogue.of(stage, shares, datasets), stage.load(SELECT)
    for path in shard_paths(stage.inputs[SELECT] / kind):
        events = Events(ak.from_parquet(path), catalogue)
        if kind == COLLISIONS:  # A trial's data stand for all of them.
            share_read = np.array([saved[each.name]["share_read"] for each in datasets])
            events = events.with_column("weight", 1 / share_read[events.dataset])
        yield events


def read_variations(stage: Run[Any]) -> list[Variation]:
    """Return the run's variations, for a stage with ``variations`` that comes after ``select``."""
    listed = json.loads((stage.inputs[SELECT] / VARIATIONS).read_bytes())
    return [Variation(**each) for each in listed]


def all_kinds(stage: Run[Any]) -> list[str]:
    """Return the simulation, the collision data, and each variation with shards of its own."""
    return [SIMULATION, COLLISIONS, *(each.kind for each in read_variations(stage) if each.kind)]


def varied(stage: Run[Any], kind: str, events: Events) -> Iterator[tuple[Side, Events]]:
    """Yield what a shard of this kind adds to each variation: its rows, with other weights."""
    for variation in read_variations(stage):
        side, weight = (variation.source, variation.side), events.column("weight")
        if variation.kind == kind:
            yield side, events
        elif kind == SIMULATION and variation.kind:
            kept = np.array([each.name not in variation.datasets for each in stage.datasets])
            if kept[events.dataset].any():
                yield side, events.with_column("weight", weight * kept[events.dataset])
        elif kind == SIMULATION:
            factor = events.column("factors")[:, variation.place].astype(np.float64)
            changed = weight * factor if variation.acts_on == "weight" else factor
            own = events.with_column(variation.acts_on, changed)
            yield side, own if variation.normalised else replace(own, unvaried=events)
