"""coffea's dask-awkward graph of a processor, cut into the tasks of each chunk."""

# The other executors need neither coffea's schemas nor Dask, which take a second to import.
# ruff: noqa: PLC0415

import warnings
from collections import defaultdict
from collections.abc import Sequence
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
    alike: dict[object, dict[str, list[Chunk]]] = defaultdict(lambda: defaultdict(list))
    for chunk in chunks:
        alike[chunk.file.tree, chunk.file.branches][chunk.file.path].append(chunk)
    found = {
        (each.chunk.file.path, each.chunk.file.tree, each.chunk.start): each
        for by_file in alike.values()
        for each in _of_one_graph(processor, by_file)
    }
    return [found[chunk.file.path, chunk.file.tree, chunk.start] for chunk in chunks]


def _of_one_graph(processor: RecordProcessor, by_file: dict[str, list[Chunk]]) -> list[Partition]:
    from coffea.nanoevents import BaseSchema, NanoEventsFactory
    from dask.optimization import cull

    files = {
        path: {"object_path": own[0].file.tree, "steps": [[each.start, each.stop] for each in own]}
        for path, own in by_file.items()
    }
    with warnings.catch_warnings(), blaming(next(iter(files))):
        warnings.simplefilter("ignore")  # coffea warns of every Delphes branch that it cannot read.
        events = NanoEventsFactory.from_root(
            files, schemaclass=BaseSchema, mode="dask", uproot_options={"handler": CheckedSource}
        ).events()
    [[rows]] = processor.process(events).values()
    delayed = rows.to_delayed()
    graph = dict(delayed[0].dask)
    chunks = [chunk for own in by_file.values() for chunk in own]
    return [
        Partition(chunk, cull(graph, [each.key])[0], each.key)  # type: ignore[no-untyped-call]
        for chunk, each in zip(chunks, delayed, strict=True)
    ]
