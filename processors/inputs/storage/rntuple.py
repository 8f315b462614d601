"""The fields of an RNTuple."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import awkward as ak
from uproot.const import RNTupleFieldFlags, RNTupleFieldRole

from ...expressions.catalogue import Kind
from .nested import FieldPath, Leaf, NestedStore, field_at

_KINDS: dict[Kind, re.Pattern[str]] = {
    "bool": re.compile("bool"),
    "int": re.compile(r"std::u?int\d+_t|char|ROOT::(Experimental::)?RNTupleCardinality<.*"),
    "float": re.compile("float|double"),
}
_AT_MOST_ONE = ("std::optional<", "std::unique_ptr<")
"""RNTuple stores these as collections, and uproot reads them as values that may be missing."""
_UNNAMED_MEMBERS = ("std::pair<", "std::tuple<")


def rntuple_store(rntuple: Any) -> NestedStore:
    """Return the store of uproot's RNTuple, whose ``to_akform`` takes seconds for a wide one."""
    children = defaultdict(list)
    for field in rntuple.all_fields:
        children[None if field.top_level else field.parent.field_id].append(field)

    def fetch(path: FieldPath, start: int, stop: int) -> ak.Array:
        return field_at(rntuple, path).array(entry_start=start, entry_stop=stop)

    leaves = [leaf for field in children[None] for leaf in _leaves(field, children)]
    return NestedStore(leaves, int(rntuple.num_entries), fetch)


def _leaves(
    field: Any,
    children: Mapping[int | None, Sequence[Any]],
    path: FieldPath = (),
    lists: tuple[int, ...] = (),
) -> Iterator[Leaf]:
    role, typename = field.record.struct_role, field.typename
    path = path if field.is_anonymous else (*path, field.name)
    is_collection = role == RNTupleFieldRole.COLLECTION and not typename.startswith(_AT_MOST_ONE)
    if is_collection or field.record.flags & RNTupleFieldFlags.REPETITIVE:
        lists = (*lists, len(path))
    members = children.get(field.field_id, ())
    if not members or role == RNTupleFieldRole.VARIANT or typename.startswith(_UNNAMED_MEMBERS):
        kinds = (kind for kind, pattern in _KINDS.items() if pattern.fullmatch(typename))
        yield Leaf(path, next(kinds, None), lists)
        return
    for member in members:
        yield from _leaves(member, children, path, lists)
