import json

import awkward as ak
import dask
import fastjet
import nano_files as nano
import numpy as np
import pandas as pd
import pytest
import uproot
from coffea.dataset_tools import apply_to_fileset
from coffea.nanoevents import BaseSchema
from coffea.processor import IterativeExecutor, Runner

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors import skim
from rarefind.processors.cuts import JetCuts
from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, read_file
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.jet_radius import measure_radius
from rarefind.processors.layout import Layout
from rarefind.processors.observables import jet_observables
from rarefind.processors.photon_jet import PhotonJet
from rarefind.processors.reclustering import ANTI_KT, CAMBRIDGE, KT, least_radii
from rarefind.processors.records import to_records
from rarefind.workflow.apply import Scorer
from rarefind.workflow.datasets import Dataset
from rarefind.workflow.recorded_jets import with_recorded_jets
from rarefind.workflow.settings import override

pytestmark = pytest.mark.filterwarnings("ignore::Warning:(coffea|dask_awkward|uproot)")
ALGORITHMS = {
    ANTI_KT: fastjet.antikt_algorithm,
    CAMBRIDGE: fastjet.cambridge_algorithm,
    KT: fastjet.kt_algorithm,
}
FAT = '[files.nanoaod]\njets = "FatJet"\nbtag = ""\n'
WIDTH = 0.25 * 0.6 / 0.8
"""Of the wide jet, which has a quarter of its pT at 0.6 from its axis."""


def cluster(momenta, power, radius, min_pt=0.0):
    particles = [fastjet.PseudoJet(px, py, pz, energy) for energy, px, py, pz in momenta.tolist()]
    sequence = fastjet.ClusterSequence(particles, fastjet.JetDefinition(ALGORITHMS[power], radius))
    return [
        {"pt": jet.pt(), "eta": jet.eta(), "phi": jet.phi_std()}
        | {"members": [(part.pt(), part.eta(), part.phi_std()) for part in jet.constituents()]}
        for jet in sequence.inclusive_jets(min_pt)
    ]


def shower(rng, soft):
    """Return a hard core with collinear radiation, in uniform soft particles of any mass."""
    angle, turn = np.exp(rng.uniform(-4, 0, 15)), rng.uniform(0, 2 * np.pi, 15)
    pt = np.r_[0.5 + rng.exponential(0.6 / (angle + 0.04)), 0.5 + rng.exponential(0.4, soft)]
    eta = rng.uniform(-1, 1) + np.r_[angle * np.cos(turn), rng.uniform(-1.5, 1.5, soft)]
    phi = 3 + np.r_[angle * np.sin(turn), rng.uniform(-1.5, 1.5, soft)]
    mass = rng.choice([0, 0.14, 0.49, 0.94], len(pt), p=[0.3, 0.5, 0.12, 0.08])
    energy = np.hypot(pt * np.cosh(eta), mass)
    return np.column_stack([energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)])


def clustered(radius, power=ANTI_KT, soft=40, events=80):
    """Return the columns of a skim with fastjet's jets."""
    rng = np.random.default_rng(1)
    jets = ak.Array([cluster(shower(rng, soft), power, radius, 30) for _ in range(events)])
    members = dict(zip(("pt", "eta", "phi"), ak.unzip(ak.flatten(jets.members, 2)), strict=True))
    members["charge"] = ak.ones_like(members["pt"], dtype=np.int32)
    members["em_fraction"] = 0 * members["pt"]
    columns = {f"jets_{name}": jets[name] for name in ("pt", "eta", "phi")}
    columns |= {"jets_mass": 0 * jets.pt, "jets_btag": ak.zeros_like(jets.pt, dtype=np.int32)}
    columns |= {"jets_size": ak.num(jets.members, axis=2)}
    columns |= {f"constituents_{name}": values for name, values in members.items()}
    return columns | {
        "identity": ak.Array(np.arange(events, dtype=np.uint64)),
        "weight": ak.Array(np.ones(events)),
    }


def write_skim(path, columns, **origin):
    path.write_bytes(skim.to_bytes(columns, skim.uncut_header(columns, origin)))
    return path


def simulated_skim(path, radius):
    collider = {"jet_radius": radius, "jet_algorithm": "kt"}
    return write_skim(path, clustered(radius, KT), batch={"collider": collider})


