"""How a column follows from a file's branches, and the reading of a chunk by such recipes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import awkward as ak
import numpy as np

from ..branches import Branches
from ..errors import InputError, UnreadableFileError
from ..jagged import Vector, as_lists, offsets_from
from .storage import Store, Stored

Result_co = TypeVar("Result_co", covariant=True)
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Recipe(Generic[Result_co]):
    """Something that is computed from a chunk, and the branches that this reads."""

    branches: tuple[str, ...]
    make: Callable[["ChunkReader"], Result_co]


class ChunkReader:
    """A range of a store's events. It reads each branch, and follows each recipe, only once."""

    def __init__(
        self, store: Store, start: int, stop: int, jet_radius: Callable[[], float]
    ) -> None:
        self._store, self._start, self._stop = store, start, stop
        self.jet_radius = jet_radius
        self._stored: dict[str, Stored] = {}
        self._offsets: dict[str, Vector] = {}
        self._made: dict[Recipe[Any], Any] = {}

    def __len__(self) -> int:
        return self._stop - self._start

    def follow(self, recipe: Recipe[Result]) -> Result:
        """Return what a recipe makes of these events."""
        if recipe not in self._made:
            self._made[recipe] = recipe.make(self)
        result: Result = self._made[recipe]
        return result

    def values(self, name: str) -> Vector:
        """Return the numbers of a branch, those of all its lists joined."""
        return self._read(name).values

    def offsets(self, name: str) -> Vector:
        """Return where each list of a branch starts, and where the last one ends."""
        counter = self._store.types[name].counter
        if not counter:
            return np.asarray(self._read(name).offsets)
        if counter not in self._offsets:
            lengths = self.values(counter)
            if lengths.min(initial=0) < 0:
                raise UnreadableFileError(f"The counter {counter} is negative.")
            self._offsets[counter] = offsets_from(lengths)
        return self._offsets[counter]

    def arrays(self) -> Mapping[str, ak.Array]:
        """Return the branches as the readers of :mod:`..readers` take them."""
        return Branches(self._store.types, self._array)

    def _array(self, name: str) -> ak.Array:
        branch = self._store.types[name]
        if not branch.kind:
            return self._store.array(name, self._start, self._stop)
        values = self.values(name)
        return as_lists(values, self.offsets(name)) if branch.is_list else ak.Array(values)

    def _read(self, name: str) -> Stored:
        if name not in self._stored:
            stored = self._store.read(name, self._start, self._stop)
            self._check_length(name, stored)
            self._stored[name] = stored
        return self._stored[name]

    def _check_length(self, name: str, stored: Stored) -> None:
        """Compiled code trusts the offsets, so they must suit the values."""
        branch = self._store.types[name]
        if branch.counter:
            counted = self.offsets(name)
            is_sound = len(stored.values) == counted[-1] and (
                stored.offsets is None or np.array_equal(stored.offsets, counted)
            )
            if not is_sound:
                raise UnreadableFileError(f"{name} is not as long as {branch.counter} says.")
        elif len(self) != (
            len(stored.values) if stored.offsets is None else len(stored.offsets) - 1
        ):
            raise UnreadableFileError(f"{name} does not have an entry for each event.")


def derived(function: Callable[..., Result], *inputs: Recipe[Any]) -> Recipe[Result]:
    """Return the recipe that calls a function with the results of others."""
    return Recipe(branches_of_all(inputs), lambda reader: function(*map(reader.follow, inputs)))


def branches_of_all(recipes: Iterable[Recipe[Any]]) -> tuple[str, ...]:
    """Return the branches that any of these recipes reads."""
    return tuple(dict.fromkeys(name for recipe in recipes for name in recipe.branches))


def from_arrays(
    function: Callable[[Mapping[str, ak.Array]], Result], branches: Iterable[str]
) -> Recipe[Result]:
    """Return the recipe that calls a function with the branches as awkward arrays."""
    return Recipe(tuple(branches), lambda reader: function(reader.arrays()))


def values_of(name: str) -> Recipe[Vector]:
    """Return the recipe for a branch's numbers."""
    return Recipe((name,), lambda reader: reader.values(name))


def items_beside(name: str, model: str) -> Recipe[Vector]:
    """Return the recipe for the numbers of lists that must be as long as those of ``model``."""

    def make(reader: ChunkReader) -> Vector:
        starts, model_starts = reader.offsets(name), reader.offsets(model)
        if starts is not model_starts and not np.array_equal(starts, model_starts):
            raise InputError(
                f"The lists of {name} and {model} differ in length, so they are not fields of the "
                "same objects. Use another field, or rename the branch in the file."
            )
        return reader.values(name)

    return Recipe((name, model), make)


def only_item(name: str) -> Recipe[Vector]:
    """Return the recipe for the numbers of lists that must have one item each."""

    def make(reader: ChunkReader) -> Vector:
        if not np.array_equal(reader.offsets(name), np.arange(len(reader) + 1)):
            raise InputError(f"{name} does not hold exactly one value in each event.")
        return reader.values(name)

    return Recipe((name,), make)
