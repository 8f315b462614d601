"""The objects of a skim, and of a flat tree that ``[files.ntuple]`` maps onto a skim's columns."""

from collections.abc import Mapping, Sequence

import awkward as ak
import numpy as np

from ... import nanoaod, ntuple, skim
from ...delphes import WEIGHTS
from ...errors import InputError
from ...expressions.catalogue import Identification, Kind
from ...jagged import Vector, flat, offsets
from ...layout import Layout
from ...records import JET_MARKS, PARTS, PHOTON_PLACE, RAW, Columns
from ..objects import Column, Objects, Offer
from ..own_branches import OwnBranches
from ..recipes import Recipe, derived, from_arrays, items_beside, values_of
from ..storage import BranchTypes
from . import flat as flat_format
from .covariance import with_modelled_covariance
from .substructure import add_substructure, lack_substructure, summed_charge

_FIELDS = {
    "jets": ("pt", "eta", "phi", "mass", "btag"),
    "photons": ("pt", "eta", "phi"),
    "electrons": ("pt", "eta", "phi", "charge"),
    "muons": ("pt", "eta", "phi", "charge"),
    "taus": ("pt", "eta", "phi", "mass", "tag"),
}
_MET = {"pt": "met_pt", "phi": "met_phi"} | {f"cov_{name[-2:]}": name for name in PARTS["metcov"]}
_KINDS: dict[str, Kind] = {"btag": "bool", "tag": "bool", "charge": "int"}
_MEMBERS = [name for name in PARTS["jets"] if name.startswith("constituents_")]


class _SkimColumns:
    """The columns that a skim stores."""

    remedy = skim.REMEDY

    def __init__(self, types: BranchTypes) -> None:
        self._types = types

    def __contains__(self, name: str) -> bool:
        return name in self._types

    def values(self, name: str, beside: str | None = None) -> Recipe[Vector]:
        return items_beside(name, beside) if beside else values_of(name)

    def offsets(self, name: str) -> Recipe[Vector]:
        return Recipe((self._types[name].counter or name,), lambda reader: reader.offsets(name))

    def constituents(self, names: Sequence[str]) -> Recipe[Columns] | None:
        stored = ["jets_size", *names, *(name for name in JET_MARKS if name in self)]
        if not all(name in self for name in stored):
            return None
        return from_arrays(lambda branches: {name: branches[name] for name in stored}, stored)


class _MappedColumns(_SkimColumns):
    """The columns that the config maps, converted and checked by :mod:`...ntuple`."""

    remedy = "Give each a branch or a constant under [files.ntuple.columns]."

    def __init__(self, types: BranchTypes, layout: Layout) -> None:
        super().__init__(types)
        self._layout = layout
        self._mapping = ntuple.mapping(types, layout)

    def __contains__(self, name: str) -> bool:
        source = self._mapping.get(name)
        return source in self._types if isinstance(source, str) else source is not None

    def values(self, name: str, beside: str | None = None) -> Recipe[Vector]:
        model = beside or ("met_pt" if name.startswith("met") else name)
        return derived(lambda columns: _flat(columns[name]), self._read([model, name]))

    def offsets(self, name: str) -> Recipe[Vector]:
        return derived(lambda columns: offsets(columns[name]), self._read([name]))

    def constituents(self, names: Sequence[str]) -> Recipe[Columns] | None:
        is_mapped = all(name in self for name in names)
        return self._read(["jets_pt", "jets_size", *names]) if is_mapped else None

    def _read(self, names: Sequence[str]) -> Recipe[Columns]:
        sources = [source for name in names if isinstance(source := self._mapping.get(name), str)]
        return from_arrays(
            lambda branches: ntuple.read_named(branches, names, self._layout), sources
        )


def spellings(types: BranchTypes) -> dict[str, str]:
    """Return a skim's branches, with those of its source under the names that they had there."""
    kept = {name: f"{RAW}_{name}" for name in skim.raw_branches(types)}
    if (weights := skim.raw_source(WEIGHTS, types)) in types:
        kept[WEIGHTS] = weights
    return {name: name for name in types if not name.startswith((f"{RAW}_", f"n{RAW}_"))} | kept


def skim_offer(types: BranchTypes, own: OwnBranches, layout: Layout) -> Offer:
    """Return the objects of a skim, with the fields of their source that it has kept."""
    has_numbers = all(name in own.branches for name in nanoaod.IDENTITY)
    offer = Offer(
        skim.FORMAT,
        derived(lambda identity: identity.astype(np.uint64, copy=False), values_of("identity")),
        has_event_numbers=has_numbers or bool(layout.ntuple.event_numbers),
        weight=values_of("weight"),
        weight_branch="weight",
    )
    columns = _SkimColumns(types)
    stored = _stored_objects(offer, columns)
    for name, prefix in (("taus", "Tau"), ("jets", layout.nanoaod.jets)):
        if name in stored and (kept := own.collection(prefix)) and kept.offsets:
            fields = {
                leaf: Column(kind, items_beside(f"{RAW}_{prefix}_{leaf}", f"{name}_pt"))
                for leaf, (kind, _) in kept.fields.items()
                if f"{RAW}_{prefix}_{leaf}" in types
            }
            fields |= {"decay_mode": fields["decayMode"]} if "decayMode" in fields else {}
            stored[name] = Objects(fields | dict(stored[name].fields), stored[name].offsets)
    if "photons" in stored and PHOTON_PLACE in types:
        place = Column("int", items_beside(PHOTON_PLACE, "photons_pt"))
        stored["photons"] = stored["photons"].with_fields(index=place)
    if "taus" in stored and "alljets_pt" not in types:  # In Delphes, all jets are tau candidates.
        _join_taus_and_jets(offer, stored, columns)
        if (met := offer.objects.get("met")) and "cov_xx" not in met.fields:
            offer.objects["met"] = with_modelled_covariance(met, stored["taus"])
    _identify(offer, stored, columns, Identification(("that of the skim's source",)))
    return offer


