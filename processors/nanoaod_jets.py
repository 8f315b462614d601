"""PFNano's jets with their particle-flow candidates."""

from collections.abc import Collection, Container, Mapping
from typing import NamedTuple

import awkward as ak
import numpy as np

from . import nanoaod_objects as objects
from .branches import first_present
from .errors import InputError
from .jagged import Vector, as_lists, counts, flat, offsets, offsets_from, rows_from
from .layout import NanoAODChoices
from .nanoaod_identification import LEAST_ISOLATED_PT, jet_criteria
from .nanoaod_objects import DIRECTION, leaves
from .records import Columns, zip_collections

# NanoAODv10 renamed the first and dropped the second as it went over to PUPPI jets.
_PILEUP_MARKS = {
    "Rho_fixedGridRhoFastjetAll": "PUPPI",
    "fixedGridRhoFastjetAll": "CHS",
    "Jet_puId": "CHS",
}
_CHARGES = {211: 1, 11: -1, 13: -1}
_ELECTROMAGNETIC = (22, 2)
"""Photons, and showers in the forward calorimeter's long fibres."""
_TO_OURS = {"d0": -10, "dz": 10}
"""CMS has cm, and its dxy is ``(y px - x py) / pT``, the negative of Delphes' d0."""
_MOMENTUM_TOLERANCE = 0.1


class _Tables(NamedTuple):
    """The candidates' collection, and the branches that link a jet to a candidate."""

    candidates: str
    jet_index: str
    candidate_index: str

    @classmethod
    def of(cls, present: Container[str], jets: str) -> "_Tables":
        plural = "" if f"{jets}PFCand_jetIdx" in present else "s"
        links = f"{jets}PFCand{plural}"
        indices = leaves(links, "pFCandsIdx", "pfCandIdx", "candIdx")
        return cls(f"PFCand{plural}", f"{links}_jetIdx", first_present(present, *indices))


def pileup_treatment(present: Container[str], choices: NanoAODChoices) -> str:
    """Return ``CHS`` or ``PUPPI``, or nothing if the file does not show it."""
    if choices.pileup != "auto":
        return choices.pileup
    marked = (kind for name, kind in _PILEUP_MARKS.items() if name in present)
    return "PUPPI" if choices.jets == "FatJet" else next(marked, "")


def branches_for(part: str, present: Container[str], choices: NanoAODChoices) -> list[str]:
    """Return the branches that this part reads, if it is one of this module's."""
    tables = _Tables.of(present, choices.jets)
    if part == "impact":
        return leaves(tables.candidates, "d0", "d0Err", "dz", "dzErr")
    if part != "jets":
        return []
    if tables.jet_index not in present:
        raise InputError(
            f"The tree has no branch {tables.jet_index}, so its jets have no constituents. Those "
            'need PFNano; NanoAODv15 has them for [files.nanoaod] jets = "FatJet".'
        )
    if not pileup_treatment(present, choices):
        raise InputError(
            'The file does not show its NanoAOD version. Set files.nanoaod.pileup to "CHS" or '
            '"PUPPI", as its jets were clustered.'
        )
    names = leaves(choices.jets, *DIRECTION, "mass", "rawFactor", *filter(None, [choices.btag]))
    names += [*tables[1:], *leaves(tables.candidates, *DIRECTION, "pdgId")]
    optional = [f"{choices.jets}_jetId", first_present(present, *_PILEUP_MARKS)]
    optional += _puppi_weights(present, choices)
    for each in ("photons", "leptons") if choices.overlap else ():
        names += objects.branches_for(each, present, choices)
    return names + [name for name in optional if name in present]


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], choices: NanoAODChoices
) -> Columns:
    """Return all jets in their order, with marks for those that are clean and complete."""
    if "jets" not in parts:
        return {}
    columns = objects.copied(branches, choices.jets, "jets", (*DIRECTION, "mass"))
    jets = zip_collections(columns)["jets"]
    starts = offsets(jets)
    owner, members = _constituents(branches, choices, impact="impact" in parts)
    sizes = np.bincount(owner, minlength=starts[-1])

    along_axis = members["pt"] * np.cos(members["phi"] - flat(jets["phi"])[owner])
    raw_pt = flat(jets["pt"]) * (1 - flat(branches[f"{choices.jets}_rawFactor"]))
    missing = np.abs(np.bincount(owner, along_axis, len(sizes)) - raw_pt)
    btag: Vector = np.zeros(len(sizes), bool)
    if choices.btag:
        btag = flat(branches[f"{choices.jets}_{choices.btag}"]) > choices.btag_cut
    marks = {
        "btag": btag,
        "clean": _is_clean(branches, jets, choices),
        "complete": missing <= _MOMENTUM_TOLERANCE * raw_pt,
    }
    columns |= {f"jets_{name}": as_lists(marks[name].astype(np.int8), starts) for name in marks}
    columns["jets_size"] = as_lists(sizes.astype(np.int32), starts)
    by_event = offsets_from(sizes)[starts]
    return columns | {f"constituents_{name}": as_lists(members[name], by_event) for name in members}


