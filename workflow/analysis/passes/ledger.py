"""What a pass has read of a dataset so far, from which an interrupted run goes on."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple

from ....processors.files import Chunk, EventFile
from ....processors.tasks import write_atomically
from ...totals import ChunkSums
from .steps import Result


class Codec(NamedTuple, Generic[Result]):
    """How a result is stored."""

    encode: Callable[[Result], bytes]
    decode: Callable[[bytes], Result]


class Read(NamedTuple):
    """A range of a file's entries that has been added."""

    start: int
    stop: int
    sums: ChunkSums


@dataclass
class Ledger(Generic[Result]):
    """The sum of some chunks' results, and which chunks those are."""

    result: Result | None = None
    read: dict[str, list[Read]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, codec: Codec[Result]) -> "Ledger[Result]":
        """Return what was saved, or an empty ledger."""
        if not path.exists():
            return cls()
        index, _, result = path.read_bytes().partition(b"\n")
        read = {
            key: [Read(start, stop, ChunkSums(*sums)) for start, stop, sums in ranges]
            for key, ranges in json.loads(index).items()
        }
        return cls(codec.decode(result), read)

    def save(self, path: Path, codec: Codec[Result]) -> None:
        """Store the sum and its chunks in one file, so that they cannot disagree."""
        if self.result is not None:
            write_atomically(
                path, json.dumps(self.read).encode() + b"\n" + codec.encode(self.result)
            )

    def add(self, other: "Ledger[Result]") -> None:
        """Take over the chunks of another ledger."""
        if self.result is None:
            self.result = other.result
        else:
            self.result += other.result
        for key, ranges in other.read.items():
            self.read.setdefault(key, []).extend(ranges)

    def chunks(self, file: EventFile) -> list[tuple[Chunk, ChunkSums]]:
        """Return what has been read of a file, in its order."""
        ranges = sorted(self.read.get(file_key(file), ()))
        return [(Chunk(file, start, stop), sums) for start, stop, sums in ranges]

    def unread(self, wanted: Chunk) -> Iterator[Chunk]:
        """Yield the parts of a range that are missing, whatever size the earlier chunks had."""
        read, start = self.chunks(wanted.file), wanted.start
        for chunk, _ in read:
            if wanted.start <= chunk.start < wanted.stop:
                if start < chunk.start:
                    yield Chunk(wanted.file, start, chunk.start)
                start = chunk.stop
        if start < wanted.stop or not (read or wanted.stop):  # An empty file is read once too.
            yield Chunk(wanted.file, start, wanted.stop)


def file_key(file: EventFile) -> str:
    """Return a short name for a file and its tree."""
    return name_key(f"{file.path}:{file.tree}")


def name_key(name: str) -> str:
    """Return a file name that stands for any text."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]
