"""Arithmetic and logic, item by item, with the rules for missing values."""

import math
from collections.abc import Iterable
from typing import Any

from ..catalogue import Kind
from .nodes import Domain, Node, constant, make, reusable
from .shared import ExpressionError

TRUE, FALSE = constant(value=True), constant(value=False)
_KINDS: tuple[Kind, ...] = ("bool", "int", "float")
_Number = Node | float


def common_domain(domains: Iterable[Domain | None]) -> Domain | None:
    """Return the one domain of some lists, or None if there are only single values."""
    lists = set(domains) - {None}
    if len(lists) > 1:
        raise ExpressionError(
            "These are lists of different objects, so they cannot be matched item by item. Take "
            "both from one collection, after the same selection. To set each object of one list "
            "against each of another, use pairs(a, b) or clean(a, b, 0.4). If the file stores "
            "them side by side, join them with objects(pt=..., eta=...)."
        )
    return lists.pop() if lists else None


def _firmness(domain: Domain | None) -> int:
    return 0 if domain is None else 1 if domain.is_loose else 2


def matched(node: Node, domain: Domain | None) -> Node:
    """Return a loose list as one of this domain, and any other node as it is."""
    if not (node.domain and node.domain.is_loose and domain) or domain is node.domain:
        return node
    if domain.is_streamed:
        return node
    message = "A Python function's list has another length than the list that it is matched with."
    place = refusing(compare("!=", node.domain.length(), domain.length()), domain.index(), message)
    return make("take", node.kind, domain, node, place, may_miss=node.may_miss)


def apply(
    operation: str, kind: Kind, *inputs: Node, may_miss: bool | None = None, detail: Any = None
) -> Node:
    """Return an operation item by item, which by default is missing where any input is."""
    domain = max((node.domain for node in inputs), key=_firmness)
    inputs = tuple(matched(node, domain) for node in inputs)
    common_domain(node.domain for node in inputs)
    if may_miss is None:
        may_miss = any(node.may_miss for node in inputs)
    inputs = tuple(node if node.domain is domain else reusable(node) for node in inputs)
    return make(operation, kind, domain, *inputs, detail=detail, may_miss=may_miss)


def spread(node: Node, domain: Domain | None) -> Node:
    """Return an event's value for each item of a list."""
    node = matched(node, domain)
    if common_domain([node.domain, domain]) is node.domain:
        return node
    return make("same", node.kind, domain, reusable(node), may_miss=node.may_miss)


def widest(*nodes: Node, least: Kind = "bool") -> Kind:
    """Return the kind that can hold the values of all nodes."""
    return max([least, *(node.kind for node in nodes)], key=_KINDS.index)


def convert(node: Node, kind: Kind) -> Node:
    """Return the node as a wider kind."""
    if node.kind == kind:
        return node
    if node.operation == "constant":
        return constant(float(node.detail) if kind == "float" else int(node.detail))
    return apply(f"to_{kind}", kind, node)


def truncated(node: Node) -> Node:
    """Return an integer, by rounding toward zero."""
    if node.kind != "float":
        return convert(node, "int")
    fits = compare("<", real("abs", node), 2.0**63)
    is_wrong = logic("and", is_present(node), negation(fits))
    safe = only_if(is_present(node), where(fits, node, 0))
    return apply("to_int", "int", refusing(is_wrong, safe, "int() has met NaN or a huge number."))


def _alike(*numbers: _Number, least: Kind = "bool") -> list[Node]:
    nodes = [number if isinstance(number, Node) else constant(number) for number in numbers]
    kind = widest(*nodes, least=least)
    return [convert(node, kind) for node in nodes]


def arithmetic(operation: str, *numbers: _Number) -> Node:
    """Return an operation that keeps integers whole. Truth values count as 0 and 1."""
    nodes = _alike(*numbers, least="int")
    return apply(operation, nodes[0].kind, *nodes)


def real(operation: str, *numbers: _Number) -> Node:
    """Return a function of real numbers."""
    return apply(operation, "float", *_alike(*numbers, least="float"))


def add(first: _Number, *others: _Number) -> Node:
    """Return the sum."""
    [total] = _alike(first, least="int")
    for number in others:
        total = arithmetic("add", total, number)
    return total


def subtract(left: _Number, right: _Number) -> Node:
    """Return the difference."""
    return arithmetic("subtract", left, right)


def multiply(left: _Number, right: _Number) -> Node:
    """Return the product."""
    return arithmetic("multiply", left, right)


def divide(left: _Number, right: _Number) -> Node:
    """Return the true quotient."""
    return real("divide", left, right)