def _puppi_weights(present: Container[str], choices: NanoAODChoices) -> list[str]:
    """Return the weights' branch if it applies. NanoAODv15 has none: its pT is weighted."""
    name = f"{_Tables.of(present, choices.jets).candidates}_puppiWeight"
    return [name] * (name in present and pileup_treatment(present, choices) == "PUPPI")


def _constituents(
    branches: Mapping[str, ak.Array], choices: NanoAODChoices, *, impact: bool
) -> tuple[Vector, dict[str, Vector]]:
    """Return each constituent's row among the jets, and its fields, jet after jet."""
    tables = _Tables.of(branches, choices.jets)
    owner = linked_rows(branches, tables.jet_index, f"{choices.jets}_pt")
    rows = linked_rows(branches, tables.candidate_index, f"{tables.candidates}_pt")
    linked = np.flatnonzero((owner >= 0) & (rows >= 0))
    weight = np.ones(len(linked), np.float32)
    for name in _puppi_weights(branches, choices):
        weight = flat(branches[name], np.float32)[rows[linked]]
    linked, weight = linked[weight != 0], weight[weight != 0]
    order = np.argsort(owner[linked], kind="stable")
    owner, rows = owner[linked[order]], rows[linked[order]]

    def leaf(name: str) -> Vector:
        return np.asarray(flat(branches[f"{tables.candidates}_{name}"], np.float32)[rows])

    kind = leaf("pdgId")  # The reconstructed one.
    charge = np.sum([sign * (np.abs(kind) == code) for code, sign in _CHARGES.items()], axis=0)
    fields = {"pt": leaf("pt") * weight[order], "eta": leaf("eta"), "phi": leaf("phi")}
    fields["charge"] = (charge * np.sign(kind)).astype(np.int8)
    fields["em_fraction"] = np.isin(kind, _ELECTROMAGNETIC).astype(np.float32)
    for axis, factor in _TO_OURS.items() if impact else ():
        # Soft tracks carry -1, and a value or its error can overflow its 16 bits in MiniAOD.
        value, error = leaf(axis), leaf(f"{axis}Err")
        measured = (error > 0) & np.isfinite(error) & np.isfinite(value)
        fields[axis] = np.where(measured, factor * value, 0)
        fields[f"{axis}_error"] = np.where(measured, abs(factor) * error, 0)
    return owner, fields


def linked_rows(branches: Mapping[str, ak.Array], index: str, target: str) -> Vector:
    """Return the rows among the flat targets that an index branch names; -1 stays."""
    place, sizes = flat(branches[index], np.int64), counts(branches[index])
    if np.any(place >= np.repeat(counts(branches[target]), sizes)):
        raise InputError(
            f"{index} points beyond the end of {target}. Objects were removed from the file "
            "without mending the indices."
        )
    return np.where(place < 0, -1, place + np.repeat(offsets(branches[target])[:-1], sizes))


def _is_clean(branches: Mapping[str, ak.Array], jets: ak.Array, choices: NanoAODChoices) -> Vector:
    """Every isolated photon and lepton is also a jet in NanoAOD, but not in Delphes."""
    clean = objects.passing(branches, choices.jets, jet_criteria(branches, choices))
    isolated = objects.read(branches, ("photons", "leptons") if choices.overlap else (), choices)
    for others in zip_collections(isolated).values():
        clean &= is_apart(_directions(jets), _directions(others), choices.overlap)
    return clean


class Directions(NamedTuple):
    """Lists of objects, as flat arrays."""

    starts: Vector
    pt: Vector
    eta: Vector
    phi: Vector


def _directions(lists: ak.Array) -> Directions:
    return Directions(offsets(lists), *(flat(lists[name]) for name in DIRECTION))


def is_apart(jets: Directions, isolated: Directions, within: float) -> Vector:
    """Return which jets have none of these photons or leptons within a distance in dR."""
    hard = np.flatnonzero(isolated.pt > LEAST_ISOLATED_PT)
    event = np.searchsorted(isolated.starts, hard, "right") - 1
    sizes = np.diff(jets.starts)[event]
    other, jet = np.repeat(hard, sizes), rows_from(jets.starts[event], sizes)
    d_eta = np.subtract(jets.eta[jet], isolated.eta[other], dtype=np.float64)
    d_phi = np.abs(np.subtract(jets.phi[jet], isolated.phi[other], dtype=np.float64))
    apart = np.ones(len(jets.eta), bool)
    apart[jet[np.hypot(d_eta, np.minimum(d_phi, np.abs(2 * np.pi - d_phi))) < within]] = False
    return apart
