"""The peer of ``rarefind features``, in coffea's DelphesSchema, awkward and fastjet.

python benchmarks/coffea_features.py OUT.parquet DELPHES_FILE...
"""

import sys

import awkward as ak
import numpy as np
from awkward_observables import observables
from coffea.nanoevents import DelphesSchema, NanoEventsFactory


def keys(numbers: ak.Array) -> np.ndarray:
    """Return Delphes' object numbers, flat and made unique across the events."""
    return ak.to_numpy(ak.ravel(np.arange(len(numbers)) * 2**24 + (numbers & 0xFFFFFF)))


def flow_objects(events: ak.Array) -> tuple[ak.Array, np.ndarray]:
    """Return all particle-flow objects, and their keys."""
    tracks, photons, hadrons = events.EFlowTrack, events.EFlowPhoton, events.EFlowNeutralHadron
    kinds = [
        (tracks, tracks.PT, tracks.Charge, 0.0),
        (photons, photons.ET, 0, 1.0),
        (hadrons, hadrons.ET, 0, 0.0),
    ]
    objects = [
        ak.zip({"pt": pt, "eta": each.Eta, "phi": each.Phi, "charge": charge, "em_fraction": em})
        for each, pt, charge, em in kinds
    ]
    numbers = [keys(each.fUniqueID) for each, *_ in kinds]
    return ak.concatenate([ak.flatten(each) for each in objects]), np.concatenate(numbers)


def features(path: str) -> ak.Array:
    """Return a row for each selected jet. The schema does not resolve a jet's constituents."""
    events = NanoEventsFactory.from_root({path: "Delphes"}, schemaclass=DelphesSchema).events()
    jets = events.Jet[(events.Jet.PT > 25) & (abs(events.Jet.Eta) < 2.1)]
    objects, numbers = flow_objects(events)
    references, order = jets.Constituents.refs, np.argsort(numbers, kind="stable")
    members = objects[order[np.searchsorted(numbers[order], keys(references))]]
    by_jet = ak.unflatten(members, ak.flatten(ak.num(references, axis=2)))
    fields = {"pt": jets.PT, "eta": jets.Eta, "phi": jets.Phi, "btag": jets.BTag & 1}
    zipped = ak.zip(fields | {"constituents": ak.unflatten(by_jet, ak.num(jets))}, depth_limit=2)
    return ak.zip({name: ak.flatten(each) for name, each in fields.items()} | observables(zipped))


if __name__ == "__main__":
    ak.to_parquet(ak.concatenate([features(path) for path in sys.argv[2:]]), sys.argv[1])
