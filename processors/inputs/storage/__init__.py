"""A file's branches as flat numpy arrays, whether a TTree, an RNTuple or Parquet stores them."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import awkward as ak
import numpy as np

from ...errors import InputError
from ...expressions.catalogue import Kind
from ...jagged import Vector

_KINDS: dict[str, Kind] = {"b": "bool", "i": "int", "u": "int", "f": "float"}


class BranchType(NamedTuple):
    """What a branch holds for each event."""

    kind: Kind | None
    """None if it is neither a number nor a list of numbers."""
    is_list: bool = False
    counter: str = ""
    """The branch with the lists' lengths, if the file names one."""


UNSUPPORTED = BranchType(None)
BranchTypes = Mapping[str, BranchType]


class Stored(NamedTuple):
    """The numbers of a branch, for a range of events."""

    values: Vector
    offsets: Vector | None = None
    """For lists; they may be left to the counter."""


class Store(Protocol):
    """An open tree or table."""

    @property
    def types(self) -> BranchTypes:
        """Its branches, in the file's order."""

    @property
    def entries(self) -> int:
        """The number of its events."""

    def read(self, name: str, start: int, stop: int, /) -> Stored:
        """Return a range of a branch that holds numbers or lists of them."""

    def array(self, name: str, start: int, stop: int, /) -> ak.Array:
        """Return a range of a branch of any type."""

    def size(self, name: str, /) -> float:
        """Return the uncompressed bytes of a whole branch, or an estimate."""


def kind_of(dtype: np.dtype[Any]) -> Kind | None:
    """Return the kind of a numpy type, or None if it is no plain number."""
    return _KINDS.get(dtype.kind)


def flattened(name: str, array: ak.Array) -> Stored:
    """Return an awkward array of numbers, or of lists of them, as flat arrays."""
    layout = _without_nulls(name, array.layout)
    if array.ndim == 1:
        return Stored(_native(layout.to_backend_array()))
    lists = layout.to_ListOffsetArray64(True)  # noqa: FBT003
    items = _without_nulls(name, lists.content[: lists.offsets[-1]])
    return Stored(_native(items.to_backend_array()), _native(lists.offsets.data))


def _without_nulls(name: str, layout: Any) -> Any:
    present = layout.project() if layout.is_option or layout.is_indexed else layout
    if len(present) != len(layout):
        raise InputError(
            f"{name} has null entries. Store a number in their place, or an empty list."
        )
    return present


def _native(values: Vector) -> Vector:
    dtype = np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("=")
    return np.require(values, dtype, ("C_CONTIGUOUS", "WRITEABLE"))
