"""The ADL benchmark queries in coffea's virtual mode, and the dimuon mass for real data."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import uproot
from coffea.nanoevents import NanoAODSchema, NanoEventsFactory

CHUNK_SIZE = 500_000
"""coffea is faster with this than with its default of 100,000."""
Columns = dict[str, ak.Array]
warnings.filterwarnings("ignore", "Missing event_ids")


class Schema(NanoAODSchema):
    """NanoAOD's schema, for files that have only some of its collections."""

    warn_missing_crossrefs = False
    error_missing_event_ids = False


def cartesian(objects: ak.Array, **more: ak.Array) -> ak.Array:
    """Return the objects in the coordinates in which they are added, computed once for each."""
    fields = {"x": objects.x, "y": objects.y, "z": objects.z, "t": objects.t}
    return ak.zip(fields | more, with_name="LorentzVector", behavior=objects.behavior)


def q1(events: ak.Array) -> Columns:
    """Return the MET."""
    return {"met": events.MET.pt}


def q2(events: ak.Array) -> Columns:
    """Return the pT of all jets."""
    return {"jet_pt": ak.flatten(events.Jet.pt)}


def q3(events: ak.Array) -> Columns:
    """Return the pT of the central jets."""
    return {"jet_pt": ak.flatten(events.Jet.pt)[abs(ak.flatten(events.Jet.eta)) < 1]}


def q4(events: ak.Array) -> Columns:
    """Return the MET beside two hard jets."""
    return {"met": events.MET.pt[ak.sum(events.Jet.pt > 40, axis=1) >= 2]}


def q5(events: ak.Array) -> Columns:
    """Return the MET beside a Z candidate."""
    muons = cartesian(events.Muon, charge=events.Muon.charge)
    first, second = ak.unzip(ak.combinations(muons, 2))
    mass = (first + second).mass
    is_z = (first.charge != second.charge) & (mass > 60) & (mass < 120)
    return {"met": events.MET.pt[ak.any(is_z, axis=1)]}


def q6(events: ak.Array) -> Columns:
    """Return the pT and the largest b-tag of the best trijet."""
    jets = cartesian(events.Jet, btag=events.Jet.btag)
    trijets = ak.combinations(jets[ak.num(jets) >= 3], 3)
    first, second, third = ak.unzip(trijets)
    closest = ak.argmin(abs((first + second + third).mass - 172.5), axis=1, keepdims=True)
    first, second, third = ak.unzip(ak.drop_none(ak.flatten(trijets[closest])))
    btag = np.maximum(first.btag, np.maximum(second.btag, third.btag))
    return {"trijet_pt": (first + second + third).pt, "btag": btag}


def q7(events: ak.Array) -> Columns:
    """Return the summed pT of the jets that are not near a lepton."""
    jets = events.Jet[events.Jet.pt > 30]
    is_clean = [
        ak.all(jets.metric_table(leptons[leptons.pt > 10]) >= 0.4, axis=2)
        for leptons in (events.Electron, events.Muon)
    ]
    return {"ht": ak.sum(jets.pt[is_clean[0] & is_clean[1]], axis=1)}


def q8(events: ak.Array) -> Columns:
    """Return the transverse mass of the leading lepton beside a Z candidate."""
    events = events[ak.num(events.Electron.pt) + ak.num(events.Muon.pt) >= 3]
    kinds = [
        cartesian(kind, charge=kind.charge, code=kind.charge * flavour)
        for flavour, kind in ((11, events.Electron), (13, events.Muon))
    ]
    leptons = ak.concatenate(kinds, axis=1)
    pairs = ak.argcombinations(leptons, 2, fields=["first", "second"])
    pairs = pairs[leptons.code[pairs.first] == -leptons.code[pairs.second]]
    has_pair = ak.num(pairs) > 0
    leptons, pairs, met = leptons[has_pair], pairs[has_pair], events.MET[has_pair]
    mass = (leptons[pairs.first] + leptons[pairs.second]).mass
    z = ak.drop_none(ak.flatten(pairs[ak.argmin(abs(mass - 91.2), axis=1, keepdims=True)]))
    place = ak.local_index(leptons)
    others = leptons[(place != z.first) & (place != z.second)]
    third = ak.drop_none(ak.flatten(others[ak.argmax(others.pt, axis=1, keepdims=True)]))
    return {"transverse_mass": np.sqrt(2 * third.pt * met.pt * (1 - np.cos(third.phi - met.phi)))}


def dimuon(events: ak.Array) -> Columns:
    """Return the mass of the events with just two muons, of opposite charge."""
    muons = events.Muon[ak.num(events.Muon.pt) == 2]
    muons = muons[muons.charge[:, 0] != muons.charge[:, 1]]
    # In single precision, the masses of light and fast pairs would be lost to rounding.
    fields = {name: ak.values_astype(muons[name], float) for name in ("pt", "eta", "phi", "mass")}
    muons = ak.zip(fields, with_name="PtEtaPhiMLorentzVector", behavior=muons.behavior)
    return dict.fromkeys(("mass", "jpsi", "upsilon", "z"), (muons[:, 0] + muons[:, 1]).mass)


def fill(
    query: Callable[[ak.Array], Columns], axes: dict[str, hist.axis.Regular], files: Iterable[Path]
) -> dict[str, hist.Hist]:
    """Return a query's histograms. Each file is opened once, which coffea's Runner would not do."""
    histograms = {name: hist.Hist(axis) for name, axis in axes.items()}
    for path in files:
        with uproot.open(path, array_cache=None) as file:
            for start in range(0, file["Events"].num_entries, CHUNK_SIZE):
                events = NanoEventsFactory.from_root(
                    file,
                    treepath="Events",
                    entry_start=start,
                    entry_stop=start + CHUNK_SIZE,
                    schemaclass=Schema,
                    mode="virtual",
                ).events()
                for name, values in query(events).items():
                    histograms[name].fill(ak.to_numpy(values))
    return histograms
