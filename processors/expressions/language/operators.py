"""Checks arithmetic, logic and comparisons, and refuses what Python would read surprisingly."""

import ast
import itertools
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..graph import candidates, numbers
from ..graph.nodes import Node
from ..graph.objects import Chosen, Objects
from ..graph.shared import ExpressionError

if TYPE_CHECKING:
    from .checker import Checker

Check = Callable[["Checker", Any], Node | Objects]

_ARITHMETIC: dict[type[ast.operator], Callable[[Node, Node], Node]] = {
    ast.Sub: numbers.subtract,
    ast.Mult: numbers.multiply,
    ast.Div: numbers.divide,
    ast.FloorDiv: numbers.floor_divide,
    ast.Mod: numbers.remainder,
    ast.Pow: numbers.power,
}
_BITWISE: dict[type[ast.operator], str] = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}
_SHIFTS: dict[type[ast.operator], str] = {ast.LShift: "<<", ast.RShift: ">>"}
_COMPARISONS: dict[type[ast.cmpop], str] = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_POWER = "'^' is the exclusive or. Write '**' for a power, or write bits as in 0b10."


def binary(checker: "Checker", node: ast.BinOp) -> Node | Objects:
    """Check ``a + b`` and the like."""
    operator = type(node.op)
    if operator is ast.Add:
        return _sum(checker, node)
    if operator in _BITWISE:
        return _bitwise(checker, node)
    left, right = checker.number(node.left), checker.number(node.right)
    if operator in _ARITHMETIC:
        return _ARITHMETIC[operator](left, right)
    if operator not in _SHIFTS:
        raise ExpressionError("'@' is no part of the expression language.")
    if left.kind != "int" or right.kind != "int":
        raise ExpressionError(f"'{_SHIFTS[operator]}' shifts bits, so it needs two integers.")
    return numbers.shift(_SHIFTS[operator], left, right)


def _sum(checker: "Checker", node: ast.expr) -> Node | Objects:
    """Check a whole chain, so that ``a + b + c`` is one candidate with three members."""
    parts = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        parts.append(node.right)
        node = node.left
    parts = [node, *reversed(parts)]
    values = [checker.value(part) for part in parts]
    if all(isinstance(value, Node) for value in values):
        return numbers.add(*map(checker.as_number, values, parts))
    members = [checker.objects(part, "px") for part in parts]
    if len({member.domain for member in members} - {None}) > 1:
        raise ExpressionError(
            "'+' adds four-vectors, and these are lists of different objects. Use concat(a, b) for "
            "one list of both, or pairs(a, b) for the sums of all pairs."
        )
    return candidates.summed(members)


def _is_inverted(node: ast.expr) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert)


def _bitwise(checker: "Checker", node: ast.BinOp) -> Node:
    operation, sides = _BITWISE[type(node.op)], (node.left, node.right)
    if operation == "xor" and any(checker.parsed.source(side).isdecimal() for side in sides):
        raise ExpressionError(_POWER)
    # Only in "bits & ~mask" does the complement of an integer keep a flag's meaning.
    may_invert = operation == "and" and not all(map(_is_inverted, sides))
    left, right = (
        _inverted(checker, side.operand)
        if may_invert and isinstance(side, ast.UnaryOp) and _is_inverted(side)
        else checker.number(side)
        for side in sides
    )
    if left.kind == right.kind == "bool":
        return numbers.logic(operation, left, right)
    if left.kind == right.kind == "int":
        return numbers.arithmetic(operation, left, right)
    if "float" in (left.kind, right.kind):
        raise ExpressionError(
            _POWER
            if operation == "xor"
            else "'&' and '|' need truth values or integers, not real numbers. Compare first, as "
            "in (a > 1) & (b < 2)."
        )
    flag = sides[right.kind == "int"]
    test = "== 0" if _is_inverted(flag) else "!= 0"
    raise checker.parsed.error(
        "This is an integer and the other side is a truth value, so only its lowest bit would "
        f"count. Write ({checker.parsed.source(flag).removeprefix('~')} {test}), or use 'and', "
        "'or' and 'not'.",
        flag,
    )


def _inverted(checker: "Checker", operand: ast.expr) -> Node:
    number = checker.number(operand)
    if number.kind == "int":
        return numbers.arithmetic("xor", number, -1)
    with checker.blaming(operand):
        return numbers.negation(number)


