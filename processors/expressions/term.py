"""A checked expression, and the ways to build one from others."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..jagged import Vector
from .catalogue import Field, Kind
from .formula import Formula
from .graph import lists
from .graph.nodes import Domain, Node, Table, constant, load
from .graph.objects import PRESENT, Objects
from .graph.records import Changed, Scaled
from .graph.shared import ExpressionError


class Values(NamedTuple):
    """The numbers of a term for the events of a frame. The arrays are shared, and so read-only."""

    values: Vector
    """Flat: bool, int64 or float64, though a plain column may stay float32. Zero where missing."""
    offsets: Vector | None
    """For a list, where each event's items start and where the last ones end."""
    valid: Vector | None
    """False where a value is missing, or None if none is."""


@dataclass(frozen=True)
class Term:
    """A checked expression. Two are equal if they compute the same."""

    content: Node | Objects
    formula: Formula | None = field(default=None, compare=False)
    """What to blame for an error that only the events can show."""

    @property
    def is_list(self) -> bool:
        """Whether an event has any number of values or objects, and not just one."""
        return self.content.domain is not None

    @property
    def is_object(self) -> bool:
        """Whether it gives objects, and not numbers."""
        return isinstance(self.content, Objects)

    @property
    def kind(self) -> Kind | None:
        """The kind of the numbers, or None for objects."""
        return self.content.kind if isinstance(self.content, Node) else None

    @property
    def fields(self) -> Collection[str]:
        """The fields of the objects that are numbers, with the components that follow from them."""
        return self.content.names if isinstance(self.content, Objects) else ()

    @property
    def reads(self) -> frozenset[Field]:
        """The columns that it may read. For objects, those that decide which there are."""
        content = self.content
        return (content if isinstance(content, Node) else content.field(PRESENT)).reads

    def field(self, name: str) -> "Term":
        """Return a field of the objects, as ``objects.name`` would."""
        objects = _objects(self)
        if (spelt := objects.spelt(name)) is None:
            raise ExpressionError(f"These objects have no field {name!r}.")
        return Term(objects.field(spelt), self.formula)

    def matches(self, other: "Term") -> bool:
        """Return whether both are lists of the same items, or both are single."""
        return self.content.domain is other.content.domain


def number_of(term: Term) -> Node:
    """Return the node of a term that must give numbers."""
    if isinstance(term.content, Objects):
        raise ExpressionError("This needs numbers, but has objects. Name a field, as in jets.pt.")
    return term.content


def _objects(term: Term) -> Objects:
    if isinstance(term.content, Node):
        raise ExpressionError("This needs objects, but has numbers.")
    return term.content


class Call(NamedTuple):
    """A Python function of a frame and of the inputs' values, and what it returns."""

    function: Callable[..., Any]
    name: str
    kind: Kind
    may_miss: bool
    needs: tuple[Node, ...] = ()
    """What the function evaluates by itself."""


def called(call: Call, inputs: Sequence[Node], domain: Domain | None) -> Node:
    """Return the result of a function, with a value for each item of the domain."""
    rows = lists.listed(domain).domain if domain and domain.is_streamed else domain
    table = Table("call", rows, tuple(inputs), tuple(call))
    result = load(table, 0, call.kind, rows, may_miss=call.may_miss)
    return lists.from_listed(result, domain) if domain and domain.is_streamed else result


def computed(
    function: Callable[..., Vector | Values],
    *inputs: Term,
    kind: Kind = "float",
    like: Term | None = None,
    name: str,
    may_miss: bool = False,
) -> Term:
    """Return a term that a Python function computes, such as a model's score.

    ``function(frame, *values)`` gets the :class:`Values` of the inputs. It returns a flat array
    with a number for each event of the frame, or for each item of the list ``like``. With
    ``may_miss`` it may return :class:`Values`, to say which are missing.
    """
    call = Call(function, name, kind, may_miss)
    return Term(called(call, list(map(number_of, inputs)), like.content.domain if like else None))


def with_fields(objects: Term, /, **fields: Term) -> Term:
    """Return the same objects with some fields replaced or added.

    The other components follow a new pT, η, φ, mass or energy. The mass stays unless it or the
    energy is replaced.
    """
    nodes = tuple((name, number_of(term)) for name, term in fields.items())
    return Term(Changed(_objects(objects), nodes))


def scaled(objects: Term, factor: Term | float) -> Term:
    """Return the same objects with their pT, mass, energy and so on multiplied by a factor."""
    node = number_of(factor) if isinstance(factor, Term) else constant(float(factor))
    return Term(Scaled(_objects(objects), node))
