import dataclasses
import pickle

import numpy as np
import pytest
import torch
from scipy.stats import norm

from rarefind.models.devices import resolve_device
from rarefind.models.errors import TrainingError
from rarefind.models.examples import Examples, Inputs, Shards
from rarefind.models.images import Deposits
from rarefind.models.model import Model
from rarefind.models.networks import build
from rarefind.models.resident import Resident
from rarefind.models.scaling import FeatureScaling
from rarefind.models.specs import Job, ModelSpec, Training
from rarefind.models.steps import summed_losses
from rarefind.models.training import train
from rarefind.processors.tasks import InlineExecutor
from rarefind.stats.roc import Scored, area_under_curve

SHIFT = 1.5
BEST_AUC = norm.cdf(SHIFT / np.sqrt(2))


def examples(seed, size=1500):
    """A unit Gaussian shifted by the class, both as a badly scaled feature and as a pixel."""
    rng = np.random.default_rng(seed)
    target = rng.integers(0, 2, size)
    signal = rng.normal(6 + SHIFT * target, 1)
    features = np.column_stack([1e4 * signal, rng.normal(size=size), np.zeros(size)])
    images = (
        np.arange(size + 1),
        np.full(size, 16, np.int16),
        np.exp(signal - 6).astype(np.float32),
    )
    return Examples(features.astype(np.float32), *images, target, np.ones(size))


def job(kind, seed=0, **training):
    spec = ModelSpec(kind=kind, features=("a", "b", "c"), image_shape=(4, 4, 3))
    defaults = {"epochs": 5, "batch_size": 64, "weight_decay": 0}
    return Job(spec, Training(**defaults | training), seed, "cpu")


def saved(folder, *shards):
    paths = [folder / f"{index}.safetensors" for index in range(len(shards))]
    for path, shard in zip(paths, shards, strict=True):
        shard.save(path)
    return Shards(tuple(paths[1:]), (paths[0],))


@pytest.fixture
def shards(tmp_path):
    return saved(tmp_path, examples(0), examples(1), examples(2), examples(3, size=0))


@pytest.mark.parametrize("kind", ["bdt", "dnn", "cnn", "combined"])
def test_each_model_nears_the_best_possible_auc_and_survives_storing(kind, shards, tmp_path):
    train(job(kind), shards, InlineExecutor()).save(tmp_path, "model")
    model, test = Model.load(tmp_path, "model"), examples(9, 6000)
    score = model.score(test)
    classes = [
        Scored(score[test.target == each], test.weight[test.target == each], None)
        for each in (1, 0)
    ]
    assert area_under_curve(*classes) == pytest.approx(BEST_AUC, abs=0.02)
    assert model.score(examples(9, 0)).shape == (0,)


def test_the_networks_have_the_layers_of_table_2():
    def dense(*widths):
        return sum((a + 1) * b for a, b in zip(widths, widths[1:], strict=False))  # noqa: RUF007

    convolutions = (27 + 1) * 30 + (270 + 1) * 8 + (200 + 1) * 8
    expected = {
        "dnn": dense(25, 35, 20, 12, 1),
        "cnn": convolutions + dense(800, 10, 1),
        "combined": dense(25, 33, 20, 14) + convolutions + dense(814, 8, 1),
    }
    for kind, count in expected.items():
        network = build(ModelSpec(kind=kind, features=("x",) * 25, image_shape=(20, 20, 3)))
        assert sum(each.numel() for each in network.parameters()) == count


def sparse_images(shape):
    """Images with no, few and very many deposits, some of which share a cell."""
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, 0, 400, *rng.integers(0, 9, 30)])
    cells = rng.integers(0, np.prod(shape), starts[-1]).astype(np.int16)
    values = rng.exponential(3, starts[-1]).astype(np.float32)
    return Inputs(np.zeros((32, 0), np.float32), starts, cells, values)


@pytest.mark.parametrize(("shape", "activation"), [((20, 20, 3), "tanh"), ((7, 5, 2), "relu")])
def test_sparse_convolutions_give_the_dense_logits_and_gradients(shape, activation):
    torch.manual_seed(0)
    network = build(ModelSpec(kind="cnn", features=(), image_shape=shape, activation=activation))
    inputs, rows = sparse_images(shape), np.arange(32)
    images = np.zeros((32, np.prod(shape)), np.float32)
    example = np.repeat(rows, np.diff(inputs.image_starts))
    np.add.at(images, (example, inputs.image_cells), inputs.image_values)
    dense = network(images=torch.from_numpy(images).view(32, *shape))
    sparse = network.outputs(Resident(inputs, torch.device("cpu")), rows)
    results = (
        [each, *torch.autograd.grad(each.square().sum(), [*network.parameters()])]
        for each in (sparse, dense)
    )
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)


