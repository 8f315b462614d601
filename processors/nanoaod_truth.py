"""NanoAOD's generator particles and jets."""

from collections.abc import Collection, Container, Mapping

import awkward as ak
import numpy as np

from .jagged import Vector, as_lists, flat, offsets
from .kinematics import four_momenta, minkowski, nearest, take
from .layout import NanoAODChoices
from .nanoaod_jets import linked_rows
from .nanoaod_objects import DIRECTION, copied, leaves
from .records import BOSON_IDS, TAU, Columns, zip_collections
from .truth import JET_MATCH, is_meson
from .truth_record import kept_particles

_GENERATOR_JETS = {"Jet": "GenJet", "FatJet": "GenJetAK8"}
_MOMENTUM = (*DIRECTION, "mass")
_PHOTON = 22
_LIGHT_LEPTONS = (11, 13)


def branches_for(part: str, _present: Container[str], choices: NanoAODChoices) -> list[str]:
    """Return the branches that this part reads, if it is one of this module's."""
    if part == "truth":
        return leaves("GenPart", *_MOMENTUM, "pdgId", "status", "genPartIdxMother")
    if part == "genjets":
        generated = leaves(_GENERATOR_JETS[choices.jets], *DIRECTION, "partonFlavour")
        return generated + leaves(choices.jets, *DIRECTION)
    return []


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], choices: NanoAODChoices
) -> Columns:
    """Return the columns of those parts that are this module's."""
    columns = _particles(branches) if "truth" in parts else {}
    if "genjets" in parts:
        source = _GENERATOR_JETS[choices.jets]
        columns |= (generated := copied(branches, source, "genjets", DIRECTION))
        both = zip_collections(generated | copied(branches, choices.jets, "jets", DIRECTION))
        flavor = np.abs(flat(branches[f"{source}_partonFlavour"], np.int8))
        matched = take(flavor, nearest(both["jets"], both["genjets"], JET_MATCH))
        columns["flavors_pdg"] = as_lists(matched, offsets(both["jets"]))
    return columns


def _particles(branches: Mapping[str, ak.Array]) -> Columns:
    pdg = flat(branches["GenPart_pdgId"], np.int32)
    fields = np.stack([flat(branches[name], np.float32) for name in leaves("GenPart", *_MOMENTUM)])
    mother = linked_rows(branches, "GenPart_genPartIdxMother", "GenPart_pt")
    bosons, mesons, photons = _radiative_decays(pdg, mother)
    # The record keeps 8 bits of each number, far too few to find the meson by its recoil.
    total = four_momenta(*fields[:, mesons]) + four_momenta(*fields[:3, photons])
    pt = np.hypot(total[1], total[2]).clip(1e-3)
    mass = np.sqrt(minkowski(total, total).clip(0))
    fields[:, bosons] = pt, np.arcsinh(total[3] / pt), np.arctan2(total[2], total[1]), mass

    starts = offsets(branches["GenPart_pt"])
    named = {
        "pdg": np.where(_leptonic_taus(pdg, mother), 0, pdg),
        **dict(zip(_MOMENTUM, fields, strict=True)),
    }
    particles = {f"particles_{name}": as_lists(values, starts) for name, values in named.items()}
    return kept_particles(particles, flat(branches["GenPart_status"]))


def _leptonic_taus(pdg: Vector, mother: Vector) -> Vector:
    """Return every copy of the taus that decay to a lepton, which ``Tau`` lists but never tags."""
    found = np.zeros(len(pdg), bool)
    rows = np.flatnonzero(np.isin(np.abs(pdg), _LIGHT_LEPTONS))
    while len(rows):
        rows = mother[rows][mother[rows] >= 0]
        rows = rows[(np.abs(pdg[rows]) == TAU) & ~found[rows]]
        found[rows] = True
    return found


def _radiative_decays(pdg: Vector, mother: Vector) -> tuple[Vector, Vector, Vector]:
    """Return the rows of each boson whose only daughters are a meson and a photon, and theirs."""
    daughters = np.bincount(mother[mother >= 0], minlength=len(pdg))
    splits_in_two = np.isin(np.abs(pdg), BOSON_IDS) & (daughters == 2)
    is_product = take(splits_in_two, mother)
    mesons, photons = (
        np.flatnonzero(is_product & kind) for kind in (is_meson(pdg), pdg == _PHOTON)
    )
    bosons, meson, photon = np.intersect1d(mother[mesons], mother[photons], return_indices=True)
    return bosons, mesons[meson], photons[photon]
