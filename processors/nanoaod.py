"""Reads CMS NanoAOD and PFNano into the columns of :mod:`.records`."""

from collections.abc import Collection, Container, Mapping

import awkward as ak
import numpy as np

from . import nanoaod_jets, nanoaod_objects, nanoaod_truth
from .branches import first_present
from .identity import hash_numbers
from .layout import STOCK, Layout, NanoAODChoices
from .records import Columns

FORMAT = "NanoAOD"
TREE = "Events"
SECTION = "nanoaod"
REMEDY = "Keep it when you slim the file, or choose other objects under [files.nanoaod]."
IDENTITY = ("run", "luminosityBlock", "event")
DECAY_MODE = "Tau_decayMode"
ALWAYS_KEPT = (*IDENTITY, DECAY_MODE)
"""The branches that every skim keeps, for luminosity masks and SVfit."""
RUNS = "Runs"
GENERATED = ("genEventCount", "genEventCount_")
GENERATED_WEIGHTS = ("genEventSumw", "genEventSumw_")


def branches_for(part: str, present: Container[str], layout: Layout) -> list[str] | None:
    """Return the branches that this part reads, or ``None`` if the format never has it."""
    choices = layout.nanoaod
    if copied := _copied(part, present, choices):
        return list(copied.values())
    if part == "event":
        is_simulated = "genWeight" in present or "GenPart_pt" in present
        return [*IDENTITY, *["genWeight"] * is_simulated]
    found = (
        each.branches_for(part, present, choices)
        for each in (nanoaod_objects, nanoaod_jets, nanoaod_truth)
    )
    return next(filter(None, found), None)


def kind_of_jets(branches: Mapping[str, ak.Array], layout: Layout) -> str:
    """Return the jets' collection and their treatment of pileup, or nothing if that is unknown."""
    pileup = nanoaod_jets.pileup_treatment(branches, layout.nanoaod)
    return pileup and f"{'AK4' if layout.nanoaod.jets == 'Jet' else 'AK8'} {pileup}"


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], layout: Layout = STOCK
) -> Columns:
    """Return the columns of these parts."""
    choices = layout.nanoaod
    columns = {
        name: ak.values_astype(branches[branch], np.float32)
        for part in parts
        for name, branch in _copied(part, branches, choices).items()
    }
    if "event" in parts:
        identity = hash_numbers(*(ak.to_numpy(branches[name]) for name in IDENTITY))
        weight = branches["genWeight"] if "genWeight" in branches else np.ones(len(identity))
        columns |= {"identity": ak.Array(identity), "weight": ak.values_astype(weight, np.float64)}
    for each in (nanoaod_objects, nanoaod_jets, nanoaod_truth):
        columns |= each.read(branches, parts, choices)
    return columns


def met_collection(present: Container[str], choices: NanoAODChoices) -> str:
    """Return the collection that is the missing transverse momentum."""
    kinds = ("MET", "PFMET", "PuppiMET") if choices.met == "auto" else (choices.met,)
    return first_present(present, *(f"{kind}_pt" for kind in kinds)).removesuffix("_pt")


def _copied(part: str, present: Container[str], choices: NanoAODChoices) -> dict[str, str]:
    met = met_collection(present, choices)
    if part == "metcov":
        return {f"metcov_{axes}": f"{met}_cov{axes.upper()}" for axes in ("xx", "xy", "yy")}
    source = {"met": met, "genmet": "GenMET", "alljets": "Jet"}.get(part)
    return {f"{part}_{leaf}": f"{source}_{leaf}" for leaf in ("pt", "phi") if source}