@pytest.fixture
def fat_jets(tmp_path):
    members = [{"pt": 300.0}, {"pt": 100.0, "phi": 0.6}]
    content = nano.branches([nano.jet_event(({"pt": 400.0}, members))] * 3, data=True)
    content |= {"FatJet": content["Jet"], "FatJetPFCands": content["JetPFCands"]}
    return nano.write(tmp_path / "fat.root", content)


@pytest.fixture
def features(rarefind, tmp_path):
    def run(*arguments, config="", code=0):
        (tmp_path / "jets.toml").write_text(config)
        options = ("--config", tmp_path / "jets.toml", "--out", tmp_path / "jets.parquet")
        finished = rarefind("features", *arguments, *options, code=code)
        return finished.stderr if code else pd.read_parquet(tmp_path / "jets.parquet")

    return run


@pytest.mark.parametrize("power", ALGORITHMS)
def test_the_least_radius_is_that_at_which_fastjet_finds_one_jet(power):
    rng = np.random.default_rng(0)
    for momenta in (shower(rng, 0) for _ in range(20)):
        [radius] = least_radii(np.array([0, len(momenta)]), momenta, power)
        assert len(cluster(momenta, power, 1.001 * radius)) == 1
        assert len(cluster(momenta, power, 0.999 * radius)) > 1


@pytest.mark.parametrize("power", ALGORITHMS)
@pytest.mark.parametrize(
    ("radius", "wrong", "soft"), [(0.4, 0.25, 40), (0.6, 0.4, 40), (0.8, 0.4, 40), (0.4, 1.0, 400)]
)
def test_constituents_allow_their_radius_and_not_another(power, radius, wrong, soft):
    jets = to_records(clustered(radius, power, soft)).jets
    for events in (0, 1, 3, 10, 30, 80):
        measure_radius(jets[:events]).check(radius)
    with pytest.raises(InputError, match="too wide" if wrong < radius else "too narrow"):
        measure_radius(jets).check(wrong)


@pytest.mark.parametrize("name", ["ds_gamma", "z_tautau", "z_ee", "gg"])
def test_no_part_of_a_good_file_is_refused_however_narrow_its_jets(name):
    file = inspect(str(SEARCH.demo_datasets.with_name(f"{name}.root")), ["jets"])
    jets = to_records(read_file(file)).jets[:600]
    for chosen in (jets, jets[:, :1], jets[ak.num(jets.constituents, axis=2) < 5]):
        for size in (20, 200):
            for start in range(0, len(chosen), size):
                measure_radius(chosen[start : start + size]).check(0.4)


def test_features_take_the_radius_of_fat_jets(features, fat_jets):
    for config in (FAT, f"{FAT}[jets]\nradius = 0.8"):
        table = features(fat_jets, config=config)
        assert [*table.tau1, *table.width] == pytest.approx([WIDTH] * 6, rel=1e-4)
    assert "have R = 0.8" in features(fat_jets, config=f"{FAT}[jets]\nradius = 0.4", code=2)
    assert "have R = 0.4" in features(fat_jets, config="[jets]\nradius = 0.8", code=2)


def test_a_skim_of_fat_jets_keeps_their_radius(rarefind, features, fat_jets, tmp_path):
    (tmp_path / "sets.json").write_text(json.dumps({"data": [fat_jets]}))
    (tmp_path / "fat.toml").write_text(FAT)
    options = ("--config", tmp_path / "fat.toml", "--out", tmp_path / "out")
    rarefind("skim", "--datasets", tmp_path / "sets.json", *options)
    [path] = tmp_path.glob("out/skims/*.root")
    assert features(path, config=FAT).tau1.tolist() == pytest.approx([WIDTH] * 3, rel=1e-4)


def test_features_take_the_radius_of_a_skims_header(features, tmp_path):
    path = simulated_skim(tmp_path / "wide.root", 0.6)
    jets = to_records(clustered(0.6, KT)).jets
    expected = ak.flatten(jet_observables(jets, 0.6).tau1)
    np.testing.assert_allclose(features(path, "--chunk-size", 7).tau1, expected, rtol=1e-6)
    assert "have R = 0.6" in features(path, config="[jets]\nradius = 0.4", code=2)
    assert "have R = 0.4" in features(path, simulated_skim(tmp_path / "other.root", 0.4), code=2)


