"""The examples on real collisions, against vector's four-vectors and the particles' masses."""

import json
from pathlib import Path

import numpy as np
import pytest
import uproot
import vector
from particle import Particle

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(rarefind, name, events, folder, *options):
    """Return the bins and edges of each variable, flow bins included, and the cutflow."""
    listing = {"open_data": {"files": [str(events)], "metadata": {"isMC": False}}}
    (folder / "datasets.json").write_text(json.dumps(listing))
    out = folder / "run"
    rarefind("run", EXAMPLES / name, "--datasets", folder / "datasets.json", "--out", out, *options)
    with uproot.open(out / "histograms.root") as file:
        names = file["all"].keys(recursive=False, cycle=False)
        spectra = {name: file[f"all/{name}/data"].to_numpy(flow=True) for name in names}
    return spectra, json.loads((out / "results.json").read_bytes())["cutflow"]["data"]


@pytest.fixture(scope="module")
def dimuon_run(rarefind, reference_data, tmp_path_factory):
    events = reference_data / "cms-dimuon-2012.root"
    return run_example(rarefind, "cms-dimuon.toml", events, tmp_path_factory.mktemp("dimuon"))


def test_dimuon_spectrum_is_that_of_vector(dimuon_run, reference_data):
    with uproot.open(reference_data / "cms-dimuon-2012.root") as file:
        events = file["Events"].arrays(filter_name="Muon_*", how="zip").Muon.tolist()
    pairs = [muons for muons in events if len(muons) == 2]
    opposite = [(a, b) for a, b in pairs if a["charge"] != b["charge"]]
    first, second = (
        vector.array({key: [muon[key] for muon in muons] for key in ("pt", "eta", "phi", "mass")})
        for muons in zip(*opposite, strict=True)
    )
    spectra, cutflow = dimuon_run
    assert [row["events"] for row in cutflow.values()] == [len(events), len(pairs), len(opposite)]
    assert len(spectra) == 4
    for counts, edges in spectra.values():
        np.testing.assert_array_equal(counts, np.histogram((first + second).mass, edges)[0])


@pytest.mark.parametrize(
    ("variable", "name"), [("jpsi", "J/psi(1S)"), ("upsilon", "Upsilon(1S)"), ("z", "Z0")]
)
def test_resonances_lie_at_their_masses(dimuon_run, variable, name):
    counts, edges = (values[1:-1] for values in dimuon_run[0][variable])
    peak = slice(counts.argmax() - 1, counts.argmax() + 2)
    position = np.average((edges[:-1] + edges[1:])[peak] / 2, weights=counts[peak])
    assert position == pytest.approx(Particle.from_name(name).mass / 1000, rel=0.01)
    assert counts.max() > 3 * np.median(counts)


def test_bump_hunt_gives_limits(rarefind, reference_data, tmp_path):
    events = reference_data / "cms-dimuon-2012.root"
    (few := tmp_path / "few.toml").write_text("[fit.bump]\nscan = [20, 21]\n")
    options = "--unblind", "--config", few
    spectra, _ = run_example(rarefind, "cms-dimuon-bump.toml", events, tmp_path, *options)
    counts, edges = spectra["mass"]
    limits = json.loads((tmp_path / "run" / "results.json").read_bytes())["limits"]
    assert len(limits) >= 3
    for limit in limits.values():
        # Counting within 1.4 widths of the mass holds 84% of a peak. The fit's background is free.
        beneath = counts[np.abs(edges[:-1] / limit["mass"] - 1) < 1.4 * 0.015].sum()
        assert 0.9 < limit["expected"][2] / (1.96 * np.sqrt(beneath) / 0.84) < 1.8
        assert limit["expected"][0] / 2 < limit["observed"] < limit["expected"][-1] * 2


def test_four_lepton_mass_is_that_of_a_loop(rarefind, reference_data, tmp_path):
    path, masses, momenta = reference_data / "atlas-4lep-b.root", [], []
    with uproot.open(path) as file:
        branches = [f"lep_{field}" for field in ("pt", "eta", "phi", "E", "charge", "type")]
        events = file["mini"].arrays(branches, how="zip").lep.tolist()
    for leptons in events:
        charges = [sum(one["charge"] for one in leptons if one["type"] == t) for t in (11, 13)]
        if len(leptons) == 4 and charges == [0, 0]:
            a, b, c, d = (
                vector.obj(pt=one["pt"], eta=one["eta"], phi=one["phi"], E=one["E"])
                for one in leptons
            )
            masses.append((a + b + c + d).mass / 1000)
            momenta += [one["pt"] / 1000 for one in leptons]
    spectra, _ = run_example(rarefind, "atlas-four-leptons.toml", path, tmp_path)
    assert len(masses) > 50
    for (counts, edges), values in ((spectra["mass"], masses), (spectra["lepton_pt"], momenta)):
        np.testing.assert_array_equal(counts, np.histogram(values, edges)[0])
