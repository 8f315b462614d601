"""Objects and collections: fields that are built when an expression asks for them."""

import itertools
from collections.abc import Sequence
from functools import cached_property

from ..catalogue import Field, Kind
from . import lists, momenta, numbers
from .nodes import Domain, Node, constant, file_column, file_domain, missing
from .numbers import TRUE
from .shared import ExpressionError, Shared

# Fields that no expression can spell. They pass through selections like any other.
PRESENT = " present"
IDENTITY = " identity "
"""With a number: what tells each of the file's objects that this one is made of from all others."""
EXACT = " exact "
"""With a component: its value by the basis, where the file may also store a rounded one."""
LEPTON = " lepton"
"""The PDG code of the lepton that the object was identified as, or 0."""
DECAY_MODE = " decay mode"

MOST_JOINS = 100
_ONE_PION = 0
"""The decay mode of a tau that states none. Its mass may be a jet's, which would mislead SVfit."""
_LEPTONS = {"electron": 11, "muon": 13, "tau": 15}
_SERIALS = itertools.count(1)


class Origin(Shared):
    """A list or a single object from which objects are taken."""

    def __init__(self, items: Domain | str) -> None:
        self.items, self._serial = items, next(_SERIALS)

    def identity(self) -> Node:
        """Return a number for each item that no other object of the event has."""
        first = constant(self._serial << 32)
        if isinstance(self.items, str):
            return first
        return numbers.add(first, self.items.index())


class Objects(Shared):
    """One object in each event or, with a domain, a list of them."""

    domain: Domain | None
    names: tuple[str, ...]
    """The fields that are numbers."""
    collections: frozenset[str] = frozenset()
    """The file's collections that they come from."""
    origins: frozenset[Origin] = frozenset()
    identities = 1
    """How many of the file's objects each is made of."""
    are_distinct = True
    """Whether no two of the list can share an object of the file."""
    joins = 1
    """How many lists have been put one after another to give this one."""
    size = 0
    """The number of members, if these are candidates."""

    @cached_property
    def _fields(self) -> dict[str, Node]:
        return {}

    def field(self, name: str) -> Node:
        """Return one of ``names``, or a hidden field."""
        if name not in self._fields:
            self._fields[name] = numbers.spread(self._build(name), self.domain)
        return self._fields[name]

    def spelt(self, name: str) -> str | None:
        """Return the one of ``names`` that a user means, if any."""
        return next((n for n in (name, momenta.standard_name(name)) if n in self.names), None)

    def member(self, position: int) -> "Objects":
        """Return a member of each candidate."""
        raise NotImplementedError

    def _build(self, name: str) -> Node:
        raise NotImplementedError

    def _inherit(self, *parents: "Objects") -> None:
        """Describe objects of which each is an object of one of the parents."""
        others = [set(parent.names) for parent in parents[1:]]
        self.names = tuple(n for n in parents[0].names if all(n in names for names in others))
        self.collections = frozenset().union(*(parent.collections for parent in parents))
        self.origins = frozenset().union(*(parent.origins for parent in parents))
        self.identities = max(parent.identities for parent in parents)
        self.joins = max(parent.joins for parent in parents)
        self.are_distinct = all(parent.are_distinct for parent in parents)
        self.size = parents[0].size if len({parent.size for parent in parents}) == 1 else 0


class Stored(Objects):
    """Objects that hold some fields themselves, and derive the other components from those."""

    def _hold(self, fields: Sequence[str]) -> None:
        self._held = frozenset(fields)
        self._spellings = momenta.spellings(fields)
        self._basis = momenta.basis_of(self._spellings)
        self.names = (*dict.fromkeys((*fields, *self._spellings, *momenta.derivable(self._basis))),)

    def _stored(self, name: str) -> Node:
        raise NotImplementedError

    def _hidden(self, name: str) -> Node:
        if name == DECAY_MODE:
            modes = [mode for mode in ("decay_mode", "decayMode") if mode in self._held]
            return self._stored(modes[0]) if modes else constant(_ONE_PION)
        return {PRESENT: TRUE, LEPTON: constant(0)}.get(name, missing("int"))

    def _build(self, name: str) -> Node:
        if name in self._held or name in self._spellings:
            return self._stored(name if name in self._held else self._spellings[name])
        if name.removeprefix(EXACT) not in momenta.COMPONENTS:
            return self._hidden(name)
        return momenta.component(
            name.removeprefix(EXACT),
            self._basis,
            lambda base: numbers.convert(self._stored(self._spellings[base]), "float"),
        )


