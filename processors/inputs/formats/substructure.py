"""The jets' constituents, and the observables that follow from them."""

from operator import itemgetter

import awkward as ak
import numpy as np

from ...errors import InputError
from ...jagged import Vector, as_lists, as_records, flat, offsets_from, rows_from
from ...jet_radius import RADIUS_SETTING, check_width
from ...jet_variables import OBSERVABLES
from ...records import PARTS, Columns
from ..objects import Column, Objects, Offer
from ..recipes import ChunkReader, Recipe, derived

CONSTITUENTS = "constituents"
SUBSTRUCTURE = tuple(name for name in OBSERVABLES if name != "btag")
_MEMBER_FIELDS = ("pt", "eta", "phi", "charge", "em_fraction")
_IMPACT_FIELDS = tuple(name.partition("_")[2] for name in PARTS["impact"])
_PION_MASS = 0.13957039
_FEW_JETS, _ODD_SHARE = 5, 0.1


def lack_substructure(offer: Offer, reason: str) -> None:
    """Say why the jets have no constituents."""
    stored = offer.objects["jets"].fields if "jets" in offer.objects else {}
    names = [CONSTITUENTS, *(f"jets.{name}" for name in SUBSTRUCTURE if name not in stored)]
    offer.absent |= dict.fromkeys(names, reason)


def add_substructure(
    offer: Offer,
    all_starts: Recipe[Vector],
    columns: Recipe[Columns],
    with_impact: Recipe[Columns] | None,
) -> None:
    """Add the constituents of the identified jets, and give those jets the observables.

    Parameters
    ----------
    offer
        It has the identified jets.
    all_starts
        The offsets of all of the file's jets.
    columns, with_impact
        A reader's columns for all of those, without and with the impact parameters.

    """
    jets = offer.objects["jets"]
    jet_rows = derived(_rows_in_file, jets["index"], jets.starts, all_starts)
    sizes = derived(_sizes, columns, jet_rows)
    is_complete = derived(_is_complete, columns, jet_rows, sizes)
    rows = derived(_member_rows, columns, jet_rows, sizes, is_complete)

    def member_field(source: Recipe[Columns], name: str) -> Column:
        recipe = derived(lambda read, at: flat(read[f"{CONSTITUENTS}_{name}"])[at], source, rows)
        return Column("int" if name == "charge" else "float", recipe)

    fields = {name: member_field(columns, name) for name in _MEMBER_FIELDS}
    if with_impact:
        fields |= {name: member_field(with_impact, name) for name in _IMPACT_FIELDS}
    # The true mass of a track is not known to a detector.
    mass = derived(lambda charge: _PION_MASS * (charge != 0), fields["charge"].recipe)
    fields["mass"] = Column("float", mass)
    fields["jet"] = Column("int", derived(np.repeat, jets["index"], sizes))
    starts = derived(lambda counts, by_event: offsets_from(counts)[by_event], sizes, jets.starts)
    members = offer.objects[CONSTITUENTS] = Objects(fields, starts)

    axes = (jets.starts, jets["eta"], jets["phi"], sizes)
    offer.nested_jets = derived(_nested, *axes, *(members[name] for name in _MEMBER_FIELDS))
    table = _observables(offer.nested_jets, is_complete)
    observables = {name: Column("float", derived(itemgetter(name), table)) for name in SUBSTRUCTURE}
    # NanoAOD's fat jets have a tau1 of their own, with or without constituents.
    added = {name: column for name, column in observables.items() if name not in jets.fields}
    offer.objects["jets"] = Objects({**jets.fields, **added}, jets.offsets, jets.origin)


def summed_charge(columns: Columns) -> Vector:
    """Return the charge of each jet's constituents."""
    ends = offsets_from(flat(columns["jets_size"]))
    return np.diff(offsets_from(flat(columns[f"{CONSTITUENTS}_charge"]))[ends])


def _rows_in_file(index: Vector, starts: Vector, all_starts: Vector) -> Vector:
    return np.asarray(index + np.repeat(all_starts[:-1], np.diff(starts)))


def _sizes(columns: Columns, jet_rows: Vector) -> Vector:
    return np.asarray(flat(columns["jets_size"], np.int64)[jet_rows])


def _is_complete(columns: Columns, jet_rows: Vector, sizes: Vector) -> Vector:
    """Return which jets have all their constituents. NanoAOD stores none for forward jets."""
    if "jets_complete" not in columns:
        return np.ones(len(sizes), bool)
    is_complete = flat(columns["jets_complete"], bool)[jet_rows]
    partial = np.count_nonzero(~is_complete & (sizes > 0))
    if partial > max(_FEW_JETS, _ODD_SHARE * np.count_nonzero(sizes)):
        raise InputError(
            f"The constituents of {partial:,} of {len(sizes):,} jets miss their momentum by more "
            "than 10%. The file lacks candidates, or files.nanoaod.pileup is wrong."
        )
    return np.asarray(is_complete)


def _member_rows(columns: Columns, jet_rows: Vector, sizes: Vector, _checked: Vector) -> Vector:
    return rows_from(offsets_from(flat(columns["jets_size"]))[jet_rows], sizes)


def _nested(starts: Vector, eta: Vector, phi: Vector, sizes: Vector, *members: Vector) -> ak.Array:
    constituents = as_records(dict(zip(_MEMBER_FIELDS, members, strict=True)), offsets_from(sizes))
    # The observables repeat the b tag, which is a field of its own here.
    fields = {"eta": eta, "phi": phi, "btag": np.zeros(len(eta)), CONSTITUENTS: constituents}
    return as_lists(ak.zip(fields, depth_limit=1), starts)


def _observables(jets: Recipe[ak.Array], is_complete: Recipe[Vector]) -> Recipe[dict[str, Vector]]:
    def make(reader: ChunkReader) -> dict[str, Vector]:
        from ...observables import jet_observables  # noqa: PLC0415 - It loads numba.

        radius = reader.jet_radius()
        check_width(reader.follow(jets), radius, slack=1.15, setting=RADIUS_SETTING)
        table = jet_observables(reader.follow(jets), radius)
        known = reader.follow(is_complete)
        return {name: np.where(known, flat(table[name]), np.nan) for name in SUBSTRUCTURE}

    return Recipe(jets.branches, make)
