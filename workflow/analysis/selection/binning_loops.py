"""The compiled loops that fill a histogram.

They are made by the expressions' compiler, since numba takes half a second to start.
"""

import struct
from functools import cache, partial

import numpy as np

from ....processors.expressions.machine.code import Code
from ....processors.expressions.machine.compiler import Function, compiled
from ....processors.expressions.machine.instructions import instruction
from ....processors.jagged import Vector


def locate(values: Vector, edges: Vector, *, is_regular: bool) -> Vector:
    """Return each value's bin, where 0 is the underflow. A NaN goes two past the overflow."""
    is_single = values.dtype == np.float32
    values = np.ascontiguousarray(values, np.float32 if is_single else np.float64)
    places, edges = np.empty(len(values), np.uint32), np.ascontiguousarray(edges, np.float64)
    loop = _locating(is_single=is_single, is_regular=is_regular)
    _call(loop, values, len(values), edges, len(edges) - 1, places)
    return places


def add(
    sums: Vector, places: Vector, events: Vector, offsets: Vector | None, weights: Vector
) -> None:
    """Add the weights of some events, and their squares, at the places of their entries.

    Args:
        sums: Contiguous, of the shape (places, 2, variations).
        places: As :func:`locate` gives them.
        events: Those to add.
        offsets: Where each event's entries start, or ``None`` if each has one.
        weights: Of all events, as (events, variations).

    """
    weights = np.ascontiguousarray(weights, np.float64)
    starts = 0 if offsets is None else np.ascontiguousarray(offsets, np.int64)
    loop = _adding(is_list=offsets is not None, is_one_weight=weights.shape[1] == 1)
    _call(loop, sums, places, events, len(events), starts, weights, weights.shape[1])


def count(places: Vector, size: int) -> Vector:
    """Return ``np.bincount(places, minlength=size)``, which would copy and scan them first."""
    counts = np.zeros(size)
    _call(_counting(), counts, places, len(places))
    return counts


def _call(loop: Function, *arguments: Vector | int) -> None:
    words = [word if isinstance(word, int) else word.ctypes.data for word in arguments]
    loop(struct.pack(f"{len(words)}Q", *words))


@cache
def _locating(*, is_single: bool, is_regular: bool) -> Function:
    code = Code()
    values, length, edges, bins, places = map(code.argument, ("ptr", "i64", "ptr", "i64", "ptr"))
    with code.loop("0", length) as item:
        value = code.load("float" if is_single else "double", values, item)
        value = code.let(f"fpext float {value} to double") if is_single else value
        edge = (_nearest_edge if is_regular else _edge_below)(code, value, edges, bins)
        is_above = code.let(f"fcmp oge double {value}, {code.load('double', edges, edge)}")
        place = code.let(f"add i64 {edge}, {code.let(f'zext i1 {is_above} to i64')}")
        is_nan = code.let(f"fcmp uno double {value}, 0.0")
        place = code.select(is_nan, "i64", code.let(f"add i64 {bins}, 3"), place)
        code.store("i32", places, item, code.let(f"trunc i64 {place} to i32"))
    return _finished(code)


def _nearest_edge(code: Code, value: str, edges: str, bins: str) -> str:
    """Return the nearest of equally spaced edges. Rounding could put the value on either side."""
    real = partial(_real, code)
    low, high = (code.load("double", edges, end) for end in ("0", bins))
    last = instruction(code, "to_float", "int", bins)
    density = real("divide", last, real("subtract", high, low))
    position = real("add", real("multiply", real("subtract", value, low), density), "0.5")
    position = code.select(real(">", position, "0.0"), "double", position, "0.0")  # A NaN too.
    return real("to_int", code.select(real("<", position, last), "double", position, last))


def _edge_below(code: Code, value: str, edges: str, bins: str) -> str:
    """Return the last edge that the value reaches, or else the first, by bisection."""
    first, span = code.variable("i64"), code.variable("i64", code.let(f"add i64 {bins}, 1"))
    with code.repeat(lambda: code.let(f"icmp sgt i64 {code.get(span)}, 1")):
        half = code.let(f"lshr i64 {code.get(span)}, 1")
        middle = code.let(f"add i64 {code.get(first)}, {half}")
        code.set(first, middle, test=_real(code, ">=", value, code.load("double", edges, middle)))
        code.set(span, code.let(f"sub i64 {code.get(span)}, {half}"))
    return code.get(first)


@cache
def _adding(*, is_list: bool, is_one_weight: bool) -> Function:
    code = Code()
    types = "ptr", "ptr", "ptr", "i64", "ptr", "ptr", "i64"
    sums, places, events, length, offsets, weights, variations = map(code.argument, types)
    variations = "1" if is_one_weight else variations

    def cell(row: str, variation: str) -> str:
        return code.let(f"add i64 {code.let(f'mul i64 {row}, {variations}')}, {variation}")

    with code.loop("0", length) as position:
        event = code.load("i64", events, position)
        ends = event, code.let(f"add i64 {event}, 1")
        start, stop = (code.load("i64", offsets, end) if is_list else end for end in ends)
        with code.loop(start, stop) as item:
            row = code.let(f"mul i64 {_place(code, places, item)}, 2")
            with code.loop("0", variations) as variation:
                weight = code.load("double", weights, cell(event, variation))
                _increase(code, sums, cell(row, variation), weight)
                square = _real(code, "multiply", weight, weight)
                _increase(code, sums, cell(code.let(f"add i64 {row}, 1"), variation), square)
    return _finished(code)


@cache
def _counting() -> Function:
    code = Code()
    counts, places, length = map(code.argument, ("ptr", "ptr", "i64"))
    with code.loop("0", length) as item:
        _increase(code, counts, _place(code, places, item), "1.0")
    return _finished(code)


def _place(code: Code, places: str, item: str) -> str:
    return code.let(f"zext i32 {code.load('i32', places, item)} to i64")


def _increase(code: Code, sums: str, place: str, amount: str) -> None:
    code.store("double", sums, place, _real(code, "add", code.load("double", sums, place), amount))


def _real(code: Code, operation: str, *values: str) -> str:
    return instruction(code, operation, "float", *values)


def _finished(code: Code) -> Function:
    code.leave("0")
    return compiled(code.text())
