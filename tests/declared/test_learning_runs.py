"""Declared models from the files to the report, against what the toy events are known to hold."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
import uproot
from learning_toys import (
    MASSES,
    measured,
    read_table,
    run,
    search,
    toy_events,
    write_datasets,
    write_tree,
)
from scipy.stats import norm

from rarefind.processors.errors import InputError

NOISE = [f"events.noise{number}" for number in range(6)]
MODELS = {
    "score": {"inputs": ["events.x", "jet[0].pt", "events.noise0", "events.energy"]},
    "flat": {"inputs": ["events.x", "events.energy"], "flat_in": "m", "use": "xgboost"},
}
REGIONS = {"high": "score > 0.7", "low": {"cut": "m < 400", "control": True}}


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    return write_datasets(tmp_path_factory.mktemp("events"))


@pytest.fixture(scope="module")
def folder(listing, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    run(search(**MODELS) | {"regions": REGIONS}, listing, out, executor="iterative")
    return out


@pytest.fixture(scope="module")
def results(folder):
    return json.loads((folder / "results.json").read_text())["models"]


def assessed(listing, out, **model):
    run(search(model=model), listing, out, until="score", executor="iterative")
    return measured(out)["model"]


def weights(out):
    return {path.name: path.read_bytes() for path in (out / "models").glob("*-*")}


def test_the_report_has_the_figures_of_both_learners(folder, results):
    assert results["score"]["events"] == {"signal": 1200, "background": 2400}
    for learner in ("network", "xgboost"):
        figures = results["score"][learner]
        # x alone gives this much, and the other inputs add a little.
        assert norm.cdf(1.5 / np.sqrt(2)) < figures["auc"]["value"] < 0.95
        assert list(figures["ranking"])[::3] == ["events.x", "events.noise0"]
        assert figures["rejection"]["0.8"]["error"] > 0
        assert figures["rejection"]["0.3"]["error"] is None  # Too few events pass.
        assert (folder / "figures" / f"model-flat-sculpting-{learner}.png").exists()
    assert "The model score has an AUC" in (folder / "index.html").read_text()


def test_flat_in_removes_the_sculpting(folder, results, listing, rarefind, tmp_path):
    """Both models read the energy, which shows the other one that light events are background."""
    rarefind("apply", folder, *listing["qcd"]["files"], "--out", tmp_path / "qcd.parquet")
    table = read_table(tmp_path / "qcd.parquet")
    is_light, is_in_peak = table["m"] < 200, abs(table["m"] - 300) < 60
    is_kept = table["score"] > np.quantile(table["score"], 0.7)
    assert is_kept[is_light].mean() < is_kept[is_in_peak].mean() / 3
    for name in ("flat", "flat_network"):
        for masses in (is_light, is_in_peak, table["m"] > 500):
            assert np.mean(table[name][masses] > 0.7) == pytest.approx(0.3, abs=0.06)
    for figures in (results["flat"]["network"], results["flat"]["xgboost"]):
        assert figures["sculpting"][1]["flattened"]["p_value"] > 0.001
        ranking = figures["ranking"]
        assert abs(ranking["events.energy"]["value"]) < 0.02 < ranking["events.x"]["value"]


def test_apply_gives_the_scores_that_the_run_has_filled(folder, listing, rarefind, tmp_path):
    files = listing["qcd"]["files"]
    rarefind("apply", folder, *files, "--out", tmp_path / "all.parquet", "--chunk-size", 500)
    table = read_table(tmp_path / "all.parquet")
    assert table["event"].tolist() == [*range(1200)] * 2
    assert np.array_equal(table["in_high"], table["score"] > 0.7)
    scale = 100 * 10 / table["weight"].sum()
    with uproot.open(folder / "histograms.root") as histograms:
        for name in ("score", "score_xgboost", "flat", "flat_network"):
            low = table["m"] < 400
            expected, _ = np.histogram(table[name][low], 20, (0, 1), weights=table["weight"][low])
            assert histograms[f"low/{name}/qcd"].values() == pytest.approx(scale * expected)


def test_apply_hides_the_blind_collisions(folder, listing, rarefind, tmp_path):
    """A file that the run does not list may be collisions, even if it has a genWeight."""
    files = [*listing["data"]["files"], write_tree(tmp_path / "new.root", toy_events(300, 9))]
    tables = {}
    for options in ("", "--unblind", "--simulation"):
        out = tmp_path / f"table{options}.parquet"
        rarefind("apply", folder, *files, "--out", out, *options.split())
        tables[options] = read_table(out)
    whole, is_new = tables["--unblind"], tables["--unblind"]["file"] == files[1]
    assert len(whole["event"]) == 1300
    assert whole["in_high"][is_new].any()
    for options, is_shown in (
        ("", ~whole["in_high"]),
        ("--simulation", ~whole["in_high"] | is_new),
    ):
        assert np.array_equal(tables[options]["m"], whole["m"][is_shown])


def test_exported_networks_give_the_scores_of_their_folds(folder, listing, rarefind, tmp_path):
    rarefind("export", folder, "--out", tmp_path / "onnx")
    rarefind("apply", folder, *listing["x300"]["files"], "--out", tmp_path / "x.parquet")
    table, events = read_table(tmp_path / "x.parquet"), toy_events(600, 300, 300)
    description = json.loads((tmp_path / "onnx" / "score.json").read_text())
    assert description["features"][5] == "jet[0].pt is missing"
    leading = np.array([jets[0] if jets else -999 for jets in events["Jet"].pt.tolist()])
    inputs = np.column_stack([events["x"], leading, events["noise0"], events["energy"]])
    features = np.hstack([inputs, inputs == -999], dtype=np.float32)
    for fold, file in enumerate(description["files"]):
        rows = table["score_fold"] == fold
        session = onnxruntime.InferenceSession(tmp_path / "onnx" / file)
        [scores] = session.run(None, {"features": features[rows]})
        assert scores == pytest.approx(table["score"][rows], abs=1e-5)


def test_no_event_changes_the_model_that_scores_it(folder, listing, rarefind, tmp_path):
    """New values in one fold's events change all models but that fold's, and its maps neither."""
    file, events = listing["qcd"]["files"][0], toy_events(1200, 1)
    rarefind("apply", folder, file, "--out", tmp_path / "folds.parquet")
    is_changed = read_table(tmp_path / "folds.parquet")["flat_fold"] == 1
    for name in ("x", "energy", "m"):
        events[name] = np.where(is_changed, events[name][::-1], events[name])
    files = [write_tree(tmp_path / "changed.root", events), listing["qcd"]["files"][1]]
    changed = listing | {"qcd": listing["qcd"] | {"files": files}}
    run(search(flat=MODELS["flat"]), changed, tmp_path / "run", until="train", executor="iterative")
    before, after = weights(folder), weights(tmp_path / "run")
    same = {name for name in after if name.endswith(".json") and after[name] == before[name]}
    assert same == {"flat-network-1.json", "flat-xgboost-1.json"}
    assert after["flat-network-1.safetensors"] == before["flat-network-1.safetensors"]
    maps = [
        json.loads((out / "models" / "flat.folds.json").read_text())["maps"]["network"]
        for out in (folder, tmp_path / "run")
    ]
    assert [old == new for old, new in zip(*maps, strict=True)] == [False, True, False]


def test_models_do_not_depend_on_chunks_or_the_order_of_files(folder, listing, tmp_path):
    renamed = [
        write_tree(tmp_path / f"{name}.root", toy_events(1200, seed))
        for name, seed in (("b", 1), ("a", 2))
    ]
    swapped = listing | {"qcd": listing["qcd"] | {"files": renamed}}
    options = {"until": "train", "executor": "iterative", "chunk_size": 333}
    run(search(score=MODELS["score"]), swapped, tmp_path / "run", **options)
    assert len(trained := weights(tmp_path / "run")) == 12
    assert trained.items() <= weights(folder).items()


def test_noise_is_learnt_in_training_and_never_out_of_fold(listing, tmp_path):
    training = {"epochs": 1, "trees": 60}
    trees = assessed(listing, tmp_path, inputs=NOISE, training=training)["xgboost"]
    assert trees["train_auc"]["value"] > 0.6
    assert abs(trees["auc"]["value"] - 0.5) < 3 * trees["auc"]["error"] < 0.05


def test_a_regression_recovers_a_known_function(listing, tmp_path):
    target = "3 * events.x - abs(events.noise0) + 0.5 * events.noise1 - 20"
    training = {"epochs": 15, "trees": 150}
    model = assessed(
        listing, tmp_path, inputs=["events.x", NOISE[0]], target=target, training=training
    )
    for learner in ("network", "xgboost"):
        assert model[learner]["resolution"]["value"] == pytest.approx(0.55, abs=0.1)
        assert model[learner]["bias"]["value"] == pytest.approx(0, abs=0.05)


def test_a_parameterised_model_finds_each_point(listing, tmp_path):
    """The points lie on either side of the background, so one score could not serve both."""
    model = assessed(listing, tmp_path, inputs=["events.spin"], parameterised=True)
    for learner in ("network", "xgboost"):
        for mass in MASSES:
            auc = model[learner]["auc_by_signal"][f"x{mass}"]
            assert auc["value"] == pytest.approx(norm.cdf(1.5 / np.sqrt(2)), abs=0.06)


def test_each_point_is_fitted_with_its_own_score(listing, tmp_path):
    model = {"inputs": ["events.spin"], "parameterised": True, "bins": [4, 0, 1]}
    declaration = search(score=model) | {"fit": {"variables": {"all": "score"}}}
    run(declaration, listing, tmp_path, executor="iterative")
    with uproot.open(tmp_path / "histograms.root") as histograms:
        for mass in MASSES:
            workspace = json.loads((tmp_path / "workspaces" / f"x{mass}.json").read_text())
            [background] = (s for s in workspace["channels"][0]["samples"] if s["name"] == "qcd")
            assert background["data"] == pytest.approx(histograms[f"all/score_{mass}/qcd"].values())


def test_the_transformer_learns_from_the_objects(listing, tmp_path):
    sizes = {"embedding": [8], "pair_embedding": [4], "particle_blocks": 1, "max_particles": 3}
    training = {"epochs": 2, "trees": 20, "learning_rate": 0.01}
    model = assessed(
        listing,
        tmp_path,
        collection="jet",
        object_inputs=["jet.eta > 0"],
        transformer=sizes,
        training=training,
    )
    for learner in ("network", "xgboost"):
        assert model[learner]["auc"]["value"] > 0.75
        assert next(iter(model[learner]["ranking"])) == "jet.pt"


def test_a_module_stands_for_the_network(listing, tmp_path, refusal):
    module = torch.nn.Sequential(
        torch.nn.Linear(2, 8), torch.nn.Dropout(0.1), torch.nn.Linear(8, 1)
    )
    before = [values.clone() for values in module.parameters()]
    model = assessed(listing, tmp_path, inputs=["events.x", NOISE[0]], module=module)
    assert model["network"]["auc"]["value"] == pytest.approx(norm.cdf(1.5 / np.sqrt(2)), abs=0.03)
    assert all(map(torch.equal, before, module.parameters()))
    assert "Python module" in refusal("export", tmp_path, "--out", tmp_path / "onnx")
    with pytest.raises(InputError, match=r"jet\[0\].pt.*4 columns"):
        assessed(listing, tmp_path, inputs=["events.x", "jet[0].pt"], module=module)


def test_apply_needs_no_model(listing, rarefind, refusal, tmp_path):
    declaration = search() | {"cuts": {"heavy": "events.m > 500"}}
    declaration["variables"] |= {
        "weight": {"value": "jet[1].pt", "bins": [1, 0, 1]},
        "pts": {"value": "jet.pt", "bins": [1, 0, 1]},
    }
    run(declaration, listing, tmp_path / "run", until="check")
    rarefind("apply", tmp_path / "run", *listing["data"]["files"], "--out", tmp_path / "t.parquet")
    table, events = read_table(tmp_path / "t.parquet"), toy_events(1000, 3)
    assert list(table) == ["file", "event", "weight", "m", "weight_", "in_all"]
    assert table["event"].tolist() == np.flatnonzero(events["m"] > 500).tolist()
    second = [jets[1] if len(jets) > 1 else np.nan for jets in events["Jet"].pt.tolist()]
    assert np.array_equal(table["weight_"], np.array(second)[table["event"]], equal_nan=True)
    assert "no models" in refusal("export", tmp_path / "run", "--out", tmp_path / "onnx")
