"""The operations on single numbers, as LLVM spells them. None assumes that there is no NaN."""

import math

from .code import TYPES, Code
from .series import series

_SYMBOLS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_BITS = {"and": "and", "or": "or", "xor": "xor"}
_BINARY = {
    "bool": _BITS,
    "int": {
        **_BITS,
        "add": "add",
        "subtract": "sub",
        "multiply": "mul",
        "divide": "sdiv",
        "remainder": "srem",
        "<<": "shl",
        ">>": "ashr",
        "==": "icmp eq",
        "!=": "icmp ne",
        "below": "icmp ult",
        **{symbol: f"icmp s{word}" for symbol, word in _SYMBOLS.items()},
    },
    "float": {
        "add": "fadd",
        "subtract": "fsub",
        "multiply": "fmul",
        "divide": "fdiv",
        "remainder": "frem",
        "==": "fcmp oeq",
        "!=": "fcmp une",
        **{symbol: f"fcmp o{word}" for symbol, word in _SYMBOLS.items()},
    },
}
_UNARY = {
    ("to_int", "bool"): "zext i1 {} to i64",
    ("to_int", "float"): "fptosi double {} to i64",
    ("to_float", "bool"): "uitofp i1 {} to double",
    ("to_float", "int"): "sitofp i64 {} to double",
    ("negative", "int"): "sub i64 0, {}",
    ("negative", "float"): "fneg double {}",
}
_INTRINSICS = {
    "abs": "fabs",
    **{name: name for name in ("sqrt", "floor", "ceil", "rint", "copysign")},
}


def instruction(code: Code, operation: str, kind: str, *values: str) -> str:
    """Return the result of an operation on values of one kind."""
    type_ = TYPES[kind]
    if kind == "int" and operation in ("divide", "remainder"):
        # The processor stops at a division by 0 or of the least integer by -1, so both go by 1.
        is_unsafe = code.let(f"icmp ult i64 {code.let(f'add i64 {values[1]}, 1')}, 2")
        values = (values[0], code.select(is_unsafe, type_, "1", values[1]))
    if operation in _BINARY[kind]:
        return code.let(f"{_BINARY[kind][operation]} {type_} {values[0]}, {values[1]}")
    if (operation, kind) in _UNARY:
        return code.let(_UNARY[operation, kind].format(*values))
    if operation in ("min", "max"):
        return _extreme(code, "<" if operation == "min" else ">", kind, *values)
    if (operation, kind) == ("abs", "int"):
        return _extreme(code, ">", kind, values[0], instruction(code, "negative", kind, *values))
    return _function(code, operation, *values)


def _function(code: Code, name: str, *values: str) -> str:
    if name == "turn":
        return _within_one_turn(code, *values)
    if name in ("sin", "cos", "sinh"):
        return series(code, name, *values)
    symbol = f"llvm.{_INTRINSICS[name]}.f64" if name in _INTRINSICS else name
    return code.call(symbol, "double", *values)


def _extreme(code: Code, comparison: str, kind: str, left: str, right: str) -> str:
    """Return the lesser or the greater value, or NaN if either is."""
    takes_right = instruction(code, comparison, kind, right, left)
    if kind == "float":
        takes_right = code.let(f"or i1 {takes_right}, {code.let(f'fcmp uno double {right}, 0.0')}")
    return code.select(takes_right, TYPES[kind], right, left)


def _within_one_turn(code: Code, angle: str) -> str:
    turns = code.let(f"fmul double {angle}, {1 / math.tau!r}")
    whole = instruction(code, "floor", "float", code.let(f"fadd double {turns}, 0.5"))
    return code.let(f"fsub double {angle}, {code.let(f'fmul double {whole}, {math.tau!r}')}")
