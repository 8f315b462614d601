"""Regroups rows into shards by event identity, in bounded memory.

The shards' content and order depend on the events alone, and not on the executor, the chunk size
or the order of the files.
"""

import io
import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa

from ..processors.identity import Purpose, draw_group
from ..processors.tasks import Advance, atomically, write_atomically
from .progress import track

Arrange = Callable[[ak.Array], ak.Array]
"""Puts the rows of a shard into their final order."""
EVENTS_PER_SHARD = 100_000
_FAN_OUT = 32
"""A pass splits the rows at most this many ways, or its pieces would be too many and too small."""


def shard_paths(folder: Path) -> list[Path]:
    """Return the shards in a folder, in order."""
    return sorted(folder.glob("shard-*.parquet"))


def encode_rows(rows: ak.Array) -> bytes:
    """Return rows as an Arrow file, which takes a thirtieth of Parquet's time."""
    table = ak.to_arrow_table(rows, extensionarray=False)
    with pa.ipc.new_file(content := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return content.getvalue()


def write_rows(rows: ak.Array, path: Path) -> None:
    """Store rows until they are regrouped."""
    write_atomically(path, encode_rows(rows))


def read_rows(path: Path) -> ak.Array:
    """Return what :func:`write_rows` stored."""
    return ak.from_arrow(pa.ipc.open_file(path.read_bytes()).read_all())


def regroup(paths: Sequence[Path], events: int, folder: Path, arrange: Arrange) -> None:
    """Write the rows of these files as shards, which hold all rows of an identity."""
    shards, pieces = max(math.ceil(events / EVENTS_PER_SHARD), 1), folder / "pieces"
    shutil.rmtree(pieces, ignore_errors=True)
    for stale in shard_paths(folder):  # An interrupted attempt may have read more events.
        stale.unlink()
    with track("sorting events", shards) as advance:
        _Sorter(shards, folder, arrange, advance).sort(paths, range(shards), pieces)
    shutil.rmtree(pieces, ignore_errors=True)


@dataclass
class _Sorter:
    shards: int
    folder: Path
    arrange: Arrange
    advance: Advance

    def sort(self, paths: Sequence[Path], shards: range, pieces: Path) -> None:
        """Split the rows of these shards into smaller ranges of shards, until each is one."""
        if len(shards) == 1:
            self._write_shard(ak.concatenate([read_rows(each) for each in paths]), shards[0])
            return
        ways = math.ceil(len(shards) ** (1 / math.ceil(math.log(len(shards), _FAN_OUT))))
        edges = np.linspace(shards.start, shards.stop, ways + 1).astype(int).tolist()
        for batch, rows in enumerate(_batched(map(read_rows, paths))):
            shard_of = draw_group(ak.to_numpy(rows["identity"]), self.shards, Purpose.SHARD)
            for first, stop in pairwise(edges):
                own = rows[(shard_of >= first) & (shard_of < stop)]
                write_rows(own, pieces / str(first) / f"{batch:09d}.arrow")
        for first, stop in pairwise(edges):
            own_pieces = pieces / str(first)
            self.sort(sorted(own_pieces.iterdir()), range(first, stop), own_pieces)
            shutil.rmtree(own_pieces)

    def _write_shard(self, rows: ak.Array, shard: int) -> None:
        with atomically(self.folder / f"shard-{shard:06d}.parquet") as temporary:
            ak.to_parquet(self.arrange(rows), temporary, extensionarray=False, compression="lz4")
        self.advance(1)


def _batched(chunks: Iterable[ak.Array]) -> Iterator[ak.Array]:
    held: list[ak.Array] = []
    for rows in chunks:
        if sum(map(len, held)) >= EVENTS_PER_SHARD:
            yield ak.concatenate(held)
            held = []
        held.append(rows)
    yield ak.concatenate(held)
