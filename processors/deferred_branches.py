"""Lets uproot open a tree of split ``TClonesArray``s without parsing every member's branch.

A stock Delphes tree has 400 branches, of which jets need 19, and uproot has no public way to skip
the others. From a file's name to its jets, plain uproot takes 212 ms in place of 66 for 12 events,
and 299 ms in place of 155 for 3,000. A job pays this in every process that opens the file.
"""

import functools
from collections import ChainMap
from collections.abc import Callable, Iterator
from typing import Any

import uproot
from uproot.deserialization import numbytes_version
from uproot.models.TBranch import Model_TBranchElement
from uproot.models.TNamed import Model_TNamed
from uproot.models.TRef import Model_TRefArray

_CLONES_MEMBER = 31
"""ROOT's ``fType`` of such a member. It has no branches of its own."""
_OPEN_COLLECTION = "rarefind: the collection being parsed"
_VERSION_BYTES = 6
_REFERENCES = uproot.containers.AsArray(False, False, Model_TRefArray, ())  # noqa: FBT003


class _Deferred:
    """A branch that knows its name, and is parsed when anything else is asked of it."""

    branches = ()

    def __init__(self, name: str, parse: Callable[[], Any]) -> None:
        self.name, self._parse = name, parse
        self._lookup: dict[str, Any] = {}

    @functools.cached_property
    def _parsed(self) -> Any:
        branch = self._parse()
        # uproot would look for the branch itself among its siblings.
        [branch._index] = (i for i, each in enumerate(branch.parent.branches) if each is self)  # noqa: SLF001
        return branch

    def array(self, **options: Any) -> Any:
        # uproot would parse the descriptions of all the file's classes to learn this type.
        if self.name.endswith(".Constituents") and self.member("fClassName") == "Jet":
            options["interpretation"] = uproot.AsObjects(_REFERENCES, self._parsed)
        return self._parsed.array(**options)

    def member(self, name: str, **options: Any) -> Any:
        return self.name if name == "fName" else self._parsed.member(name, **options)

    def iteritems(self, **_options: Any) -> Iterator[Any]:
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
        if size is None or context.get(_OPEN_COLLECTION, cls) is not parent:
            branch = parse(cursor, context, file, selffile, parent)
            if branch.member("fType") == _CLONES_MEMBER:
                context[_OPEN_COLLECTION] = parent
            return branch
        start, named = cursor.copy(), cursor.copy()
        named.skip(2 * _VERSION_BYTES)  # Of TBranchElement and TBranch.
        name = Model_TNamed.read(chunk, named, context, file, selffile, parent).member("fName")
        cursor.skip(size)
        return _Deferred(name, lambda: parse(start.copy(), dict(context), file, selffile, parent))


CLASSES = ChainMap({"TBranchElement": _BranchElement}, uproot.classes)
"""For ``uproot.open(custom_classes=...)``."""
