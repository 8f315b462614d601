"""Writes small CMS NanoAOD files whose content the tests know."""

import awkward as ak
import numpy as np
import uproot

FIELDS = {
    "Tau": {"pt": 100.0, "eta": 0.0, "phi": 0.0, "mass": 1.0, "decayMode": 1, "dz": 0.0}
    | {"charge": 1},
    "Photon": {"pt": 40.0, "eta": 0.0, "phi": 0.0, "cutBased": 3, "electronVeto": True},
    "Electron": {"pt": 40.0, "eta": 0.0, "phi": 0.0, "charge": 1, "cutBased": 4} | {"mass": 0.0},
    "Muon": {"pt": 40.0, "eta": 0.0, "phi": 0.0, "charge": 1, "looseId": True}
    | {"pfRelIso04_all": 0.0, "mass": 0.1},
    "Jet": {"pt": 50.0, "eta": 0.0, "phi": 0.0, "mass": 2.0, "rawFactor": 0.0, "jetId": 6}
    | {"btagDeepFlavB": 0.0},
    "PFCands": {"pt": 50.0, "eta": 0.0, "phi": 0.0, "pdgId": 211, "puppiWeight": 1.0}
    | {"d0": -1.0, "d0Err": -1.0, "dz": -1.0, "dzErr": -1.0, "mass": 0.0, "charge": 0},
    "JetPFCands": {"jetIdx": 0, "pFCandsIdx": 0},
    "GenJet": {"pt": 50.0, "eta": 0.0, "phi": 0.0, "partonFlavour": 0},
    "GenPart": {"pt": 50.0, "eta": 0.0, "phi": 0.0, "mass": 0.0, "pdgId": 22, "status": 1}
    | {"genPartIdxMother": -1},
}
MET = {"pt": 150.0, "phi": 1.0, "covXX": 300.0, "covXY": 10.0, "covYY": 250.0}
AGAINST = ("jet", "e", "mu")
_TYPES = {float: np.float32, int: np.int32, bool: np.bool_}


def collection(defaults, events):
    """Return the lists of objects, of which each gives only what differs from the defaults."""
    objects = [each for event in events for each in event]
    fields = {
        name: np.array([each.get(name, value) for each in objects], _TYPES[type(value)])
        for name, value in defaults.items()
    }
    return ak.unflatten(ak.zip(fields), np.array([len(event) for event in events], np.int64))


def branches(events, *, version=9, data=False):
    """Return the collections and numbers of events like ``{"Tau": [{"pt": 50}]}``."""
    size, old = len(events), version < 10
    tau_id = "idDeepTau2017v2p1VS" if old else "idDeepTau2018v2p5VS"
    best = dict(zip(AGAINST, (255, 255, 15) if old else (8, 8, 4), strict=True))
    fields = FIELDS | {"Tau": FIELDS["Tau"] | {tau_id + each: best[each] for each in AGAINST}}
    content = {
        name: collection(defaults, [event.get(name, []) for event in events])
        for name, defaults in fields.items()
    }
    met = "MET" if version < 14 else "PFMET"
    numbers = {f"{met}_{leaf}": value for leaf, value in MET.items()}
    numbers |= {"PuppiMET_pt": 77.0, "PuppiMET_phi": 0.5, "GenMET_pt": 140.0, "GenMET_phi": 1.0}
    numbers |= {"genWeight": -2.0, f"{'' if old else 'Rho_'}fixedGridRhoFastjetAll": 20.0}
    content |= {
        name: np.array([event.get(name, value) for event in events], np.float32)
        for name, value in numbers.items()
    }
    content |= {"run": np.ones(size, np.uint32), "luminosityBlock": np.full(size, 7, np.uint32)}
    content["event"] = np.arange(size, dtype=np.uint64) + 2**40
    content["HLT_Tau"] = np.arange(size) % 2 == 0
    content["PSWeight"] = ak.unflatten(np.tile(np.float32([0.5, 2]), size), np.full(size, 2))
    return {
        name: each for name, each in content.items() if not (data and "gen" in name.lower()[:3])
    }


def write(path, content, *, kind="TTree", generated=None, tree="Events"):
    """Write a TTree, an RNTuple with records, or a flat RNTuple with the TTree's names."""
    if kind == "flat RNTuple":
        content = {
            f"{name}_{field}" if field else name: each[field] if field else each
            for name, each in content.items()
            for field in ak.fields(each) or [""]
        }
    with uproot.recreate(path) as file:
        make = file.mktree if kind == "TTree" else file.mkrntuple
        if len(next(iter(content.values()))):
            make(tree, content)
        else:
            make(tree, {name: ak.type(each).content for name, each in content.items()})
        if generated:
            make("Runs", {"genEventCount": np.array(generated)})
    return str(path)


def jet_event(*jets, **others):
    """Return an event whose jets, given as (fields, candidates), are linked in reverse order."""
    members = [(index, each) for index, (_, own) in enumerate(jets) for each in own]
    links = [{"jetIdx": jet, "pFCandsIdx": place + 1} for place, (jet, _) in enumerate(members)]
    return {
        "Jet": [fields for fields, _ in jets],
        "PFCands": [{"pt": 999.0}, *(each for _, each in members)],
        "JetPFCands": sorted(links, key=lambda link: -link["jetIdx"]),
        **others,
    }
