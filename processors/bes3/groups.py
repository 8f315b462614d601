"""Flat tables whose rows belong to events, and their pairs and extremes within an event."""

from dataclasses import dataclass
from typing import Self

import awkward as ak
import numpy as np

from ..jagged import Vector, counts, flat, offsets_from
from ..kernels import kernel


@dataclass(frozen=True)
class Table:
    """A collection's fields as flat arrays, with the ``event`` of each row."""

    fields: dict[str, Vector]
    event: Vector

    @classmethod
    def of(cls, collection: ak.Array) -> Self:
        """Return the table of a list of records for each event."""
        fields = {name: flat(collection[name], np.float64) for name in collection.fields}
        return cls(fields, np.repeat(np.arange(len(collection)), counts(collection)))

    def __getitem__(self, name: str) -> Vector:
        return self.fields[name]

    def stack(self, *names: str) -> Vector:
        """Return these fields as the columns of one array."""
        return np.column_stack([self.fields[name] for name in names])


def starts_of(owner: Vector, owners: int) -> Vector:
    """Return where each owner's rows start in a sorted list, and where the last one's end."""
    return np.searchsorted(owner, np.arange(owners + 1))


def pairs(first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """Return the rows of all pairs with the same owner, given two sorted lists of owners."""
    low = np.searchsorted(second, first)
    partners = np.searchsorted(second, first, side="right") - low
    left = np.repeat(np.arange(len(first)), partners)
    return left, np.arange(len(left)) + (low - offsets_from(partners)[:-1])[left]


@kernel()
def least(values: Vector, owner: Vector, owners: int) -> Vector:
    """Return the row of each owner's smallest value, or -1 if it has no row."""
    best = np.full(owners, -1)
    for row in range(len(values)):
        if best[owner[row]] < 0 or values[row] < values[best[owner[row]]]:
            best[owner[row]] = row
    return best


def pick(values: Vector, rows: Vector, default: float = 0.0) -> Vector:
    """Return the values at these rows, and the default where a row is -1."""
    padding = np.full((1, *values.shape[1:]), default, values.dtype)
    return np.asarray(np.concatenate([values, padding])[rows])


def total(values: Vector, owner: Vector, owners: int) -> Vector:
    """Return the sum of each owner's values."""
    return np.bincount(owner, values, owners).astype(float)
