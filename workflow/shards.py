"""Regroups a processor's rows into shards by event identity.

Later stages stream these shards. Their content and order depend on the events alone, and not on
the executor, the chunk size or the order of the files.
"""

import hashlib
import math
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np

from ..processors.base import RecordProcessor
from ..processors.errors import InputError
from ..processors.files import Chunk, EventFile
from ..processors.identity import Purpose, draw_group
from ..processors.tasks import atomically
from .datasets import Dataset
from .executors import Pool
from .processing import process
from .progress import track

EVENTS_PER_SHARD = 100_000


@dataclass(frozen=True)
class Totals:
    """A dataset's events and sum of weights before any cut, and the entries in its files."""

    events: int
    sum_weights: float
    entries: int


def write_shards(
    pool: Pool,
    processor: RecordProcessor,
    datasets: Sequence[tuple[int, Dataset]],
    files: dict[str, EventFile],
    folder: Path,
) -> dict[str, Totals]:
    """Process the numbered datasets into shards, whose rows gain the field ``dataset``.

    The processor's rows need an ``identity`` and a ``weight``. Finished chunks are not redone.
    """
    number_of = {path: number for number, dataset in datasets for path, _ in dataset.files}
    chunks = [
        chunk for path in number_of for chunk in files[path].chunks(pool.execution.chunk_size)
    ]
    pending = [chunk for chunk in chunks if not _chunk_path(folder, chunk).exists()]
    for chunk, rows in process(pool, processor, pending):
        if not np.isfinite(ak.to_numpy(rows["weight"])).all():
            raise InputError(f"{chunk.file.path}: an event's weight is NaN or infinite.")
        number = np.full(len(rows), number_of[chunk.file.path], np.int32)
        _write(ak.with_field(rows, number, "dataset"), _chunk_path(folder, chunk))

    totals = {dataset.name: _totals(dataset, files, chunks, folder) for _, dataset in datasets}
    shards = math.ceil(sum(each.entries for each in totals.values()) / EVENTS_PER_SHARD)
    _regroup([_chunk_path(folder, chunk) for chunk in chunks], shards, folder)
    shutil.rmtree(folder / "chunks", ignore_errors=True)
    return totals


def shard_paths(folder: Path) -> list[Path]:
    """Return the shards in a folder, in order."""
    return sorted(folder.glob("shard-*.parquet"))


def _chunk_path(folder: Path, chunk: Chunk) -> Path:
    name = hashlib.sha256(chunk.file.path.encode()).hexdigest()[:16]
    return folder / "chunks" / f"{name}-{chunk.start}-{chunk.stop}.parquet"


def _write(rows: ak.Array, path: Path) -> None:
    with atomically(path) as temporary:
        ak.to_parquet(rows, temporary, extensionarray=False, compression="lz4")


def _totals(
    dataset: Dataset, files: dict[str, EventFile], chunks: list[Chunk], folder: Path
) -> Totals:
    own = {path: files[path] for path, _ in dataset.files}
    weights = [file.header.sum_weights for file in own.values() if file.header]
    for chunk in chunks:
        if chunk.file.path in own and chunk.file.header is None:
            stored = ak.from_parquet(_chunk_path(folder, chunk), columns="weight")
            weights.append(math.fsum(ak.to_numpy(stored["weight"])))
    totals = Totals(
        events=sum(file.header.events if file.header else file.entries for file in own.values()),
        sum_weights=math.fsum(weights),
        entries=sum(file.entries for file in own.values()),
    )
    if totals.sum_weights <= 0:
        raise InputError(
            f"Dataset {dataset.name!r} has {totals.events} events with a sum of weights of "
            f"{totals.sum_weights:g}, so it cannot be normalised."
        )
    return totals


def _regroup(chunk_paths: list[Path], shards: int, folder: Path) -> None:
    pieces = folder / "chunks" / "pieces"
    shutil.rmtree(pieces, ignore_errors=True)
    with track("sorting events", 2 * shards) as advance:
        for batch, rows in enumerate(_batched(map(ak.from_parquet, chunk_paths))):
            shard_of = draw_group(ak.to_numpy(rows["identity"]), shards, Purpose.SHARD)
            for shard in range(shards):
                _write(rows[shard_of == shard], pieces / str(shard) / f"{batch:06d}.parquet")
            advance(len(rows) / EVENTS_PER_SHARD)
        for shard in range(shards):
            rows = ak.concatenate(
                [ak.from_parquet(p) for p in sorted((pieces / str(shard)).iterdir())]
            )
            order = np.lexsort([ak.to_numpy(rows[key]) for key in ("dataset", "identity")])
            _write(rows[order], folder / f"shard-{shard:05d}.parquet")
            advance(1)


def _batched(chunks: Iterable[ak.Array]) -> Iterator[ak.Array]:
    held: list[ak.Array] = []
    for rows in filter(len, chunks):
        held.append(rows)
        if sum(map(len, held)) >= 2 * EVENTS_PER_SHARD:
            yield ak.concatenate(held)
            held = []
    if held:
        yield ak.concatenate(held)
