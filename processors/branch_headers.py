"""Finds a branch's name and type in the bytes of a tree's header, without parsing the rest of it.

Each function raises ``ValueError`` or ``struct.error`` for all but the usual layout.
"""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

_HEAD = struct.Struct(">IH")
"""An object's byte count, and its class's version."""
_COUNT_FLAG = 0x40000000
_NAMED = struct.Struct(">6xH4xI")
"""After the head of a TNamed: the version of its TObject, and that one's bits."""
_IS_REFERENCED = 0x10
_ARRAY = struct.Struct(">16xBi4x")
"""A TObjArray up to its items: the length of its name, and the number of the items."""
_POINTER = struct.Struct(">4xI")
_CLASS_FLAG, _NEW_CLASS = 0x80000000, 0xFFFFFFFF
_LONGEST_CLASS = 16
_LEAF_END = struct.Struct(">i10xI")
"""A TLeaf's fLen and fLeafCount."""
_ELEMENT_END = struct.Struct(">14xi")
"""A TBranchElement from its fCheckSum to its fStreamerType."""
_BRANCH_NUMBERS = 24, 44
"""The bytes of a TBranch's numbers before and after its fIOFeatures."""
_LONG_TEXT = 255


class PlainBranch(NamedTuple):
    """A TBranch with one leaf."""

    name: str
    leaf_class: str
    counter_leaf: Any
    """uproot's leaf with the lengths of its lists, or None if it holds one number."""
    names_class: bool
    """Whether it spells its leaf's class, which ROOT does once and uproot every time."""


def plain_branch(header: memoryview, start: int, known: Mapping[int, Any]) -> PlainBranch:
    """Describe the TBranch at this byte. ``known`` has the classes and objects before it."""
    _, version = _HEAD.unpack_from(header, start)
    name, _ = _names(header, place := start + _HEAD.size)
    place = _end(header, _end(header, place)) + _BRANCH_NUMBERS[0]  # TNamed and TAttFill.
    place = (_end(header, place) if version == 13 else place) + _BRANCH_NUMBERS[1]
    leaves = _end(header, place)
    arrays = _ARRAY.unpack_from(header, place), _ARRAY.unpack_from(header, leaves)
    [tag] = _POINTER.unpack_from(header, leaves + _ARRAY.size)
    if version not in {12, 13} or arrays != ((0, 0), (0, 1)):
        raise ValueError("This is no plain branch.")
    place = leaves + _ARRAY.size + _POINTER.size
    if tag == _NEW_CLASS:
        leaf_class = str(bytes(header[place : place + _LONGEST_CLASS]).partition(b"\0")[0], "ascii")
        place += len(leaf_class) + 1
    else:
        leaf_class = getattr(known.get(tag - _CLASS_FLAG), "__name__", "").removeprefix("Model_")
    if not leaf_class.startswith("TLeaf") or leaf_class == "TLeafElement":
        raise ValueError("This is no plain leaf.")
    place += 2 * _HEAD.size  # The leaf, and its TLeaf.
    _, title = _names(header, place)
    length, counter = _LEAF_END.unpack_from(header, _end(header, place))
    if length != 1 or title.count("[") != bool(counter) or (counter and counter not in known):
        raise ValueError("This leaf has dimensions of its own.")
    return PlainBranch(name, leaf_class, known.get(counter), names_class=tag == _NEW_CLASS)


def clones_member(header: memoryview, start: int) -> tuple[str, int]:
    """Return the name and the ``fStreamerType`` of the TBranchElement at this byte."""
    if _HEAD.unpack_from(header, start)[1] != 10:
        raise ValueError("This is another version of TBranchElement.")
    name, _ = _names(header, start + 2 * _HEAD.size)
    place = _end(header, start + _HEAD.size)
    for _ in ("fClassName", "fParentName", "fClonesName"):
        _, place = _text(header, place)
    return name, _ELEMENT_END.unpack_from(header, place)[0]


def _end(header: memoryview, start: int) -> int:
    count: int = _HEAD.unpack_from(header, start)[0]
    if not count & _COUNT_FLAG:
        raise ValueError("This object has no byte count.")
    return start + 4 + count - _COUNT_FLAG


def _names(header: memoryview, start: int) -> tuple[str, str]:
    """Return the name and the title of a TNamed."""
    version, bits = _NAMED.unpack_from(header, start)
    if version != 1 or bits & _IS_REFERENCED:
        raise ValueError("This TObject has more members.")
    name, place = _text(header, start + _NAMED.size)
    return name, _text(header, place)[0]


def _text(header: memoryview, start: int) -> tuple[str, int]:
    [length], start = struct.unpack_from(">B", header, start), start + 1
    if length == _LONG_TEXT:
        [length], start = struct.unpack_from(">I", header, start), start + 4
    return str(header[start : start + length], errors="surrogateescape"), start + length
