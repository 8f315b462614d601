"""The objects of a Delphes tree, without the truth that hides in their branches."""

from collections.abc import Mapping

import awkward as ak
import numpy as np

from ... import delphes
from ...errors import InputError
from ...expressions.catalogue import EVENTS, Identification
from ...jagged import Vector
from ...layout import Layout
from ..objects import Column, Objects, Offer
from ..own_branches import OwnBranches
from ..recipes import Recipe, derived, from_arrays
from ..storage import BranchTypes
from . import flat
from .covariance import with_modelled_covariance
from .substructure import add_substructure, lack_substructure, summed_charge

_DIRECTION = {"pt": "PT", "eta": "Eta", "phi": "Phi"}
_SINGLE_MARKS = ("MET", "HT", "ProcessID", "ReadTime")
_NOT_MEASURED = {
    **dict.fromkeys(("Flavor", "FlavorAlgo", "FlavorPhys", "TauFlavor", "Status"), "is truth"),
    "TauWeight": "is the efficiency for the true flavour",
    "T": "is the true time",
    **dict.fromkeys(("D0", "DZ"), "is the true one unless the card smears tracks"),
    **dict.fromkeys(("DeltaEta", "DeltaPhi"), "carries over from one jet to the next"),
    "fUniqueID": "is ROOT's own number",
}
_JET_CHARGE = "is the true charge of a tau, and random for other jets"
_CARD = Identification(("that of the Delphes card",))


def single_objects(types: BranchTypes) -> set[str]:
    """Return the collections, such as MissingET, that Delphes writes as lists of one."""
    parts = (name.partition(".") for name in types)
    return {prefix for prefix, _, leaf in parts if leaf in _SINGLE_MARKS}


def offer(types: BranchTypes, own: OwnBranches, layout: Layout) -> Offer:
    """Return the objects that the card has written."""
    result = _identity_and_weight(types, own, layout)
    names = layout.delphes
    for name in ("photons", "electrons", "muons"):
        if stored := _measured(result, own, name, getattr(names, name)):
            result.objects[name] = stored.with_mass(name).passing(None)
            result.identification[name] = _CARD
    if jets := _measured(result, own, "jets", names.jets):
        _add_jets(result, types, jets, layout)
    if taus := _measured(result, own, "taus", names.jets):
        _add_taus(result, types, taus, layout)
    met = own.collection(names.met)
    if met and {"MET", "Phi"} <= met.fields.keys():
        # Its Eta is no direction of the transverse momentum.
        fields = {"pt": met.fields["MET"], "phi": met.fields["Phi"]}
        result.objects["met"] = Objects(fields, origin=met.origin)
        if jets:
            result.objects["met"] = with_modelled_covariance(result.objects["met"], jets)
    else:
        result.absent["met"] = f"The file has no {names.met}.MET and .Phi. {delphes.REMEDY}"
    return result


def _identity_and_weight(types: BranchTypes, own: OwnBranches, layout: Layout) -> Offer:
    needed = delphes.branches_for("event", types, layout) or []
    hashed = [name for name in needed if not name.endswith(".Weight")]
    if all(name in types for name in hashed):
        identity = from_arrays(lambda branches: delphes.identity(branches, layout), hashed)
    else:
        identity = flat.offer(types, own, layout).identity
    result = Offer(delphes.FORMAT, identity)
    if "Event.Weight" in own.branches:
        result.weight, result.weight_branch = own.recipe("Event.Weight"), "Event.Weight"
    elif delphes.WEIGHTS in types:
        result.weight = from_arrays(_first_weight, [delphes.WEIGHTS])
    return result


def _first_weight(branches: Mapping[str, ak.Array]) -> Vector:
    return np.asarray(ak.to_numpy(delphes.first_weight(branches[delphes.WEIGHTS])), np.float64)


def _measured(result: Offer, own: OwnBranches, name: str, prefix: str) -> Objects | None:
    """Return a collection with the common names, and with only what a detector would know."""
    stored = own.collection(prefix)
    if not stored or not stored.offsets or not set(_DIRECTION.values()) <= stored.fields.keys():
        result.absent[name] = f"The file has no {prefix}.PT, .Eta and .Phi. {delphes.REMEDY}"
        return None
    hidden = _NOT_MEASURED | ({"Charge": _JET_CHARGE} if name in {"jets", "taus"} else {})
    for leaf in hidden.keys() & stored.fields.keys():
        result.absent[f"{name}.{leaf}"] = (
            f"In Delphes, {prefix}.{leaf} {hidden[leaf]}, so it is no measurement. If you mean "
            f"it, write {EVENTS}.{prefix}.{leaf}."
        )
    common = _DIRECTION | {"mass": "Mass", "charge": "Charge"}
    # coffea's DelphesSchema adds names in lower case, where the file's begin with a capital.
    kept = {
        leaf: column
        for leaf, column in stored.fields.items()
        if leaf not in hidden and leaf[0].isupper()
    }
    fields = {ours: kept[leaf] for ours, leaf in common.items() if leaf in kept}
    return Objects(fields | kept, stored.offsets, stored.origin)


def _add_jets(result: Offer, types: BranchTypes, jets: Objects, layout: Layout) -> None:
    if "BTag" in jets.fields:
        jets = jets.with_fields(btag=Column("bool", derived(delphes.is_tagged, jets["BTag"])))
    result.objects["jets"], result.identification["jets"] = jets.passing(None), _CARD
    result.absent["jets.charge"] = (
        f"In Delphes, a jet's Charge {_JET_CHARGE}. jets.abs_charge is that of its constituents."
    )
    try:
        columns = _constituents(types, layout, ["jets"])
    except InputError as error:
        lack_substructure(result, str(error))
        return
    try:
        with_impact = _constituents(types, layout, ["jets", "impact"])
    except InputError:
        with_impact = None
    add_substructure(result, jets.starts, columns, with_impact)


def _add_taus(result: Offer, types: BranchTypes, taus: Objects, layout: Layout) -> None:
    if "TauTag" not in taus.fields:
        result.absent["taus"] = f"The file has no {layout.delphes.jets}.TauTag. {delphes.REMEDY}"
        return
    try:
        charge = derived(summed_charge, _constituents(types, layout, ["jets"]))
        taus = taus.with_fields(charge=Column("int", charge))
    except InputError as error:
        result.absent["taus.charge"] = f"It is the sum of the constituents' charges. {error}"
    result.objects["taus"] = taus.passing(derived(delphes.is_tagged, taus["TauTag"]))
    result.identification["taus"] = Identification(("the jets with the lowest bit of TauTag",))


def _constituents(
    types: BranchTypes, layout: Layout, parts: list[str]
) -> Recipe[dict[str, ak.Array]]:
    needed = [name for part in parts for name in delphes.branches_for(part, types, layout) or ()]
    if lacking := [name for name in needed if name not in types]:
        raise InputError(f"The file has no {', '.join(lacking)}. {delphes.REMEDY}")
    return from_arrays(lambda branches: delphes.read(branches, parts, layout), needed)
