"""A file's catalogue, with the recipe for each of its columns."""

import functools
from collections.abc import Collection as Several
from collections.abc import Mapping
from dataclasses import dataclass

import awkward as ak

from ..expressions.catalogue import EVENTS, OBJECTS, Catalogue, Collection, Field
from ..jagged import Vector
from ..layout import Layout
from .formats import read_as_known_format
from .objects import Column, Objects
from .recipes import Recipe, branches_of_all
from .storage import BranchType, BranchTypes

_DERIVED_WEIGHT = Field(f"{EVENTS}[generator]", "weight")
_KINDS_OF_FILES = 32


@dataclass(frozen=True)
class Schema:
    """All that follows from a file's branch names and types."""

    catalogue: Catalogue
    types: BranchTypes
    collections: Mapping[str, Objects]
    identity: Recipe[Vector]
    weight: Recipe[Vector] | None
    """None for weights of 1."""
    nested_jets: Recipe[ak.Array] | None

    def branches_for(self, reads: Several[Field], *, identity: bool) -> list[str]:
        """Return the branches that these columns and the weight read, with their counters."""
        recipes = [self.weight, self.identity if identity else None]
        for collection, name in sorted(reads):
            objects = self.collections[collection]
            recipes += [objects.offsets, objects[name] if name else None]
        names = branches_of_all(filter(None, recipes))
        counters = filter(None, (self.types[name].counter for name in names))
        return list(dict.fromkeys([*names, *counters]))


def schema_of(types: BranchTypes, layout: Layout) -> Schema:
    """Return the schema of these branches; equal ones share one object in a process."""
    return _schema(tuple(types.items()), layout.model_dump_json(), is_data=layout.is_data)


@functools.lru_cache(maxsize=_KINDS_OF_FILES)
def _schema(items: tuple[tuple[str, BranchType], ...], settings: str, *, is_data: bool) -> Schema:
    types, layout = dict(items), Layout.model_validate_json(settings)
    own, offer = read_as_known_format(types, layout.unweighted() if is_data else layout)
    collections = offer.objects | own.collections
    weight = None if is_data else offer.weight
    weight_field = None
    if weight:
        weight_field = own.branches.get(offer.weight_branch or "", _DERIVED_WEIGHT)
    if weight and weight_field is _DERIVED_WEIGHT:
        collections[_DERIVED_WEIGHT.collection] = Objects({"weight": Column("float", weight)})
    unknown = f"A file of the format {offer.format!r} has no {{}}."
    catalogue = Catalogue(
        format=offer.format,
        collections={name: _described(objects) for name, objects in collections.items()},
        branches=own.branches,
        absent={name: unknown.format(name) for name in OBJECTS if name not in collections}
        | own.absent
        | offer.absent,
        weight=weight_field,
        has_event_numbers=offer.has_event_numbers,
        identification=offer.identification,
        weight_doubt="" if is_data else offer.weight_doubt,
    )
    return Schema(catalogue, types, collections, offer.identity, weight, offer.nested_jets)


def _described(objects: Objects) -> Collection:
    kinds = {name: column.kind for name, column in objects.fields.items()}
    return Collection(kinds, is_list=objects.offsets is not None, origin=objects.origin)
