"""The columns of a Parquet file."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError
from ...stored_files import StoredFile
from .baskets import corrupt
from .nested import FieldPath, Leaf, NestedStore, field_at

_LIST_LEVELS = (".list.element", ".list.item")


class _Bytes(io.RawIOBase):
    """Gives pyarrow a stored file, so that its failed requests are repeated."""

    def __init__(self, file: StoredFile) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        stop = self._file.size if size < 0 else self._position + size
        [content] = self._file.read([(self._position, stop)])
        self._position += len(content)
        return content


class _Table:
    """An open file. A column's last row group is kept if the next chunk begins in it."""

    def __init__(self, file: StoredFile) -> None:
        with _blaming_bytes():
            self.file = pq.ParquetFile(
                _Bytes(file), pre_buffer=False, page_checksum_verification=True
            )
        metadata = self.file.metadata
        sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self.edges = list(accumulate(sizes, initial=0))
        self._kept: dict[FieldPath, tuple[int, ak.Array]] = {}
        self._columns: dict[str, str] = {}
        for column in self.file.schema:
            plain = column.path
            for level in _LIST_LEVELS:
                plain = plain.replace(level, "")
            self._columns[plain] = column.path

    def fetch(self, path: FieldPath, start: int, stop: int) -> ak.Array:
        if start == stop:
            empty = pa.schema([self.file.schema_arrow.field(path[0])]).empty_table()
            return _field(empty, path)
        groups = range(bisect_right(self.edges, start) - 1, bisect_left(self.edges, stop))
        kept = self._kept.pop(path, None)
        pieces = []
        for group in groups:
            whole = kept[1] if kept and kept[0] == group else self._read(path, group)
            pieces.append(whole[max(start - self.edges[group], 0) : stop - self.edges[group]])
            if self.edges[group + 1] > stop:
                self._kept[path] = group, whole
        return pieces[0] if len(pieces) == 1 else ak.concatenate(pieces)

    def _read(self, path: FieldPath, group: int) -> ak.Array:
        column = self._columns.get(".".join(path), path[0])
        with _blaming_bytes():
            return _field(self.file.read_row_group(group, [column], use_threads=False), path)


def parquet_store(file: StoredFile) -> NestedStore:
    """Return the store of a Parquet file with flat columns, lists or nested records."""
    table = _Table(file)
    leaves = [
        leaf for field in table.file.schema_arrow for leaf in _leaves(field.type, (field.name,))
    ]
    return NestedStore(leaves, table.edges[-1], table.fetch)


def _field(table: pa.Table, path: FieldPath) -> ak.Array:
    # awkward's own metadata describe the whole table, and not these columns.
    return field_at(ak.from_arrow(table.replace_schema_metadata()), path)


def _leaves(arrow_type: Any, path: FieldPath, lists: tuple[int, ...] = ()) -> Iterator[Leaf]:
    arrow_type, types = getattr(arrow_type, "storage_type", arrow_type), pa.types
    if types.is_struct(arrow_type):
        for field in arrow_type:
            yield from _leaves(field.type, (*path, field.name), lists)
    elif isinstance(arrow_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        if types.is_map(arrow_type):
            yield Leaf(path, None)
        else:
            yield from _leaves(arrow_type.value_type, path, (*lists, len(path)))
    elif types.is_integer(arrow_type) or types.is_floating(arrow_type):
        yield Leaf(path, "int" if types.is_integer(arrow_type) else "float", lists)
    else:
        yield Leaf(path, "bool" if types.is_boolean(arrow_type) else None, lists)


@contextmanager
def _blaming_bytes() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise corrupt(" ".join(str(error).split())[:200]) from None
