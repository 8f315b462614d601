"""NanoAOD's taus with their identification, and its isolated photons and leptons."""

from collections.abc import Collection, Container, Iterable, Mapping
from typing import get_args

import awkward as ak
import numpy as np

from .branches import first_present
from .errors import InputError
from .jagged import Vector, as_lists, flat, offsets
from .layout import ElectronPoint, NanoAODChoices, PhotonPoint, TauMuonPoint, TauPoint
from .records import PHOTON_PLACE, Columns

DIRECTION = ("pt", "eta", "phi")
_NEW_TAU_ID, _OLD_TAU_ID = "DeepTau2018v2p5", "DeepTau2017v2p1"
_VERSION_MARK = f"Tau_id{_NEW_TAU_ID}VSjet"
_TWO_PRONGS = (5, 6)
_LARGEST_TAU_DZ = 0.2
"""From the primary vertex, in cm."""
_LOOSE_MUON_ISOLATION = 0.25


def branches_for(part: str, present: Container[str], choices: NanoAODChoices) -> list[str]:
    """Return the branches that this part reads, if it is one of this module's."""
    if part == "taus":
        names = [*leaves("Tau", *DIRECTION, "mass"), *_tau_points(present, choices)]
        names += leaves("Tau", "decayMode", "dz") if choices.tau_vs_jet != "none" else []
        return names + [_VERSION_MARK] * (_VERSION_MARK in present)
    if part == "photons":
        return [*leaves("Photon", *DIRECTION, "electronVeto"), _photon_id(present)]
    if part == "leptons":
        muons = leaves("Muon", *DIRECTION, "charge", "looseId", "pfRelIso04_all")
        return leaves("Electron", *DIRECTION, "charge", "cutBased") + muons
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


def _tau_points(present: Container[str], choices: NanoAODChoices) -> dict[str, int]:
    """Return the least number of working points that a tau must pass, by branch."""
    has_new = _VERSION_MARK in present
    name = choices.tau_id.replace("auto", _NEW_TAU_ID if has_new else _OLD_TAU_ID)
    points = {
        "jet": get_args(TauPoint).index(choices.tau_vs_jet),
        "e": get_args(TauPoint).index(choices.tau_vs_electron),
        "mu": get_args(TauMuonPoint).index(choices.tau_vs_muon),
    }
    return {f"Tau_id{name}VS{against}": least for against, least in points.items() if least}


def _taus(branches: Mapping[str, ak.Array], choices: NanoAODChoices) -> Columns:
    """Keep all taus in their order, so that the file's own lists line up with them."""
    starts = offsets(branches["Tau_pt"])
    tag = np.ones(starts[-1], bool)
    # The version that brought the new ID also turned the bit masks into numbers.
    are_masks = _VERSION_MARK not in branches
    for name, least in _tau_points(branches, choices).items():
        tag &= _points_passed(branches, name, is_mask=are_masks) >= least
    if choices.tau_vs_jet != "none":
        tag &= ~np.isin(flat(branches["Tau_decayMode"]), _TWO_PRONGS)
        tag &= np.abs(flat(branches["Tau_dz"])) < _LARGEST_TAU_DZ
    columns = copied(branches, "Tau", "taus", (*DIRECTION, "mass"))
    return columns | {"taus_tag": as_lists(tag.astype(np.int8), starts)}


def _points_passed(branches: Mapping[str, ak.Array], name: str, *, is_mask: bool) -> Vector:
    values = flat(branches[name], np.int64)
    if not is_mask:
        return values
    if np.any(values & (values + 1)):
        raise InputError(
            f"{name} is no bit mask of nested working points. If the file is NanoAODv10 or later, "
            f"keep {_VERSION_MARK} when you slim it: that shows its version."
        )
    return np.asarray(np.log2(values + 1).round())


def _photon_id(present: Container[str]) -> str:
    return first_present(present, "Photon_cutBased", "Photon_cutBasedBitmap")


def _photons(branches: Mapping[str, ak.Array], choices: NanoAODChoices) -> Columns:
    name, least = _photon_id(branches), get_args(PhotonPoint).index(choices.photon_id)
    point = flat(branches[name], np.int64)
    passed = point >> (least - 1) & 1 if least and name.endswith("Bitmap") else point >= least
    kept = passed & flat(branches["Photon_electronVeto"], bool)
    columns = copied(branches, "Photon", "photons", DIRECTION, kept)
    places = flat(ak.local_index(branches["Photon_pt"]), np.int32)[np.flatnonzero(kept)]
    return columns | {PHOTON_PLACE: as_lists(places, offsets(columns["photons_pt"]))}


def _leptons(branches: Mapping[str, ak.Array], choices: NanoAODChoices) -> Columns:
    least, fields = get_args(ElectronPoint).index(choices.electron_id), (*DIRECTION, "charge")
    electron = flat(branches["Electron_cutBased"]) >= least
    isolated = flat(branches["Muon_pfRelIso04_all"]) < _LOOSE_MUON_ISOLATION
    muon = flat(branches["Muon_looseId"], bool) & isolated
    electrons = copied(branches, "Electron", "electrons", fields, electron)
    return electrons | copied(branches, "Muon", "muons", fields, muon)
