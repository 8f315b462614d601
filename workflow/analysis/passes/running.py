"""One pass over the files: it spreads the chunks, adds up their results, and can be resumed."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic

import numpy as np

from ....processors.errors import InputError, UnreadableFileError
from ....processors.files import Chunk, EventFile
from ....processors.jagged import Vector
from ...datasets import Dataset
from ...executors import Pool
from ...processing import or_unreadable, skip_or_raise, trial_chunks, worker_results
from ...progress import track
from ...repeats import Origin
from ...stages import Run
from ...totals import ChunkSums, Totals, add_up
from ..sample import Sample
from ..stages import declaration_of
from .ledger import Codec, Ledger, Read, file_key, name_key
from .opened import Opened, OpenedFile
from .steps import Job, Packed, Result, Task

_STEP_BYTES, _STEP_EVENTS = 32e6, (1_000, 400_000)
_TASKS_PER_WORKER, _MOST_STEPS = 8, 16
"""Long tasks spare the driver, and short ones keep all workers busy to the end."""
_SMALL_JOB_BYTES = 100e6
"""About what a core gets through in the time that a worker takes to start."""
_SECONDS_BETWEEN_SAVES = 20


@dataclass
class Pass(Generic[Result]):
    """Runs a task on every event of some datasets, for a stage that is using ``check``."""

    stage: Run[Any]
    name: str
    """For the progress bar and the folder of its ledgers."""
    datasets: Sequence[Dataset]
    task: Task[Any]
    codec: Codec[Result]
    keep: Callable[[Chunk, Any], Result] = lambda _, result: result
    """Makes what is added up of what a worker returns."""
    dropped: Mapping[str, Vector] = field(default_factory=dict)
    """The entries to leave out, by :func:`.file_key`."""
    cost: float = 1
    """How much longer than plain histograms the task takes."""

    def __post_init__(self) -> None:
        self._settings = declaration_of(self.stage)
        self.opened = Opened.load(self.stage, self._settings.files)
        self._skipped = dict(self.opened.skipped_files)
        self._ledgers = {
            dataset.name: Ledger.load(self._path(dataset.name), self.codec)
            for dataset in self.datasets
        }
        self._waiting: dict[str, Ledger[Result]] = {}
        self._left, self._unsaved = Counter[str](), set[str]()

    def run(self) -> dict[str, tuple[Result, Totals]]:
        """Read what is left, and return each dataset's result and totals."""
        unread = [
            (dataset, opened, part)
            for dataset in self.datasets
            for opened, wanted in self._wanted(dataset)
            for part in self._ledgers[dataset.name].unread(wanted)
        ]
        size = sum(opened.bytes_per_event * part.entries for _, opened, part in unread)
        pool = self.stage.pool.for_job(is_small=size * self.cost < _SMALL_JOB_BYTES)
        self._read(pool, list(self._jobs(unread, pool, size)))
        return {dataset.name: self._outcome(dataset) for dataset in self.datasets}

    def sketches(self) -> Iterator[tuple[Origin, Sequence[int]]]:
        """Yield the sketch of each nominal file, but for collisions that have event numbers."""
        for dataset in self.datasets:
            for opened in self.opened.files[dataset.name]:
                if dataset.is_nominal and not (dataset.is_data and opened.has_event_numbers):
                    read = self._ledgers[dataset.name].chunks(opened.file)
                    yield Origin(dataset, opened.file), read[0][1].sketch if read else ()

    def _wanted(self, dataset: Dataset) -> list[tuple[OpenedFile, Chunk]]:
        opened = {file_key(each.file): each for each in self.opened.files[dataset.name]}
        files = [each.file for each in opened.values()]
        chunks = [Chunk(file, 0, file.entries) for file in files]
        # A part of several datasets of collisions would not show how far they overlap.
        may_overlap = dataset.is_data and sum(other.is_data for other in self.stage.datasets) > 1
        if self._settings.trial and not may_overlap:
            chunks = trial_chunks(files, self._settings.trial)
        return [(opened[file_key(chunk.file)], chunk) for chunk in chunks]

    def _jobs(
        self, unread: Sequence[tuple[Dataset, OpenedFile, Chunk]], pool: Pool, size: float
    ) -> Iterator[Job]:
        steps = size / (_STEP_BYTES * _TASKS_PER_WORKER * pool.workers())
        steps = 1 if pool.execution.name == "dask-awkward" else min(math.ceil(steps), _MOST_STEPS)
        for dataset, opened, part in unread:
            step = int(np.clip(_STEP_BYTES / max(opened.bytes_per_event, 1), *_STEP_EVENTS))
            dropped = self.dropped.get(file_key(part.file), np.empty(0, np.int64))
            for chunk in part.split(pool.execution.chunk_size or step * max(steps, 1)):
                inside = dropped[slice(*np.searchsorted(dropped, [chunk.start, chunk.stop]))]
                yield Job(chunk, Sample.of(dataset), step, inside if len(inside) else None)

    def _read(self, pool: Pool, jobs: list[Job]) -> None:
        if pool.execution.name == "dask-awkward":
            from .graphs import with_graphs  # noqa: PLC0415 - Importing Dask takes a second.

            jobs = with_graphs(jobs, self.task)
        self._left.update(file_key(job.chunk.file) for job in jobs)
        work = partial(or_unreadable, partial(_run_job, Packed.of(self.task)))
        saved_at = time.monotonic()
        with track(self.name, sum(job.chunk.entries for job in jobs)) as advance:
            try:
                for job, outcome in worker_results(pool, work, jobs, lambda job: job.chunk):
                    pool.check_unchanged(job.chunk.file.path)
                    if isinstance(outcome, UnreadableFileError):
                        self._lose(job, outcome)
                    else:
                        self._add(job, self._entry(job.chunk, *outcome))
                    advance(job.chunk.entries)
                    if time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                        self._save()
                        saved_at = time.monotonic()
            except BaseException:
                self._save()
                raise

    def _add(self, job: Job, entry: Ledger[Result]) -> None:
        """Add a chunk. A file that may yet be skipped joins its dataset only when it is whole."""
        key, name = file_key(job.chunk.file), job.sample.name
        self._left[key] -= 1
        self._waiting.setdefault(key, Ledger()).add(entry)
        if not (self._left[key] and self._settings.skip_bad_files):
            self._unsaved.discard(name)  # Ctrl-C must not save a sum that is half made.
            self._ledgers[name].add(self._waiting.pop(key))
            self._unsaved.add(name)

    def _entry(self, chunk: Chunk, result: Any, sums: ChunkSums) -> Ledger[Result]:
        read = {file_key(chunk.file): [Read(chunk.start, chunk.stop, sums)]}
        return Ledger(self.keep(chunk, result), read)

    def _lose(self, job: Job, error: UnreadableFileError) -> None:
        skip_or_raise(error, is_data=job.sample.is_data, may_skip=self._settings.skip_bad_files)
        self._skipped[job.chunk.file.path] = str(error)

    def _save(self) -> None:
        while self._unsaved:
            name = self._unsaved.pop()
            self._ledgers[name].save(self._path(name), self.codec)

    def _path(self, dataset: str) -> Path:
        return self.stage.scratch / self.name / name_key(dataset)

    def _outcome(self, dataset: Dataset) -> tuple[Result, Totals]:
        ledger = self._ledgers[dataset.name]
        files: list[EventFile] = [opened.file for opened in self.opened.files[dataset.name]]
        lost = {path: self._skipped[path] for path, _ in dataset.files if path in self._skipped}
        read = [chunk for file in files for chunk in ledger.chunks(file)]
        totals = add_up(dataset, files, read, lost)
        if ledger.result is None:
            raise InputError(f"No file of dataset {dataset.name!r} can be read.")
        return ledger.result, totals


def _run_job(task: Packed[Task[Any]], job: Job) -> tuple[Any, ChunkSums]:
    return job.run(task.unpacked())
