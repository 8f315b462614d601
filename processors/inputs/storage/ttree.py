"""The branches of a TTree."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import awkward as ak
import numpy as np
import uproot
from uproot.interpretation.identify import UnknownInterpretation
from uproot.interpretation.numerical import Numerical

from ...deferred_branches import Deferred
from ...expressions.catalogue import Kind
from ...stored_files import StoredFile
from . import UNSUPPORTED, BranchType, Stored, flattened, kind_of
from .baskets import Baskets

_DIMENSIONS = re.compile(r"(\[\d+\])+$")
_CLONES = 3
"""ROOT's ``fType`` of a split TClonesArray, whose own entries are its lengths."""
_STREAMER_KINDS: dict[int, Kind] = {
    **dict.fromkeys((1, 2, 3, 4, 6, 11, 12, 13, 14, 16, 17), "int"),
    **dict.fromkeys((5, 8, 9, 19), "float"),
    18: "bool",
}
"""The values of ROOT's ``fStreamerType`` that stand for one number."""
_LEAF_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("TLeafB", "TLeafS", "TLeafI", "TLeafL", "TLeafG"), "int"),
    **dict.fromkeys(("TLeafF", "TLeafD"), "float"),
    "TLeafO": "bool",
}


class TreeStore:
    """A :class:`.Store` that reads plain branches itself, and leaves the others to uproot."""

    def __init__(self, file: StoredFile, tree: uproot.TTree) -> None:
        self._file = file
        self.entries = int(tree.num_entries)
        self.types: dict[str, BranchType] = {}
        self._branches: dict[str, tuple[Any, tuple[str, ...]]] = {}
        self._baskets: dict[str, Baskets | None] = {}
        described = list(_described(tree))
        uses = Counter(branch.name for _, branch, _ in described)
        for parent, branch, branch_type in described:
            name = _DIMENSIONS.sub("", branch.name)
            name = f"{parent}.{name}" if parent and uses[branch.name] > 1 else name
            leaves = _leaf_list(branch) if branch_type is UNSUPPORTED and not parent else {}
            for leaf, leaf_type in leaves.items():
                self.types[f"{name}.{leaf}"] = leaf_type
                self._branches[f"{name}.{leaf}"] = branch, (leaf,)
            if not leaves and name not in self.types:
                self.types[name], self._branches[name] = branch_type, (branch, ())

    def read(self, name: str, start: int, stop: int) -> Stored:
        """Return a range of a branch that holds numbers or lists of them."""
        if name not in self._baskets:
            self._baskets[name] = self._plain_baskets(name)
        baskets = self._baskets[name]
        values = baskets.read(start, stop) if baskets else None
        return flattened(name, self.array(name, start, stop)) if values is None else Stored(values)

    def array(self, name: str, start: int, stop: int) -> ak.Array:
        """Return a range of a branch of any type."""
        branch, leaf = self._branches[name]
        array = branch.array(entry_start=start, entry_stop=stop)
        return array[leaf] if leaf else array

    def size(self, name: str) -> float:
        """Return the uncompressed bytes of a whole branch."""
        return float(self._branches[name][0].member("fTotBytes"))

    def _plain_baskets(self, name: str) -> Baskets | None:
        (branch, leaf), branch_type = self._branches[name], self.types[name]
        if leaf or branch_type.is_list != bool(branch_type.counter):
            return None
        numbers = uproot.AsDtype(">i4") if branch.branches else branch.interpretation
        if isinstance(numbers, uproot.AsJagged) and not numbers.header_bytes:
            numbers = numbers.content
        if type(numbers) is not uproot.AsDtype or numbers.from_dtype.shape:
            return None
        count = branch.member("fWriteBasket")
        seeks, sizes = (
            branch.member(key)[:count].tolist() for key in ("fBasketSeek", "fBasketBytes")
        )
        first_entries = branch.member("fBasketEntry")[: count + 1].tolist()
        if not all(seeks) or not all(sizes) or len(first_entries) != count + 1:
            return None
        ranges = [(seek, seek + size) for seek, size in zip(seeks, sizes, strict=True)]
        return Baskets(
            self._file, first_entries, ranges, numbers.from_dtype, is_list=branch_type.is_list
        )


def _described(node: Any, parent: str = "") -> Iterator[tuple[str, Any, BranchType]]:
    """Yield each branch that holds values, with its parent's name and its type."""
    by_name: dict[str, Any] = {}
    for branch in node.branches:  # Of two with one name, ROOT finds the first.
        by_name.setdefault(branch.name, branch)
    for branch in by_name.values():
        if not branch.branches:
            yield parent, branch, _type_of(branch)
        elif branch.member("fType", none_if_missing=True) == _CLONES:
            yield parent, branch, BranchType("int")
            for member in branch.branches:
                yield branch.name, member, _member_type(member, counter=branch.name)
        else:
            yield from _described(branch, branch.name.removesuffix("."))


def _member_type(member: Any, counter: str) -> BranchType:
    """Go by the streamer's type, since an interpretation needs all the file's classes parsed."""
    kind = _STREAMER_KINDS.get(member.member("fStreamerType"))
    return BranchType(kind, is_list=True, counter=counter) if kind else UNSUPPORTED


def _type_of(branch: Any) -> BranchType:
    if isinstance(branch, Deferred) and branch.plain:
        kind, leaf = _LEAF_KINDS.get(branch.plain.leaf_class), branch.plain.counter_leaf
        if kind and leaf is None:
            return BranchType(kind)
        if kind and (counter := _branch_of(leaf)):
            return BranchType(kind, is_list=True, counter=counter)
    try:
        numbers = branch.interpretation
    except (UnknownInterpretation, NotImplementedError):
        return UNSUPPORTED
    is_jagged = isinstance(numbers, uproot.AsJagged)
    numbers = numbers.content if is_jagged else numbers
    if not isinstance(numbers, Numerical) or isinstance(numbers, uproot.AsStridedObjects):
        return UNSUPPORTED
    leaf = branch.count_leaf if is_jagged and branch.classname == "TBranch" else None
    return _typed(numbers.to_dtype, is_jagged, "" if leaf is None else _branch_of(leaf))


def _branch_of(leaf: Any) -> str:
    """Return the name of the branch that holds this leaf alone, if there is one."""
    owner = leaf.parent
    if getattr(owner, "classname", "") != "TBranch" or [*owner.member("fLeaves")] != [leaf]:
        return ""
    return str(owner.name)


def _typed(dtype: np.dtype[Any], depth: int = 0, counter: str = "") -> BranchType:
    kind, depth = kind_of(dtype.base), depth + len(dtype.shape)
    return BranchType(kind, depth == 1, counter) if kind and depth <= 1 else UNSUPPORTED


def _leaf_list(branch: Any) -> dict[str, BranchType]:
    """Return the types of a branch's leaves, if it has several, as in ``x/F:y/F``."""
    if branch.classname != "TBranch" or any(
        leaf.classname not in _LEAF_KINDS or leaf.member("fLeafCount") is not None
        for leaf in branch.member("fLeaves")
    ):
        return {}
    dtype = branch.interpretation.to_dtype
    return {name: _typed(dtype[name]) for name in dtype.names or ()}
