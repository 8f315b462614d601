"""The arguments of a kernel: the arrays of other tables, and the constants."""

import struct
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from ..catalogue import Kind
from ..graph.nodes import Node, Table
from .code import TYPES, Code

DTYPES: dict[Kind, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    "int": np.dtype(np.int64),
    "float": np.dtype(np.float64),
}


class Array(NamedTuple):
    """One of the arrays of a table."""

    table: Table
    part: Literal["offsets", "values", "valid"]
    column: int = 0


class Arguments:
    """Gives each array and constant a place among the arguments, when it is first used."""

    def __init__(self, code: Code, dtype_of: Callable[[Table], np.dtype[Any]]) -> None:
        self._code, self._dtype_of = code, dtype_of
        self._names: dict[Array | Node, str] = {}
        self.entries, self.length = code.argument("ptr"), code.argument("i64")
        self.slots: list[Array | int] = []
        """What follows the entries and their number: arrays, and the bits of constants."""
        self.dtypes: dict[Table, np.dtype[Any]] = {}
        """The types of the file's columns, for which alone the code is right."""

    def array(self, array: Array) -> str:
        """Return the address of an array."""
        if array not in self._names:
            self._names[array] = self._code.argument("ptr")
            self.slots.append(array)
        return self._names[array]

    def constant(self, node: Node) -> str:
        """Return a constant. As an argument, it lets one kernel serve all cuts and variations."""
        if node.kind == "bool":
            return "true" if node.detail else "false"
        if node not in self._names:
            self._names[node] = self._code.argument(TYPES[node.kind])
            packed = struct.pack("d" if node.kind == "float" else "q", node.detail)
            self.slots.append(struct.unpack("Q", packed)[0])
        return self._names[node]

    def element(self, array: Array, place: str, kind: Kind) -> str:
        """Return an element of an array as a truth value, or as a number of 64 bits."""
        code, dtype = self._code, DTYPES[kind]
        if array.table.operation == "column":
            dtype = self.dtypes[array.table] = self._dtype_of(array.table)
        if dtype.kind == "f":
            type_, widening = ("float", "fpext") if dtype.itemsize == 4 else ("double", "")
        else:
            type_, widening = f"i{8 * dtype.itemsize}", "sext" if dtype.kind == "i" else "zext"
        value = code.load(type_, self.array(array), place)
        if kind == "bool":
            return code.let(f"icmp ne {type_} {value}, 0")
        if type_ == TYPES[kind]:
            return value
        return code.let(f"{widening} {type_} {value} to {TYPES[kind]}")
