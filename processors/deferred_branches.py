"""Lets uproot open a tree without parsing the branches that are never read.

A stock Delphes tree has 400 branches and NanoAOD 1,500, of which a search needs a few dozen, and
uproot has no public way to skip the others. It takes half a millisecond for each, in every process
that opens the file.
"""

import functools
import struct
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import uproot
from uproot.deserialization import numbytes_version
from uproot.models.TBranch import Model_TBranch, Model_TBranchElement
from uproot.models.TRef import Model_TRefArray

from .branch_headers import PlainBranch, clones_member, plain_branch

_CLONES_MEMBER = 31
"""ROOT's ``fType`` of such a member. It has no branches of its own."""
_OPEN_COLLECTION = "rarefind: the collection being parsed"
_NAMED_CLASSES = "rarefind: the classes of the leaves so far"
_INTEGER_LEAVES = ("TLeafB", "TLeafS", "TLeafI", "TLeafL", "TLeafG")
_REFERENCES = uproot.containers.AsArray(False, False, Model_TRefArray, ())  # noqa: FBT003


class Deferred:
    """A branch that knows its name and type, and is parsed when anything else is asked of it."""

    branches = ()

    def __init__(
        self,
        name: str,
        parse: Callable[[], Any],
        *,
        plain: PlainBranch | None = None,
        streamer_type: int | None = None,
    ) -> None:
        self.name, self._parse, self.plain = name, parse, plain
        self._members = {"fName": name, "fStreamerType": streamer_type}
        self._lookup: dict[str, Any] = {}

    @functools.cached_property
    def _parsed(self) -> Any:
        branch = self._parse()
        # uproot would look for the branch itself among its siblings.
        [branch._index] = (i for i, each in enumerate(branch.parent.branches) if each is self)  # noqa: SLF001
        return branch

    def array(self, **options: Any) -> Any:
        """Return the branch's values."""
        # uproot would parse the descriptions of all the file's classes to learn this type.
        if (
            self.name.endswith(".Constituents")
            and not self.plain
            and self.member("fClassName") == "Jet"
        ):
            options["interpretation"] = uproot.AsObjects(_REFERENCES, self._parsed)
        return self._parsed.array(**options)

    def member(self, name: str, **options: Any) -> Any:
        """Return one of ROOT's members of the branch."""
        known = self._members.get(name)
        return self._parsed.member(name, **options) if known is None else known

    def iteritems(self, **_options: Any) -> Iterator[Any]:
        """Yield its own branches, of which it has none."""
        return iter(())

    def __getattr__(self, name: str) -> Any:
        if name == "_parsed":  # Damaged bytes can raise an AttributeError in there.
            raise ValueError(f"The branch {self.name} cannot be parsed.")
        return getattr(self._parsed, name)


class _BranchElement(Model_TBranchElement):  # type: ignore[misc]
    @classmethod
    def read(
        cls,
        chunk: Any,
        cursor: Any,
        context: Any,
        file: Any,
        selffile: Any,
        parent: Any,
        **more: Any,
    ) -> Any:
        """Parse a collection's first member, which holds all that the others refer to."""
        parse = functools.partial(Model_TBranchElement.read, chunk, **more)
        size = numbytes_version(chunk, cursor, context, move=False)[0]
        if size is not None and context.get(_OPEN_COLLECTION, cls) is parent:
            with suppress(ValueError, struct.error):
                name, streamer_type = clones_member(_bytes(chunk), cursor.index - chunk.start)
                later = _skipped(parse, size, cursor, context, file, selffile, parent)
                return Deferred(name, later, streamer_type=streamer_type)
        branch = parse(cursor, context, file, selffile, parent)
        if branch.member("fType") == _CLONES_MEMBER:
            context[_OPEN_COLLECTION] = parent
        return branch


class _Branch(Model_TBranch):  # type: ignore[misc]
    @classmethod
    def read(
        cls,
        chunk: Any,
        cursor: Any,
        context: Any,
        file: Any,
        selffile: Any,
        parent: Any,
        **more: Any,
    ) -> Any:
        """Parse what later branches may refer to: a leaf's class, and an integer as a counter."""
        parse = functools.partial(Model_TBranch.read, chunk, **more)
        size = numbytes_version(chunk, cursor, context, move=False)[0]
        with suppress(ValueError, struct.error):
            plain = plain_branch(_bytes(chunk), cursor.index - chunk.start, cursor.refs)
            named = context.setdefault(_NAMED_CLASSES, set())
            is_first = plain.names_class and plain.leaf_class not in named
            named.add(plain.leaf_class)
            may_count = plain.counter_leaf is None and plain.leaf_class in _INTEGER_LEAVES
            if size and not is_first and not may_count:
                later = _skipped(parse, size, cursor, context, file, selffile, parent)
                return Deferred(plain.name, later, plain=plain)
        return parse(cursor, context, file, selffile, parent)


def _bytes(chunk: Any) -> memoryview:
    return memoryview(chunk.raw_data)


def _skipped(
    parse: Callable[..., Any], size: int, cursor: Any, context: Any, *owners: Any
) -> Callable[[], Any]:
    """Move the cursor past a branch, and return the function that parses it."""
    start = cursor.copy()
    cursor.skip(size)
    return lambda: parse(start.copy(), dict(context), *owners)


CLASSES = ChainMap({"TBranch": _Branch, "TBranchElement": _BranchElement}, uproot.classes)
"""For ``uproot.open(custom_classes=...)``."""
