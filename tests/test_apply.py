"""``rarefind apply`` against the numbers that the demo's stages stored for the same events."""

import dataclasses
import json
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
import vector

from rarefind.analyses import tau_mass
from rarefind.analyses.d_radiative.candidates import Source
from rarefind.analyses.ds_gamma import SEARCH, select, taggers, train_transformer
from rarefind.analyses.ds_gamma.settings import Settings
from rarefind.processors import skim
from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, read_file
from rarefind.workflow import executors
from rarefind.workflow.apply import apply_run
from rarefind.workflow.datasets import load_datasets
from rarefind.workflow.events import Part
from rarefind.workflow.executors import Execution
from rarefind.workflow.selection import select_own
from rarefind.workflow.stages import Run

SEARCHES = ("ds-gamma", "zprime", "wprime", "d-radiative")
SIGNALS = dict(zip(SEARCHES, ("ds_gamma", "zprime_3000", "wprime_3000", "signal"), strict=True))


@pytest.fixture(scope="module")
def runs(demo_folder, tmp_path_factory):
    """The run folders without their stages."""
    folder = tmp_path_factory.mktemp("runs") / "demo"
    shutil.copytree(demo_folder, folder, ignore=shutil.ignore_patterns("stages", "samples"))
    return folder


def signal(run):
    """Return the number and the files of a run's signal dataset."""
    datasets = json.loads((run / "provenance.json").read_text())["datasets"]
    number = [each["name"] for each in datasets].index(SIGNALS[run.name])
    return number, [path for path, _ in datasets[number]["files"]]


def stage(run, name):
    [folder] = (run / "stages").glob(f"{name}-*")
    return folder


def selected(run):
    """Return the signal's rows as the run selected them, with truth."""
    shards = sorted((stage(run, "select") / "simulation").glob("shard-*"))
    rows = ak.concatenate([ak.from_parquet(each) for each in shards])
    return rows[rows["dataset"] == signal(run)[0]]


def applied(run, files, folder, **execution):
    out = folder / "scores.parquet"
    rows = apply_run(run, list(map(str, files)), out, Execution("iterative", **execution))
    table = pd.read_parquet(out)
    assert len(table) == rows
    return table


def without_truth(path, out, events=None, **changes):
    """Copy the first events of a skim with only what collision data have, and change columns."""
    file = inspect(path, None)
    parts = set(file.parts) - {"truth", "genjets", "genmet", "decays"}
    assert parts < set(file.parts)
    columns = read_file(inspect(path, [each for each in file.parts if each in parts]))
    columns |= {name: change(columns[name]) for name, change in changes.items()}
    out.write_bytes(skim.to_bytes({k: v[:events] for k, v in columns.items()}, file.header))
    return out


@pytest.fixture(scope="module")
def jets(runs, tmp_path_factory):
    """The table of the first signal events, from a run that also holds a study's tagger."""
    folder = tmp_path_factory.mktemp("jets")
    run = shutil.copytree(runs / "ds-gamma", folder / "ds-gamma")
    for suffix in ("json", "safetensors"):
        shutil.copy(run / "models" / f"dnn.{suffix}", run / "models" / f"of_a_study.{suffix}")
    events = without_truth(signal(run)[1][0], folder / "events.root", 600)
    return applied(run, [events], folder, chunk_size=250)


def test_jets_get_the_scores_of_the_runs_own_taggers(demo_folder, jets):
    assert {*taggers.NAMES, "combined_quark", "combined_gluon"} < {*jets}
    assert "of_a_study" not in jets
    run = demo_folder / "ds-gamma"
    shards = sorted((stage(run, "select") / "simulation").glob("shard-*"))
    stored = ak.concatenate([ak.flatten(ak.from_parquet(each)["jets"]) for each in shards])
    stored = pd.DataFrame({name: stored[name].to_numpy() for name in ("pt", "eta", "phi")})
    for name in (taggers.REFERENCE, taggers.BEST):
        files = (stage(run, "score") / f"{name}-simulation-{i}.npy" for i in range(len(shards)))
        stored[f"{name}_run"] = np.concatenate([*map(np.load, files)])
    both = jets.merge(stored.dropna())  # The run does not score its training events.
    assert len(both) > 100
    for name in (taggers.REFERENCE, taggers.BEST):
        np.testing.assert_allclose(both[name], both[f"{name}_run"], atol=1e-5)


