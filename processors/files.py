"""Opens event files, checks them, and runs a processor on their chunks."""

import functools
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any

import awkward as ak
import numpy as np
import uproot

from . import delphes, skim
from .base import RecordProcessor
from .errors import InputError, UnreadableFileError
from .layout import STOCK, Layout
from .paths import fingerprint
from .readers import READERS, available_parts, branches_to_read, read_columns, recognise
from .records import Columns

uproot.ZLIB.library = "isal"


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
    path: str, parts: Collection[str] | None, tree: str | None = None, layout: Layout = STOCK
) -> EventFile:
    """Open a file and check that it can supply these parts; ``None`` asks for all that it has."""
    with blaming(path):
        found = open_tree(path, [tree] if tree else [reader.TREE for reader in READERS])
        present = set(found.keys(full_paths=False))
        is_skim = recognise(present) is skim
        if parts is None:
            needed = ["event", "jets"] if recognise(present) is delphes else ["event"]
            parts = dict.fromkeys([*needed, *available_parts(present)])
        branches = tuple(branches_to_read(present, parts))
        header = read_skim_header(path) if is_skim else None
        name = tree or found.name
        return EventFile(path, name, found.num_entries, tuple(parts), branches, header)


def open_tree(path: str, names: Collection[str]) -> Any:
    """Return the first of these trees that the file has."""
    file = _open(path, fingerprint(path))
    for name in names:
        if name in file:
            return file[name]
    raise UnreadableFileError(
        f"There is no tree named {' or '.join(names)}. "
        f"The file holds: {', '.join(file.keys(cycle=False)) or 'nothing'}."
    )


def read_skim_header(path: str) -> skim.SkimHeader:
    """Return the header of the skim at this path."""
    with blaming(path):
        return skim.read_header(_open(path, fingerprint(path)))


class ChunkBranches(Mapping[str, ak.Array]):
    """A chunk's branches, each read when first used.

    It stands in for coffea's events, which read a branch twice and interpret every branch of the
    tree first: that doubles the time for a stock Delphes file.
    """

    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self._tree = _open(chunk.file.path, fingerprint(chunk.file.path))[chunk.file.tree]
        self._read: dict[str, ak.Array] = {}
        self.metadata = {"filename": chunk.file.path}

    def __getitem__(self, name: str) -> ak.Array:
        if name not in self._read:
            entries = {"entry_start": self._chunk.start, "entry_stop": self._chunk.stop}
            self._read[name] = self._tree[name].array(**entries)
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._chunk.file.branches

    def __iter__(self) -> Iterator[str]:
        return iter(self._chunk.file.branches)

    def __len__(self) -> int:
        return len(self._chunk.file.branches)


def read_file(file: EventFile) -> Columns:
    """Return the columns of a whole file."""
    return read_chunk(Chunk(file, 0, file.entries))


def read_chunk(chunk: Chunk) -> Columns:
    """Return the columns of all parts that the chunk's file was inspected for."""
    with blaming(chunk.file.path):
        return read_columns(ChunkBranches(chunk), chunk.file.parts)


def process_chunk(processor: RecordProcessor, chunk: Chunk) -> ak.Array:
    """Return the processor's rows for one chunk."""
    with blaming(chunk.file.path):
        [[rows]] = processor.process(ChunkBranches(chunk)).values()
        return rows


def close_all() -> None:
    """Forget the files that this process keeps open."""
    _open.cache_clear()


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Put the file's name before the errors of reading it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except (OSError, uproot.DeserializationError) as error:
        reason = " ".join(str(error).split())[:200]
        message = f"{path}: the file is truncated or unreadable ({reason})."
        raise UnreadableFileError(message) from error


# Opening a stock Delphes tree takes as long as reading 5,000 of its events.
@functools.lru_cache(maxsize=4)
def _open(path: str, _fingerprint: str) -> uproot.ReadOnlyDirectory:
    try:
        return uproot.open({path: None}, array_cache=None)
    except ValueError as error:
        raise UnreadableFileError("This is not a ROOT file.") from error
