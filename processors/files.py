"""Opens event files, checks them, and runs a processor on their chunks."""

import functools
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import awkward as ak
import numpy as np
import uproot
from coffea.nanoevents import BaseSchema, NanoEventsFactory

from . import skim
from .base import RecordProcessor
from .errors import InputError
from .paths import fingerprint
from .readers import READERS, available_parts, branches_to_read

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


def inspect(path: str, parts: Collection[str] | None, tree: str | None = None) -> EventFile:
    """Open a file and check that it can supply these parts; ``None`` asks for all that it has."""
    with blaming(path):
        file = _open(path, fingerprint(path))
        candidates = [tree] if tree else [reader.TREE for reader in READERS]
        name = next((name for name in candidates if name in file), None)
        if name is None:
            raise InputError(
                f"There is no tree named {' or '.join(candidates)}. "
                f"The file holds: {', '.join(file.keys(cycle=False)) or 'nothing'}."
            )
        present = set(file[name].keys(full_paths=False))
        if parts is None:
            parts = dict.fromkeys(["event", "jets", *available_parts(present)])
        branches = tuple(branches_to_read(present, parts))
        header = skim.read_header(file) if name == skim.TREE else None
        return EventFile(path, name, file[name].num_entries, tuple(parts), branches, header)


def read_skim_header(path: str) -> skim.SkimHeader:
    """Return the header of the skim at this path."""
    with blaming(path):
        return skim.read_header(_open(path, fingerprint(path)))


def load(chunk: Chunk) -> ak.Array:
    """Return a chunk as coffea events, whose branches are read when first used."""
    file = chunk.file
    wanted = set(file.branches)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found duplicate branch")
        factory = NanoEventsFactory.from_root(
            _open(file.path, fingerprint(file.path)),
            treepath=file.tree,
            entry_start=chunk.start,
            entry_stop=chunk.stop,
            schemaclass=BaseSchema,
            iteritems_options={"filter_branch": lambda branch: branch.name in wanted},
            mode="virtual",
        )
    return factory.events()


def process_chunk(processor: RecordProcessor, chunk: Chunk) -> ak.Array:
    """Return the processor's rows for one chunk."""
    with blaming(chunk.file.path):
        [[rows]] = processor.process(load(chunk)).values()
        return rows


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Put the file's name before the errors of reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except (OSError, uproot.DeserializationError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: the file is truncated or unreadable ({reason}).") from error


# Opening a stock Delphes tree takes as long as reading 5,000 of its events.
@functools.lru_cache(maxsize=4)
def _open(path: str, _fingerprint: str) -> uproot.ReadOnlyDirectory:
    try:
        return uproot.open({path: None}, array_cache=None)
    except ValueError as error:
        raise InputError("This is not a ROOT file.") from error
