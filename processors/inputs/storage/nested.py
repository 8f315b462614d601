"""Records within records as flat branches: RNTuples, Parquet tables and coffea's events."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from ...expressions.catalogue import Kind
from . import UNSUPPORTED, BranchType, Stored, flattened, kind_of

FieldPath = tuple[str, ...]
_DELPHES_MARKS = {("Event", "Number"), ("Jet", "PT")}
_TYPICAL_BYTES, _TYPICAL_LENGTH = 4, 8


class Leaf(NamedTuple):
    """A column at the end of some nested records."""

    path: FieldPath
    kind: Kind | None
    lists: tuple[int, ...] = ()
    """For each list around it, how many names of the path lead to that list."""


class NestedStore:
    """A :class:`.Store` in which the field ``pt`` of the records ``Jet`` is the branch ``Jet_pt``.

    A list of records gets the counter that it would have in a TTree, such as ``nJet``.
    """

    def __init__(
        self, leaves: Iterable[Leaf], entries: int, fetch: Callable[[FieldPath, int, int], ak.Array]
    ) -> None:
        self.entries, self._fetch = entries, fetch
        self.types: dict[str, BranchType] = {}
        self.paths: dict[str, FieldPath] = {}
        self._counted: dict[str, str] = {}
        leaves = sorted(leaves, key=lambda leaf: len(leaf.path) > 1)  # Flat names go first.
        is_delphes = any(leaf.path in _DELPHES_MARKS for leaf in leaves)
        joint, counter_name = (".", "{}_size") if is_delphes else ("_", "n{}")
        for path, kind, lists in leaves:
            # coffea's BaseSchema spells a split branch as Jet/Jet.PT.
            name = joint.join((path[0].rpartition("/")[2], *path[1:]))
            if name in self.types:
                continue
            self.paths[name], self.types[name] = path, UNSUPPORTED
            if kind and len(lists) <= 1:
                is_record = bool(lists) and lists[0] < len(path)
                counter = counter_name.format(joint.join(path[: lists[0]])) if is_record else ""
                if counter and counter not in self.types:
                    self.types[counter], self._counted[counter] = BranchType("int"), name
                counter = counter if counter in self._counted else ""
                self.types[name] = BranchType(kind, bool(lists), counter)

    def read(self, name: str, start: int, stop: int) -> Stored:
        """Return a range of a branch that holds numbers or lists of them."""
        return flattened(name, self.array(name, start, stop))

    def array(self, name: str, start: int, stop: int) -> ak.Array:
        """Return a range of a branch of any type."""
        if name in self._counted:
            return ak.num(self.array(self._counted[name], start, stop), axis=1)
        return self._fetch(self.paths[name], start, stop)

    def size(self, name: str) -> float:
        """Return an estimate of a whole branch's bytes."""
        length = 1 if self.types[name].kind and not self.types[name].is_list else _TYPICAL_LENGTH
        return self.entries * length * _TYPICAL_BYTES


def leaves_of(form: Any, path: FieldPath = (), lists: tuple[int, ...] = ()) -> Iterator[Leaf]:
    """Yield the columns of an awkward form."""
    if form.is_record and not form.is_tuple and "refs" not in form.fields:  # ROOT's TRefArray.
        for name, content in zip(form.fields, form.contents, strict=True):
            yield from leaves_of(content, (*path, name), lists)
    elif form.is_option or form.is_indexed:
        yield from leaves_of(form.content, path, lists)
    elif form.is_numpy:
        kind = kind_of(np.dtype(form.primitive))
        yield Leaf(path, kind, lists + (len(path),) * len(form.inner_shape))
    elif form.is_list and form.parameter("__array__") not in {"string", "bytestring"}:
        yield from leaves_of(form.content, path, (*lists, len(path)))
    else:
        yield Leaf(path, None)


def field_at(records: ak.Array, path: FieldPath) -> ak.Array:
    """Return a field of nested records."""
    return functools.reduce(lambda array, name: array[name], path, records)
