"""The identified objects of CMS NanoAOD."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from ... import nanoaod, nanoaod_jets
from ... import nanoaod_identification as identification
from ...errors import InputError
from ...expressions.catalogue import EVENTS, Identification
from ...jagged import Vector
from ...layout import Layout, NanoAODChoices
from ...nanoaod_identification import Criterion
from ..objects import Column, Objects, Offer
from ..own_branches import OwnBranches
from ..recipes import ChunkReader, Recipe, branches_of_all, derived, from_arrays
from ..storage import UNSUPPORTED, BranchTypes
from .substructure import add_substructure, lack_substructure

_DIRECTION = ("pt", "eta", "phi")
_LEPTONS_AND_PHOTONS = {
    "photons": ("Photon", identification.photon_criteria),
    "electrons": ("Electron", identification.electron_criteria),
    "muons": ("Muon", identification.muon_criteria),
    "taus": ("Tau", identification.tau_criteria),
}
_ISOLATED = ("photons", "electrons", "muons")
_LOOKS_LIKE_AN_ID = re.compile(r"(?<!pdg)I[dD](?!x)|^id[A-Z]|[iI]so|cutBased|mva")
_OTHER_CHOICES = "or choose otherwise under [files.nanoaod]"


def is_slimmed(types: BranchTypes) -> bool:
    """Return whether a tree without event numbers has a collection that is spelt as in NanoAOD."""
    prefixes = ["Jet", *(prefix for prefix, _ in _LEPTONS_AND_PHOTONS.values())]
    return any(
        all(types.get(f"{prefix}_{leaf}", UNSUPPORTED).is_list for leaf in _DIRECTION)
        for prefix in prefixes
    )


def add_objects(offer: Offer, types: BranchTypes, own: OwnBranches, layout: Layout) -> None:
    """Add the objects that the file has, and say why it lacks the others."""
    offer.format, offer.absent = nanoaod.FORMAT, {}
    if not offer.weight and "GenPart_pt" in types:
        offer.weight_doubt = (
            "The file is simulated NanoAOD without genWeight. Keep that branch when you slim it, "
            'or state the weight, as in weight = "1".'
        )
    choices = layout.nanoaod
    for name, (prefix, criteria_for) in _LEPTONS_AND_PHOTONS.items():
        if stored := _stored(offer, own, name, prefix):
            _identify(offer, own, name, stored, criteria_for(types, choices))
    if stored := _stored(offer, own, "jets", choices.jets):
        _add_jets(offer, types, own, stored, choices)
    _add_met(offer, types, own, choices)


def _stored(offer: Offer, own: OwnBranches, name: str, prefix: str) -> Objects | None:
    """Return all that the file has of these objects, unless it lacks their direction."""
    stored = own.collection(prefix)
    lacking = [leaf for leaf in _DIRECTION if not stored or leaf not in stored.fields]
    if not stored or lacking or not stored.offsets:
        branches = ", ".join(f"{prefix}_{leaf}" for leaf in lacking or _DIRECTION)
        offer.absent[name] = f"The file has no lists {branches}."
        return None
    if name == "taus" and "decayMode" in stored.fields:
        stored = stored.with_fields(decay_mode=stored.fields["decayMode"])
    return stored.with_mass(name)


def _identify(
    offer: Offer, own: OwnBranches, name: str, stored: Objects, criteria: Sequence[Criterion]
) -> None:
    """Apply all of the identification. Only a file with no trace of one is taken as it is."""
    needed = identification.branches_of_criteria(criteria)
    lacking = [branch for branch in needed if branch not in own.branches]
    if not lacking:
        offer.objects[name] = stored.passing(_mask(own, stored, criteria))
        offer.identification[name] = Identification(tuple(test.words for test in criteria))
    elif lacking == needed and not any(map(_LOOKS_LIKE_AN_ID.search, stored.fields)):
        offer.objects[name] = stored.passing(None)
        offer.identification[name] = Identification(omitted=("all identification",))
    else:
        offer.absent[name] = (
            f"The file lacks {', '.join(lacking)}, by which {name} are identified. Select them "
            f"yourself from {stored.origin}, {_OTHER_CHOICES}."
        )


def _mask(own: OwnBranches, stored: Objects, tests: Sequence[Criterion]) -> Recipe[Vector] | None:
    inputs = {name: own.recipe(name) for name in identification.branches_of_criteria(tests)}

    def make(reader: ChunkReader) -> Vector:
        count = int(reader.follow(stored.starts)[-1])
        return identification.passing(tests, lambda name: reader.follow(inputs[name]), count)

    return Recipe(branches_of_all([stored.starts, *inputs.values()]), make) if tests else None


def _add_jets(
    offer: Offer, types: BranchTypes, own: OwnBranches, stored: Objects, choices: NanoAODChoices
) -> None:
    criteria = identification.jet_criteria(types, choices)
    applied = [test.words for test in criteria]
    omitted = [] if criteria else ["the jetId"]
    masks = [_mask(own, stored, criteria)]
    for name in _ISOLATED if choices.overlap else ():
        # A lepton that is not identified and isolated may well lie within a true jet.
        if name in offer.objects and not offer.identification[name].omitted:
            masks.append(_apart(stored, offer.objects[name], choices.overlap))
            applied.append(f"no overlap with {name}")
        else:
            omitted.append(f"the overlap with {name}")
    offer.identification["jets"] = Identification(tuple(applied), tuple(omitted))
    if not choices.btag:
        no_tags = derived(lambda starts: np.zeros(starts[-1], bool), stored.starts)
        stored = stored.with_fields(btag=Column("bool", no_tags))
    elif choices.btag in stored.fields:
        tags = derived(lambda score: score > choices.btag_cut, stored[choices.btag])
        stored = stored.with_fields(btag=Column("bool", tags))
    else:
        # A score named btag must not pass for the decision.
        fields = {name: column for name, column in stored.fields.items() if name != "btag"}
        stored = Objects(fields, stored.offsets, stored.origin)
        offer.absent["jets.btag"] = (
            f"The file has no {choices.jets}_{choices.btag}. Set btag and btag_cut under "
            "[files.nanoaod] to a score that it has and its working point."
        )
    tests = list(filter(None, masks))
    mask = derived(lambda *passed: np.logical_and.reduce(passed), *tests) if tests else None
    offer.objects["jets"] = stored.passing(mask)
    _add_constituents(offer, types, stored, choices)


def _apart(jets: Objects, others: Objects, within: float) -> Recipe[Vector]:
    both = (
        derived(nanoaod_jets.Directions, objects.starts, *(objects[leaf] for leaf in _DIRECTION))
        for objects in (jets, others)
    )
    return derived(functools.partial(nanoaod_jets.is_apart, within=within), *both)


def _add_constituents(
    offer: Offer, types: BranchTypes, stored: Objects, choices: NanoAODChoices
) -> None:
    bare = choices.model_copy(update={"overlap": 0.0, "btag": ""})
    try:
        needed = nanoaod_jets.branches_for("jets", types, bare)
    except InputError as error:
        lack_substructure(offer, str(error))
        return
    if lacking := [name for name in needed if name not in types]:
        lack_substructure(offer, f"The file has no {', '.join(lacking)}. {nanoaod.REMEDY}")
        return
    impact = nanoaod_jets.branches_for("impact", types, bare)
    add_substructure(
        offer,
        stored.starts,
        from_arrays(lambda branches: nanoaod_jets.read(branches, ["jets"], bare), needed),
        from_arrays(
            lambda branches: nanoaod_jets.read(branches, ["jets", "impact"], bare), needed + impact
        )
        if all(name in types for name in impact)
        else None,
    )


def _add_met(offer: Offer, types: BranchTypes, own: OwnBranches, choices: NanoAODChoices) -> None:
    prefix = nanoaod.met_collection(types, choices)
    stored = own.collection(prefix)
    if not stored or stored.offsets or not {"pt", "phi"} <= stored.fields.keys():
        offer.absent["met"] = f"The file has no {prefix}_pt and {prefix}_phi."
        return
    covariance = {
        f"cov_{axes.lower()}": stored.fields[f"cov{axes}"]
        for axes in ("XX", "XY", "YY")
        if f"cov{axes}" in stored.fields
    }
    offer.objects["met"] = Objects({**stored.fields, **covariance}, origin=f"{EVENTS}.{prefix}")
