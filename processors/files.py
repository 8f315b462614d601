"""Checks event files, and runs a processor on their chunks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any

import awkward as ak
import numpy as np

from . import delphes, nanoaod, skim
from .base import RecordProcessor
from .bes3 import dst
from .branches import Branches
from .detector import Detector
from .layout import STOCK, Layout
from .readers import Reader, available_parts, branches_to_read, raw_source, read_columns, recognise
from .records import Columns, branch_part
from .trees import blaming, find_tree, open_file, tree_branches

_TREES = (delphes.TREE, skim.TREE, dst.TREE, nanoaod.TREE)
_GLANCE = 100
"""The events that show what a file's jets are made of."""
_SKIM_WEIGHT = "skimRescaleGenWeight"
"""PocketCoffea adds this branch to the files that it skims."""


@dataclass(frozen=True)
class EventFile:
    """A file that has been opened and has the branches for ``parts``."""

    path: str
    tree: str
    entries: int
    parts: tuple[str, ...]
    branches: tuple[str, ...]
    header: skim.SkimHeader | None
    generated: int | None = None
    """The events before any skimming, by NanoAOD's ``Runs`` tree."""
    detector: Detector = Detector()  # noqa: RUF009 - It is frozen.
    """That of its source, for a skim."""
    layout: Layout = STOCK
    generated_weights: float | None = None
    """The sum of the ``generated`` events' weights."""
    is_preselected: bool = False
    """Whether its branches show that another tool's skimming has removed events."""

    def chunks(self, size: int) -> list["Chunk"]:
        """Return even ranges of at most ``size`` entries; an empty file has one empty range."""
        edges = np.linspace(0, self.entries, max(ceil(self.entries / size), 1) + 1).astype(int)
        return [Chunk(self, int(start), int(stop)) for start, stop in pairwise(edges)]


@dataclass(frozen=True)
class Chunk:
    """A range of a file's entries."""

    file: EventFile
    start: int
    stop: int


def inspect(
    path: str,
    parts: Collection[str] | None,
    tree: str | None = None,
    layout: Layout = STOCK,
    *,
    keep: Collection[str] = (),
) -> EventFile:
    """Open a file and check that it can supply these parts.

    ``None`` asks for all that a skim would hold, with those branches of ``keep`` that it has.
    """
    with blaming(path):
        tree = find_tree(path, [tree] if tree else [*filter(None, [layout.ntuple.tree]), *_TREES])
        first = tree_branches(path, tree, stop=_GLANCE)
        reader = recognise(first, layout)
        header = skim.read_header(open_file(path)) if reader is skim else None
        if parts is None:
            parts = _all_parts(reader, first, layout, keep)
        elif header and parts:
            header.check_choices(layout)
        generated, generated_weights = _generated(path, header)
        return EventFile(
            path,
            tree,
            int(open_file(path)[tree].num_entries),
            tuple(parts),
            tuple(branches_to_read(first, parts, layout)),
            header,
            generated=generated,
            detector=header.detector if header else _detector(reader, first, layout),
            layout=layout,
            generated_weights=generated_weights,
            is_preselected=header.is_preselected if header else _SKIM_WEIGHT in first,
        )


def read_skim_header(path: str) -> skim.SkimHeader:
    """Return the header of the skim at this path."""
    with blaming(path):
        return skim.parse_header(open_file(path))


def read_file(file: EventFile) -> Columns:
    """Return the columns of a whole file."""
    return read_chunk(Chunk(file, 0, file.entries))


def read_chunk(chunk: Chunk) -> Columns:
    """Return the columns of all parts that the chunk's file was inspected for."""
    with blaming(chunk.file.path):
        return read_columns(_branches(chunk), chunk.file.parts, chunk.file.layout)


def process_chunk(processor: RecordProcessor, chunk: Chunk) -> ak.Array:
    """Return the processor's rows for one chunk."""
    with blaming(chunk.file.path):
        [[rows]] = processor.process(_branches(chunk)).values()
        return rows


def choices_of(chunk: Chunk) -> dict[str, Any]:
    """Return the section of the layout that the chunk is read by, for a skim's header."""
    with blaming(chunk.file.path):
        section = recognise(_branches(chunk), chunk.file.layout).SECTION
    return chunk.file.layout.model_dump(mode="json", include={section})


def _branches(chunk: Chunk) -> Branches:
    return tree_branches(chunk.file.path, chunk.file.tree, chunk.start, chunk.stop)


def _all_parts(
    reader: Reader, present: Collection[str], layout: Layout, keep: Collection[str]
) -> list[str]:
    parts = dict.fromkeys(["event", *available_parts(present, layout)])
    raw = [*keep, *(nanoaod.ALWAYS_KEPT if reader is nanoaod else ())]
    raw += skim.raw_branches(present) if reader is skim else []
    if "variations" in parts:
        raw = [name for name in raw if name != delphes.WEIGHTS]
    kept = [name for name in dict.fromkeys(raw) if raw_source(reader, name, present)]
    return [*parts, *map(branch_part, kept)]


def _generated(path: str, header: skim.SkimHeader | None) -> tuple[int | None, float | None]:
    if header:
        return header.generated, header.generated_weights
    runs = tree_branches(path, nanoaod.RUNS) if nanoaod.RUNS in open_file(path) else {}
    events, weights = (
        next((ak.sum(runs[name]).item() for name in names if name in runs), None)
        for names in (nanoaod.GENERATED, nanoaod.GENERATED_WEIGHTS)
    )
    return events and int(events), weights


def _detector(reader: Reader, first: Mapping[str, ak.Array], layout: Layout) -> Detector:
    kinds = {delphes.FORMAT: delphes.kind_of_jets, nanoaod.FORMAT: nanoaod.kind_of_jets}
    kind = kinds.get(reader.FORMAT)
    return Detector(reader.FORMAT, jets=kind(first, layout) if kind else "")
