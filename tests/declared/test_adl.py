"""Each ADL benchmark query of examples/adl agrees bin by bin with a plain event loop."""

import json
from collections import defaultdict
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from adl_loops import QUERIES

EXAMPLES = Path(__file__).parents[2] / "examples" / "adl"
EVENTS = 3000


def objects(random, mean, **more):
    """Lists in no order of pT, of which some are empty."""
    counts = random.poisson(mean, EVENTS)
    total = counts.sum()
    fields = {
        "pt": 5 + random.exponential(35, total),
        "eta": random.normal(0, 1.2, total),
        "phi": random.uniform(-np.pi, np.pi, total),
    }
    fields |= {name: draw(size=total) for name, draw in more.items()}
    typed = {name: np.int32(v) if name == "charge" else np.float32(v) for name, v in fields.items()}
    return ak.unflatten(ak.zip(typed), counts)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A dataset JSON, and its events as Python objects."""
    random, folder = np.random.default_rng(8), tmp_path_factory.mktemp("adl")

    def leptons(mean, mass):
        return objects(
            random,
            mean,
            mass=lambda size: np.full(size, mass),
            charge=lambda size: random.choice([-1, 1], size),
        )

    branches = {
        "Jet": objects(random, 3.5, mass=lambda size: random.gamma(3, 3, size), btag=random.random),
        "Muon": leptons(1.5, 0.10566),
        "Electron": leptons(1.2, 0.00051),
        "MET_pt": np.float32(random.exponential(45, EVENTS)),
        "MET_phi": np.float32(random.uniform(-np.pi, np.pi, EVENTS)),
    }
    with uproot.recreate(folder / "events.root") as file:
        types = {name: ak.type(values).content for name, values in branches.items()}
        file.mktree("Events", types).extend(branches)
    listing = {"run": {"files": [str(folder / "events.root")], "metadata": {"isMC": False}}}
    (folder / "datasets.json").write_text(json.dumps(listing))
    return folder / "datasets.json", ak.Array(branches).tolist()


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.__name__)
def test_query_agrees_with_an_event_loop(query, sample, rarefind, tmp_path):
    listing, events = sample
    expected = defaultdict(list)
    for event in events:
        for name, value in query(event):
            expected[name].append(value)
    search = EXAMPLES / f"{query.__name__}.toml"
    rarefind("run", search, "--datasets", listing, "--out", tmp_path, "--chunk-size", 1100)
    with uproot.open(tmp_path / "histograms.root") as file:
        assert file["all"].keys(recursive=False, cycle=False) == list(expected)
        for name, values in expected.items():
            histogram = file[f"all/{name}/data"]
            counts, _ = np.histogram(values, histogram.axis().edges(flow=True))
            assert len(values) > 300
            np.testing.assert_array_equal(histogram.values(flow=True), counts)
