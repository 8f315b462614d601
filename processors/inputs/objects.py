"""Collections as recipes, and what a format adds to a file's own branches."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import awkward as ak
import numpy as np

from ..expressions.catalogue import Identification, Kind
from ..jagged import Vector, offsets_from
from .recipes import Recipe, derived

MASSES = {"electrons": 0.000510999, "muons": 0.1056584, "photons": 0.0}
"""In GeV, for files that give these objects none."""


class Column(NamedTuple):
    """A field of a collection."""

    kind: Kind
    recipe: Recipe[Vector]


@dataclass(frozen=True)
class Objects:
    """The fields of a list of objects in each event, or without ``offsets`` of one object."""

    fields: Mapping[str, Column]
    offsets: Recipe[Vector] | None = None
    origin: str | None = None

    def __getitem__(self, name: str) -> Recipe[Vector]:
        return self.fields[name].recipe

    @property
    def starts(self) -> Recipe[Vector]:
        """The offsets of a list."""
        if self.offsets is None:
            raise TypeError("One object has no offsets.")
        return self.offsets

    def with_fields(self, **columns: Column) -> Self:
        """Return the same objects with these fields first, and in place of any of their names."""
        others = {name: column for name, column in self.fields.items() if name not in columns}
        return replace(self, fields=columns | others)

    def with_mass(self, name: str) -> Self:
        """Return these leptons or photons with the particle's mass, unless they have one."""
        if name not in MASSES or ("mass" in self.fields and name != "photons"):
            return self
        mass = derived(lambda starts: np.full(starts[-1], MASSES[name]), self.starts)
        return replace(self, fields={**self.fields, "mass": Column("float", mass)})

    def passing(self, mask: Recipe[Vector] | None) -> "Objects":
        """Return the objects that pass, or all without a mask, with their ``index`` here."""
        fields = {"index": Column("int", derived(_places, self.starts)), **self.fields}
        if mask is None:
            return replace(self, fields=fields)
        rows = derived(np.flatnonzero, mask)
        return Objects(
            {
                name: Column(kind, derived(np.take, recipe, rows))
                for name, (kind, recipe) in fields.items()
            },
            derived(lambda passes, starts: offsets_from(passes)[starts], mask, self.starts),
            self.origin,
        )


@dataclass
class Offer:
    """What a format makes of a file's branches."""

    format: str
    identity: Recipe[Vector]
    has_event_numbers: bool = False
    weight: Recipe[Vector] | None = None
    weight_branch: str | None = None
    """The branch that the weight is, if it is no more than that."""
    weight_doubt: str = ""
    nested_jets: Recipe[ak.Array] | None = None
    """The identified jets with their constituents inside, if the file has those."""
    objects: dict[str, Objects] = field(default_factory=dict)
    identification: dict[str, Identification] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)


def _places(starts: Vector) -> Vector:
    return np.asarray(np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts)))