def test_mirroring_gives_each_image_one_of_its_four_reflections():
    deposits = Deposits.of(sparse_images((7, 5, 2)), np.ones(40, int), (7, 5, 2))
    reflections = [np.flip(deposits.dense()[0], axes) for axes in ((), 0, 1, (0, 1))]
    mirrored = deposits.mirrored(np.random.default_rng(0)).dense()
    matches = np.array([[(image == each).all() for each in reflections] for image in mirrored])
    assert (matches.sum(1) == 1).all()
    assert matches.any(0).all()


def test_the_scaling_is_asinh_over_forty_decades():
    values = torch.tensor(np.geomspace(1e-21, 1e19, 200) * np.resize([1, -1], 200)).float()[:, None]
    torch.testing.assert_close(FeatureScaling(1)(values), values.asinh(), atol=2e-7, rtol=1e-6)


def test_the_seed_decides_the_weights(shards):
    first, again, other = (train(job("dnn", seed), shards, InlineExecutor()) for seed in (1, 1, 2))
    assert first.weights == again.weights != other.weights


def test_an_interrupted_training_resumes_to_the_same_weights(shards, tmp_path, monkeypatch):
    monkeypatch.setattr("rarefind.models.training._EXAMPLES_PER_WEIGHT", 0)  # A task a shard.

    class Counting(InlineExecutor):
        def __init__(self, limit):
            self.tasks, self.limit = 0, limit

        def submit(self, *args):
            self.tasks += 1
            if self.tasks > self.limit:
                raise KeyboardInterrupt
            return super().submit(*args)

    checkpoint, whole, rest = tmp_path / "checkpoint", Counting(100), Counting(100)
    with pytest.raises(KeyboardInterrupt):
        train(job("combined"), shards, Counting(11), checkpoint=checkpoint)
    assert train(job("combined"), shards, rest, checkpoint=checkpoint) == train(
        job("combined"), shards, whole
    )
    assert rest.tasks < whole.tasks - 8


def test_the_best_epoch_is_kept_when_the_network_overfits(tmp_path):
    validation, overfitting = examples(0), job("dnn", epochs=80, batch_size=8, learning_rate=0.02)
    model = train(overfitting, saved(tmp_path, validation, examples(1, 40)), InlineExecutor())
    [loss] = summed_losses(overfitting, [model.weights], [validation]) / len(validation)
    assert loss == pytest.approx(min(model.validation_loss))
    assert loss < 0.9 * model.validation_loss[-1]


def test_the_baseline_learns_from_every_shard_of_a_set_too_large_for_a_task(tmp_path, monkeypatch):
    """Only the first shard shows that a large value means signal, and only the last a small one."""

    def within(low, high, seed):
        value = np.random.default_rng(seed).uniform(low, high, (1000, 1)).astype(np.float32)
        return Inputs.without_images(value).labelled(abs(value[:, 0]) > 2, np.ones(1000))

    class Watching(InlineExecutor):
        largest = 0

        def submit(self, *args):
            self.largest = max(self.largest, len(pickle.dumps(args[3:])))
            return super().submit(*args)

    monkeypatch.setattr("rarefind.models.boosted._GROUP_VALUES", 1000)
    parts = within(-1, 3, 1), *(within(-1, 1, seed) for seed in (2, 3, 4)), within(-3, 1, 5)
    executor, test = Watching(), within(-3, 3, 9)
    model = train(job("bdt", trees=95), saved(tmp_path, within(-3, 3, 0), *parts), executor)
    assert np.mean((model.score(test) > 0.5) == test.target) > 0.97
    assert executor.largest < 1.1 * 2 * 1000 * (4 + 1 + 4)
    validation = within(-3, 3, 0)
    loss = -np.log(abs(~validation.target - model.score(validation))).mean()
    assert loss == pytest.approx(min(model.validation_loss), rel=1e-4)
    assert len(model.validation_loss) <= 95


def test_negative_weights_train_the_baseline(tmp_path):
    signed = dataclasses.replace(examples(1), weight=np.resize([1.0, 1.0, -1.0], 1500))
    model = train(job("bdt"), saved(tmp_path, examples(0), signed), InlineExecutor())
    assert min(model.validation_loss) < 0.55


def test_bad_training_data_get_a_message(tmp_path):
    only_signal = dataclasses.replace(examples(1), target=np.ones(1500, int))
    with pytest.raises(TrainingError, match="training set has no background"):
        train(job("dnn"), saved(tmp_path, examples(0), only_signal), InlineExecutor())
    with pytest.raises(TrainingError, match="NaN or infinite"):
        Inputs.without_images(np.array([[np.nan]]))


def test_a_diverging_training_gets_a_message(shards):
    with pytest.raises(TrainingError, match="diverged"):
        train(job("cnn", learning_rate=1e38), shards, InlineExecutor())


def test_cuda_without_a_gpu_gets_a_message(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(TrainingError, match="no GPU"):
        resolve_device("cuda")
