"""Evaluates terms for some events of a chunk, and each table only once."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..jagged import Vector
from .catalogue import Source
from .formula import PlacedError
from .graph import lists
from .graph.nodes import Domain, Node, Table
from .graph.shared import ExpressionError
from .machine.arguments import DTYPES, Array
from .machine.kernels import kernel_for, outputs
from .term import Call, Term, Values, number_of

MOST_LISTED = 100_000_000
"""The most combinations of one chunk that may be held in memory."""


class _Rows(NamedTuple):
    """The arrays of a table. Offsets and the values of events are indexed by the chunk's entry."""

    offsets: Vector | None
    values: list[Vector]
    valid: list[Vector | None]
    length: int
    """The number of items, if it is a list."""


class Frame:
    """Some events of a chunk. It keeps what it computes, and uses what its parent has computed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.entries: Vector = _read_only(np.arange(len(source), dtype=np.int64))
        """The events' places in the chunk, in rising order."""
        self.is_tolerant = False
        self.notes: dict[object, Any] = {}
        """What a Python function keeps for these events."""
        self.chunk_notes: dict[object, Any] = {}
        """What is kept for all frames of the chunk."""
        self.tolerated: set[str] = set()
        """The corrections and factors that a tolerant frame of the chunk has found unknown."""
        self._chunk_length = len(source)
        self._tables: dict[Table, _Rows] = {}
        self._inherited: tuple[dict[Table, _Rows], ...] = ()
        self._file: dict[Table, _Rows] = {}
        self._values: dict[Node, Values] = {}
        self._tolerant: Frame | None = None

    def __len__(self) -> int:
        return len(self.entries)

    def where(self, mask: Vector) -> "Frame":
        """Return the events for which the mask is true. Later terms are computed only for them."""
        if mask.dtype != bool or mask.shape != self.entries.shape:
            raise ValueError("A mask needs one truth value for each event of the frame.")
        if mask.all():
            return self
        return self._child(self.entries.compress(mask), is_tolerant=self.is_tolerant)

    def tolerant(self) -> "Frame":
        """Return the same events, for which a correction outside its range is missing."""
        if self.is_tolerant:
            return self
        self._tolerant = self._tolerant or self._child(self.entries, is_tolerant=True)
        return self._tolerant

    def _child(self, entries: Vector, *, is_tolerant: bool) -> "Frame":
        child = object.__new__(Frame)
        vars(child).update(
            vars(self),
            entries=_read_only(entries),
            is_tolerant=is_tolerant,
            notes={},
            _tables={},
            _inherited=(self._tables, *self._inherited),
            _values={},
            _tolerant=None,
        )
        return child

    def evaluate(self, term: Term) -> Values:
        """Return the values of a term that gives numbers."""
        try:
            return self._evaluate(number_of(term))
        except ExpressionError as error:
            if term.formula is None:
                raise
            raise PlacedError(str(error), term.formula.place) from None

    def evaluate_all(self, terms: Sequence[Term]) -> list[Values]:
        """Return the values of several terms."""
        return [self.evaluate(term) for term in terms]

    def _evaluate(self, node: Node) -> Values:
        if node not in self._values:
            values, offsets, valid = self._list(node) if node.domain else self._single(node)
            if values.dtype.kind != "f":
                values = values.astype(DTYPES[node.kind], copy=False)
            self._values[node] = Values(
                _read_only(values),
                None if offsets is None else _read_only(offsets),
                None if valid is None or valid.all() else _read_only(valid),
            )
        return self._values[node]

    @property
    def _is_whole(self) -> bool:
        return len(self.entries) == self._chunk_length

    def _single(self, node: Node) -> Values:
        table, column = node.detail if node.operation == "load" else (node.table, 0)
        rows = self._rows(table)
        values, valid = rows.values[column], rows.valid[column]
        if self._is_whole:
            return Values(values, None, valid)
        return Values(values[self.entries], None, None if valid is None else valid[self.entries])

    def _list(self, node: Node) -> Values:
        if self._is_whole:
            table, column = node.detail if node.operation == "load" else (node.table, 0)
            rows = self._rows(table)
            return Values(rows.values[column], rows.offsets, rows.valid[column])
        # An ancestor's list would have other events' items in between.
        rows = self._tables.get(node.table) or self._run(node.table)
        assert rows.offsets is not None
        return Values(
            rows.values[0], np.append(rows.offsets[self.entries], rows.length), rows.valid[0]
        )

    def _rows(self, table: Table) -> _Rows:
        if table.operation in ("lengths", "column"):
            if table not in self._file:
                self._file[table] = self._read(table)
            return self._file[table]
        for tables in (self._tables, *self._inherited):
            if table in tables:
                return tables[table]
        self._tables[table] = self._call(table) if table.operation == "call" else self._run(table)
        return self._tables[table]

    def _read(self, table: Table) -> _Rows:
        """Read from the file, and check all that keeps a kernel within its arrays."""
        field, length = table.detail, self._chunk_length
        if table.operation == "lengths":
            offsets = np.ascontiguousarray(self.source.offsets(field.collection), np.int64)
            if len(offsets) != length + 1 or offsets[0] or (offsets[1:] < offsets[:-1]).any():
                raise InputError(f"The lengths of {field.collection} are damaged in this file.")
            return _Rows(offsets, [], [], int(offsets[-1]))
        rows = self._rows(table.domain.rule) if table.domain else _Rows(None, [], [], length)
        values = self.source.column(field)
        if values.shape != (rows.length,):
            raise InputError(
                f"{field.collection}.{field.name} has {values.size} values where {rows.length} "
                "are expected, so it does not belong with the other fields of its collection."
            )
        is_native = values.dtype.isnative and values.dtype.char in "?bBhHiIlLqQfd"
        dtype = (
            values.dtype if is_native else DTYPES["float" if values.dtype.kind == "f" else "int"]
        )
        return _Rows(rows.offsets, [np.ascontiguousarray(values, dtype)], [None], rows.length)

    def _dtype_of(self, column: Table) -> np.dtype[Any]:
        return self._rows(column).values[0].dtype

    def _capacity(self, domain: Domain) -> int:
        """Return a number of items that the frame's events do not exceed."""
        if domain.operation == "rows":
            return self._rows(domain.rule).length
        length = int(self._evaluate(lists.count(domain)).values.sum())
        if length > MOST_LISTED:
            raise ExpressionError(
                f"This lists more than {MOST_LISTED:,} combinations in one chunk of events. Select "
                "fewer, reduce them with best(), min() or any(), or lower --chunk-size."
            )
        return length

    def _run(self, table: Table) -> _Rows:
        kernel = kernel_for(table, self._dtype_of)
        offsets, length = None, self._chunk_length
        if table.domain and table.operation in ("collect", "sort"):
            offsets, length = np.empty(length + 1, np.int64), self._capacity(table.domain)
            offsets[0] = 0
        columns = outputs(table)
        values = [np.empty(length, DTYPES[kind]) for kind, _ in columns]
        valid = [np.empty(length, bool) if may_miss else None for _, may_miss in columns]
        result = _Rows(offsets, values, valid, length)
        arguments = [self.entries.ctypes.data, len(self.entries)]
        for slot in kernel.slots:
            if isinstance(slot, Array):
                rows = result if slot.table is table else self._rows(slot.table)
                arguments.append(_address(rows, slot))
            else:
                arguments.append(slot)
        length = kernel.function(struct.pack(f"{len(arguments)}Q", *arguments))
        if length < 0:
            raise ExpressionError(kernel.refusals[-1 - length])
        if offsets is None:
            return result
        valid = [None if flags is None else flags[:length] for flags in valid]
        return _Rows(offsets, [column[:length] for column in values], valid, length)

    def _call(self, table: Table) -> _Rows:
        call, offsets, length = Call(*table.detail), None, len(self)
        if table.domain:
            lengths = self._evaluate(lists.count(table.domain)).values
            offsets = np.concatenate([[0], np.cumsum(self._by_entry(lengths))], dtype=np.int64)
            length = int(offsets[-1])
        result = call.function(self, *map(self._evaluate, table.values))
        values, _, valid = result if isinstance(result, Values) else (result, None, None)
        values = np.ascontiguousarray(values, DTYPES[call.kind])
        if values.shape != (length,) or (valid is not None and not call.may_miss):
            raise ValueError(f"{call.name} must return {length} values, not {values.shape}.")
        if call.may_miss:
            valid = np.ones(length, bool) if valid is None else np.ascontiguousarray(valid, bool)
            values = np.where(valid.reshape(length), values, values.dtype.type(0))
        if table.domain:
            return _Rows(offsets, [values], [valid], length)
        return _Rows(
            None, [self._by_entry(values)], [valid if valid is None else self._by_entry(valid)], 0
        )

    def _by_entry(self, values: Vector) -> Vector:
        """Return the frame's values at their places in the chunk, with zeros in between."""
        if self._is_whole:
            return values
        spread = np.zeros(self._chunk_length, values.dtype)
        spread[self.entries] = values
        return spread


def _address(rows: _Rows, array: Array) -> int:
    chosen = rows.offsets if array.part == "offsets" else getattr(rows, array.part)[array.column]
    assert chosen is not None
    return int(chosen.ctypes.data)


def _read_only(array: Vector) -> Vector:
    view = array.view()
    view.flags.writeable = False
    return view
