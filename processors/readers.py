"""Recognises the format of a tree or of coffea's events, and reads it into the common records."""

from collections.abc import Collection, Container, Iterable, Mapping
from typing import Protocol

import awkward as ak
import numpy as np

from . import delphes, nanoaod, ntuple, skim
from .bes3 import dst
from .branches import branches_of
from .column_checks import check_finite, check_units
from .errors import InputError, suggest
from .event_settings import optional_branch
from .layout import STOCK, Layout
from .lazy import is_lazy, partitionwise
from .records import PARTS, PHOTON_PLACE, RAW, WITH_NAN, Columns, branch_of, to_records


class Reader(Protocol):
    """What the module of each format provides."""

    FORMAT: str
    SECTION: str
    """The part of the layout that it follows, if any."""
    REMEDY: str
    """For a missing branch."""

    def branches_for(
        self, part: str, present: Container[str], layout: Layout, /
    ) -> list[str] | None:
        """Return the branches that this part reads, or ``None`` if the format never has it.

        Given only those branches, it must make the same choices again.
        """

    def read(
        self, branches: Mapping[str, ak.Array], parts: Collection[str], layout: Layout, /
    ) -> Columns:
        """Return the columns of these parts."""


_READERS: tuple[Reader, ...] = (delphes, skim, dst, nanoaod, ntuple)
_BY_FORMAT = {reader.FORMAT: reader for reader in _READERS}
_IS_DATA = 'If these are collision data, set "isMC": false in the dataset\'s metadata.'
_HINTS = {
    **dict.fromkeys(("beam", "tracks", "showers"), "This needs a BESIII DST or a skim of one."),
    **dict.fromkeys(("decays", "truth", "genjets", "genmet"), _IS_DATA),
}
_BUILDS_ON = {"impact": "jets", "taus": "alljets"}
_ABSENT = "absent_"
"""Marks a branch that a skim's source lacked, unlike one that the skim was not asked to keep."""


def recognise(present: Collection[str], layout: Layout = STOCK) -> Reader:
    """Return the reader for a tree with these branches."""
    if dst.LINKS in present:
        return dst
    if "identity" in present and "weight" in present:
        return skim
    if layout.ntuple.columns and delphes.EVENT_NUMBER not in present:
        return ntuple
    if all(name in present for name in nanoaod.IDENTITY):
        return nanoaod
    if delphes.EVENT_NUMBER in present or f"{layout.delphes.jets}.PT" in present:
        return delphes
    raise InputError(
        f"The tree is neither Delphes, NanoAOD (with {', '.join(nanoaod.IDENTITY)}), a BESIII DST "
        "nor a skim. Map its branches under [files.ntuple] in the config."
    )


def available_parts(present: Collection[str], layout: Layout = STOCK) -> list[str]:
    """Return the parts that a tree with these branches can supply and a skim should keep.

    A skim keeps a NaN too, since only the search knows whether anything uses it.
    """
    reader = recognise(present, layout)
    found = {}
    for part in PARTS:
        try:
            found[part] = _branches_for(reader, part, present, layout)
        except InputError:
            continue
    parts = [part for part in found if found[part] and _BUILDS_ON.get(part, part) in found]
    return [*parts, WITH_NAN]


def branches_to_read(
    present: Collection[str], parts: Iterable[str], layout: Layout = STOCK
) -> list[str]:
    """Return the branches that these parts use, or raise an error that names the missing ones."""
    reader = recognise(present, layout)
    used = (name for part in parts for name in _branches_for(reader, part, present, layout))
    return list(dict.fromkeys(used))


def raw_source(reader: Reader, name: str, present: Container[str]) -> str | None:
    """Return the branch that holds a raw branch's values, if the tree has one.

    An optional branch needs none, but a skim must then show that its source had none.
    """
    if (optional := optional_branch(name)) and reader is not dst:
        absent = raw_source(reader, _ABSENT + optional, present) if reader is skim else optional
        return raw_source(reader, optional, present) or absent
    source = skim.raw_source(name, present) if reader is skim else name
    return source if reader is not dst and source in present else None


