"""The events of a chunk, as expressions get at them."""

from contextlib import nullcontext

import numpy as np

from ..column_checks import check_units
from ..errors import InputError
from ..expressions.catalogue import OBJECTS, Catalogue, Field
from ..jagged import Vector, as_lists
from ..trees import blaming
from .recipes import ChunkReader, Recipe
from .schema import Schema

_MOMENTUM = frozenset({"pt", "eta", "phi", "mass"})
_USUAL_HIGHEST_PT = (5.0, 14_000.0)
"""In GeV. A chunk whose highest pT lies outside is tested for another unit."""


class BranchSource:
    """A :class:`.Source` that reads a file's branches, or coffea's events."""

    def __init__(self, schema: Schema, reader: ChunkReader, path: str | None = None) -> None:
        self._schema, self._reader, self._path = schema, reader, path
        self._columns: dict[Field, Vector] = {}
        self._accepted: Vector | None = None

    @property
    def catalogue(self) -> Catalogue:
        """What there is."""
        return self._schema.catalogue

    def __len__(self) -> int:
        return len(self._reader)

    def offsets(self, collection: str, /) -> Vector:
        """Return where each event's list starts, and where the last ends, as int64 from 0."""
        return self._follow(self._schema.collections[collection].starts)

    def column(self, column: Field, /) -> Vector:
        """Return the values of all objects, or raise for a NaN in an identified momentum."""
        if column not in self._columns:
            values = self._follow(self._schema.collections[column.collection][column.name])
            if column.collection in OBJECTS and column.name.lower() in _MOMENTUM:
                self._check_momentum(column, values)
            self._columns[column] = values
        return self._columns[column]

    def weight(self) -> Vector:
        """Return the generator's weights as float64, or ones if the file has none."""
        if self._schema.weight is None:
            return np.ones(len(self))
        weight = np.asarray(self._follow(self._schema.weight), np.float64)
        if not np.isfinite(weight).all():
            raise self._error("The weight holds a NaN or an infinity. Mend or remove those events.")
        return weight

    def identity(self) -> Vector:
        """Return each event's 64-bit identity, from its numbers or else from its content."""
        return self._follow(self._schema.identity)

    def accept_only(self, entries: Vector) -> None:
        """Let all other events have a NaN in the momenta that are read from now on."""
        self._accepted = np.zeros(len(self), bool)
        self._accepted[entries] = True

    def _follow(self, recipe: Recipe[Vector]) -> Vector:
        with blaming(self._path) if self._path else nullcontext():
            return self._reader.follow(recipe)

    def _check_momentum(self, column: Field, values: Vector) -> None:
        """Refuse a NaN, since any cut on it would drop its object without a word."""
        is_list = self.catalogue.collections[column.collection].is_list
        is_finite = np.isfinite(values)
        if not is_finite.all():
            events = np.flatnonzero(~is_finite)
            if is_list:
                events = np.searchsorted(self.offsets(column.collection), events, "right") - 1
            if self._accepted is None or self._accepted[events].any():
                raise self._error(
                    f"{'.'.join(column)} holds a NaN or an infinity. Mend or remove the events "
                    "that have one; a search also leaves out those that fail events.flags."
                )
        low, high = _USUAL_HIGHEST_PT
        if column.name == "pt" and len(values) and not low <= values.max() <= high:
            starts = self.offsets(column.collection) if is_list else np.arange(len(self) + 1)
            try:
                check_units({f"{column.collection}_pt": as_lists(values, starts)})
            except InputError as error:
                raise self._error(str(error)) from None

    def _error(self, message: str) -> InputError:
        return InputError(f"{self._path}: {message}" if self._path else message)
