"""coffea's dask-awkward graph of a processor, cut into the tasks of each chunk."""

# The other executors need neither coffea's schemas nor Dask, which take a second to import.
# ruff: noqa: PLC0415

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak

from ..processors.base import RecordProcessor
from ..processors.files import Chunk
from ..processors.trees import CheckedSource, blaming


@dataclass(frozen=True)
class Partition:
    """The part of the optimised graph that gives one chunk's rows under ``key``."""

    chunk: Chunk
    graph: dict[Any, Any]
    key: Any

    def compute(self) -> ak.Array:
        """Return the rows. On a worker, so that no fault of the cluster is blamed on the file."""
        from dask.local import get_sync

        with blaming(self.chunk.file.path):
            return get_sync(self.graph, self.key)


def partitions(processor: RecordProcessor, chunks: Sequence[Chunk]) -> list[Partition]:
    """Return the chunks' partitions in their order, from one graph for each kind of file."""
    alike: dict[object, list[Chunk]] = defaultdict(list)
    for chunk in chunks:
        alike[chunk.file.tree, chunk.file.branches].append(chunk)

    def rows(events: ak.Array) -> ak.Array:
        [[lazy]] = processor.process(events).values()
        return lazy

    by_place = {
        _place(partition.chunk): partition
        for group in alike.values()
        for partition in partitions_of(rows, group)
    }
    return [by_place[_place(chunk)] for chunk in chunks]


def partitions_of(rows: Callable[[ak.Array], ak.Array], chunks: Sequence[Chunk]) -> list[Partition]:
    """Return the partitions of what ``rows`` makes of coffea's events, in the chunks' order.

    The chunks' files must have the same tree and branches.
    """
    from coffea.nanoevents import BaseSchema, NanoEventsFactory
    from dask.optimization import cull

    by_file: dict[str, list[Chunk]] = defaultdict(list)
    for chunk in chunks:
        by_file[chunk.file.path].append(chunk)
    files = {
        path: {"object_path": own[0].file.tree, "steps": [[each.start, each.stop] for each in own]}
        for path, own in by_file.items()
    }
    with warnings.catch_warnings(), blaming(next(iter(files))):
        warnings.simplefilter("ignore")  # coffea warns of every Delphes branch that it cannot read.
        events = NanoEventsFactory.from_root(
            files, schemaclass=BaseSchema, mode="dask", uproot_options={"handler": CheckedSource}
        ).events()
    in_graph = (_place(chunk) for own in by_file.values() for chunk in own)
    delayed = dict(zip(in_graph, rows(events).to_delayed(), strict=True))
    graph = dict(delayed[_place(chunks[0])].dask)
    keys = [delayed[_place(chunk)].key for chunk in chunks]
    return [
        Partition(chunk, cull(graph, [key])[0], key)  # type: ignore[no-untyped-call]
        for chunk, key in zip(chunks, keys, strict=True)
    ]


def _place(chunk: Chunk) -> tuple[str, str, int]:
    return chunk.file.path, chunk.file.tree, chunk.start
