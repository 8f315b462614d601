"""Finds the collisions that stand more than once, from their event numbers alone."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ....processors import nanoaod
from ....processors.errors import InputError
from ....processors.expressions import Frame
from ....processors.expressions.catalogue import Catalogue, Field, Source
from ....processors.expressions.formula import PlacedError
from ....processors.jagged import Vector
from ....processors.tasks import write_atomically
from ...stages import Run, write_array
from ...totals import ChunkSums
from ..corrections import Acceptance, Corrections
from ..corrections.eras import for_sample
from ..filled import NOMINAL
from ..sample import Sample
from ..stages import SELECT, declaration_of
from .ledger import file_key
from .opened import Opened
from .steps import Step, sums_of
from .stored import Piece, stored_pass

_FOLDER = "duplicates"
_OVERLAPS = "overlaps.json"
"""The pairs of datasets that share collisions."""
_EVENTS_IN_MEMORY = 2_000_000
_IDENTITY, _ENTRY, _CONTENT = range(3)
"""The rows of a piece, which is sorted by the identities' buckets."""
_BUCKETS, _BUCKET = 2**16, 2**48
"""Their number and width. NumPy sorts 16 bits by counting, several times as fast as 64."""


@dataclass(frozen=True)
class _Numbers:
    """Lists the accepted events. It knows no cut, and so nothing of a blind region."""

    corrections: Corrections
    needs_identity: bool = True

    def reads(self, catalogue: Catalogue, sample: Sample) -> frozenset[Field]:
        return self._acceptance(catalogue, sample).reads | {*filter(None, [_witness(catalogue)])}

    def run(self, step: Step) -> tuple[list[bytes], ChunkSums]:
        source = step.source
        if not source.catalogue.has_event_numbers:
            return [], sums_of(step, None)
        entries = np.flatnonzero(self._acceptance(source.catalogue, step.sample)(Frame(source)))
        identity = source.identity()[entries]
        order = np.argsort((identity // _BUCKET).astype(np.uint16), kind="stable")
        entries = entries[order]
        rows = [identity[order], (entries + step.start).view(np.uint64)]
        if witness := _witness(source.catalogue):
            rows.append(_sum_by_event(source, witness)[entries].view(np.uint64))
        np.save(content := io.BytesIO(), np.array(rows))
        return [content.getvalue()], sums_of(step, None)

    def _acceptance(self, catalogue: Catalogue, sample: Sample) -> Acceptance:
        scope = self.corrections.scopes(catalogue, sample)[NOMINAL]
        return self.corrections.acceptance(scope, sample)


def find_duplicates(stage: Run[Any]) -> None:
    """Store the entries to drop of each file. A collision stays in the first that has it."""
    declaration = declaration_of(stage)
    opened = Opened.load(stage, declaration.files).files
    datasets = [
        dataset
        for dataset in stage.datasets
        if dataset.is_data and any(file.has_event_numbers for file in opened[dataset.name])
    ]
    if not (datasets and declaration.events.remove_duplicates):
        return
    task = _Numbers(Corrections.load(declaration))
    stored = stored_pass(stage, "reading event numbers", datasets, task)
    dataset_of = {piece: name for name, dataset in stored.items() for piece in dataset.pieces}
    paths = {file_key(each.file): each.file.path for files in opened.values() for each in files}
    dropped: dict[str, list[Vector]] = defaultdict(list)
    overlaps = set[tuple[str, str]]()
    for low, high in _ranges(sum(dataset.totals.entries for dataset in stored.values())):
        for piece, entries, holders in _repeated([*dataset_of], low, high, paths):
            dropped[piece.file].append(entries)
            overlaps |= {(dataset_of[holder], dataset_of[piece]) for holder in holders}
    write_atomically(stage.folder / _OVERLAPS, json.dumps(sorted(overlaps)))
    for key, parts in dropped.items():
        write_array(stage.folder / _FOLDER / f"{key}.npy", np.sort(np.concatenate(parts)))


def read_duplicates(stage: Run[Any]) -> dict[str, Vector]:
    """Return the entries to drop by :func:`.file_key`, for a stage that comes after ``select``."""
    paths = (stage.inputs[SELECT] / _FOLDER).glob("*.npy")
    return {path.stem: np.load(path) for path in paths}


def refuse_unequal_selections(stage: Run[Any]) -> None:
    """Raise if the dataset that keeps a collision may reject it, where the other would not."""
    path, define = stage.inputs[SELECT] / _OVERLAPS, declaration_of(stage).define
    samples = {dataset.name: Sample.of(dataset) for dataset in stage.datasets}
    for pair in json.loads(path.read_bytes()) if path.exists() else ():
        for name, table in define.items():
            first, second = (_entry(table, samples[of]) for of in pair)
            if first != second:
                raise PlacedError(
                    f"This differs between the datasets {pair[0]!r} and {pair[1]!r}, which share "
                    "collisions. Only the first keeps those, so a cut on it could lose them. Give "
                    "each dataset's triggers under [events], with no veto of the other's. If your "
                    "cuts keep the datasets apart, set remove_duplicates = false there.",
                    ("define", name),
                )


def _entry(table: object, sample: Sample) -> object:
    with suppress(PlacedError):  # A name that collisions never use needs no entry for them.
        return for_sample(table, sample, ())
    return None


def _ranges(events: int) -> Iterator[tuple[int, int]]:
    """Cut the identities, which are uniform, into whole buckets that fit the memory. Ends count."""
    parts = min(max(math.ceil(events / _EVENTS_IN_MEMORY), 1), _BUCKETS)
    edges = [_BUCKETS * part // parts * _BUCKET for part in range(parts + 1)]
    return ((low, stop - 1) for low, stop in pairwise(edges))


def _repeated(
    pieces: Sequence[Piece], low: int, high: int, paths: dict[str, str]
) -> Iterator[tuple[Piece, Vector, list[Piece]]]:
    """Yield the entries whose identity, in this range, has stood before, and where it has."""
    blocks = [_within(piece, low, high) for piece in pieces]
    identity = np.concatenate([block[_IDENTITY] for block in blocks])
    ordered = np.sort(identity)
    if not (ordered[1:] == ordered[:-1]).any():
        return
    owner = np.repeat(np.arange(len(pieces)), [block.shape[1] for block in blocks])
    entry = np.concatenate([block[_ENTRY] for block in blocks]).astype(np.int64)
    order = np.lexsort([entry, owner, identity])
    again = np.flatnonzero(ordered[1:] == ordered[:-1])
    earlier, later = order[again], order[again + 1]
    if all(len(block) > _CONTENT for block in blocks):
        content = np.concatenate([block[_CONTENT] for block in blocks])
        if len(differ := np.flatnonzero(content[earlier] != content[later])):
            first, second = (
                f"entry {entry[row]} of {paths[pieces[owner[row]].file]}"
                for row in (earlier[differ[0]], later[differ[0]])
            )
            raise InputError(
                f"Different collisions have the same event numbers, in {first} and in {second}, so "
                "one would be dropped as a duplicate. If the numbers do not tell the collisions "
                "apart, set remove_duplicates = false under [events]."
            )
    by_row = np.argsort(later)
    owners, starts = np.unique(owner[later[by_row]], return_index=True)
    for place, pairs in zip(owners, np.split(by_row, starts[1:]), strict=True):
        holders = [pieces[holder] for holder in np.unique(owner[earlier[pairs]])]
        yield pieces[place], entry[later[pairs]], holders


def _within(piece: Piece, low: int, high: int) -> Vector:
    rows = np.load(piece.path, mmap_mode="r")
    start = np.searchsorted(rows[_IDENTITY], np.uint64(low))
    return np.array(rows[:, start : np.searchsorted(rows[_IDENTITY], np.uint64(high), "right")])


def _witness(catalogue: Catalogue) -> Field | None:
    """Return a measured column by which to confirm a duplicate. NanoAOD's numbers need none."""
    if catalogue.format == nanoaod.FORMAT:
        return None
    measured = [
        Field(name, field)
        for name, collection in catalogue.collections.items()
        for field, kind in collection.fields.items()
        if kind == "float" and "weight" not in field.lower()
    ]
    return min(measured, key=lambda column: (column.name.lower() != "phi", column), default=None)


def _sum_by_event(source: Source, column: Field) -> Vector:
    values = np.nan_to_num(source.column(column)).astype(np.float64)
    if not source.catalogue.collections[column.collection].is_list:
        return values
    owners = np.repeat(np.arange(len(source)), np.diff(source.offsets(column.collection)))
    return np.bincount(owners, values, len(source)).astype(np.float64)
