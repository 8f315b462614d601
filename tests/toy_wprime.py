"""A W' search on toy NanoAOD files, whose yields are known."""

import json

import awkward as ak
import numpy as np
import toy_nano

LUMINOSITY = 138_000
CONFIG = f"""
[processes]
backgrounds = ["w_taunu", "qcd"]
tau_free = ["qcd"]
[training]
epochs = 10
trees = 10
[limit]
luminosity = {LUMINOSITY}
method = "asymptotic"
"""


def falling(size, seed):
    return 250 + np.random.default_rng(seed).exponential(200, size)


def peak(size, pole, seed=0):
    return pole / 2 * np.random.default_rng(seed).uniform(0.6, 1, size)


def taus(pt, first, *, tagged=True, **more):
    """Return events in the signal region, each with a true tau."""
    met = np.float32(pt * np.random.default_rng(first).uniform(0.9, 1.1, len(pt)))
    tree = toy_nano.events(len(pt), first, pt=pt, **{"MET_pt": met, **more})
    grade = np.where(np.broadcast_to(tagged, len(pt)), 6, 0).astype(np.uint8)
    graded = ak.with_field(tree["Tau"], ak.unflatten(grade, 1), "idDeepTau2018v2p5VSjet")
    return tree | {"Tau": graded}


def jets(pt, first, **more):
    """Return the same with a jet that is no tau."""
    tree = taus(pt, first, **more)
    return tree | {"GenPart": ak.with_field(tree["GenPart"], tree["GenPart"].eta - 3, "eta")}


def signals(poles, tag_rate=1):
    """Return the continuum and the resonances, each as a tree and its metadata."""
    mass, rng = np.geomspace(400, 8000, 800), np.random.default_rng(0)
    continuum = taus(peak(800, mass), 0, boson=mass, tagged=rng.random(800) < tag_rate)
    return {"wprime_continuum": (continuum, {})} | {
        f"at_{pole}": (
            taus(peak(300, pole), 1000 * pole, boson=pole, tagged=rng.random(300) < tag_rate),
            {"process": "wprime", "xsec": 0.01, "mass": pole},
        )
        for pole in poles
    }


def arguments(folder, datasets, config=""):
    """Write the files, and return the command that runs on them."""
    listing = {
        name: {"files": [toy_nano.write(folder / f"{name}.root", tree)], "metadata": metadata}
        for name, (tree, metadata) in datasets.items()
    }
    (folder / "sets.json").write_text(json.dumps(listing))
    (folder / "toy.toml").write_text(CONFIG + config)
    files = ("--datasets", folder / "sets.json", "--config", folder / "toy.toml")
    return "wprime", *files, "--preset", "demo", "--out", folder / "run"


def saved_by(folder, stage):
    [path] = folder.glob(f"run/stages/{stage}-*/output.json")
    return json.loads(path.read_text())
