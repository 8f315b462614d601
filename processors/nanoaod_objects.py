"""NanoAOD's taus with their identification, and its isolated photons and leptons."""

from collections.abc import Collection, Container, Iterable, Mapping

import awkward as ak
import numpy as np

from . import nanoaod_identification as identification
from .jagged import Vector, as_lists, flat, offsets
from .layout import NanoAODChoices
from .nanoaod_identification import VERSION_MARK, Criterion, branches_of_criteria
from .records import PHOTON_PLACE, Columns

DIRECTION = ("pt", "eta", "phi")


def branches_for(part: str, present: Container[str], choices: NanoAODChoices) -> list[str]:
    """Return the branches that this part reads, if it is one of this module's."""
    if part == "taus":
        tested = branches_of_criteria(identification.tau_criteria(present, choices))
        marks = [VERSION_MARK] * (VERSION_MARK in present)
        return [*leaves("Tau", *DIRECTION, "mass"), *tested, *marks]
    if part == "photons":
        tested = branches_of_criteria(identification.photon_criteria(present, choices))
        return [*leaves("Photon", *DIRECTION), *tested]
    if part == "leptons":
        return [
            *leaves("Electron", *DIRECTION, "charge"),
            *branches_of_criteria(identification.electron_criteria(present, choices)),
            *leaves("Muon", *DIRECTION, "charge"),
            *branches_of_criteria(identification.muon_criteria(present, choices)),
        ]
    return []


def leaves(collection: str, *names: str) -> list[str]:
    """Return the branches of a collection."""
    return [f"{collection}_{name}" for name in names]


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], choices: NanoAODChoices
) -> Columns:
    """Return the columns of those parts that are this module's."""
    readers = {"taus": _taus, "photons": _photons, "leptons": _leptons}
    found = (readers[part](branches, choices) for part in parts if part in readers)
    return {name: column for columns in found for name, column in columns.items()}


def copied(
    branches: Mapping[str, ak.Array],
    source: str,
    collection: str,
    fields: Iterable[str],
    kept: Vector | None = None,
) -> Columns:
    """Return some fields of a collection's objects, or of the kept ones, under another name."""
    starts = offsets(branches[f"{source}_pt"])
    rows = np.arange(starts[-1]) if kept is None else np.flatnonzero(kept)
    return {
        f"{collection}_{field}": as_lists(
            flat(branches[f"{source}_{field}"], np.int32 if field == "charge" else np.float32)[
                rows
            ],
            np.searchsorted(rows, starts),
        )
        for field in fields
    }


def passing(branches: Mapping[str, ak.Array], source: str, criteria: list[Criterion]) -> Vector:
    """Return which of a collection's objects pass these tests."""
    count = int(offsets(branches[f"{source}_pt"])[-1])
    return identification.passing(criteria, lambda name: flat(branches[name]), count)


def _taus(branches: Mapping[str, ak.Array], choices: NanoAODChoices) -> Columns:
    """Keep all taus in their order, so that the file's own lists line up with them."""
    tag = passing(branches, "Tau", identification.tau_criteria(branches, choices))
    columns = copied(branches, "Tau", "taus", (*DIRECTION, "mass"))
    return columns | {"taus_tag": as_lists(tag.astype(np.int8), offsets(branches["Tau_pt"]))}


def _photons(branches: Mapping[str, ak.Array], choices: NanoAODChoices) -> Columns:
    kept = passing(branches, "Photon", identification.photon_criteria(branches, choices))
    columns = copied(branches, "Photon", "photons", DIRECTION, kept)
    places = flat(ak.local_index(branches["Photon_pt"]), np.int32)[np.flatnonzero(kept)]
    return columns | {PHOTON_PLACE: as_lists(places, offsets(columns["photons_pt"]))}


def _leptons(branches: Mapping[str, ak.Array], choices: NanoAODChoices) -> Columns:
    fields = (*DIRECTION, "charge")
    electron = passing(branches, "Electron", identification.electron_criteria(branches, choices))
    muon = passing(branches, "Muon", identification.muon_criteria(branches, choices))
    electrons = copied(branches, "Electron", "electrons", fields, electron)
    return electrons | copied(branches, "Muon", "muons", fields, muon)
