"""Walks an expression's tree, checks each part and builds its graph."""

import ast
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..catalogue import EVENTS
from ..graph import numbers
from ..graph.nodes import Node, constant
from ..graph.objects import Objects
from ..graph.shared import ExpressionError
from . import access, functions, operators
from .syntax import Parsed

if TYPE_CHECKING:
    from ..scope import Scope

CONSTANTS = {"pi": math.pi, "inf": math.inf, "true": True, "false": False}
_UNSUPPORTED = {
    ast.ListComp: "An expression acts on all objects at once, as in jets[jets.pt > 30].",
    ast.GeneratorExp: "An expression acts on all objects at once, as in sum(jets.pt).",
    ast.Tuple: "Several values can follow only 'in'. To join lists, use concat(a, b).",
    ast.List: "Several values can follow only 'in'. To join lists, use concat(a, b).",
}


class Checker:
    """Gives the graph of each part of one expression, or an error that marks the part."""

    def __init__(self, parsed: Parsed, scope: "Scope") -> None:
        self.parsed, self.scope = parsed, scope
        self._given: dict[ast.expr, Objects] = {}
        self._keyed: tuple[ast.expr, Objects] | None = None

    def given(self, parts: Mapping[ast.expr, Objects]) -> "Checker":
        """Return a checker in which these parts stand for these objects."""
        checker = Checker(self.parsed, self.scope)
        checker._given = {**self._given, **parts}
        return checker

    def keying(self, node: ast.expr, items: Node | Objects) -> "Checker":
        """Return a checker for a mask or a key of these items, whose bare fields it can explain."""
        checker = Checker(self.parsed, self.scope)
        checker._given = self._given
        checker._keyed = (node, items) if isinstance(items, Objects) else None
        return checker

    @contextmanager
    def blaming(self, node: ast.expr, *, is_field: bool = False) -> Iterator[None]:
        """Mark this node in the errors of code that does not know the text."""
        try:
            yield
        except ExpressionError as error:
            raise self.parsed.error(str(error), node, is_field=is_field) from None

    def value(self, node: ast.expr) -> Node | Objects:
        """Return the numbers or the objects that a part gives."""
        if node in self._given:
            return self._given[node]
        with self.blaming(node, is_field=True):
            if isinstance(node, ast.Constant):
                return _constant(node.value)
            if isinstance(node, ast.Name):
                return self._name(node.id)
            for kind, check in _CHECKS.items():
                if isinstance(node, kind):
                    return check(self, node)
            hint = _UNSUPPORTED.get(type(node), "")
            raise ExpressionError(f"This is no part of the expression language. {hint}".strip())

    def _name(self, name: str) -> Node | Objects:
        if name in CONSTANTS and name not in self.scope:
            return constant(CONSTANTS[name])
        if self._keyed and name not in self.scope and self._keyed[1].spelt(name):
            owner = self.parsed.source(self._keyed[0])
            raise ExpressionError(f"A field needs its objects before it. Write {owner}.{name}.")
        if name in functions.FUNCTIONS and name not in self.scope and not self.scope.hint(name):
            raise ExpressionError(f"{name} is a function. Call it, as in {name}(x).")
        return self.scope.term(name).content

    def is_events(self, node: ast.expr) -> bool:
        """Return whether a part is the word that stands before the file's own branches."""
        return isinstance(node, ast.Name) and node.id == EVENTS

    def subject(self, node: ast.expr) -> Node | Objects:
        """Return a part where a single number is of no use, so that it hides no objects."""
        value = self.value(node)
        if isinstance(node, ast.Name) and isinstance(value, Node) and not value.domain:
            return self.scope.hidden_objects(node.id) or value
        return value

    def number(self, node: ast.expr) -> Node:
        """Return a part that must give numbers."""
        return self.as_number(self.value(node), node)

    def as_number(self, value: Node | Objects, node: ast.expr) -> Node:
        """Return the value of a part that must give numbers."""
        if isinstance(value, Node):
            return value
        text = self.parsed.source(node)
        field = "pt" if "pt" in value.names or not value.names else value.names[0]
        raise self.parsed.error(
            f"This needs numbers, but {text} gives objects. Name a field, as in {text}.{field}, or "
            f"count them with count({text}).",
            node,
        )

    def truth(self, node: ast.expr) -> Node:
        """Return a part that must give truth values or integer flags."""
        number = self.number(node)
        with self.blaming(node):
            return numbers.truth(number)

    def objects(self, node: ast.expr, *components: str) -> Objects:
        """Return a part that must give objects with these components."""
        value = self.subject(node)
        if isinstance(value, Node) and isinstance(node, ast.Name):
            value = self.scope.hidden_objects(node.id) or value
        if isinstance(value, Node):
            text = self.parsed.source(node)
            raise self.parsed.error(f"This needs objects, but {text} gives numbers.", node)
        if lacking := [name for name in components if name not in value.names]:
            raise self.parsed.error(access.no_field(self, value, lacking[0], node), node)
        return value

    def collection(self, node: ast.expr, *components: str) -> Objects:
        """Return a part that must give a list of objects with these components."""
        objects = self.objects(node, *components)
        if not objects.domain:
            text = self.parsed.source(node)
            raise self.parsed.error(f"This needs a collection, but {text} is one object.", node)
        return objects

    def integer(self, node: ast.expr) -> int:
        """Return a part that must be the same integer in every event."""
        number = self.number(node)
        if number.operation != "constant" or number.kind != "int":
            raise self.parsed.error("This must be a fixed whole number.", node)
        return int(number.detail)


def _constant(value: object) -> Node:
    if isinstance(value, int | float):
        return constant(value)
    if isinstance(value, str):
        raise ExpressionError(
            "Text can stand only in correction() and in events['name']. Leave the quotes out."
        )
    if value is None:
        raise ExpressionError("To test for a missing value, use missing(x) or default(x, 0).")
    raise ExpressionError("This is no real number.")


_CHECKS: dict[type[ast.expr], operators.Check] = {
    ast.Attribute: access.attribute,
    ast.Subscript: access.subscript,
    ast.Call: functions.call,
    ast.BinOp: operators.binary,
    ast.UnaryOp: operators.unary,
    ast.BoolOp: operators.boolean,
    ast.Compare: operators.comparison,
    ast.IfExp: operators.conditional,
}