def test_the_paired_jet_is_the_most_opposite_and_has_the_pairs_mass(runs, jets):
    with uproot.open(signal(runs / "ds-gamma")[1][0]) as file:
        events = file[skim.TREE].arrays(filter_name=["jets_*", "photons_*"], entry_stop=600)
    events, expected = events.tolist(), {}
    for entry, own in jets.groupby("event"):
        event, pairs = events[entry], []
        assert own["pt"].tolist() == [event["jets_pt"][index] for index in own["jet"]]
        photons = zip(*(event[f"photons_{name}"] for name in ("pt", "eta", "phi")), strict=True)
        for pt, eta, phi in photons:
            photon = vector.obj(pt=pt, eta=eta, phi=phi, mass=0)
            for row in own.itertuples() if pt > 30 and abs(eta) < 2.5 else ():
                jet = vector.obj(pt=row.pt, eta=row.eta, phi=row.phi, mass=row.mass)
                if jet.deltaR(photon) > 0.4:
                    pairs.append((abs(jet.deltaphi(photon)), row.Index, pt, (jet + photon).mass))
        if pairs:
            _, index, *expected[index] = max(pairs)
    paired = jets[jets["paired"]]
    assert paired.index.tolist() == list(expected)
    assert len(paired) > 50
    assert paired["jet"].max() > 0
    np.testing.assert_allclose(paired[["photon_pt", "pair_mass"]], [*expected.values()], 1e-5)
    assert jets.loc[~jets["paired"], ["photon_pt", "pair_mass"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"constituents_d0_error": ak.zeros_like}, "have no smeared impact parameters"),
        ({"constituents_dz": lambda dz: dz + np.float32(20)}, "not measured from the primary"),
    ],
)
def test_misleading_impact_parameters_are_refused(refusal, runs, tmp_path, changes, cause):
    run = runs / "ds-gamma"
    events = without_truth(signal(run)[1][0], tmp_path / "events.root", 100, **changes)
    message = refusal("apply", run, events, "--out", tmp_path / "scores.parquet")
    assert f"{events}: " in message
    assert cause in message
    assert list(tmp_path.iterdir()) == [events]


def test_the_training_refuses_an_unsmeared_dataset_among_others(tmp_path):
    skimmed, settings = str(SEARCH.demo_datasets.with_name("qq.root")), Settings()
    without_truth(skimmed, tmp_path / "fit.root", 300)
    without_truth(
        skimmed.replace("qq.root", "gg.root"),
        tmp_path / "unfit.root",
        100,
        constituents_d0_error=ak.zeros_like,
    )
    sets = {n: {"files": [f"{n}.root"], "metadata": {"isMC": False}} for n in ("fit", "unfit")}
    (tmp_path / "sets.json").write_text(json.dumps(sets))
    with executors.start(Execution("iterative")) as pool:
        processor = select.processor(settings, truth=False)
        datasets = load_datasets(tmp_path / "sets.json")
        own = select_own(Run(settings, (), pool, tmp_path, {}), processor, datasets, "select")
        with pytest.raises(InputError, match="dataset 'unfit' have no smeared impact"):
            train_transformer.run(own)


