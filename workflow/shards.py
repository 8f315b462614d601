"""Processes datasets chunk by chunk into the shards that later stages stream."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np

from ..processors.base import RecordProcessor
from ..processors.errors import InputError
from ..processors.files import Chunk, EventFile
from .datasets import Dataset
from .executors import Pool
from .processing import Source, inspect_all, process
from .regroup import read_rows, regroup, write_rows
from .settings import Trial
from .totals import Totals, add_up


class Member(NamedTuple):
    """A dataset, the number that its rows get, and its processor."""

    number: int
    dataset: Dataset
    processor: RecordProcessor


@dataclass
class ShardWriter:
    """Writes one folder of shards, of simulation or else of collision data.

    The processors' rows need an ``identity`` and a ``weight``. Finished chunks are not redone.
    """

    pool: Pool
    members: Sequence[Member]
    folder: Path
    trial: Trial | None = None
    skip_bad_files: bool = False
    skipped: dict[str, str] = field(default_factory=dict)
    files: dict[Source, EventFile] = field(default_factory=dict)

    def open_files(self) -> None:
        """Check every file, so that a mistake shows before the long work starts."""
        for processor, members in self._by_processor():
            sources = [file for each in members for file in each.dataset.files]
            self.files |= inspect_all(
                self.pool, sources, processor.parts, processor.layout, lost=self._lose
            )
        for member in self.members:
            for file in self._opened(member.dataset):
                member.processor.check(file, member.dataset.process)

    def write(self) -> dict[str, Totals]:
        """Write the shards of the opened files, and return each dataset's totals."""
        planned = {each.number: self._plan(each.dataset) for each in self.members}
        for processor, members in self._by_processor():
            self._process(processor, {each.number: planned[each.number] for each in members})
        # A damaged file is left out whole, so that the chunk size changes no result.
        read = {
            number: [chunk for chunk in chunks if chunk.file.path not in self.skipped]
            for number, chunks in planned.items()
        }
        totals = {
            each.number: self._totals(each.dataset, read[each.number]) for each in self.members
        }
        paths = [self._path(chunk) for chunks in read.values() for chunk in chunks]
        events = sum(each.entries - each.rejected for each in totals.values())
        if self._is_data and not events:
            raise InputError(
                "No event of the collision data passes events.luminosity_mask, events.triggers "
                "and events.flags."
            )
        duplicates = regroup(paths, events, self.folder, unique=self._is_data)
        return {
            each.dataset.name: replace(totals[each.number], duplicates=duplicates[each.number])
            for each in self.members
        }

    def remove_chunks(self) -> None:
        """Free the space of what only an interrupted run would need."""
        shutil.rmtree(self.folder / "chunks", ignore_errors=True)

    @property
    def _is_data(self) -> bool:
        return self.members[0].dataset.is_data

    def _by_processor(self) -> list[tuple[RecordProcessor, list[Member]]]:
        processors = {id(each.processor): each.processor for each in self.members}
        return [
            (processor, [each for each in self.members if each.processor is processor])
            for processor in processors.values()
        ]

    def _lose(self, path: str, error: InputError) -> None:
        if self._is_data:
            raise InputError(
                f"{error} Collision data are never skipped, since that changes the luminosity."
            )
        if not self.skip_bad_files:
            raise InputError(f"{error} --skip-bad-files goes on without such files.")
        self.skipped[path] = str(error)

    def _opened(self, dataset: Dataset) -> list[EventFile]:
        return [self.files[source] for source in dataset.files if source in self.files]

    def _plan(self, dataset: Dataset) -> list[Chunk]:
        """Return all chunks, or for a trial some from all over the dataset."""
        size = self.trial.chunk_size if self.trial else self.pool.execution.chunk_size
        chunks = [chunk for file in self._opened(dataset) for chunk in file.chunks(size)]
        filled = [chunk for chunk in chunks if chunk.stop > chunk.start]
        # A part of several datasets of collisions would not show how far they overlap.
        may_overlap = self._is_data and len(self.members) > 1
        if self.trial is None or len(filled) <= self.trial.chunks or may_overlap:
            return chunks
        return [
            filled[each * len(filled) // self.trial.chunks] for each in range(self.trial.chunks)
        ]

    def _process(self, processor: RecordProcessor, planned: dict[int, list[Chunk]]) -> None:
        number_of = {self._path(chunk): number for number in planned for chunk in planned[number]}
        pending = [
            chunk
            for chunks in planned.values()
            for chunk in chunks
            if chunk.file.path not in self.skipped and not self._path(chunk).exists()
        ]
        results = process(
            self.pool, processor, pending, lost=lambda chunk, why: self._lose(chunk.file.path, why)
        )
        for chunk, rows in results:
            number = np.full(len(rows), number_of[self._path(chunk)], np.int32)
            numbered = ak.with_field(rows, number, "dataset")
            if self._is_data:
                numbered = _collisions(numbered)
            elif not np.isfinite(ak.to_numpy(rows["weight"])).all():
                raise InputError(f"{chunk.file.path}: an event's weight is NaN or infinite.")
            write_rows(numbered, self._path(chunk))

    def _path(self, chunk: Chunk) -> Path:
        name = hashlib.sha256(f"{chunk.file.path}:{chunk.file.tree}".encode()).hexdigest()[:16]
        return self.folder / "chunks" / f"{name}-{chunk.start}-{chunk.stop}.arrow"

    def _totals(self, dataset: Dataset, chunks: list[Chunk]) -> Totals:
        stored = [math.fsum(ak.to_numpy(read_rows(self._path(each))["weight"])) for each in chunks]
        sizes = [chunk.stop - chunk.start for chunk in chunks]
        skipped = {path: self.skipped[path] for path, _ in dataset.files if path in self.skipped}
        weights = list(zip(chunks, sizes if self._is_data else stored, strict=True))
        files = self._opened(dataset)
        return replace(
            add_up(dataset, files, weights, skipped),
            rejected=sum(sizes) - round(sum(stored)) if self._is_data else 0,
            is_trial=sum(sizes) < sum(each.entries for each in files if each.path not in skipped),
        )


def _collisions(rows: ak.Array) -> ak.Array:
    """Keep the accepted events, each with a weight of one."""
    if "correction" in rows.fields:
        rows = rows[rows["correction"] > 0]
    return ak.with_field(rows, np.ones(len(rows)), "weight")