def unary(checker: "Checker", node: ast.UnaryOp) -> Node:
    """Check ``-a``, ``+a``, ``~a`` and ``not a``."""
    if isinstance(node.op, ast.Not):
        return numbers.negation(checker.truth(node.operand))
    if isinstance(node.op, ast.Invert):
        if (inverted := _inverted(checker, node.operand)).kind == "int":
            raise ExpressionError(
                "'~' turns over all bits of an integer, so a flag of 0 or 1 would always be true. "
                "Write 'not x' or 'x == 0'. To clear bits, write 'bits & ~mask'."
            )
        return inverted
    number = checker.number(node.operand)
    return numbers.negative(number) if isinstance(node.op, ast.USub) else numbers.add(number)


def boolean(checker: "Checker", node: ast.BoolOp) -> Node:
    """Check ``and`` and ``or``."""
    for part in node.values:
        if isinstance(part, ast.Constant) and type(part.value) is int and part.value > 1:
            message = "A bare number is always true. Write x in (1, 2), or x == 1 or x == 2."
            raise checker.parsed.error(message, part)
    tests = [checker.truth(part) for part in node.values]
    return numbers.logic("and" if isinstance(node.op, ast.And) else "or", *tests)


def comparison(checker: "Checker", node: ast.Compare) -> Node:
    """Check a chain of comparisons."""
    _check_brackets(checker, node)
    if isinstance(node.ops[0], ast.In | ast.NotIn) and len(node.ops) == 1:
        return _membership(checker, node)
    if not all(type(operator) in _COMPARISONS for operator in node.ops):
        raise ExpressionError(
            "'is' cannot be used, and 'in' cannot be chained. To test for a missing value, use "
            "missing(x)."
        )
    sides = itertools.pairwise([checker.number(part) for part in (node.left, *node.comparators)])
    tests = [
        numbers.compare(_COMPARISONS[type(operator)], *pair)
        for operator, pair in zip(node.ops, sides, strict=True)
    ]
    return numbers.logic("and", *tests)


def _check_brackets(checker: "Checker", node: ast.Compare) -> None:
    """Refuse ``a > 1 & b < 2``, which Python reads as ``a > (1 & b) < 2``."""
    text = checker.parsed.text
    for part in (node.left, *node.comparators):
        if not isinstance(part, ast.BinOp) or not isinstance(part.op, ast.BitAnd | ast.BitOr):
            continue
        start, stop = checker.parsed.span(part)
        if part is node.left:
            tests_bits = len(node.ops) == 1 and isinstance(part.right, ast.Constant)
            is_clear = tests_bits or text[stop:].lstrip().startswith(")")
        else:
            is_clear = text[:start].rstrip().endswith("(")
        if not is_clear:
            raise checker.parsed.error(
                "'&' and '|' bind more tightly than a comparison. Put each comparison in brackets, "
                "as in (a > 1) & (b < 2), or use 'and' and 'or'.",
                part,
            )


def _membership(checker: "Checker", node: ast.Compare) -> Node:
    [options] = node.comparators
    if not isinstance(options, ast.Tuple | ast.List | ast.Set) or not options.elts:
        message = (
            "'in' needs values in brackets, as in x in (11, 13). For a list, use any(c.x == y)."
        )
        raise checker.parsed.error(message, options)
    symbol, joint = ("==", "or") if isinstance(node.ops[0], ast.In) else ("!=", "and")
    test = partial(numbers.compare, symbol, checker.number(node.left))
    return numbers.logic(joint, *(test(checker.number(option)) for option in options.elts))


def conditional(checker: "Checker", node: ast.IfExp) -> Node | Objects:
    """Check ``a if test else b``."""
    return choice(checker, node.test, node.body, node.orelse)


def choice(checker: "Checker", test: ast.expr, chosen: ast.expr, other: ast.expr) -> Node | Objects:
    """Check a choice between two numbers or two objects."""
    holds, first, second = checker.truth(test), checker.value(chosen), checker.value(other)
    if isinstance(first, Node) and isinstance(second, Node):
        return numbers.where(holds, first, second)
    first, second = checker.objects(chosen), checker.objects(other)
    if first.domain and second.domain and first.domain is not second.domain:
        raise ExpressionError("To choose between two lists, write concat(a[test], b[not test]).")
    return Chosen(holds, first, second)