def _branches_for(reader: Reader, part: str, present: Collection[str], layout: Layout) -> list[str]:
    if part == WITH_NAN:
        return []
    if name := branch_of(part):
        if source := raw_source(reader, name, present):
            return [source] * (source in present)
        raise InputError(_no_raw_branch(reader, optional_branch(name) or name, present))
    names = reader.branches_for(part, present, layout)
    if names is None:
        raise InputError(
            f"The format {reader.FORMAT} has no {part!r}: the file is of an experiment that this "
            "command does not suit."
        )
    if missing := [name for name in names if name not in present]:
        remedies = (_HINTS.get(part), reader.REMEDY)
        raise InputError(
            f"The tree has no branch {', '.join(missing)}, which is needed to read its {part!r}. "
            + " ".join(filter(None, remedies))
        )
    return [*names, *_photon_places(reader, [part], present)]


def _no_raw_branch(reader: Reader, name: str, present: Collection[str]) -> str:
    if reader is dst:
        return f"A DST has no plain branches, so {name} cannot be read from it."
    if reader is skim:
        return (
            f"The skim has not kept the branch {name}. If its source has that, run `rarefind skim` "
            "again with this --config."
        )
    return f"The tree has no branch {name}. {suggest(name, present, most=3)}"


def read_columns(events: ak.Array, parts: Collection[str], layout: Layout = STOCK) -> Columns:
    """Return the flat columns of coffea events in memory, or of a mapping of branches."""
    branches = branches_of(events)
    branches_to_read(branches, parts, layout)
    return _read(recognise(branches, layout), branches, parts, layout)


def read_events(
    events: ak.Array, parts: Collection[str] = ("jets",), layout: Layout = STOCK
) -> ak.Array:
    """Return the common records of coffea events, in any mode and with any of its schemas.

    In dask mode the graph reads only the branches of these parts.
    """
    if not is_lazy(events):
        return to_records(read_columns(events, parts, layout))
    branches = branches_of(events)
    used = {name: branches[name] for name in branches_to_read(branches, parts, layout)}
    reader = recognise(branches, layout)
    return _read_records(ak.zip(used, depth_limit=1), reader.FORMAT, tuple(parts), layout)


@partitionwise
def _read_records(used: ak.Array, name: str, parts: tuple[str, ...], layout: Layout) -> ak.Array:
    return to_records(_read(_BY_FORMAT[name], branches_of(used), parts, layout))


def _read(
    reader: Reader, branches: Mapping[str, ak.Array], parts: Collection[str], layout: Layout
) -> Columns:
    plain = [part for part in parts if not branch_of(part) and part != WITH_NAN]
    with np.errstate(invalid="ignore"):
        columns = reader.read(branches, plain, layout)
    columns |= {name: branches[name] for name in _photon_places(reader, plain, branches)}
    for name in filter(None, map(branch_of, parts)):
        columns |= _raw_column(reader, name, branches, columns)
    check_finite(columns, lenient=WITH_NAN in parts)
    check_units(columns)
    return columns


def _raw_column(
    reader: Reader, name: str, branches: Mapping[str, ak.Array], columns: Columns
) -> Columns:
    if optional := optional_branch(name):
        if not raw_source(reader, optional, branches):
            return {f"{RAW}_{_ABSENT}{optional}": ak.zeros_like(columns["weight"], dtype=bool)}
        name = optional
    values = branches[str(raw_source(reader, name, branches))]
    if values.ndim > 2 or values.fields:
        raise InputError(f"The branch {name} holds neither a number nor a list of numbers.")
    return {f"{RAW}_{name}": values}


def _photon_places(reader: Reader, parts: Container[str], present: Container[str]) -> list[str]:
    return [PHOTON_PLACE] * (reader is skim and "photons" in parts and PHOTON_PLACE in present)
