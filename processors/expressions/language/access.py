"""Checks fields, masks, indices and slices."""

import ast
import re
from typing import TYPE_CHECKING

from ...errors import suggest
from ..catalogue import EVENTS, Field
from ..graph import candidates, lists, momenta
from ..graph.candidates import MEMBERS
from ..graph.nodes import Domain, Node
from ..graph.objects import Objects, Taken, taken
from ..graph.shared import ExpressionError

if TYPE_CHECKING:
    from .checker import Checker

_INDEX_NAME = re.compile("idx|index", re.IGNORECASE)


def attribute(checker: "Checker", node: ast.Attribute) -> Node | Objects:
    """Check ``owner.name``."""
    return _field(checker, node.value, node.attr)


def _field(checker: "Checker", owner: ast.expr, name: str) -> Node | Objects:
    if checker.is_events(owner):
        return checker.scope.term(f"{EVENTS}.{name}").content
    objects = checker.objects(owner)
    if spelt := objects.spelt(name):
        return objects.field(spelt)
    if name in MEMBERS[: objects.size]:
        return objects.member(MEMBERS.index(name))
    if name != "members" or not objects.size:
        raise ExpressionError(no_field(checker, objects, name, owner))
    if objects.domain:
        raise ExpressionError(
            "The members of several candidates can only be reduced, as in "
            f"max({checker.parsed.source(owner)}.members.pt). Choose one candidate with best() or "
            f"[0], or use {', '.join(MEMBERS[: objects.size])}."
        )
    return candidates.members_of(objects)


def no_field(checker: "Checker", objects: Objects, name: str, owner: ast.expr) -> str:
    """Return why the objects lack a field, and what would mend that."""
    text, absent = checker.parsed.source(owner), checker.scope.catalogue.absent
    component = momenta.standard_name(name)
    is_part_of_momentum = component in momenta.COMPONENTS
    lacks = f"{text} has no {'field ' * (not is_part_of_momentum)}{name!r}."
    keys = [f"{collection}.{name}" for collection in sorted(objects.collections)]
    if reasons := [absent[key] for key in keys if key in absent]:
        return f"{lacks} {reasons[0]}"
    if is_part_of_momentum:
        return f"{text} has no {_no_component(objects, component)}"
    members = [*MEMBERS[: objects.size], "members"] if objects.size else []
    collections = checker.scope.catalogue.collections
    holders = [key for key in sorted(objects.collections) if name in collections[key].fields]
    if holders and objects.size:
        return f"{lacks} Ask one of its members, as in {text}.first.{name}."
    if holders:
        return f"{lacks} {holders[0]} has it, but a list keeps only the fields of all its objects."
    return f"{lacks} {suggest(name, [*objects.names, *members], most=3)}"


def _no_component(objects: Objects, component: str | None) -> str:
    mend = "objects(pt=..., eta=..., phi=..., mass=...)"
    if "px" not in objects.names:
        return f"momentum. Say which columns hold it with {mend}."
    if "pz" not in objects.names:
        return (
            f"{component}, since its momentum is known only in the transverse plane, as the MET's "
            "is. Use pt, phi, delta_phi(a, b) or mt(a, met)."
        )
    return (
        f"{component}: pT, η and φ make no four-vector without a mass or an energy. Give one with "
        f"{mend}."
    )


def subscript(checker: "Checker", node: ast.Subscript) -> Node | Objects:
    """Check ``items[mask]``, ``items[0]``, ``items[:4]`` and ``owner["name"]``."""
    key = node.slice
    if isinstance(key, ast.Constant) and isinstance(key.value, str):
        return _field(checker, node.value, key.value)
    items, domain = listing(checker, node.value)
    if isinstance(key, ast.Tuple):
        raise ExpressionError("An expression is about one event: write jets[0], not jets[:, 0].")
    if isinstance(key, ast.Slice):
        if key.step:
            raise ExpressionError("A slice cannot have a step. To reorder, use sort(c, key).")
        start, stop = (checker.integer(end) if end else None for end in (key.lower, key.upper))
        return at(items, lists.sliced(domain, start, stop))
    selector = checker.keying(node.value, items).number(key)
    with checker.blaming(key):
        if selector.kind == "bool":
            return at(items, lists.select(domain, selector))
        if selector.kind == "int":
            _check_index(checker, selector, domain, checker.parsed.source(key))
        return indexed(items, domain, selector)


def listing(checker: "Checker", node: ast.expr) -> tuple[Node | Objects, Domain]:
    """Return a part that must be a list of numbers or objects, and its domain."""
    items = checker.subject(node)
    if not items.domain:
        text, what = checker.parsed.source(node), "number" if isinstance(items, Node) else "object"
        raise checker.parsed.error(f"This needs a list, but {text} is one {what} an event.", node)
    return items, items.domain


def at(items: Node | Objects, places: Node) -> Node | Objects:
    """Return the numbers or objects at places of which none occurs twice."""
    return lists.take(items, places) if isinstance(items, Node) else taken(items, places)


def indexed(items: Node | Objects, domain: Domain, position: Node) -> Node | Objects:
    """Return the items at positions. Only a fixed negative one counts from the end."""
    if position.kind != "int":
        raise ExpressionError(
            "An index must be a whole number, and a mask a truth value such as jets.pt > 30."
        )
    from_end = position.operation == "constant" and position.detail < 0
    places = lists.place(domain, position, from_end=from_end)
    if isinstance(items, Node):
        return lists.take(items, places)
    return Taken(items, places, places.domain is not None)


def _check_index(checker: "Checker", position: Node, domain: Domain, text: str) -> None:
    """Refuse integers that may be flags, and the file's indices into a list that has changed."""
    field = _column_of(position)
    is_link = bool(field and _INDEX_NAME.search(field.name))
    if (position.domain or field) and not is_link:
        raise ExpressionError(
            f"These integers could be flags or indices. To select by a flag, write [{text} != 0]. "
            f"To look items up by their index, write take(items, {text})."
        )
    if not is_link:
        return
    is_whole = domain.operation == "rows" and not domain.parents
    if not is_whole or checker.scope.catalogue.collections[domain.rule.detail.collection].origin:
        raise ExpressionError(
            "The file's indices count in its own whole collections, such as events.Jet, and this "
            f"list may lack some of their objects. If you mean it, write take(items, {text})."
        )


def _column_of(node: Node) -> Field | None:
    """Return the column of the file whose values these are, after any selection."""
    while node.operation in ("take", "only_if", "joined"):
        node = node.inputs[0 if node.operation == "take" else -1]
    if node.operation != "load":
        return None
    table, column = node.detail
    if table.operation == "collect":
        return _column_of(table.values[column])
    return table.detail if table.operation == "column" else None
