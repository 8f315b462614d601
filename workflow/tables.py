"""Writes a processor's results as one Parquet table, in the order of the files and their events."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..processors.base import RecordProcessor
from ..processors.errors import InputError
from ..processors.files import Chunk
from ..processors.jagged import Vector, counts
from .executors import Execution
from .graphs import refuse_unreadable
from .processing import opened, process
from .run_folder import single_output

Columns = Callable[[ak.Array], Mapping[str, Vector]]
"""Gives the columns of a flat array of objects."""


def write_table(
    paths: Sequence[str],
    out: Path,
    processor: RecordProcessor,
    columns: Columns,
    execution: Execution,
) -> int:
    """Write a row for each object that the processor lists by event, and return their number."""
    _check_paths(paths, out)
    # A cluster's workers have another working directory.
    given = {
        path if "://" in path else str(Path(path).expanduser().absolute()): path for path in paths
    }
    sources = [(path, None) for path in given]
    with (
        single_output(out) as temporary,
        opened(execution, sources, processor.parts, processor.layout) as (pool, files),
    ):
        for file in files.values():
            processor.check(file)
        refuse_unreadable(execution, files.values())
        chunks = [chunk for each in sources for chunk in files[each].chunks(execution.chunk_size)]
        results = _in_order(chunks, process(pool, processor, chunks))
        tables = (
            _table(given[chunk.file.path], chunk, by_event, columns) for chunk, by_event in results
        )
        first = next(tables)
        with pq.ParquetWriter(temporary, first.schema, use_dictionary=["file"]) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        return int(pq.read_metadata(temporary).num_rows)


def _check_paths(paths: Sequence[str], out: Path) -> None:
    if out.suffix.lower() not in {".parquet", ".pq"}:
        raise InputError(f"--out {out}: the name must end in .parquet.")
    if out.is_dir():
        raise InputError(f"--out {out}: this is a folder. Name a file.")
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is listed twice.")
        seen.add(real)
    if os.path.realpath(out) in seen:
        raise InputError(f"--out {out}: this is one of the inputs. Choose another name.")


def _in_order(
    chunks: list[Chunk], results: Iterator[tuple[Chunk, ak.Array]]
) -> Iterator[tuple[Chunk, ak.Array]]:
    arrived: dict[tuple[str, int], ak.Array] = {}
    for chunk in chunks:
        while (chunk.file.path, chunk.start) not in arrived:
            finished, rows = next(results)
            arrived[finished.file.path, finished.start] = rows
        yield chunk, arrived.pop((chunk.file.path, chunk.start))
    next(results, None)  # Lets the progress bar finish.


def _table(name: str, chunk: Chunk, by_event: ak.Array, columns: Columns) -> pa.Table:
    event = np.repeat(np.arange(chunk.start, chunk.stop), counts(by_event))
    place = {"file": ak.Array([name])[np.zeros_like(event)], "event": event}
    table = ak.Array({**place, **columns(ak.flatten(by_event))})
    # pyarrow's own conversion would import pandas, which takes as long as 10,000 events.
    return ak.to_arrow_table(table, extensionarray=False, string_to32=True)