@pytest.mark.parametrize("size", [1, 1000])
def test_a_file_that_records_no_radius_is_checked_in_any_chunks(features, tmp_path, size):
    path = write_skim(tmp_path / "wide.root", clustered(0.6))
    assert "R ≈ 0.6," in features(path, "--chunk-size", size, code=2)
    assert "too narrow" in features(path, "--chunk-size", size, config="jets.radius = 1", code=2)
    assert len(features(path, config="jets.radius = 0.6")) >= 70


def test_the_stock_cms_card_has_wide_jets(features, reference_data):
    path = reference_data / "delphes-ttbar-2020.root"
    assert "R ≈ 0.5," in features(path, code=2)
    assert len(features(path, config="jets.radius = 0.5"))


def test_coffeas_runners_take_or_check_the_radius(tmp_path, fat_jets):
    def run(path, tree, processor):
        runner = Runner(IterativeExecutor(status=False), schema=BaseSchema, chunksize=40)
        return ak.concatenate(runner({"a": {"files": {str(path): tree}}}, processor)["a"])

    def compute(path, tree, processor):
        graphs = apply_to_fileset(processor, {"a": {"files": {str(path): tree}}}, BaseSchema)
        return dask.compute(graphs, scheduler="sync")[0]["a"]["a"][0]

    fat = JetFeatures().with_layout(Layout(nanoaod={"jets": "FatJet", "btag": ""}))
    for rows in (run(fat_jets, "Events", fat), compute(fat_jets, "Events", fat)):
        assert ak.flatten(rows.observables.tau1).tolist() == pytest.approx([WIDTH] * 3, rel=1e-4)
    recorded = simulated_skim(tmp_path / "recorded.root", 0.6)
    stated = compute(recorded, "Skim", JetFeatures(JetCuts(radius=0.6)))
    assert run(recorded, "Skim", JetFeatures()).tolist() == stated.tolist()
    with pytest.raises(InputError, match="too wide"):
        compute(recorded, "Skim", JetFeatures())
    with pytest.raises(Exception, match="Failed processing") as refusal:
        run(
            write_skim(tmp_path / "plain.root", clustered(0.4)),
            "Skim",
            JetFeatures(JetCuts(radius=0.8)),
        )
    assert "too narrow" in str(refusal.value.__cause__)


def test_the_observables_refuse_wide_jets_unless_they_get_a_radius():
    with pytest.raises(InputError, match="too wide"):
        jet_observables(to_records(clustered(0.8)).jets)


def test_a_search_takes_what_its_files_record_and_its_models_keep_it(tmp_path, fat_jets):
    def jets(path, **changes):
        settings = override(SEARCH.preset("demo").settings, changes, "")
        return with_recorded_jets(settings, [Dataset("a", ((str(path), None),), "a")]).jets

    wide = simulated_skim(tmp_path / "wide.root", 0.6)
    assert jets(wide) == JetCuts(radius=0.6, algorithm="kt")
    assert jets(wide, jets={"radius": 0.4}).radius == 0.4
    assert jets(fat_jets, files={"nanoaod": {"jets": "FatJet"}}).radius == 0.8
    scorer = Scorer(PhotonJet(JetFeatures(jets(fat_jets))), "jets", dict)
    with pytest.raises(InputError, match=r"wide\.root: Its jets have R = 0\.6"):
        scorer.check(inspect(str(wide), ["jets"]))


def test_features_take_a_tree_by_name_and_two_trees_of_a_file(features, tmp_path):
    path = tmp_path / "nano.root.2"
    with uproot.recreate(path) as file:
        for tree, pt in {"Events": 50.0, "Shifted": 60.0}.items():
            file.mktree(tree, nano.branches([nano.jet_event(({"pt": pt}, [{"pt": pt}]))]))
    assert features(path).pt.tolist() == [50]
    table = features(*(names := [f"{path}:Shifted", f"{path}:Events"]))
    assert (table.file.tolist(), table.pt.tolist()) == (names, [60, 50])
    assert "listed twice" in features(path, f"{path}:Events", code=2)
