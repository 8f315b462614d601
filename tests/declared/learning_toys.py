"""Flat files whose classes differ in known ways, and runs of declared models on them."""

import json

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import uproot

import rarefind

MASSES = (300, 600)
QUICK = {"epochs": 8, "trees": 40}
"""The training of most tests."""


def toy_events(count, seed, mass=None):
    """Return a background, or a signal of this mass.

    ``x`` tells them apart, ``energy`` follows the mass, and ``spin`` has the sign of a signal's
    distance from 450 GeV. The signal has harder jets, and no other input says anything.
    """
    rng = np.random.default_rng(seed)
    m = 100 + rng.exponential(250, count) if mass is None else rng.normal(mass, 40, count)
    jets = rng.poisson(2.0, count)
    total = jets.sum()
    jet = {
        "pt": 30 + rng.exponential(30 if mass is None else 90, total),
        "eta": rng.normal(0, 1, total),
        "phi": rng.uniform(-np.pi, np.pi, total),
        "mass": rng.uniform(1, 10, total),
    }
    floats = {
        "m": m,
        "x": rng.normal(0 if mass is None else 1.5, 1, count),
        "energy": m * rng.normal(1, 0.1, count),
        "spin": rng.normal(0 if mass is None else 1.5 * np.sign(mass - 450), 1, count),
        **{f"noise{number}": rng.normal(size=count) for number in range(6)},
    }
    return {
        "run": np.ones(count, np.int32),
        "event": np.arange(count) + 1,  # All datasets share their numbers, as productions do.
        "genWeight": np.where(rng.random(count) < 0.05, -1.0, 1.0),
        **{name: values.astype(np.float32) for name, values in floats.items()},
        "Jet": ak.unflatten(ak.zip({key: jet[key].astype(np.float32) for key in jet}), jets),
    }


def write_tree(path, events):
    with uproot.recreate(path) as file:
        file.mktree("events", events)
    return str(path)


def write_datasets(folder, background=2400, signal=600):
    """Write two files of background, two signal points and collisions, and return the listing."""
    halves = [
        write_tree(folder / f"qcd{seed}.root", toy_events(background // 2, seed)) for seed in (1, 2)
    ]
    listing = {"qcd": {"files": halves, "metadata": {"xsec": 10.0}}}
    for mass in MASSES:
        file = write_tree(folder / f"x{mass}.root", toy_events(signal, mass, mass))
        metadata = {"process": "x", "xsec": 3e4 / mass**2, "mass": mass}
        listing[f"x{mass}"] = {"files": [file], "metadata": metadata}
    collisions = toy_events(1000, 3)
    del collisions["genWeight"]
    listing["data"] = {"files": [write_tree(folder / "data.root", collisions)]}
    return listing


def search(**models):
    """Return a search with these models, which train on three folds."""
    return {
        "luminosity": 100,
        "define": {"jet": "events.Jet"},
        "variables": {"m": {"value": "events.m", "bins": [10, 100, 1100]}},
        "models": {name: {"folds": 3, "training": QUICK} | model for name, model in models.items()},
        "processes": {"signal": "x"},
    }


def run(declaration, listing, out, **options):
    """Run a search, and return the part of results.json that its models have."""
    rarefind.run(declaration, listing, out, **options)
    results = out / "results.json"
    return json.loads(results.read_text())["models"] if results.exists() else None


def measured(out):
    """Return what the stage `score` has found, without the cost of a report."""
    [path] = out.glob("stages/score-*/output.json")
    return json.loads(path.read_text())


def read_table(path):
    table = pq.read_table(path)
    return {name: table[name].to_numpy() for name in table.column_names}
