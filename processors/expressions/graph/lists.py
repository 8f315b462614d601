"""Selecting, ordering, joining, combining and reducing lists.

Each new list has a node of *places*: for each of its items, where that lies in the old list.
:func:`take` then carries any value over, so that nothing is copied that nobody asks for.
"""

import math
from collections.abc import Sequence
from typing import Literal

from ..catalogue import Kind
from . import numbers
from .nodes import Domain, Node, Table, constant, load, make, reusable
from .numbers import compare, logic

Reduction = Literal["sum", "prod", "min", "max", "any", "all"]


def position(domain: Domain) -> Node:
    """Return each item's position in its list, which differs from its place if that is streamed."""
    return make("rank", "int", domain, listed(domain)) if domain.is_streamed else domain.index()


def count(domain: Domain) -> Node:
    """Return the number of items in each event."""
    if domain.is_streamed:
        return reduce("sum", numbers.spread(constant(1), domain))
    return domain.length()


def take(values: Node, places: Node) -> Node:
    """Return the values at these places, each of which must be in their list or be missing."""
    if places.domain and places.domain.operation in ("combinations", "pairs"):
        values = reusable(values)
    may_miss = values.may_miss or places.may_miss
    return make("take", values.kind, places.domain, values, places, may_miss=may_miss)


def places_of(table: Table) -> Node:
    """Return the list of the items that a table has selected, as their places."""
    assert table.domain
    return load(table, 0, "int", Domain("rows", table, (table.domain,)))


def select(domain: Domain, mask: Node) -> Node:
    """Return the places of the items that pass."""
    mask = numbers.truth(numbers.spread(mask, domain))
    if domain.is_streamed:
        return Domain("filter", mask, (domain,)).index()
    return places_of(Table("collect", domain, (domain.index(),), mask))


def listed(domain: Domain) -> Node:
    """Return the places of all items of a streamed domain, as a list in memory."""
    return places_of(Table("collect", domain, (domain.index(),), None))


def from_listed(values: Node, domain: Domain) -> Node:
    """Return values that belong to ``listed(domain)`` for the streamed domain itself."""
    return take(values, position(domain))


def domain_of(node: Node) -> Domain:
    """Return the domain of a node that is known to be a list."""
    assert node.domain
    return node.domain


def _checked_key(key: Node, function: str) -> Node:
    if key.kind != "float":
        return numbers.convert(key, "int")
    message = (
        f"The key of {function}() is NaN for an object, so the objects have no order. Remove such "
        "objects first, as in c[isfinite(c.x)]."
    )
    return numbers.refusing(numbers.is_nan(key), key, message)


def sort(key: Node) -> Node:
    """Return the places by rising key. Ties keep their order, and missing keys come last."""
    last = math.inf if key.kind == "float" else 2**63 - 1
    key = numbers.default(_checked_key(key, "sort"), last)
    return places_of(Table("sort", key.domain, (domain_of(key).index(), key), None))


def best(key: Node) -> Node:
    """Return the place of the first item with the least key."""
    table = Table("best", key.domain, (_checked_key(key, "best"),), None)
    return load(table, 0, "int", None, may_miss=True)


def place(domain: Domain, number: Node, *, from_end: bool = False) -> Node:
    """Return the place of the item at a position, which is missing if the list has none there."""
    if domain.is_streamed:
        places = listed(domain)
        return take(places, place(domain_of(places), number, from_end=from_end))
    length = count(domain)
    if from_end:
        number = numbers.add(length, number)
    return numbers.only_if(numbers.apply("below", "bool", number, length), number)


def sliced(domain: Domain, start: int | None, stop: int | None) -> Node:
    """Return the places of ``items[start:stop]``."""
    if domain.is_streamed:
        places = listed(domain)
        return take(places, sliced(domain_of(places), start, stop))
    tests = [
        compare(operation, domain.index(), numbers.add(count(domain), end) if end < 0 else end)
        for operation, end in ((">=", start), ("<", stop))
        if end is not None
    ]
    return select(domain, logic("and", *tests))


def reduce(operation: Reduction, values: Node) -> Node:
    """Return one value for each event, from the items that are not missing."""
    if operation in ("any", "all"):
        values = numbers.only_if(numbers.is_present(values), numbers.truth(values))
    elif values.kind == "bool":
        values = numbers.convert(values, "int")
    table = Table(operation, values.domain, (values,), None)
    return load(table, 0, values.kind, None, may_miss=operation in ("min", "max"))


def _with_partners(domain: Domain, has_partners: Node) -> Node:
    """Leave out the events without any tuple, so that nothing is computed for their objects."""
    places = select(domain, has_partners)
    return take(places, listed(domain_of(places))) if domain.is_streamed else places


def tuples(domains: Sequence[Domain], *, size: int | None = None) -> list[tuple[Node, Node]]:
    """Return all pairs of two lists, or all combinations of ``size`` items of one.

    Each member has two nodes of places: of the items that take part, and of itself among those.
    """
    if size is None:
        partners = [compare(">", count(domain), 0) for domain in reversed(domains)]
        entrants = list(map(_with_partners, domains, partners))
    else:
        entrants = [_with_partners(domains[0], compare(">=", count(domains[0]), size))] * size
    domain = Domain("combinations" if size else "pairs", None, tuple(map(domain_of, entrants)))
    return [
        (places, make("member", "int", domain, detail=member))
        for member, places in enumerate(entrants)
    ]


def ranged(length: Node, *identity: object) -> Domain:
    """Return a list of this length, which differs from all that have another ``identity``."""
    return Domain("range", (reusable(length), identity), ())


def joined(domain: Domain, lengths: Sequence[Node], parts: Sequence[Node]) -> Node:
    """Return the values of the parts one after another. A single value counts as a list."""
    kind: Kind = numbers.widest(*parts)
    values = [numbers.convert(part, kind) for part in parts]
    may_miss = any(part.may_miss for part in parts)
    return make("joined", kind, domain, *map(reusable, lengths), *values, may_miss=may_miss)


def is_near(direction: Sequence[Node], others: Sequence[Node], radius: Node) -> Node:
    """Return whether any of a list of (η, φ) lies closer than ``radius`` to each direction."""
    domain = numbers.common_domain([direction[0].domain, radius.domain])
    inputs = (*direction, radius, *map(reusable, others))
    return make("near", "bool", domain, *(numbers.convert(node, "float") for node in inputs))


def is_among(values: Node, others: Node) -> Node:
    """Return whether each integer occurs in another list."""
    return make("among", "bool", values.domain, values, reusable(others))
