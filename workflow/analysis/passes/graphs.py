"""Reads the chunks of a pass through coffea's dask-awkward graphs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import awkward as ak

from ....processors.errors import UnreadableFileError
from ....processors.expressions.catalogue import Source
from ....processors.inputs import chunk_source, lazy_branches
from ...partitions import Partition, partitions_of
from .steps import Job, Task


@dataclass(frozen=True)
class GraphChunk:
    """The tasks that read a chunk's branches, and what makes a source of them."""

    partition: Partition
    to_source: Callable[[ak.Array], Source]

    def source(self) -> Source:
        """Read the chunk."""
        return self.to_source(self.partition.compute())


def with_graphs(jobs: Sequence[Job], task: Task[Any]) -> list[Job]:
    """Return the jobs with one graph for each dataset and kind of file.

    Parquet files and empty ones are read directly, since coffea's graphs take no range of them.
    So are those of which coffea can make no graph, as of some older Delphes trees.
    """
    alike: dict[object, list[Job]] = defaultdict(list)
    for job in jobs:
        chunk = job.chunk
        if chunk.file.tree and chunk.stop > chunk.start:
            alike[job.sample, chunk.file.tree, chunk_source(chunk).catalogue].append(job)
    graphs = {job: graph for group in alike.values() for job, graph in _one_graph(group, task)}
    return [replace(job, graph=graphs.get(job)) for job in jobs]


def _one_graph(jobs: Sequence[Job], task: Task[Any]) -> list[tuple[Job, GraphChunk]]:
    sample, layout, to_sources = jobs[0].sample, jobs[0].chunk.file.layout, []

    def branches(events: ak.Array) -> ak.Array:
        needed, to_source = lazy_branches(
            events, layout, lambda names: task.reads(names, sample), identity=task.needs_identity
        )
        to_sources.append(to_source)
        return needed

    try:
        partitions = partitions_of(branches, [job.chunk for job in jobs])
    except UnreadableFileError:
        # coffea trips over branches that no search reads. Reading shows if the file is at fault.
        return []
    pairs = zip(jobs, partitions, strict=True)
    return [(job, GraphChunk(partition, to_sources[0])) for job, partition in pairs]
