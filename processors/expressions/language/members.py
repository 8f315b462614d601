"""Reductions over the members of each candidate of a list, as in ``any(dijets.members.btag)``.

A list cannot hold lists, so the argument is checked once for each member.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..catalogue import EVENTS
from ..graph import lists, numbers
from ..graph.nodes import Node
from ..graph.objects import Objects
from ..graph.shared import ExpressionError

if TYPE_CHECKING:
    from .checker import Checker

_OF_LISTS = frozenset(
    {"count", "sum", "mean", "prod", "any", "all", "sort", "best", "take"}
    | {"concat", "combinations", "pairs", "without", "clean"}
)
"""The functions that do not act item by item. So it is with min and max of one argument."""


def for_each_member(checker: "Checker", argument: ast.expr) -> list[Node | Objects]:
    """Return the argument's value for each member, or nothing if it has no such members."""
    owners = {use: checker.objects(use.value) for use in _uses(argument)}
    owners = {use: owner for use, owner in owners.items() if owner.domain and owner.size}
    if len(candidates := set(owners.values())) > 1:
        raise ExpressionError("These are the members of different candidates. Reduce each alone.")
    return [
        checker.given({use: owner.member(position) for use in owners}).value(argument)
        for owner in candidates
        for position in range(owner.size)
    ]


def _uses(node: ast.AST) -> Iterator[ast.Attribute]:
    """Yield each ``X.members`` on which the expression acts only item by item."""
    if isinstance(node, ast.Attribute) and node.attr == "members":
        if getattr(node.value, "id", "") != EVENTS:
            yield node
    elif not _takes_a_list(node):
        for child in ast.iter_child_nodes(node):
            yield from _uses(child)


def _takes_a_list(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Subscript)
    name = getattr(node.func, "id", "")
    return name in _OF_LISTS or (name in {"min", "max"} and len(node.args) < 2)


def reduced(operation: lists.Reduction, values: Sequence[Node]) -> Node:
    """Return one value for each candidate, from those of its members that are not missing."""
    if operation == "any":
        return numbers.logic("or", *map(numbers.truth, values))
    if operation == "all":
        holds = (numbers.where(numbers.is_present(x), numbers.truth(x), True) for x in values)  # noqa: FBT003
        return numbers.logic("and", *holds)
    result, *others = map(numbers.add, values)
    for other in others:
        if operation in ("sum", "prod"):
            combine, neutral = (numbers.add, 0) if operation == "sum" else (numbers.multiply, 1)
            result = combine(numbers.default(result, neutral), numbers.default(other, neutral))
        else:
            both = numbers.arithmetic(operation, result, other)
            result = numbers.default(both, numbers.default(result, other))
    return result
