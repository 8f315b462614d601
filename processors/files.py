"""Checks event files, and runs a processor on their chunks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil
from typing import TYPE_CHECKING, Any, cast

import awkward as ak
import numpy as np

from . import delphes, nanoaod, skim
from .bes3 import dst
from .branches import Branches, branches_of
from .detector import Detector
from .errors import InputError, UnreachableFileError
from .jet_radius import RADIUS_SETTING, JetRadius, measure_radius
from .layout import STOCK, Layout
from .readers import Reader, available_parts, branches_to_read, raw_source, read_columns, recognise
from .records import Columns, branch_part, to_records
from .trees import blaming, find_tree, open_file, tree_branches

if TYPE_CHECKING:  # coffea is slow to import.
    from .base import RecordProcessor

_TREES = (delphes.TREE, skim.TREE, dst.TREE, nanoaod.TREE)
GLANCE = 200
"""The events that show what a file's jets are made of, and how wide they are."""
SKIM_WEIGHT = "skimRescaleGenWeight"
"""PocketCoffea adds this branch to the files that it skims."""
_RADIUS = "rarefind_jet_radius"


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
    jet_radius: JetRadius = JetRadius()  # noqa: RUF009 - It is frozen.
    """It is measured only if the jets were asked for by name, and the file does not record it."""
    unidentified: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """For a declared search: by object, the steps of its identification that the file lacks."""

    def chunks(self, size: int) -> list["Chunk"]:
        """Return even ranges of at most ``size`` entries; an empty file has one empty range."""
        return Chunk(self, 0, self.entries).split(size)


@dataclass(frozen=True)
class Chunk:
    """A range of a file's entries."""

    file: EventFile
    start: int
    stop: int

    @property
    def entries(self) -> int:
        """How many there are."""
        return self.stop - self.start

    def split(self, size: int) -> list["Chunk"]:
        """Return even parts of at most ``size`` entries, or itself if it is empty."""
        parts = max(ceil(self.entries / size), 1)
        edges = np.linspace(self.start, self.stop, parts + 1).astype(int).tolist()
        return [Chunk(self.file, start, stop) for start, stop in pairwise(edges)]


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
        first = tree_branches(path, tree, stop=GLANCE)
        reader = recognise(first, layout)
        header = skim.read_header(open_file(path)) if reader is skim else None
        needs_radius = "jets" in (parts or ())
        if parts is None:
            parts = _all_parts(reader, first, layout, keep)
        elif header and parts:
            header.check_choices(layout)
        generated, generated_weights = generated_in(path, header)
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
            is_preselected=header.is_preselected if header else SKIM_WEIGHT in first,
            jet_radius=_jet_radius(reader, header, first if needs_radius else None, layout),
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


def process_chunk(processor: "RecordProcessor", chunk: Chunk) -> ak.Array:
    """Return the processor's rows for one chunk."""
    with blaming(chunk.file.path):
        [[rows]] = processor.process(_branches(chunk)).values()
        return rows


def jet_radius_of(events: ak.Array, layout: Layout) -> JetRadius:
    """Return that of the events' file, which coffea's ``Runner`` names and its graphs do not."""
    if radius := events.metadata.get(_RADIUS):
        return cast("JetRadius", radius)
    if {"filename", "treename"} <= events.metadata.keys():
        path, tree = str(events.metadata["filename"]), events.metadata["treename"]
        try:
            with blaming(path):
                first = tree_branches(path, find_tree(path, [tree]), stop=GLANCE)
                reader = recognise(first, layout)
                branches_to_read(first, ["jets"], layout)
                header = skim.read_header(open_file(path)) if reader is skim else None
                return _jet_radius(reader, header, first, layout)
        except UnreachableFileError:
            raise
        except InputError:
            pass  # The events need not be a ROOT file's as it is stored.
    return _jet_radius(recognise(branches_of(events), layout), None, None, layout)


def choices_of(chunk: Chunk) -> dict[str, Any]:
    """Return the section of the layout that the chunk is read by, for a skim's header."""
    with blaming(chunk.file.path):
        section = recognise(_branches(chunk), chunk.file.layout).SECTION
    return chunk.file.layout.model_dump(mode="json", include={section})


def _branches(chunk: Chunk) -> Branches:
    branches = tree_branches(chunk.file.path, chunk.file.tree, chunk.start, chunk.stop)
    branches.metadata[_RADIUS] = chunk.file.jet_radius
    return branches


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


def generated_in(path: str, header: skim.SkimHeader | None) -> tuple[int | None, float | None]:
    """Return the events that were generated for a ROOT file, and their weights, if it says."""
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


def _jet_radius(
    reader: Reader,
    header: skim.SkimHeader | None,
    first: Mapping[str, ak.Array] | None,
    layout: Layout,
) -> JetRadius:
    recorded = recorded_radius(reader.FORMAT, header, layout)
    if recorded.recorded:
        return recorded
    if first is None:
        return JetRadius.recorded_as(layout.jet_radius) if layout.jet_radius else JetRadius()
    measured = measure_radius(to_records(reader.read(first, ["jets"], layout))["jets"])
    if not layout.jet_radius:
        return measured
    measured.check(layout.jet_radius, RADIUS_SETTING)
    return JetRadius.recorded_as(layout.jet_radius)


def recorded_radius(format_name: str, header: skim.SkimHeader | None, layout: Layout) -> JetRadius:
    """Return the radius that a file records, which the config must not contradict, or else any."""
    radius = layout.nanoaod.jet_radius if format_name == nanoaod.FORMAT else None
    radius = radius or (header.jet_radius if header else None)
    recorded = JetRadius.recorded_as(radius) if radius else JetRadius()
    if layout.jet_radius:
        recorded.check(layout.jet_radius, RADIUS_SETTING)
    return recorded