def test_a_run_without_impact_parameters_takes_unsmeared_files(runs, jets, tmp_path):
    run = shutil.copytree(runs / "ds-gamma", tmp_path / "ds-gamma")
    settings, key = run / "settings.toml", b"\nimpact_parameters = "
    settings.write_bytes(settings.read_bytes().replace(key + b"true", key + b"false"))
    for path in (run / "models").glob("transformer_no_impact.*"):
        path.replace(path.with_stem("transformer"))
    changes = {"constituents_d0_error": ak.zeros_like}
    events = without_truth(signal(run)[1][0], tmp_path / "events.root", 100, **changes)
    table = applied(run, [events], tmp_path)
    assert "bdt_impact" not in table
    expected = jets.query("event < 100")["transformer_no_impact"]
    np.testing.assert_allclose(table["transformer"], expected, atol=1e-5)


@pytest.mark.parametrize(("search", "key"), [("zprime", "mttot"), ("wprime", "mt")])
def test_masses_are_those_of_the_run(demo_folder, runs, tmp_path, search, key):
    run = demo_folder / search
    table = applied(runs / search, signal(run)[1], tmp_path, chunk_size=150)
    candidates = ak.flatten(selected(run)["candidates"])
    tagged = candidates[candidates["tagged"] & (candidates["shift"] == 0)]
    assert sorted(table[key]) == sorted(tagged[key].tolist())

    files = stage(run, "estimate").glob("simulation-*.npz")
    stored = pd.concat(pd.DataFrame(dict(np.load(each))) for each in files)
    stored = stored.rename(columns={"low": "symmetric_low", "high": "symmetric_high"})
    both = table.merge(stored, on=key, suffixes=("", "_run"))
    assert len(both) > len(table) / 2 > 10  # The run estimates only its test events.
    assert {"bdt", "dnn", "symmetric", "svfit" if search == "zprime" else "adversarial"} < {*stored}
    for name in stored.columns.drop(key):
        np.testing.assert_allclose(both[name], both[f"{name}_run"], rtol=1e-5, err_msg=name)


def test_rows_name_their_entry_in_the_order_of_the_files(runs, tmp_path):
    data = Path(tau_mass.__file__).with_name("data")
    files = [str(data / f"wprime_{mass}.root") for mass in (5000, 3000)]
    table = applied(runs / "wprime", files, tmp_path, chunk_size=97)
    assert table["file"].unique().tolist() == files
    for path, own in table.groupby("file"):
        with uproot.open(path) as file:
            met = file[skim.TREE]["met_pt"].array(library="np")
        assert own["event"].is_monotonic_increasing
        np.testing.assert_allclose(np.hypot(own["met_x"], own["met_y"]), met[own["event"]], 1e-6)


@pytest.mark.parametrize(
    ("remedy", "stage_name", "ensemble", "selection"),
    [
        ("quantile_map", "train", "part0", "part_map"),
        ("reweighting", "reweight", "part1", "part_reweighted1"),
    ],
)
def test_double_tags_get_the_runs_scores_and_decisions(
    demo_folder, runs, tmp_path, remedy, stage_name, ensemble, selection
):
    run, copy = demo_folder / "d-radiative", shutil.copytree(runs / "d-radiative", tmp_path / "run")
    settings = copy / "settings.toml"
    settings.write_bytes(settings.read_bytes().replace(b"quantile_map", remedy.encode()))
    table = applied(copy, signal(run)[1][:1], tmp_path)

    gathered = np.load(stage(run, "gather") / "candidates.npz")
    passed = np.load(stage(run, "choose") / "selections.npz")
    stored = {name: gathered[name] for name in ("umiss", "mode", "source", "part")}
    stored["split"] = stored.pop("part")
    for name, path in (("bdt", ("train", "bdt")), ("part", (stage_name, ensemble))):
        scores = np.load(stage(run, path[0]) / f"{path[1]}.npy").mean(axis=0)
        stored |= zip((name, f"{name}_pi0_e_nu", f"{name}_other"), scores.T, strict=True)
    stored |= {f"passes_{name}": passed[name] for name in ("cuts", "bdt")}
    stored = pd.DataFrame({**stored, "passes_part": passed[selection]})
    own = stored[stored["source"] == Source.SIGNAL]
    both = table.merge(own, on=["umiss", "mode"], suffixes=("", "_run"))
    assert len(both) == len(table) > 100
    both = both[both["split"] != Part.VALIDATION]  # A cut lies exactly on one of these.
    for name in stored.columns.drop(["umiss", "mode", "source", "split"]):
        np.testing.assert_allclose(both[name], both[f"{name}_run"], atol=1e-5, err_msg=name)
    assert 0 < both["passes_part"].mean() < 1


