"""What a model or a skim holds is data: loading never runs it, and damage gives no number."""

import dataclasses
import json
import pickle
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import safetensors.numpy
import uproot
from test_models import examples, job, saved

from rarefind.analyses.d_radiative import compare
from rarefind.analyses.d_radiative.candidates import Candidates
from rarefind.analyses.d_radiative.selections import load_selections
from rarefind.analyses.d_radiative.settings import Settings
from rarefind.models.checkpoint import Checkpoint
from rarefind.models.ensemble import Ensemble
from rarefind.models.errors import TrainingError
from rarefind.models.examples import Examples
from rarefind.models.model import Model
from rarefind.models.steps import first_weights
from rarefind.models.training import train
from rarefind.processors import skim
from rarefind.processors.errors import InputError
from rarefind.processors.tasks import InlineExecutor
from rarefind.stats.errors import StatsError
from rarefind.workflow.finished import FinishedRun, open_run
from rarefind.workflow.stages import Run


class Marker:
    """Unpickling it makes an empty file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def marker(tmp_path):
    yield Marker(path := tmp_path / "unpickled")
    assert not path.exists()
    pickle.loads(pickle.dumps(Marker(path)))
    assert path.exists()


@pytest.mark.parametrize("kind", ["dnn", "bdt"])
def test_a_pickle_in_place_of_weights(tmp_path, marker, kind):
    for weights in (pickle.dumps(marker), b""):
        Model(job(kind).spec, weights, [], []).save(tmp_path, "m-0")
        with pytest.raises(TrainingError, match="damaged"):
            Ensemble.load(tmp_path, "m", 1).score(examples(0, 5))


@pytest.mark.parametrize("load", [Checkpoint.load, Examples.load])
def test_a_pickle_in_place_of_training_files(tmp_path, marker, load):
    (tmp_path / "file").write_bytes(pickle.dumps(marker))
    with pytest.raises((safetensors.SafetensorError, TrainingError)):
        load(tmp_path / "file")


def test_a_pickle_in_a_stages_arrays_or_in_a_shard(tmp_path, marker):
    class Everywhere(type(tmp_path)):
        def __truediv__(self, _):
            return tmp_path / "arrays.npz"

    np.savez(tmp_path / "arrays.npz", source=np.array([marker]))
    stage = Run(None, (), None, tmp_path, dict.fromkeys(["gather", "choose"], Everywhere()))
    for load in (Candidates.load, load_selections):
        with pytest.raises(ValueError, match="allow_pickle=False"):
            load(stage)
    labels = {"ARROW:extension:name": "arrow.py_extension_type"}
    labels["ARROW:extension:metadata"] = pickle.dumps(marker, 0)
    schema = pa.schema([pa.field("weight", pa.float64(), metadata=labels)])
    pyarrow.parquet.write_table(pa.table([[2.0]], schema=schema), tmp_path / "shard.parquet")
    assert ak.from_parquet(tmp_path / "shard.parquet").weight.tolist() == [2]


@pytest.mark.parametrize("stored", [{"spec": {"kind": "pathlib.Path", "features": []}}, {}, [], 1])
def test_a_models_json_names_no_class(tmp_path, stored):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "m.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"m\.json is damaged"):
        FinishedRun(tmp_path, "ds-gamma", None).model("m")


def test_a_run_folder_names_no_module(tmp_path):
    (tmp_path / "provenance.json").write_text('{"search": "this", "preset": "demo"}')
    (tmp_path / "settings.toml").touch()
    with pytest.raises(InputError, match="no search 'this'"):
        open_run(tmp_path)


def test_names_in_a_files_streamers_stay_names(tmp_path):
    """A class that uproot does not know gets a reader, compiled from what the file says."""
    with uproot.recreate(tmp_path / "a.root", compression=None) as file:
        file[skim._HEADER_KEY] = "{}"  # noqa: SLF001
    content, name = (tmp_path / "a.root").read_bytes(), "'\"\n{1}\\"
    assert b"\x07fString" in content
    content = content.replace(b"TObjString", b"TObjStrinG").replace(b"fString", name.encode())
    (tmp_path / "a.root").write_bytes(content)
    with uproot.open(tmp_path / "a.root", custom_classes=dict(uproot.classes)) as file:
        assert file[skim._HEADER_KEY].member(name) == "{}"  # noqa: SLF001
        with pytest.raises(InputError, match="header is damaged"):
            skim.read_header(file)


def test_weights_that_are_nan_give_no_score():
    weights = safetensors.numpy.load(first_weights(job("dnn"), examples(0, 50)))
    model = Model(job("dnn").spec, safetensors.numpy.save(weights), [], [])
    assert np.isfinite(model.score(examples(1, 5))).all()
    weights = {name: each * np.float32(np.nan) for name, each in weights.items()}
    with pytest.raises(TrainingError, match="gives NaN or infinity"):
        dataclasses.replace(model, weights=safetensors.numpy.save(weights)).score(examples(1, 5))


def test_a_training_diverges_long_before_it_overflows(tmp_path):
    shards = saved(tmp_path, examples(0), examples(1))
    with pytest.raises(TrainingError, match="diverged in epoch 1"):
        train(job("dnn", learning_rate=100, epochs=1), shards, InlineExecutor())


def test_a_class_without_test_events_is_named(tmp_path, monkeypatch):
    columns = {field.name: np.ones(3) for field in dataclasses.fields(Candidates)}
    candidates = Candidates(**columns | {"source": np.arange(3), "part": np.array([2, 0, 2])})
    monkeypatch.setattr(Candidates, "load", lambda _: candidates)
    monkeypatch.setattr(compare, "load_selections", lambda _: {})
    monkeypatch.setattr(Run, "load", lambda *_: {})
    with pytest.raises(StatsError, match="No test event is of the class pi0_e_nu"):
        compare.run(Run(Settings(), (), None, tmp_path, {}))
