"""Recognises the format of coffea's events and reads them into the common records."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from typing import Protocol

import awkward as ak

from . import delphes, skim
from .bes3 import dst
from .errors import InputError
from .lazy import is_lazy, partitionwise
from .records import PARTS, Columns, column_names, to_records


class Reader(Protocol):
    """What the module of each format provides."""

    TREE: str

    def required_branches(self, part: str) -> list[str]:
        """Return the branches without which this part cannot be read; none if it never can."""

    def optional_branches(self, part: str) -> list[str]:
        """Return the branches that this part reads if the file has them and needs them."""

    def read(self, branches: Mapping[str, ak.Array], parts: Collection[str]) -> Columns:
        """Return the columns of these parts."""


READERS: tuple[Reader, ...] = (delphes, skim, dst)
_REMEDY = "Write the collection with the TreeWriter of the Delphes card."
_REMEDIES = {
    **dict.fromkeys(("beam", "tracks", "showers"), "This needs a BESIII DST or a skim of one."),
    "decays": 'If these are collision data, set "isMC": false in the dataset\'s metadata.',
}


def recognise(branches: Container[str]) -> Reader:
    """Return the reader for a tree with these branches."""
    if dst.LINKS in branches:
        return dst
    return skim if any(name in branches for name in column_names(PARTS)) else delphes


def available_parts(branches: Container[str]) -> list[str]:
    """Return the parts that a tree with these branches can supply."""
    required = recognise(branches).required_branches
    known = filter(required, PARTS)
    return [part for part in known if all(name in branches for name in required(part))]


def branches_to_read(branches: Container[str], parts: Iterable[str]) -> list[str]:
    """Return the branches that these parts use, or raise an error that names the missing ones."""
    reader = recognise(branches)
    used: list[str] = []
    for part in parts:
        if not reader.required_branches(part):
            raise InputError(
                f"A tree like this {reader.TREE!r} has no {part!r}: the file is of an experiment "
                "that this command does not suit."
            )
        if missing := [name for name in reader.required_branches(part) if name not in branches]:
            raise InputError(
                f"The tree has no branch {', '.join(missing)}, which is needed to read its "
                f"{part!r}. {_REMEDIES.get(part, _REMEDY)}"
            )
        used += reader.required_branches(part)
        used += [name for name in reader.optional_branches(part) if name in branches]
    return list(dict.fromkeys(used))


def read_columns(events: ak.Array, parts: Collection[str]) -> Columns:
    """Return the flat columns of coffea events in memory, or of a mapping of branches."""
    branches = events if isinstance(events, Mapping) else _Branches(events)
    branches_to_read(branches, parts)
    return recognise(branches).read(branches, parts)


def read_events(events: ak.Array, parts: Collection[str] = ("jets",)) -> ak.Array:
    """Return the common records of coffea events in any mode, with BaseSchema or DelphesSchema."""
    if is_lazy(events):
        branches = _Branches(events)
        used = {name: branches[name] for name in branches_to_read(branches, parts)}
        events = ak.zip(used, depth_limit=1)
    return _read_records(events, tuple(parts))


@partitionwise
def _read_records(events: ak.Array, parts: tuple[str, ...]) -> ak.Array:
    return to_records(read_columns(events, parts))


class _Branches(Mapping[str, ak.Array]):
    """The fields of coffea events under the names that they have in the file."""

    def __init__(self, events: ak.Array) -> None:
        self._events = events
        self._paths: dict[str, tuple[str, ...]] = {}
        for field in events.fields:
            self._paths[field.rpartition("/")[2]] = (field,)
            if f"{field}.offsets" in events.fields:  # A collection that DelphesSchema has zipped.
                self._paths |= {f"{field}.{leaf}": (field, leaf) for leaf in events[field].fields}

    def __getitem__(self, name: str) -> ak.Array:
        branch = self._events
        for field in self._paths[name]:
            branch = branch[field]
        return branch if is_lazy(branch) else ak.without_parameters(ak.materialize(branch))

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
