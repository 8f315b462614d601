"""Reads Delphes trees into the columns of :mod:`.records`."""

from collections.abc import Collection, Container, Mapping

import awkward as ak
import numpy as np

from . import delphes_constituents as constituents
from .branches import Branches, first_present
from .identity import hash_events
from .jagged import Vector, as_lists, flat, offsets
from .layout import STOCK, Layout
from .records import Columns
from .truth_record import kept_particles

FORMAT = "Delphes"
TREE = "Delphes"
SECTION = "delphes"
REMEDY = (
    "Write the collection with the TreeWriter of the Delphes card, or give its name under "
    "[files.delphes] in the config."
)
EVENT_NUMBER = "Event.Number"
WEIGHTS = "Weight.Weight"


def _direction(collection: str, branch: str) -> dict[str, str]:
    return {f"{collection}_{leaf.lower()}": f"{branch}.{leaf}" for leaf in ("PT", "Eta", "Phi")}


_COPIED = {
    "jets": _direction("jets", "Jet") | {"jets_mass": "Jet.Mass"},
    "taus": _direction("taus", "Jet") | {"taus_mass": "Jet.Mass"},
    "photons": _direction("photons", "Photon"),
    "leptons": _direction("electrons", "Electron")
    | _direction("muons", "Muon")
    | {"electrons_charge": "Electron.Charge", "muons_charge": "Muon.Charge"},
    "variations": {"variations_weight": WEIGHTS},
    "genjets": _direction("genjets", "GenJet"),
}
_MISSING_ENERGY = {"met": "MissingET", "genmet": "GenMissingET"}
_PARTICLES = _direction("particles", "Particle") | {
    "particles_pdg": "Particle.PID",
    "particles_mass": "Particle.Mass",
}
_DERIVED_FROM = {
    "event": (EVENT_NUMBER, "Jet.PT", "Jet.Eta", "Jet.Phi"),
    "jets": ("Jet.BTag", "Jet.Constituents"),
    "impact": (),
    "taus": ("Jet.TauTag",),
    "alljets": (),  # The tau candidates are all jets.
    "truth": (*_PARTICLES.values(), "Particle.Status"),
    "genjets": ("Jet.Flavor",),
    **{part: (f"{branch}.MET", f"{branch}.Phi") for part, branch in _MISSING_ENERGY.items()},
}


class _StockNames(Container[str]):
    """Translates the branch names of the stock CMS card into those of a file."""

    def __init__(self, present: Container[str], layout: Layout) -> None:
        self._present = present
        self._own = {stock: getattr(layout.delphes, key) for key, stock in STOCK.delphes}

    def in_file(self, name: str) -> str:
        collection, _, leaf = name.partition(".")
        return f"{self._own.get(collection, collection)}.{leaf}"

    def __contains__(self, name: object) -> bool:
        return self.in_file(str(name)) in self._present


def branches_for(part: str, present: Container[str], layout: Layout) -> list[str] | None:
    """Return the branches that this part reads, or ``None`` if the format never has it."""
    if part not in _COPIED | _DERIVED_FROM:
        return None
    stock = _StockNames(present, layout)
    names = [*_COPIED.get(part, {}).values(), *_DERIVED_FROM.get(part, ())]
    if part == "event":
        optional = ("MissingET.MET", first_present(stock, "Event.Weight", WEIGHTS))
        names += [name for name in optional if name in stock]
    if part == "jets" and "Jet.Constituents" in stock:
        names += constituents.source_branches(stock)
    if part == "impact":
        names += constituents.impact_branches(stock)
    return [stock.in_file(name) for name in names]


def kind_of_jets(branches: Mapping[str, ak.Array], layout: Layout) -> str:
    """Return what the jets of some events are made of, or nothing if that cannot be told."""
    return constituents.kind(_under_stock_names(branches, layout))


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], layout: Layout = STOCK
) -> Columns:
    """Return the columns of these parts."""
    branches = _under_stock_names(branches, layout)
    columns = {
        name: branches[branch] for part in parts for name, branch in _COPIED.get(part, {}).items()
    }
    if "event" in parts:
        columns |= _identity_and_weight(branches)
    if "jets" in parts:
        columns["jets_btag"] = _lowest_bit(branches["Jet.BTag"])
        columns |= constituents.read(branches, impact="impact" in parts)
    if "taus" in parts:
        columns["taus_tag"] = _lowest_bit(branches["Jet.TauTag"])
    for part, branch in _MISSING_ENERGY.items():
        if part in parts:
            columns[f"{part}_pt"] = ak.ravel(branches[f"{branch}.MET"])
            columns[f"{part}_phi"] = ak.ravel(branches[f"{branch}.Phi"])
    if "genjets" in parts:
        columns["flavors_pdg"] = ak.values_astype(branches["Jet.Flavor"], np.int8)
    if "truth" in parts:
        particles = {name: branches[branch] for name, branch in _PARTICLES.items()}
        columns |= kept_particles(particles, flat(branches["Particle.Status"]))
    return columns


def _under_stock_names(branches: Mapping[str, ak.Array], layout: Layout) -> Branches:
    stock = _StockNames(branches, layout)
    known = [name for copied in _COPIED.values() for name in copied.values()]
    known += [name for names in _DERIVED_FROM.values() for name in names]
    known += ["Event.Weight", *constituents.BRANCHES]
    names = {name for name in known if name in stock}
    return Branches(names, lambda name: branches[stock.in_file(name)])


def identity(branches: Mapping[str, ak.Array], layout: Layout) -> Vector:
    """Return the events' identity. Their numbers alone start again in each file."""
    return _identity(_under_stock_names(branches, layout))


def first_weight(weights: ak.Array) -> ak.Array:
    """Return the nominal one of each event's ``Weight.Weight``, or 1 if it has none."""
    return ak.fill_none(ak.firsts(weights), 1)


def is_tagged(bits: Vector) -> Vector:
    """Return which values of ``BTag`` or ``TauTag`` pass the card's first working point."""
    return bits & 1 > 0


def _identity(branches: Mapping[str, ak.Array]) -> Vector:
    number = ak.to_numpy(ak.ravel(branches[EVENT_NUMBER]))
    # The missing energy tells apart the events without jets.
    hashed = ("Jet.PT", "Jet.Eta", "Jet.Phi", "MissingET.MET")
    return hash_events(number, *(branches[name] for name in hashed if name in branches))


def _identity_and_weight(branches: Mapping[str, ak.Array]) -> Columns:
    identities = _identity(branches)
    if "Event.Weight" in branches:
        weight = ak.ravel(branches["Event.Weight"])
    elif WEIGHTS in branches:
        weight = first_weight(branches[WEIGHTS])
    else:
        weight = np.ones(len(identities))
    return {"identity": ak.Array(identities), "weight": ak.values_astype(weight, np.float64)}


def _lowest_bit(tags: ak.Array) -> ak.Array:
    return as_lists(is_tagged(flat(tags)).astype(np.int8), offsets(tags))
