"""The loop over events that fills a table.

Arrays with a row for each event, offsets among them, are as long as the chunk, and a kernel
touches only its own entries. So what was computed for many events serves any part of them as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Kind
from ..graph.nodes import Table
from .arguments import Arguments, Array
from .code import TYPES, ZEROS, Code, Variable
from .compiler import Function, compiled
from .instructions import instruction
from .writer import Number, Writer

_FOLDS = {"sum": "add", "prod": "multiply", "any": "or", "all": "and", "min": "min", "max": "max"}
_ONES = {"bool": "true", "int": "1", "float": "1.0"}


@dataclass(frozen=True)
class Kernel:
    """A compiled loop. It returns the number of rows that it has listed, or a negative refusal."""

    function: Function
    slots: list[Array | int]
    dtypes: dict[Table, np.dtype[Any]]
    refusals: list[str]


def outputs(table: Table) -> list[tuple[Kind, bool]]:
    """Return the kind of each of a table's columns, and whether it may have missing values."""
    if table.operation in ("collect", "sort"):
        return [(node.kind, node.may_miss) for node in table.values]
    kind = "int" if table.operation == "best" else table.values[0].kind
    return [(kind, table.operation in ("min", "max", "best"))]


def kernel_for(table: Table, dtype_of: Callable[[Table], np.dtype[Any]]) -> Kernel:
    """Return the kernel of a table, for a file whose columns have these types."""
    for kernel in table.kernels:
        if all(dtype_of(column) == dtype for column, dtype in kernel.dtypes.items()):
            known: Kernel = kernel
            return known
    code = Code()
    arguments = Arguments(code, dtype_of)
    rows = code.variable("i64")
    with code.loop("0", arguments.length) as position:
        loop = _EventLoop(table, code, arguments, code.load("i64", arguments.entries, position))
        if table.operation not in ("collect", "sort"):
            loop.reduce()
        elif table.domain:
            loop.collect(rows)
        else:
            loop.write(loop.event, loop.writer.numbers(table.values))
    code.leave(code.get(rows))
    kernel = Kernel(compiled(code.text()), arguments.slots, arguments.dtypes, loop.writer.refusals)
    table.kernels.append(kernel)
    return kernel


class _EventLoop:
    """Writes what a kernel does in one event."""

    def __init__(self, table: Table, code: Code, arguments: Arguments, event: str) -> None:
        self._table, self._code, self._arguments, self.event = table, code, arguments, event
        self.writer = Writer(code, arguments, event)

    def write(self, row: str, numbers: list[Number]) -> None:
        """Fill a row, with zero in the place of a missing value."""
        code, table = self._code, self._table
        for column, (kind, may_miss) in enumerate(outputs(table)):
            type_, (value, valid, _) = TYPES[kind], numbers[column]
            if may_miss:
                value = code.select(valid, type_, value, ZEROS[type_])
                code.store("i1", self._arguments.array(Array(table, "valid", column)), row, valid)
            code.store(type_, self._arguments.array(Array(table, "values", column)), row, value)

    def collect(self, rows: Variable) -> None:
        """Append the items that pass. One that fails is overwritten, which saves a branch."""
        code, table = self._code, self._table
        assert table.domain
        offsets, start = self._arguments.array(Array(table, "offsets")), code.get(rows)
        with self.writer.items(table.domain) as item:
            row = code.get(rows)
            self.write(row, [self.writer.number(node, item) for node in table.values])
            passes = self.writer.number(table.detail, item).value if table.detail else "true"
            code.set(rows, code.let(f"add i64 {row}, {code.let(f'zext i1 {passes} to i64')}"))
        code.store("i64", offsets, self.event, start)
        code.store("i64", offsets, code.let(f"add i64 {self.event}, 1"), code.get(rows))
        if table.operation == "sort":
            self._sort(start, code.get(rows))

    def reduce(self) -> None:
        """Fold the items that are not missing into one value."""
        code, table, operation = self._code, self._table, self._table.operation
        [node], kind = table.values, table.values[0].kind
        assert table.domain
        result = code.variable(TYPES[kind], _ONES[kind] if operation in ("prod", "all") else None)
        place, is_empty = code.variable("i64"), code.variable("i1", "true")
        with self.writer.items(table.domain) as item:
            value, valid, _ = self.writer.number(node, item)
            if operation == "best":
                is_less = instruction(code, "<", kind, value, code.get(result))
                valid = code.all(valid, code.let(f"or i1 {is_less}, {code.get(is_empty)}"))
                code.set(place, item.value, test=valid)
            else:
                folded = instruction(code, _FOLDS[operation], kind, code.get(result), value)
                is_first = code.get(is_empty) if operation in ("min", "max") else "false"
                value = code.select(is_first, TYPES[kind], value, folded)
            code.set(result, value, test=valid)
            code.set(is_empty, "false", test=valid)
        has_items = code.let(f"xor i1 {code.get(is_empty)}, true")
        self.write(
            self.event, [Number(code.get(place if operation == "best" else result), has_items)]
        )

    def _sort(self, start: str, stop: str) -> None:
        """Order the event's rows by key and then by place, with Shell's method."""
        code = self._code
        gap = code.variable("i64", "1")
        third = code.let(f"sdiv i64 {code.let(f'sub i64 {stop}, {start}')}, 3")
        with code.repeat(lambda: code.let(f"icmp slt i64 {code.get(gap)}, {third}")):
            code.set(gap, code.let(f"add i64 {code.let(f'mul i64 {code.get(gap)}, 3')}, 1"))
        with code.repeat(lambda: code.let(f"icmp sgt i64 {code.get(gap)}, 0")):
            step = code.get(gap)
            first = code.let(f"add i64 {start}, {step}")
            with code.loop(first, stop) as row:
                self._insert(row, first, step)
            code.set(gap, code.let(f"sdiv i64 {step}, 3"))

    def _insert(self, row: str, first: str, step: str) -> None:
        """Move a row down by steps, for as long as it belongs before the one that it meets."""
        code, kind = self._code, self._table.values[1].kind

        def read(at: str) -> list[Number]:
            return [
                Number(self._arguments.element(Array(self._table, "values", column), at, node.kind))
                for column, node in enumerate(self._table.values)
            ]

        place, key = moved = read(row)
        current = code.variable("i64", row)
        with code.repeat(lambda: code.let(f"icmp sge i64 {code.get(current)}, {first}")):
            upper = code.get(current)
            lower = code.let(f"sub i64 {upper}, {step}")
            other_place, other_key = other = read(lower)
            goes_first = code.select(
                instruction(code, "==", kind, key.value, other_key.value),
                "i1",
                instruction(code, "<", "int", place.value, other_place.value),
                instruction(code, "<", kind, key.value, other_key.value),
            )
            with code.when(goes_first):
                self.write(upper, other)
                self.write(lower, moved)
            code.set(current, code.select(goes_first, "i64", lower, "-1"))
