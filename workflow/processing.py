"""Runs a processor over chunks of files on any executor, and hands back each chunk's rows."""

import functools
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

import awkward as ak
from coffea.nanoevents import BaseSchema, NanoEventsFactory

from ..processors.base import RecordProcessor
from ..processors.errors import UnreadableFileError
from ..processors.files import Chunk, EventFile, blaming, inspect, process_chunk
from ..processors.layout import STOCK, Layout
from ..processors.tasks import Item, Result, as_finished
from .executors import Pool
from .progress import track

Source = tuple[str, str | None]
Lost = Callable[[Item, UnreadableFileError], None]
"""Gets what could not be read, which is then left out. It may raise to stop the run."""


def inspect_all(
    pool: Pool,
    sources: Sequence[Source],
    parts: Collection[str] | None,
    layout: Layout = STOCK,
    *,
    lost: Lost[str] | None = None,
) -> dict[str, EventFile]:
    """Open every file, so that a missing tree or branch shows before the long work starts."""
    files = {}
    with track("checking files", len(sources)) as advance:
        task = functools.partial(_or_error, functools.partial(_inspect, parts, layout))
        for (path, _), file in as_finished(pool.executor, task, sources, pool.in_flight):
            if isinstance(file, UnreadableFileError):
                _report(lost, path, file)
            else:
                files[path] = file
            advance(1)
    return files


def process(
    pool: Pool,
    processor: RecordProcessor,
    chunks: Sequence[Chunk],
    *,
    lost: Lost[Chunk] | None = None,
) -> Iterator[tuple[Chunk, ak.Array]]:
    """Yield each chunk with its rows, in the order of arrival."""
    if pool.execution.name == "dask-awkward":
        results = _through_graph(pool, processor, chunks)
    else:
        task = functools.partial(_or_error, functools.partial(process_chunk, processor))
        results = as_finished(pool.executor, task, chunks, pool.in_flight)
    with track("processing", sum(chunk.stop - chunk.start for chunk in chunks)) as advance:
        for chunk, rows in results:
            if isinstance(rows, UnreadableFileError):
                _report(lost, chunk, rows)
            else:
                yield chunk, rows
            advance(chunk.stop - chunk.start)


def _or_error(task: Callable[[Item], Result], item: Item) -> Result | UnreadableFileError:
    try:
        return task(item)
    except UnreadableFileError as error:
        return error


def _report(lost: Lost[Item] | None, item: Item, error: UnreadableFileError) -> None:
    if lost is None:
        raise error
    lost(item, error)


def _inspect(parts: Collection[str] | None, layout: Layout, source: Source) -> EventFile:
    return inspect(source[0], parts, source[1], layout)


def _through_graph(
    pool: Pool, processor: RecordProcessor, chunks: Sequence[Chunk]
) -> Iterator[tuple[Chunk, ak.Array]]:
    """Build coffea's dask-awkward graph, and compute it a few partitions at a time."""

    def compute(item: tuple[Chunk, Any]) -> ak.Array:
        chunk, partition = item
        with blaming(chunk.file.path):
            return pool.client.compute(partition, pure=False).result()

    alike = groupby(chunks, lambda chunk: (chunk.file.tree, chunk.file.branches))
    partitions = (pair for _, group in alike for pair in _partitions(processor, list(group)))
    with ThreadPoolExecutor(pool.in_flight) as waiters:
        task = functools.partial(_or_error, compute)
        for (chunk, _), rows in as_finished(waiters, task, partitions, pool.in_flight):
            yield chunk, rows


def _partitions(processor: RecordProcessor, chunks: list[Chunk]) -> Iterator[tuple[Chunk, Any]]:
    files: dict[str, dict[str, Any]] = {}
    for chunk in chunks:
        entry = files.setdefault(chunk.file.path, {"object_path": chunk.file.tree, "steps": []})
        entry["steps"].append([chunk.start, chunk.stop])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # coffea warns of every Delphes branch that it cannot read.
        events = NanoEventsFactory.from_root(files, schemaclass=BaseSchema, mode="dask").events()
    [[rows]] = processor.process(events).values()
    return zip(chunks, rows.to_delayed(), strict=True)
