"""The ONNX files in onnxruntime against PyTorch, on other inputs than the export's own check."""

import json
import math

import awkward as ak
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
import torch

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.analyses.ds_gamma.inputs import model_inputs
from rarefind.analyses.ds_gamma.taggers import BEST, new_taggers
from rarefind.models import export as exporting
from rarefind.models.errors import TrainingError
from rarefind.models.examples import Inputs
from rarefind.models.export import TOLERANCE, deviation, export
from rarefind.models.model import Model
from rarefind.models.particles import Particles
from rarefind.models.specs import Job, ModelSpec, Training, TransformerSizes
from rarefind.models.steps import first_weights
from rarefind.processors.files import Chunk, inspect, process_chunk
from rarefind.processors.jet_features import JetFeatures
from rarefind.workflow.export import export_run

IMAGE = (6, 6, 3)
SIZES = TransformerSizes(
    embedding=(8, 8),
    pair_embedding=(4,),
    heads=2,
    particle_blocks=1,
    class_blocks=1,
    max_particles=20,
)


def spec(kind, columns=3, **more):
    return ModelSpec(kind=kind, features=tuple("abcdefghij"[:columns]), **more)


SPECS = {
    "dnn": spec("dnn"),
    "cnn": spec("cnn", 0, image_shape=IMAGE),
    "combined": spec("combined", image_shape=IMAGE),
    "regressor": spec("dnn", task="mass", hidden=(8,)),
    "symmetric": spec("symmetric", 10, task="mass", hidden=(8,)),
    "events": spec("transformer", sizes=SIZES, task="classes", classes=("x", "y", "z")),
}


def arrays(own, size, length, rng):
    """Return the graph's inputs as a user builds them, and the same as rarefind holds them."""
    if own.kind == "transformer":
        mask = np.arange(length) < rng.integers(0, length + 1, (size, 1))
        features, momentum = rng.normal(5, 3, (2, size, length, 3)).astype(np.float32)
        momenta = np.dstack([np.linalg.norm(momentum, axis=2) + 0.1, momentum])
        particles = Particles.from_counts(mask.sum(1), features[mask], momenta[mask])
        feed = {"features": features, "momenta": momenta, "mask": mask}  # The padding is not zero.
        return feed, Inputs.of_particles(particles)
    features = rng.normal(50, 30, (size, len(own.features))).astype(np.float32)
    images = rng.exponential(2, (size, *own.image_shape)).astype(np.float32)
    cells = math.prod(own.image_shape)
    starts, places = cells * np.arange(size + 1), np.tile(np.arange(cells), size)
    feed = {"features": features, "images": images}
    feed = {name: each for name, each in feed.items() if each.size}
    return feed, Inputs(features, starts, places, images.ravel())


def scrambled(own, seed, inputs=None):
    """Return a model with fitted scalings, none of whose weights has its starting value."""
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    inputs = inputs or arrays(own, 50, 6, rng)[1]
    sample = inputs.labelled(rng.uniform(900, 1100, len(inputs)), np.ones(len(inputs)))
    weights = safetensors.torch.load(first_weights(Job(own, Training(), seed), sample))
    for name in sorted(weights):
        weights[name] += 0.05 * torch.randn(weights[name].shape, generator=generator)
    return Model(own, safetensors.torch.save(weights), [], [])


def assert_agrees(model, graph):
    session, rng = onnxruntime.InferenceSession(graph), np.random.default_rng(5)
    for size, length in ((1, 1), (1, 9), (4, 1), (3, 3), (100, 17)):
        feed, inputs = arrays(model.spec, size, length, rng)
        np.testing.assert_allclose(session.run(None, feed)[0], model.score(inputs), rtol=1e-4)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["features"]) == list(model.spec.features)


@pytest.mark.parametrize("name", SPECS)
def test_graphs_give_the_scores_of_each_model_of_a_spec(name):
    first, second = (scrambled(SPECS[name], seed) for seed in (1, 2))
    for model in (first, second):
        graph, _ = export(model)
        assert_agrees(model, graph)
    onnx.checker.check_model(graph)
    assert b".py" not in graph  # The exporter notes the source file of each step.
    assert deviation(first, graph) > 10 * TOLERANCE


def test_the_jet_transformer_gives_its_scores_on_simulated_jets():
    processor = JetFeatures(constituents=True, impact=True)
    file = inspect(str(SEARCH.demo_datasets.with_name("qq.root")), processor.parts)
    jets = ak.flatten(process_chunk(processor, Chunk(file, 0, 300)))
    own = new_taggers(SEARCH.preset("standard").settings)[BEST].spec
    inputs = model_inputs(jets, own)
    model = scrambled(own, 1, inputs)
    session, expected = onnxruntime.InferenceSession(export(model)[0]), model.score(inputs)
    assert expected.std() > 0.01
    for rows in np.split(np.arange(len(jets)), [1, 2, 4, 11]):
        [found] = session.run(["probability"], inputs.particles.padded(rows))
        np.testing.assert_allclose(found, expected[rows], rtol=1e-4)


def test_a_graph_that_differs_is_refused(monkeypatch):
    other, _ = export(scrambled(SPECS["dnn"], 1))
    monkeypatch.setattr(exporting, "_graph", lambda _: other)
    with pytest.raises(TrainingError, match="differs from PyTorch"):
        export(scrambled(SPECS["dnn"], 2))


def test_the_command_writes_each_network_of_a_run(refusal, demo_folder, tmp_path, capsys):
    run = demo_folder / "wprime"
    export_run(run, tmp_path)
    assert "bdt stays in XGBoost's own format" in capsys.readouterr().err
    files = sorted(tmp_path.glob("*.onnx"))
    assert [path.stem for path in files] == ["adversarial", "dnn", "symmetric"]
    for path in files:
        assert_agrees(Model.load(run / "models", path.stem), path.read_bytes())

    message = refusal("export", demo_folder / "zprime", "--out", tmp_path)
    assert "adversarial.onnx is not a network of this run" in message
    assert "is not a finished run" in refusal("export", demo_folder, "--out", tmp_path)
