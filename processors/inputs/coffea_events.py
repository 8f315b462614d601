"""Gives expressions the events of coffea's own runners, in any mode and with any schema."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import awkward as ak

from .. import nanoaod
from ..cuts import JetCuts
from ..expressions.catalogue import Catalogue, Field
from ..layout import Layout
from .opening import jet_radius_in, open_input
from .recipes import ChunkReader
from .schema import schema_of
from .source import BranchSource
from .storage import BranchTypes, Stored, flattened
from .storage.nested import FieldPath, NestedStore, field_at, leaves_of


def events_source(events: ak.Array | Mapping[str, ak.Array], layout: Layout) -> BranchSource:
    """Return coffea's events, in memory or virtual, or a mapping of branches, as a source."""
    if isinstance(events, Mapping):
        events = ak.zip({name: ak.Array(events[name]) for name in events}, depth_limit=1)
    records = events

    def fetch(path: FieldPath, _start: int, _stop: int) -> ak.Array:
        return _plain(field_at(records, path))

    def radius() -> float:
        metadata = getattr(records, "metadata", None) or {}
        if {"filename", "treename"} <= metadata.keys():  # coffea's Runner names the file.
            return jet_radius_in(
                open_input(str(metadata["filename"]), metadata["treename"], layout)
            )
        return _assumed_radius(schema.catalogue, layout)

    store = NestedStore(leaves_of(records.layout.form), len(records), fetch)
    schema = schema_of(store.types, layout)
    return BranchSource(schema, ChunkReader(store, 0, len(records), functools.cache(radius)))


def lazy_branches(
    events: Any,
    layout: Layout,
    reads: Callable[[Catalogue], Collection[Field]],
    *,
    identity: bool,
) -> tuple[Any, Callable[[ak.Array], BranchSource]]:
    """Return the branches that a search needs of coffea's dask events, and how to read them.

    Parameters
    ----------
    events
        A dask-awkward array.
    layout
        The config's ``[files]``.
    reads
        Gives the columns that the search reads of a file with this catalogue.
    identity
        Whether it needs the events' identity too.

    Returns
    -------
    A dask record array of only those branches, and a picklable function that makes a source of
    one of its partitions.

    """
    store = NestedStore(leaves_of(events.form), 0, lambda path, *_range: field_at(events, path))
    schema = schema_of(store.types, layout)
    names = schema.branches_for(reads(schema.catalogue), identity=identity)
    # A search that reads nothing still has to count the events.
    names = names or [name for name, branch in store.types.items() if branch.kind][:1]
    needed = ak.zip({name: store.array(name, 0, 0) for name in names}, depth_limit=1)
    return needed, _PartitionSource(store.types, layout)


@dataclass(frozen=True)
class _PartitionSource:
    """It knows all branches of the file, since those that are not read may show its version."""

    types: BranchTypes
    layout: Layout

    def __call__(self, partition: ak.Array) -> BranchSource:
        schema = schema_of(self.types, self.layout)
        store = _PartitionStore(self.types, partition)
        radius = functools.partial(_assumed_radius, schema.catalogue, self.layout)
        return BranchSource(schema, ChunkReader(store, 0, store.entries, radius))


@dataclass(frozen=True)
class _PartitionStore:
    types: BranchTypes
    partition: ak.Array

    @property
    def entries(self) -> int:
        return len(self.partition)

    def read(self, name: str, start: int, stop: int) -> Stored:
        return flattened(name, self.array(name, start, stop))

    def array(self, name: str, _start: int, _stop: int) -> ak.Array:
        return _plain(self.partition[name])

    def size(self, name: str) -> float:
        return float(self.partition[name].nbytes)


def _plain(array: ak.Array) -> ak.Array:
    return ak.without_parameters(ak.materialize(array))


def _assumed_radius(catalogue: Catalogue, layout: Layout) -> float:
    if catalogue.format == nanoaod.FORMAT:
        return layout.nanoaod.jet_radius
    return layout.jet_radius or JetCuts().radius
