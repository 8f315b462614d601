"""Runs a processor over chunks of files on any executor, and hands back each chunk's rows."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import awkward as ak

from ..processors.base import RecordProcessor
from ..processors.errors import InputError, UnreadableFileError
from ..processors.files import Chunk, EventFile, inspect, process_chunk
from ..processors.layout import STOCK, Layout
from ..processors.tasks import Item, Result, WorkerDiedError, as_finished
from ..processors.trees import close_all
from . import executors
from .executors import Execution, Pool
from .partitions import Partition, partitions
from .progress import track
from .settings import Trial

Source = tuple[str, str | None]
"""A path, and the name of its tree if the user gave one."""
Lost = Callable[[Item, UnreadableFileError], None]
"""Gets what could not be read, which is then left out. It may raise to stop the run."""
FEW_FILES = 16
_FEW_EVENTS = 40_000
"""About what a core reads in the time that a worker takes to start."""


@contextmanager
def opened(
    execution: Execution,
    sources: Sequence[Source],
    parts: Collection[str] | None,
    layout: Layout,
    *,
    keep: Collection[str] = (),
) -> Iterator[tuple[Pool, dict[Source, EventFile]]]:
    """Yield a pool and the checked files. By default, a small job gets no workers."""
    if execution.is_chosen or len(sources) > FEW_FILES:
        with executors.start(execution) as pool:
            yield pool, inspect_all(pool, sources, parts, layout, keep=keep)
        return
    with executors.start(replace(execution, executor="iterative")) as inline:
        files = inspect_all(inline, sources, parts, layout, keep=keep)
    is_small = sum(file.entries for file in files.values()) <= _FEW_EVENTS
    with executors.start(inline.execution if is_small else execution, inline.fingerprints) as pool:
        yield pool, files


def inspect_all(
    pool: Pool,
    sources: Sequence[Source],
    parts: Collection[str] | None,
    layout: Layout = STOCK,
    *,
    lost: Lost[str] | None = None,
    keep: Collection[str] = (),
) -> dict[Source, EventFile]:
    """Open every file, so that a missing tree or branch shows before the long work starts."""
    files = {}
    with track("checking files", len(sources)) as advance:
        task = functools.partial(or_unreadable, functools.partial(_inspect, parts, layout, keep))
        for (path, tree), file in as_finished(pool.executor, task, sources, pool.in_flight):
            pool.check_unchanged(path)
            if isinstance(file, UnreadableFileError):
                _report(lost, path, file)
            else:
                files[path, tree] = file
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
    is_lazy = pool.execution.name == "dask-awkward"
    items: list[Chunk | Partition] = [*(partitions(processor, chunks) if is_lazy else chunks)]
    task = functools.partial(or_unreadable, functools.partial(_rows, processor))
    with track("processing", sum(chunk.entries for chunk in chunks)) as advance:
        results: Iterator[tuple[Chunk | Partition, ak.Array | UnreadableFileError]]
        results = worker_results(pool, task, items, _chunk)
        for item, rows in results:
            chunk = _chunk(item)
            pool.check_unchanged(chunk.file.path)
            if isinstance(rows, UnreadableFileError):
                _report(lost, chunk, rows)
            else:
                yield chunk, rows
            advance(chunk.entries)


def worker_results(
    pool: Pool,
    task: Callable[[Item], Result],
    items: Iterable[Item],
    chunk_of: Callable[[Item], Chunk],
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result on arrival, and name the chunk that ends its worker."""
    try:
        yield from as_finished(pool.executor, task, items, pool.in_flight)
    except WorkerDiedError as error:
        chunk = chunk_of(error.item)
        raise InputError(
            f"{chunk.file.path}, entries {chunk.start} to {chunk.stop}: {error}"
        ) from None


def trial_chunks(files: Sequence[EventFile], trial: Trial) -> list[Chunk]:
    """Return some chunks from all over a dataset's files, or all if there are no more."""
    chunks = [chunk for file in files for chunk in file.chunks(trial.chunk_size)]
    filled = [chunk for chunk in chunks if chunk.entries]
    if len(filled) <= trial.chunks:
        return chunks
    return [filled[place * len(filled) // trial.chunks] for place in range(trial.chunks)]


def skip_or_raise(error: InputError, *, is_data: bool, may_skip: bool) -> None:
    """Raise the error of an unreadable file, unless the run may go on without it."""
    if is_data:
        raise InputError(
            f"{error} Collision data are never skipped, since that changes the luminosity."
        )
    if not may_skip:
        raise InputError(f"{error} --skip-bad-files goes on without such files.")


def _chunk(item: Chunk | Partition) -> Chunk:
    return item.chunk if isinstance(item, Partition) else item


def _rows(processor: RecordProcessor, item: Chunk | Partition) -> ak.Array:
    return item.compute() if isinstance(item, Partition) else process_chunk(processor, item)


def or_unreadable(task: Callable[[Item], Result], item: Item) -> Result | UnreadableFileError:
    """Return the task's result, or the error of a file that cannot be read."""
    with suppress(UnreadableFileError):
        return task(item)
    close_all()  # The bytes may have been damaged on their way, so a file is read twice to be bad.
    try:
        return task(item)
    except UnreadableFileError as error:
        return error


def _report(lost: Lost[Item] | None, item: Item, error: UnreadableFileError) -> None:
    if lost is None:
        raise error
    lost(item, error)


def _inspect(
    parts: Collection[str] | None, layout: Layout, keep: Collection[str], source: Source
) -> EventFile:
    return inspect(source[0], parts, source[1], layout, keep=keep)