def mapped_offer(types: BranchTypes, own: OwnBranches, layout: Layout) -> Offer:
    """Return the objects that the config maps."""
    offer = flat_format.offer(types, own, layout)
    offer.format, offer.absent = ntuple.FORMAT, {}
    columns, mapping = _MappedColumns(types, layout), ntuple.mapping(types, layout)
    identifying = ntuple.identifying(layout.ntuple)
    if identifying and all(name in types for name in identifying):
        offer.identity = from_arrays(
            lambda branches: ak.to_numpy(ntuple.identity(branches, layout.ntuple)), identifying
        )
        offer.has_event_numbers = bool(layout.ntuple.event_numbers)
    if (weight := mapping.get("weight")) is not None:
        if "weight" not in columns or (isinstance(weight, str) and types[weight].is_list):
            raise InputError(f"The tree has no number {weight} for its weight. {ntuple.REMEDY}")
        offer.weight_doubt, offer.weight_branch = "", weight if isinstance(weight, str) else None
        constant = Recipe((), lambda reader: np.full(len(reader), weight))
        offer.weight = values_of(weight) if isinstance(weight, str) else constant
    stored = _stored_objects(offer, columns)
    _identify(offer, stored, columns, Identification(("as [files.ntuple] maps them",)))
    return offer


def _stored_objects(offer: Offer, columns: _SkimColumns) -> dict[str, Objects]:
    """Return the lists that there are, before their identification, and add the MET."""
    stored = {}
    for name, leaves in _FIELDS.items():
        lacking = [leaf for leaf in leaves if f"{name}_{leaf}" not in columns]
        for leaf in lacking:
            offer.absent[f"{name}.{leaf}"] = f"The file has no {name}_{leaf}. {columns.remedy}"
        if needed := [leaf for leaf in lacking if leaf in {"pt", "eta", "phi", "tag"}]:
            listed = ", ".join(f"{name}_{leaf}" for leaf in needed)
            offer.absent[name] = f"The file has no {listed}. {columns.remedy}"
            continue
        fields = {
            leaf: _typed(leaf, columns.values(f"{name}_{leaf}", beside=f"{name}_pt"))
            for leaf in leaves
            if leaf not in lacking
        }
        stored[name] = Objects(fields, columns.offsets(f"{name}_pt")).with_mass(name)
    met = {
        leaf: _typed(leaf, columns.values(name)) for leaf, name in _MET.items() if name in columns
    }
    if {"pt", "phi"} <= met.keys():
        offer.objects["met"] = Objects(met)
    else:
        offer.absent["met"] = f"The file has no met_pt and met_phi. {columns.remedy}"
    return stored


def _join_taus_and_jets(offer: Offer, stored: dict[str, Objects], columns: _SkimColumns) -> None:
    taus = stored["taus"]
    if "jets" not in stored:
        momenta = {leaf: column for leaf, column in taus.fields.items() if leaf != "tag"}
        stored["jets"] = Objects(momenta, taus.offsets)
        for leaf in ("jets", *(f"jets.{leaf}" for leaf in momenta)):
            offer.absent.pop(leaf, None)
    elif members := columns.constituents(["constituents_charge"]):
        aligned = items_beside("jets_size", "taus_pt")
        charge = derived(lambda read, _sizes: summed_charge(read), members, aligned)
        stored["taus"] = taus.with_fields(charge=Column("int", charge))


def _identify(
    offer: Offer, stored: Mapping[str, Objects], columns: _SkimColumns, words: Identification
) -> None:
    for name, objects in stored.items():
        mask = objects["tag"] if name == "taus" else None
        if name == "jets" and "jets_clean" in columns:
            mask = _typed("tag", columns.values("jets_clean", beside="jets_pt")).recipe
        fields = {leaf: column for leaf, column in objects.fields.items() if leaf != "tag"}
        offer.objects[name] = Objects(fields, objects.offsets).passing(mask)
        offer.identification[name] = words
    members = columns.constituents(_MEMBERS)
    if "jets" in stored and members:
        with_impact = columns.constituents([*_MEMBERS, *PARTS["impact"]])
        add_substructure(offer, stored["jets"].starts, members, with_impact)
    else:
        lack_substructure(offer, f"The file has no {', '.join(_MEMBERS)}. {columns.remedy}")


def _typed(leaf: str, recipe: Recipe[Vector]) -> Column:
    kind = _KINDS.get(leaf, "float")
    return Column(kind, derived(lambda tags: tags != 0, recipe) if kind == "bool" else recipe)


def _flat(column: ak.Array) -> Vector:
    return flat(column) if column.ndim > 1 else np.array(ak.to_numpy(column))
