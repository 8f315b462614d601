"""Writes a processor's results as one Parquet table, in the order of the files and their events."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..processors.base import RecordProcessor
from ..processors.errors import InputError
from ..processors.files import Chunk, EventFile
from ..processors.jagged import Vector, counts
from ..processors.jet_features import JetProcessor
from .executors import Execution
from .file_lists import refuse_repeats, split_tree
from .graphs import refuse_unreadable
from .processing import Source, opened, process
from .run_folder import single_output

Columns = Callable[[ak.Array], Mapping[str, Vector]]
"""Gives the columns of a flat array of objects."""
Shown = Callable[[EventFile, ak.Array], ak.Array]
"""Gives those objects of a file's events that may be written."""


def write_table(
    paths: Sequence[str],
    out: Path,
    processor: RecordProcessor,
    columns: Columns,
    execution: Execution,
    *,
    command: str,
    shown: Shown = lambda _, by_event: by_event,
) -> int:
    """Write a row for each object that the processor lists by event, and return their number."""
    sources = checked_sources(paths, out)
    with (
        single_output(out, command) as temporary,
        opened(execution, sources, processor.parts, processor.layout) as (pool, files),
    ):
        if isinstance(processor, JetProcessor):
            processor = processor.for_files(files.values())
        for file in files.values():
            processor.check(file)
        refuse_unreadable(execution, files.values())
        chunks = [
            chunk for each in sources for chunk in files[each].chunks(execution.fixed_chunk_size)
        ]
        given = {
            (path, files[path, tree].tree): name
            for name, (path, tree) in zip(paths, sources, strict=True)
        }
        tables = (
            _table(given[chunk.file.path, chunk.file.tree], chunk, shown(chunk.file, rows), columns)
            for chunk, rows in in_order(chunks, process(pool, processor, chunks))
        )
        return write_tables(temporary, tables)


def checked_sources(paths: Sequence[str], out: Path) -> list[Source]:
    """Return the files of the command line, or raise if they or ``--out`` do not suit a table."""
    sources = [source_of(name) for name in paths]
    _check_paths([path for path, _ in sources], out)
    listed = ((name, *source) for name, source in zip(paths, sources, strict=True))
    refuse_repeats(listed, os.path.realpath)  # A hard link gets rows under its own name.
    return sources


def write_tables(path: Path, tables: Iterator[pa.Table]) -> int:
    """Write one or more tables with the same columns as one file, and return its rows."""
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=["file"]) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return int(pq.read_metadata(path).num_rows)


def source_of(name: str) -> Source:
    """Return the path and the tree of a file on the command line, such as ``a.root:Events``."""
    path, tree = (name, None) if os.path.lexists(name) else split_tree(name)
    # A cluster's workers have another working directory.
    return path if "://" in path else str(Path(path).expanduser().absolute()), tree


def _check_paths(paths: Sequence[str], out: Path) -> None:
    if out.suffix.lower() not in {".parquet", ".pq"}:
        raise InputError(f"--out {out}: the name must end in .parquet.")
    if out.is_dir():
        raise InputError(f"--out {out}: this is a folder. Name a file.")
    if os.path.realpath(out) in map(os.path.realpath, paths):
        raise InputError(f"--out {out}: this is one of the inputs. Choose another name.")


def in_order(
    chunks: list[Chunk], results: Iterator[tuple[Chunk, ak.Array]]
) -> Iterator[tuple[Chunk, ak.Array]]:
    """Yield the chunks' rows in the order of the chunks, whatever order they arrive in."""
    place = attrgetter("file.path", "file.tree", "start")
    arrived: dict[object, ak.Array] = {}
    for chunk in chunks:
        while place(chunk) not in arrived:
            finished, rows = next(results)
            arrived[place(finished)] = rows
        yield chunk, arrived.pop(place(chunk))
    next(results, None)  # Lets the progress bar finish.


def _table(name: str, chunk: Chunk, by_event: ak.Array, columns: Columns) -> pa.Table:
    event = np.repeat(np.arange(chunk.start, chunk.stop), counts(by_event))
    return file_table(name, {"event": event, **columns(ak.flatten(by_event))})


def file_table(name: str, columns: Mapping[str, Vector]) -> pa.Table:
    """Return a table whose first column is the name of the file that holds each ``event``."""
    table = ak.Array({"file": ak.Array([name])[np.zeros_like(columns["event"])], **columns})
    # pyarrow's own conversion would import pandas, which takes as long as 10,000 events.
    return ak.to_arrow_table(table, extensionarray=False, string_to32=True)
