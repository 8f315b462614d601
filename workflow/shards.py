"""Processes datasets chunk by chunk into the shards that later stages stream."""

import hashlib
import json
import math
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np

from ..processors.base import RecordProcessor
from ..processors.counted import Counted
from ..processors.errors import InputError
from ..processors.files import Chunk, EventFile
from ..processors.tasks import write_atomically
from .datasets import Dataset
from .executors import Pool
from .processing import Source, inspect_all, process, skip_or_raise, trial_chunks
from .regroup import regroup, write_rows
from .repeats import CONTENT, ORIGIN, Origin, Repeats, refuse_renumbered, sketch
from .settings import Trial
from .totals import ChunkSums, Totals, add_up, check_files


class Member(NamedTuple):
    """A dataset, the number that its rows get, and its processor."""

    number: int
    dataset: Dataset
    processor: RecordProcessor


@dataclass
class ShardWriter:
    """Writes one folder of shards, of simulation or else of collision data.

    The processors' rows need an ``identity`` and a ``weight``, and may leave events out.
    Finished chunks are not redone.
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
            check_files(member.dataset, self._opened(member.dataset))

    def write(self) -> dict[str, Totals]:
        """Write the shards of the opened files, and return each dataset's totals."""
        planned = {each.number: self._plan(each.dataset) for each in self.members}
        for processor, members in self._by_processor():
            self._process(processor, {each.number: planned[each.number] for each in members})
        # A damaged file is left out whole, so that the chunk size changes no result.
        read = {
            member.dataset.name: [
                (chunk, self._sums(chunk))
                for chunk in planned[member.number]
                if chunk.file.path not in self.skipped
            ]
            for member in self.members
        }
        totals = {
            dataset.name: add_up(
                dataset, self._opened(dataset), read[dataset.name], self._lost(dataset)
            )
            for _, dataset, _ in self.members
        }
        rows = sum(sums.rows for chunks in read.values() for _, sums in chunks)
        if self._is_data and not rows:
            raise InputError(
                "No event of the collision data passes events.luminosity_mask, events.triggers "
                "and events.flags, and the processor's own cuts."
            )
        origins, sketches = self._origins(), defaultdict[Source, list[int]](list)
        for chunk, sums in chain.from_iterable(read.values()):
            sketches[chunk.file.path, chunk.file.tree] += sums.sketch
        refuse_renumbered(
            (origin, sketches[origin.file.path, origin.file.tree]) for origin in origins.values()
        )
        repeats = Repeats(origins, is_data=self._is_data)
        paths = [self._path(chunk) for chunks in read.values() for chunk, _ in chunks]
        regroup(paths, rows, self.folder, repeats.sorted_once)
        return {
            name: replace(total, duplicates=repeats.duplicates[name])
            for name, total in totals.items()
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
            (Counted(processor), [each for each in self.members if each.processor is processor])
            for processor in processors.values()
        ]

    def _lose(self, path: str, error: InputError) -> None:
        skip_or_raise(error, is_data=self._is_data, may_skip=self.skip_bad_files)
        self.skipped[path] = str(error)

    def _opened(self, dataset: Dataset) -> list[EventFile]:
        return [self.files[source] for source in dataset.files if source in self.files]

    def _plan(self, dataset: Dataset) -> list[Chunk]:
        """Return all chunks, or for a trial some from all over the dataset."""
        # A part of several datasets of collisions would not show how far they overlap.
        if self.trial and not (self._is_data and len(self.members) > 1):
            return trial_chunks(self._opened(dataset), self.trial)
        size = self.trial.chunk_size if self.trial else self.pool.execution.fixed_chunk_size
        return [chunk for file in self._opened(dataset) for chunk in file.chunks(size)]

    def _process(self, processor: RecordProcessor, planned: dict[int, list[Chunk]]) -> None:
        number_of = {self._path(chunk): number for number in planned for chunk in planned[number]}
        place_of = {(file.path, file.tree): place for place, (_, file) in self._origins().items()}
        pending = [
            chunk
            for chunks in planned.values()
            for chunk in chunks
            if chunk.file.path not in self.skipped and not self._path(chunk).exists()
        ]
        results = process(
            self.pool, processor, pending, lost=lambda chunk, why: self._lose(chunk.file.path, why)
        )
        for chunk, events in results:
            rows, sums = self._kept(chunk, events)
            place = place_of[chunk.file.path, chunk.file.tree]
            for name, label in {"dataset": number_of[self._path(chunk)], ORIGIN: place}.items():
                rows = ak.with_field(rows, np.full(len(rows), label, np.int32), name)
            write_atomically(self._path(chunk).with_suffix(".json"), json.dumps(sums))
            write_rows(rows, self._path(chunk))

    def _kept(self, chunk: Chunk, events: ak.Array) -> tuple[ak.Array, ChunkSums]:
        """Return the rows of the events that count, and the sums over all. A collision weighs 1."""
        kept = ~ak.to_numpy(ak.is_none(events["row"]))
        rows = ak.with_field(ak.drop_none(events["row"], axis=0), events["content"][kept], CONTENT)
        if self._is_data:
            rows = rows[rows["correction"] > 0] if "correction" in rows.fields else rows
            sums = ChunkSums(len(events), len(events), len(rows), len(events), has_negative=False)
            return ak.with_field(rows, np.ones(len(rows)), "weight"), sums
        weight = ak.to_numpy(events["weight"])
        if not (np.isfinite(weight).all() and np.isfinite(ak.to_numpy(rows["weight"])).all()):
            raise InputError(f"{chunk.file.path}: an event's weight is NaN or infinite.")
        return rows, ChunkSums(
            weights=math.fsum(weight),
            kept_weights=math.fsum(weight[kept]),
            rows=len(rows),
            squares=float(np.square(weight).sum()),
            has_negative=bool((weight < 0).any()),
            sketch=sketch(ak.to_numpy(events["content"]), ak.to_numpy(events["values"])),
        )

    def _origins(self) -> dict[int, Origin]:
        """Return the opened files by their place in the listing, which a resumed run keeps."""
        listed = [(each.dataset, source) for each in self.members for source in each.dataset.files]
        return {
            place: Origin(dataset, self.files[source])
            for place, (dataset, source) in enumerate(listed)
            if source in self.files
        }

    def _path(self, chunk: Chunk) -> Path:
        name = hashlib.sha256(f"{chunk.file.path}:{chunk.file.tree}".encode()).hexdigest()[:16]
        return self.folder / "chunks" / f"{name}-{chunk.start}-{chunk.stop}.arrow"

    def _sums(self, chunk: Chunk) -> ChunkSums:
        return ChunkSums(*json.loads(self._path(chunk).with_suffix(".json").read_bytes()))

    def _lost(self, dataset: Dataset) -> dict[str, str]:
        return {path: self.skipped[path] for path, _ in dataset.files if path in self.skipped}
