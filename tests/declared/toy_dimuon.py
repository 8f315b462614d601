"""A small dimuon search on NanoAOD-like files, and the same as a plain event loop."""

import json
import math
from collections import defaultdict
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

SEARCH = """
luminosity = 1000

[define]
muons = "events.Muon[events.Muon.pt > 20]"
jets = "events.Jet[events.Jet.pt > 30]"
z = "muons[0] + muons[1]"

[cuts]
"two muons" = "count(muons) >= 2"
opposite = "z.charge == 0"

[variables]
mass = {value = "z.mass", bins = [5, 50, 300], label = "m", unit = "GeV"}
jet_pt = {value = "jets.pt", edges = [30, 50, 100]}

[regions]
signal = {cut = "mass > 150 and count(jets) < 2"}
top = {cut = "count(jets) >= 2", control = true}
wide = {cut = "mass > 100", control = true}

[processes]
signal = "zprime"
backgrounds = ["dy", "ttbar"]
"""
VARIATIONS = """
[variations]
weights = [{name = "fsr", up = "PSWeight[1]", down = "PSWeight[3]"}]
energy_scales = [{name = "jes", objects = "events.Jet", size = 0.1}]
"""
EDGES = {"mass": np.linspace(50, 300, 6), "jet_pt": np.array([30, 50, 100])}
XSECS = {"dy": 2.0, "ttbar": 0.5, "zprime_200": 0.05}
REGIONS = ("signal", "top", "wide")


def generate(seed, size, *, jets=1.0, data=False, scale=50):
    """Return events as plain dictionaries, with numbers that float32 holds exactly."""
    rng = np.random.default_rng(seed)

    def objects(count, mass):
        return [
            {
                "pt": float(np.float32(10 + rng.exponential(scale))),
                "eta": float(np.float32(rng.normal())),
                "phi": float(np.float32(rng.uniform(-3.1, 3.1))),
                "mass": mass,
                "charge": int(rng.choice([-1, 1])),
            }
            for _ in range(count)
        ]

    events = []
    for number in range(size):
        event = {"run": 1, "luminosityBlock": 1 + number // 50, "event": 10**6 * seed + number}
        event |= {"Muon": objects(rng.poisson(2.5), 0.125), "Jet": objects(rng.poisson(jets), 4.0)}
        event |= {"MET_pt": float(np.float32(rng.exponential(30))), "MET_phi": 0.5}
        event["HLT_Mu"] = bool(rng.random() < 0.8)
        if not data:
            event["genWeight"] = float(rng.choice([2.0, 3.0, -1.0], p=[0.5, 0.4, 0.1]))
            event["PSWeight"] = np.float32(rng.uniform(0.8, 1.25, 4)).tolist()
        events.append(event)
    return events


def write(path, events):
    array = ak.values_astype(ak.Array(events), np.float32, including_unknown=False)
    whole = ak.Array(events)
    branches = {name: array[name] for name in array.fields}
    branches |= {name: whole[name] for name in ("run", "luminosityBlock", "event", "HLT_Mu")}
    for name in ("Muon", "Jet"):
        branches[name] = ak.with_field(array[name], whole[name, "charge"], "charge")
    with uproot.recreate(path) as file:
        tree = file.mktree("Events", {name: each.type.content for name, each in branches.items()})
        for start in range(0, len(events), 150):
            tree.extend({name: each[start : start + 150] for name, each in branches.items()})
    return str(path)


class Samples:
    """The events by dataset, and their files and dataset JSON in a folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.events = {
            "dy": generate(1, 600, jets=0.7),
            "ttbar": generate(2, 400, jets=3),
            "zprime_200": generate(3, 200, scale=100),
            "collisions": generate(4, 500, jets=1.2, data=True),
        }
        metadata = {name: {"xsec": xsec} for name, xsec in XSECS.items()}
        metadata["zprime_200"] |= {"process": "zprime", "mass": 200}
        metadata["collisions"] = {"isMC": False}
        self.datasets = {
            name: {
                "files": [
                    write(self.folder / f"{name}-{place}.root", part)
                    for place, part in enumerate((events[:170], events[170:]))
                ],
                "metadata": metadata[name],
            }
            for name, events in self.events.items()
        }

    def arguments(self, folder, search=SEARCH, **datasets):
        """Write a search and its datasets, and return the command that runs them."""
        folder.mkdir(exist_ok=True)
        listed = {name: entry for name, entry in (self.datasets | datasets).items() if entry}
        (folder / "search.toml").write_text(search, encoding="utf-8")
        (folder / "sets.json").write_text(json.dumps(listed))
        files = [folder / "search.toml", "--datasets", folder / "sets.json"]
        return ["run", *files, "--out", folder / "run"]


def analyse(event, jes=1.0):
    """Return how many cuts an event passes, its regions, and its values by variable."""
    muons = [muon for muon in event["Muon"] if muon["pt"] > 20]
    jets = [jet["pt"] * jes for jet in event["Jet"] if jet["pt"] * jes > 30]
    if len(muons) < 2 or muons[0]["charge"] == muons[1]["charge"]:
        return int(len(muons) >= 2), [], {}
    total = np.zeros(4)
    for muon in muons[:2]:
        pt, eta, phi = muon["pt"], muon["eta"], muon["phi"]
        energy = math.hypot(pt * math.cosh(eta), muon["mass"])
        total += [energy, pt * math.cos(phi), pt * math.sin(phi), pt * math.sinh(eta)]
    mass = math.sqrt(total[0] ** 2 - total[1:] @ total[1:])
    inside = (mass > 150 and len(jets) < 2, len(jets) >= 2, mass > 100)
    regions = [name for name, is_inside in zip(REGIONS, inside, strict=True) if is_inside]
    return 2, regions, {"mass": [mass], "jet_pt": jets}


def is_blinded(event):
    return "signal" in analyse(event)[1]


def loop(events, scale=1.0, jes=1.0, factor=lambda _: 1.0):
    """Return the sums of weights and of their squares, with flow bins, by region and variable."""
    sums = defaultdict(float)
    for region in REGIONS:
        for name, edges in EDGES.items():
            sums[region, name] = np.zeros((2, len(edges) + 1))
    for event in events:
        _, regions, values = analyse(event, jes)
        weight = event.get("genWeight", 1.0) * scale * factor(event)
        for region in regions:
            for name, edges in EDGES.items():
                for value in values[name]:
                    sums[region, name][:, sum(value >= edges)] += [weight, weight**2]
    return sums


def scale_of(name, events):
    return 1000 * XSECS[name] / sum(event["genWeight"] for event in events)
