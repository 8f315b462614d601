"""Objects that are made from columns, or from other objects with some fields changed."""

from collections.abc import Mapping

from . import lists, momenta, numbers
from .nodes import Domain, Node
from .objects import (
    DECAY_MODE,
    EXACT,
    IDENTITY,
    LEPTON,
    PRESENT,
    Objects,
    Origin,
    Stored,
    is_always,
)
from .shared import ExpressionError

_Fields = tuple[tuple[str, Node], ...]


class Record(Stored):
    """Objects whose fields are given. Each has the identity of the item that it is made from."""

    def __init__(self, fields: _Fields, origin: Origin | None, identity: Node | None) -> None:
        self._given, self._identity = dict(fields), identity
        self.domain = numbers.common_domain(node.domain for node in self._given.values())
        self.origins = frozenset({origin} if origin else ())
        self._hold(list(self._given))

    def _stored(self, name: str) -> Node:
        return self._given[name]

    def _hidden(self, name: str) -> Node:
        if name == f"{IDENTITY}0" and self._identity:
            return self._identity
        if name == LEPTON and "pdg_id" in self._given:
            return numbers.arithmetic("abs", self._given["pdg_id"])
        if name == PRESENT and not self.domain:
            momentum = [self._given[self._spellings[base]] for base in self._basis]
            return numbers.logic("and", *map(numbers.is_present, momentum))
        return super()._hidden(name)


class Changed(Stored):
    """The same objects with some fields replaced or added."""

    def __init__(self, parent: Objects, fields: _Fields) -> None:
        self._parent = parent
        self.domain = parent.domain
        fields = tuple((name, numbers.matched(node, self.domain)) for name, node in fields)
        if numbers.common_domain([self.domain, *(n.domain for _, n in fields)]) is not self.domain:
            raise ExpressionError("A single object cannot have a list as a field.")
        self._inherit(parent)
        self._given = {momenta.standard_name(name) or name: node for name, node in fields}
        self._moves = not self._given.keys().isdisjoint(momenta.COMPONENTS)
        plain = [name for name in parent.names if not momenta.standard_name(name)]
        carried = [name for name in self._carried() if name in parent.names]
        self._hold([*plain, *carried, *self._given])

    def _carried(self) -> list[str]:
        """Return the components that stay as they are. All others follow the new ones."""
        if not self._moves:
            return ["charge", *momenta.COMPONENTS]
        is_cartesian = not self._given.keys().isdisjoint(("px", "py", "pz"))
        direction = ["px", "py", "pz"] if is_cartesian else ["pt", "eta", "phi"]
        return ["charge", *direction, *([] if "energy" in self._given else ["mass"])]

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        return self._parent.member(position)

    def _stored(self, name: str) -> Node:
        if name not in self._given:
            return self._parent.field(name)
        present = self._parent.field(PRESENT)
        given = self._given[name]
        return given if is_always(present) else numbers.only_if(present, given)

    def _hidden(self, name: str) -> Node:
        if name == DECAY_MODE and "decay_mode" in self._given:
            return self._given["decay_mode"]
        return self._parent.field(name)

    def _build(self, name: str) -> Node:
        if name.startswith(EXACT) and not self._moves:
            return self._parent.field(name)
        return super()._build(name)


class Scaled(Objects):
    """The same objects with their four-momenta multiplied by a factor."""

    def __init__(self, parent: Objects, factor: Node) -> None:
        factor = numbers.matched(factor, parent.domain)
        self._parent, self._factor, self.domain = parent, factor, parent.domain
        if numbers.common_domain([self.domain, factor.domain]) is not self.domain:
            raise ExpressionError("A single object cannot be scaled by a list.")
        self._inherit(parent)

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        return Scaled(self._parent.member(position), self._factor)

    def _build(self, name: str) -> Node:
        value = self._parent.field(name)
        is_in_gev = momenta.standard_name(name.removeprefix(EXACT)) in momenta.IN_GEV
        return numbers.real("multiply", value, self._factor) if is_in_gev else value


def record(fields: Mapping[str, Node]) -> Objects:
    """Return objects from columns. Whole lists of the file may be of different collections."""
    firm = [node.domain for node in fields.values() if node.domain and not node.domain.is_loose]
    fields = {name: numbers.matched(n, firm[0]) if firm else n for name, n in fields.items()}
    domains = list(dict.fromkeys(node.domain for node in fields.values() if node.domain))
    if not domains:
        return Record(tuple(fields.items()), None, None)
    origin, identity = _identity(domains[0])
    if len(domains) > 1 and all(d.operation == "rows" and not d.parents for d in domains):
        places = _side_by_side(domains).index()
        fields = {name: lists.take(n, places) if n.domain else n for name, n in fields.items()}
        identity = identity and lists.take(identity, places)
    return Record(tuple(fields.items()), origin, identity)


def _side_by_side(domains: list[Domain]) -> Domain:
    length, *others = map(lists.count, domains)
    differs = numbers.logic("or", *(numbers.compare("!=", length, other) for other in others))
    message = (
        "The lists given to objects() differ in length in an event, so they do not describe the "
        "same objects."
    )
    return lists.ranged(numbers.refusing(differs, length, message))


def _identity(domain: Domain) -> tuple[Origin | None, Node | None]:
    """Follow a selection back to the list that it was made from."""
    if domain.is_streamed:
        return None, None
    if not domain.parents or domain.parents[0].is_streamed:
        return Origin(domain), Origin(domain).identity()
    origin, identity = _identity(domain.parents[0])
    return origin, identity and lists.take(identity, lists.places_of(domain.rule))