class FileObjects(Stored):
    """A collection of the file."""

    def __init__(self, name: str, fields: tuple[tuple[str, Kind], ...], is_list: bool) -> None:  # noqa: FBT001
        self.name, self._kinds = name, dict(fields)
        self.domain = file_domain(name) if is_list else None
        self._origin = Origin(self.domain or name)
        self.collections, self.origins = frozenset({name}), frozenset({self._origin})
        self._hold(list(self._kinds))

    def _stored(self, name: str) -> Node:
        return file_column(Field(self.name, name), self._kinds[name], self.domain)

    def _hidden(self, name: str) -> Node:
        if name == LEPTON:
            return constant(_LEPTONS.get(self.name.split(".")[-1].lower().removesuffix("s"), 0))
        return self._origin.identity() if name == f"{IDENTITY}0" else super()._hidden(name)


class Taken(Objects):
    """The objects at some places of a list."""

    def __init__(self, parent: Objects, places: Node, may_repeat: bool) -> None:  # noqa: FBT001
        self._parent, self._places, self._may_repeat = parent, places, may_repeat
        self.domain = places.domain
        self._inherit(parent)
        self.are_distinct &= not may_repeat

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        return Taken(self._parent.member(position), self._places, self._may_repeat)

    def _build(self, name: str) -> Node:
        if name != PRESENT:
            return lists.take(self._parent.field(name), self._places)
        if is_always(present := self._parent.field(name)):
            return numbers.is_present(self._places)
        return numbers.truth(lists.take(present, self._places))


class Chosen(Objects):
    """One object where a test holds, and elsewhere another or none."""

    def __init__(self, test: Node, chosen: Objects, other: Objects | None) -> None:
        self._test, self._chosen, self._other = test, chosen, other
        parents = [chosen, other] if other else [chosen]
        self.domain = numbers.common_domain([test.domain, *(part.domain for part in parents)])
        self._inherit(*parents)
        self.are_distinct &= other is None and chosen.domain is self.domain

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        other = self._other.member(position) if self._other else None
        return Chosen(self._test, self._chosen.member(position), other)

    def _build(self, name: str) -> Node:
        chosen = self._chosen.field(name)
        if self._other:
            return numbers.where(self._test, chosen, self._other.field(name))
        if name == PRESENT:
            return numbers.logic("and", self._test, chosen)
        return chosen if is_always(self._test) else numbers.only_if(self._test, chosen)


class Joined(Objects):
    """The objects of several lists, one list after another. No list may be streamed."""

    def __init__(
        self, parts: tuple[Objects, ...], domain: Domain, lengths: tuple[Node, ...]
    ) -> None:
        self._parts, self._items, self._lengths = parts, domain, lengths
        self.domain = domain
        self._inherit(*parts)
        self.joins = sum(part.joins if part.domain else 1 for part in parts)
        if self.joins > MOST_JOINS:
            raise ExpressionError(f"A list can be joined from at most {MOST_JOINS} others.")
        self.are_distinct &= len(self.origins) == sum(len(part.origins) for part in parts)

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        members = tuple(part.member(position) for part in self._parts)
        return Joined(members, self._items, self._lengths)

    def _build(self, name: str) -> Node:
        fields = [part.field(name) for part in self._parts]
        if name == PRESENT and all(map(is_always, fields)):
            return TRUE
        return lists.joined(self._items, self._lengths, fields)


def is_always(test: Node) -> bool:
    """Return whether a truth value is known to hold for every event and item."""
    return test is TRUE or (test.operation == "same" and test.inputs[0] is TRUE)


def taken(objects: Objects, places: Node) -> Objects:
    """Return the objects at places of which none occurs twice."""
    return Taken(objects, places, False)  # noqa: FBT003


def identities(objects: Objects) -> list[Node]:
    """Return the identities of the file's objects that each of these is made of."""
    return [objects.field(f"{IDENTITY}{number}") for number in range(objects.identities)]
