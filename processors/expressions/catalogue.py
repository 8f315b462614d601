"""What a file offers to expressions, and how they get at a chunk's values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from ..jagged import Vector

Kind = Literal["bool", "int", "float"]
EVENTS = "events"
"""The collection of the branches that belong to no other, and the prefix of the file's own."""
OBJECTS = ("jets", "photons", "electrons", "muons", "taus", "met")
"""The identified objects of the known formats."""


class Field(NamedTuple):
    """A column of a file, as in ``("jets", "pt")`` or ``("events.Jet", "btagDeepFlavB")``."""

    collection: str
    name: str


@dataclass(frozen=True)
class Collection:
    """Columns of one length: a list of objects in each event, or else one object."""

    fields: Mapping[str, Kind]
    is_list: bool
    origin: str | None = None
    """For identified objects, the file's own collection that they are taken from."""


@dataclass(frozen=True)
class Identification:
    """What identified objects have passed, in words."""

    applied: tuple[str, ...] = ()
    omitted: tuple[str, ...] = ()
    """The usual steps for which the file lacks the branches."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The names that expressions may use in a file. Files with the same names share one object."""

    format: str
    collections: Mapping[str, Collection]
    """By the name that an expression spells, as in ``jets`` and ``events.Jet``."""
    branches: Mapping[str, Field]
    """The column that ``events.NAME`` means. A collection of that name goes first."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """Why the file cannot give ``taus``, ``jets.tau1`` or ``events.X``, and what would mend it."""
    weight: Field | None = None
    """The generator's weight, if the file has one under a known name."""
    has_event_numbers: bool = False
    identification: Mapping[str, Identification] = field(default_factory=dict)
    weight_doubt: str = ""
    """Why weights of 1 may be wrong for this simulation, and how to state the right ones."""


class Source(Protocol):
    """The events of a chunk. Each column is read when it is first asked for, and only once."""

    @property
    def catalogue(self) -> Catalogue:
        """What there is."""

    def __len__(self) -> int: ...

    def offsets(self, collection: str, /) -> Vector:
        """Return where each event's list starts, and where the last ends, as int64 from 0."""

    def column(self, column: Field, /) -> Vector:
        """Return the values of all objects: flat, contiguous and in the machine's byte order."""

    def weight(self) -> Vector:
        """Return the generator's weights as float64, or ones if the file has none."""

    def identity(self) -> Vector:
        """Return each event's 64-bit identity, from its numbers or else from its content."""

    def accept_only(self, entries: Vector, /) -> None:
        """Let all other events have a NaN in the momenta that are read from now on."""
