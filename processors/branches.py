"""A tree's branches by the names that they have in the file, each fetched when first used."""

import functools
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from typing import Any

import awkward as ak

from .lazy import is_lazy


class Branches(Mapping[str, ak.Array]):
    """The arrays that ``fetch`` gives for these names."""

    def __init__(self, names: Collection[str], fetch: Callable[[str], ak.Array]) -> None:
        self._names, self._fetch = names, functools.cache(fetch)
        self.metadata: dict[str, Any] = {}

    def __getitem__(self, name: str) -> ak.Array:
        return self._fetch(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def first_present(present: Container[str], *names: str) -> str:
    """Return the first of a branch's names that a tree has, or else the very first."""
    return next((name for name in names if name in present), names[0])


def branches_of(events: ak.Array | Mapping[str, ak.Array]) -> Mapping[str, ak.Array]:
    """Undo the zipping of coffea's schemas, in any mode."""
    if isinstance(events, Mapping):
        return events
    form = events.form if is_lazy(events) else events.layout.form
    while not form.is_record:  # Events that have been cut.
        form = form.content
    paths: dict[str, tuple[str, ...]] = {}
    for field, content in zip(form.fields, form.contents, strict=True):
        # Only Delphes splits its branches, and they may hold records of their own.
        leaves = () if "." in field else content.fields
        paths |= {f"{field}{joint}{leaf}": (field, leaf) for leaf in leaves for joint in "._"}
        paths[field.rpartition("/")[2]] = (field,)

    def fetch(name: str) -> ak.Array:
        branch = functools.reduce(lambda array, field: array[field], paths[name], events)
        return branch if is_lazy(branch) else ak.without_parameters(ak.materialize(branch))

    return Branches(paths, fetch)
