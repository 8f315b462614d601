"""Toy NanoAOD files, each of whose events has one tagged, true tau opposite the MET."""

import json

import awkward as ak
import numpy as np
import uproot

AGAINST = ("jet", "e", "mu")
CONFIG = '[processes]\nbackgrounds = ["w_taunu"]\ntau_free = ["w_taunu"]\n'


def one_object(size, **fields):
    columns = {
        name: np.broadcast_to(value, size).astype(getattr(value, "dtype", np.float32))
        for name, value in fields.items()
    }
    return ak.unflatten(ak.zip(columns), np.ones(size, int))


def events(size, first=0, *, pt=300.0, weight=1.0, boson=None, is_data=False, **more):
    pt, ones = np.broadcast_to(pt, size).astype(np.float32), np.ones(size, np.float32)
    tags = {f"idDeepTau2018v2p5VS{kind}": np.uint8(4 if kind == "mu" else 6) for kind in AGAINST}
    lepton = {"pt": 1, "eta": 0, "phi": 0, "charge": np.int32(1)}
    tree = {
        "run": np.ones(size, np.uint32),
        "luminosityBlock": np.ones(size, np.uint32),
        "event": np.arange(first, first + size, dtype=np.uint64),
        "MET_pt": pt,
        "MET_phi": 3 * ones,
        "Tau": one_object(
            size, pt=pt, eta=0.5, phi=0, mass=0.8, dz=0, decayMode=np.uint8(0), **tags
        ),
        "Jet": one_object(size, pt=pt, eta=0.5, phi=0),
        "Electron": one_object(size, **lepton, cutBased=np.uint8(0)),
        "Muon": one_object(size, **lepton, looseId=np.False_, pfRelIso04_all=1),
    }
    if not is_data:
        particles = [_particle(size, 15, 1.2 * pt, 1.777)]
        if boson is not None:
            particles.insert(0, _particle(size, 34, 1, np.float32(boson)))
        tree |= {"genWeight": np.float32(weight) * ones, "GenPart": ak.concatenate(particles, 1)}
    return tree | more


def _particle(size, pdg, pt, mass):
    codes = {"pdgId": np.int32(pdg), "status": np.int32(2), "genPartIdxMother": np.int32(-1)}
    return one_object(size, pt=pt, eta=0.5, phi=0, mass=mass, **codes)


def write(path, tree, runs=None):
    with uproot.recreate(path) as file:
        file.mktree("Events", tree)
        if runs:
            file.mktree("Runs", {name: np.array([value]) for name, value in runs.items()})
    return path.name


def wprime_select(folder, datasets):
    """Return the arguments of the smallest wprime run with these datasets, up to `select`."""
    needed = {
        "wprime_continuum": {},
        "wprime": {"xsec": 0.01, "mass": 3000},
        "w_taunu": {"xsec": 1},
    }
    toys = {
        name: {
            "files": [write(folder / f"{name}.root", events(20, 10**6 * place))],
            "metadata": metadata,
        }
        for place, (name, metadata) in enumerate(needed.items(), 1)
        if name not in datasets
    }
    (folder / "sets.json").write_text(json.dumps(toys | datasets))
    (folder / "toy.toml").write_text(CONFIG)
    files = ("--datasets", folder / "sets.json", "--config", folder / "toy.toml")
    return "wprime", *files, "--until", "select", "--executor", "iterative", "--out", folder / "out"