def negative(node: Node) -> Node:
    """Return the number with its sign changed."""
    return constant(-node.detail) if node.operation == "constant" else arithmetic("negative", node)


def square(node: Node) -> Node:
    """Return the square, as a real number."""
    return real("multiply", node, node)


def power(base: Node, exponent: Node) -> Node:
    """Return a real number, which cannot overflow, unless both are small fixed integers."""
    if exponent.operation == "constant":
        is_whole = base.operation == "constant" and base.kind == exponent.kind == "int"
        if is_whole and 0 <= exponent.detail < 64 and abs(base.detail**exponent.detail) < 2**63:
            return constant(base.detail**exponent.detail)
        if exponent.detail == 2:
            return square(base)
    return real("pow", base, exponent)


def remainder(left: Node, right: Node) -> Node:
    """Return Python's ``%``, which has the divisor's sign. For integers, ``% 0`` is missing."""
    left, right = _alike(left, right, least="int")
    if left.kind == "float":
        rest = real("remainder", left, right)
    else:
        rest = only_if(compare("!=", right, 0), arithmetic("remainder", left, right))
    has_other_sign = logic("xor", compare("<", rest, 0), compare("<", right, 0))
    return where(logic("and", compare("!=", rest, 0), has_other_sign), add(rest, right), rest)


def floor_divide(left: Node, right: Node) -> Node:
    """Return Python's ``//``. For integers, ``// 0`` is missing."""
    whole = subtract(left, remainder(left, right))
    if whole.kind == "float":
        return real("rint", divide(whole, right))
    return where(compare("==", right, -1), negative(whole), arithmetic("divide", whole, right))


def shift(operation: str, bits: Node, places: Node) -> Node:
    """Return ``<<`` or ``>>``, which is missing unless it goes by 0 to 63 places."""
    is_in_range = logic("and", compare(">=", places, 0), compare("<", places, 64))
    return only_if(is_in_range, arithmetic(operation, bits, arithmetic("and", places, 63)))


def compare(operation: str, left: _Number, right: _Number) -> Node:
    """Return a comparison, which is false if either side is missing."""
    return default(apply(operation, "bool", *_alike(left, right, least="int")), FALSE)


def truth(node: Node) -> Node:
    """Return a truth value or an integer flag as true or false. A missing one is false."""
    if node.kind == "float":
        raise ExpressionError(
            "This needs a truth value, but has a real number. Compare it, as in x > 0.5."
        )
    return default(node, FALSE) if node.kind == "bool" else compare("!=", node, 0)


def logic(operation: str, *tests: Node) -> Node:
    """Return ``and``, ``or`` or ``xor`` of any number of truth values."""
    if operation == "and":
        tests = tuple(test for test in tests if test is not TRUE)
    if len(tests) < 2:
        return truth(tests[0]) if tests else constant(operation == "and")
    half = len(tests) // 2
    halves = logic(operation, *tests[:half]), logic(operation, *tests[half:])
    return apply(operation, "bool", *halves)


def negation(test: Node) -> Node:
    """Return ``not``."""
    return logic("xor", test, TRUE)


def where(test: Node, chosen: _Number, other: _Number) -> Node:
    """Return ``chosen`` where the test holds, and else ``other``."""
    chosen, other = _alike(chosen, other)
    may_miss = chosen.may_miss or other.may_miss
    return apply("where", chosen.kind, truth(test), chosen, other, may_miss=may_miss)


def default(node: Node, fallback: _Number) -> Node:
    """Return the node, with the fallback where it is missing."""
    node, fallback = _alike(node, fallback)
    if not node.may_miss and not fallback.domain:
        return node
    return apply("default", node.kind, node, fallback, may_miss=fallback.may_miss)


def is_present(node: Node) -> Node:
    """Return whether the node has a value."""
    return apply("present", "bool", node, may_miss=False) if node.may_miss else TRUE


def only_if(test: Node, node: Node) -> Node:
    """Return the node, but missing where the test fails."""
    return node if test is TRUE else apply("only_if", node.kind, test, node, may_miss=True)


def refusing(is_wrong: Node, node: Node, message: str) -> Node:
    """Return the node, and stop the run with the message if ``is_wrong`` ever holds."""
    return apply("refuse", node.kind, is_wrong, node, may_miss=node.may_miss, detail=message)


def is_nan(node: Node) -> Node:
    """Return whether the value is NaN, which a missing one is not."""
    return compare("!=", node, node)


def is_finite(node: Node) -> Node:
    """Return whether there is a value, and it is neither NaN nor infinite."""
    return compare("<", real("abs", node), math.inf)
