"""Candidates, and the operations that set objects against each other."""

import itertools
from collections.abc import Sequence

from . import lists, momenta, numbers
from .nodes import Node, kept
from .numbers import add, compare, logic, multiply, real, square
from .objects import (
    EXACT,
    IDENTITY,
    PRESENT,
    Chosen,
    Joined,
    Objects,
    Stored,
    Taken,
    identities,
    is_always,
    taken,
)
from .records import Record
from .shared import ExpressionError

MEMBERS = ("first", "second", "third", "fourth")
MOST_PARTS = 32
"""How many of the file's objects a candidate may be made of."""
_TOGETHER = (("px", "py"), ("pz", "energy"))
"""Components that share most of their work, and need the same columns."""


class Prepared(Objects):
    """The same objects, whose Cartesian components are computed once and then kept."""

    def __init__(self, parent: Objects) -> None:
        self._parent, self.domain = parent, parent.domain
        self._inherit(parent)

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        return self._parent.member(position)

    def _build(self, name: str) -> Node:
        for group in _TOGETHER:
            exact = [EXACT + component for component in group if _has(self, component)]
            if name in exact:
                return kept(*map(self._parent.field, exact))[exact.index(name)]
        return self._parent.field(name)


class Candidate(Stored):
    """The sum of some objects. It is missing if any of them is."""

    def __init__(self, members: tuple[Objects, ...]) -> None:
        self._members, self.size = members, len(members)
        self.domain = numbers.common_domain(member.domain for member in members)
        self.collections = frozenset().union(*(member.collections for member in members))
        self.origins = frozenset().union(*(member.origins for member in members))
        self.identities = sum(member.identities for member in members)
        self.are_distinct = False
        if self.identities > MOST_PARTS:
            raise ExpressionError(f"A candidate can be made of at most {MOST_PARTS} objects.")
        self._hold(_summed(members))

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        return Chosen(self.field(PRESENT), self._members[position], None)

    def _stored(self, name: str) -> Node:
        return add(*(_term(member, name) for member in self._members))

    def _hidden(self, name: str) -> Node:
        if name == PRESENT:
            tests = [member.field(PRESENT) for member in self._members]
            return logic("and", *(test for test in tests if not is_always(test)))
        if name.startswith(IDENTITY) and int(name.removeprefix(IDENTITY)) < self.identities:
            parts = [identity for member in self._members for identity in identities(member)]
            return parts[int(name.removeprefix(IDENTITY))]
        return super()._hidden(name)


def _has(objects: Objects, component: str) -> bool:
    """Return whether a component follows from the basis, and is not merely a field's name."""
    needed = {"pz": momenta.TRANSVERSE + momenta.SPATIAL, "energy": momenta.COMPONENTS}
    return set(needed.get(component, momenta.TRANSVERSE)) <= set(objects.names)


def _summed(members: Sequence[Objects]) -> list[str]:
    components = [
        name for name in ("px", "py", "pz", "energy") if all(_has(m, name) for m in members)
    ]
    return components + ["charge"] * all("charge" in member.names for member in members)


def _term(objects: Objects, name: str) -> Node:
    return objects.field(name if name == "charge" else EXACT + name)


def summed(members: Sequence[Objects]) -> Objects:
    """Return ``a + b + ...``."""
    return Candidate(tuple(map(Prepared, members)))


def total(objects: Objects) -> Objects:
    """Return the sum of all objects of a list."""
    fields = {
        name: lists.reduce("sum", _term(Prepared(objects), name)) for name in _summed([objects])
    }
    if not fields:
        raise ExpressionError("These objects have no momenta to add. Sum one of their fields.")
    return Record(tuple(fields.items()), None, None)


def combined(collections: Sequence[Objects], *, size: int | None = None) -> Objects:
    """Return the pairs of two lists or the combinations of one, in which no object occurs twice."""
    places = lists.tuples([part.domain for part in collections if part.domain], size=size)
    members = tuple(
        Taken(Prepared(taken(objects, entrants)), member, True)  # noqa: FBT003
        for objects, (entrants, member) in zip(itertools.cycle(collections), places)
    )
    candidates = Candidate(members)
    if size and collections[0].are_distinct:
        return candidates
    clashes = [
        compare("==", left, right)
        for one, other in itertools.combinations(members, 2)
        if one.origins & other.origins
        for left, right in itertools.product(identities(one), identities(other))
    ]
    return _rejecting(candidates, logic("or", *clashes)) if clashes else candidates


def _rejecting(objects: Objects, is_rejected: Node) -> Objects:
    assert objects.domain
    return taken(objects, lists.select(objects.domain, numbers.negation(is_rejected)))


def concatenated(parts: Sequence[Objects], present: Node | None = None) -> Objects:
    """Return the objects of all parts. Single ones count where they are ``present``."""
    parts = [
        taken(part, lists.listed(part.domain)) if part.domain and part.domain.is_streamed else part
        for part in parts
    ]
    lengths = tuple(
        lists.count(part.domain)
        if part.domain
        else numbers.convert(present or part.field(PRESENT), "int")
        for part in parts
    )
    domain = lists.ranged(add(*lengths), *(part.domain or part for part in parts))
    return Joined(tuple(parts), domain, lengths)


def members_of(candidate: Objects) -> Objects:
    """Return the members of a single candidate as a list, which is empty if it is missing."""
    members = [candidate.member(position) for position in range(candidate.size)]
    return concatenated(members, candidate.field(PRESENT))


def without(objects: Objects, others: Objects) -> Objects:
    """Return the objects that share no part with a candidate, or with any of a list."""
    if not objects.origins & others.origins:
        raise ExpressionError(
            "The second argument is not made of objects of the first one's collection, so nothing "
            "would be removed. To remove objects by their direction, use clean(a, b, 0.4)."
        )
    present = others.field(PRESENT)
    clashes = [
        lists.is_among(left, numbers.only_if(present, right))
        if others.domain
        else logic("and", present, compare("==", left, right))
        for left, right in itertools.product(identities(objects), identities(others))
    ]
    return _rejecting(objects, logic("or", *clashes))


def cleaned(objects: Objects, others: Objects, radius: Node) -> Objects:
    """Return the objects that have none of the others at a ΔR below ``radius``."""
    if not others.domain:
        return _rejecting(objects, compare("<", delta_r(objects, others), radius))
    direction, obstacles = ([part.field("eta"), part.field("phi")] for part in (objects, others))
    return _rejecting(objects, lists.is_near(direction, obstacles, radius))


def delta_phi(one: Node, other: Node) -> Node:
    """Return the difference of two angles, from -π up to π."""
    return real("turn", real("subtract", one, other))


def delta_r(one: Objects, other: Objects) -> Node:
    """Return the distance in η and φ."""
    across = delta_phi(one.field("phi"), other.field("phi"))
    along = real("subtract", one.field("eta"), other.field("eta"))
    return real("sqrt", add(square(along), square(across)))


def transverse_mass(one: Objects, other: Objects) -> Node:
    """Return sqrt(2 pT pT' (1 - cos Δφ)), in a form that is exact at small angles."""
    half = multiply(real("subtract", one.field("phi"), other.field("phi")), 0.5)
    mean = real("sqrt", real("multiply", one.field("pt"), other.field("pt")))
    return multiply(multiply(mean, 2), real("abs", real("sin", half)))