@pytest.mark.parametrize("search", SEARCHES)
def test_collision_data_score_alike_and_no_event_gives_an_empty_table(runs, tmp_path, search):
    run = runs / search
    simulated = signal(run)[1][0]
    expected = applied(run, [simulated], tmp_path).query("event < 150").drop(columns="file")
    table = applied(run, [without_truth(simulated, tmp_path / "data.root", 150)], tmp_path)
    assert len(table) > 5
    pd.testing.assert_frame_equal(table.drop(columns="file"), expected, rtol=1e-4, atol=1e-6)

    empty = applied(run, [without_truth(simulated, tmp_path / "none.root", 0)], tmp_path)
    assert empty.empty
    pd.testing.assert_series_equal(empty.dtypes, table.dtypes)


def test_the_command_gives_the_same_table_on_workers(rarefind, runs, tmp_path):
    run, out = runs / "zprime", tmp_path / "workers.parquet"
    options = ("--workers", 2, "--chunk-size", 200, "--device", "cpu")
    message = rarefind("apply", run, *signal(run)[1], "--out", out, *options).stderr
    expected = applied(run, signal(run)[1], tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected, rtol=1e-5)
    assert f"Wrote {len(expected)} rows" in message


def test_a_folder_without_all_of_a_run_is_refused(refusal, runs, tmp_path):
    run = shutil.copytree(runs / "zprime", tmp_path / "zprime")
    rest = (*signal(run)[1], "--out", tmp_path / "scores.parquet")
    assert "absent is not a finished run" in refusal("apply", tmp_path / "absent", *rest)
    assert f"Take {run}." in refusal("apply", tmp_path, *rest)
    (run / "models" / "met_resolution.json").unlink()
    assert "met_resolution.json is missing" in refusal("apply", run, *rest)
    (run / "models" / "dnn.json").write_text("{")
    assert "dnn.json is damaged" in refusal("apply", run, *rest)
    (run / "models" / "bdt.ubj").unlink()
    assert "bdt.ubj is missing" in refusal("apply", run, *rest)
    shutil.rmtree(run / "models")
    assert "stopped before it had trained a model" in refusal("apply", run, *rest)
    assert list(tmp_path.iterdir()) == [run]


def test_wrong_files_are_refused(refusal, runs, tmp_path):
    taus, tags = (signal(runs / name)[1][0] for name in ("wprime", "d-radiative"))
    options = ("--out", tmp_path / "scores.parquet", "--executor", "iterative")
    message = refusal("apply", runs / "d-radiative", taus, *options)
    assert f"{taus}: " in message
    assert "needs a BESIII DST" in message
    assert f"{tags}: The tree has no branch" in refusal("apply", runs / "wprime", tags, *options)
    (link := tmp_path / "link.parquet").symlink_to(taus)
    assert "is listed twice" in refusal("apply", runs / "wprime", taus, link, *options)
    assert "is one of the inputs" in refusal("apply", runs / "wprime", link, "--out", link)
    assert list(tmp_path.iterdir()) == [link]


def test_a_search_that_cannot_score_says_so(refusal, runs, tmp_path, monkeypatch):
    monkeypatch.setattr(tau_mass, "WPRIME", dataclasses.replace(tau_mass.WPRIME, scoring=None))
    message = refusal("apply", runs / "wprime", "a.root", "--out", tmp_path / "scores.parquet")
    assert "'wprime' cannot score new files" in message
