"""The way in which a GPU trains an ensemble, run on the CPU against members trained one by one."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import test_models
import torch
from test_transformer import examples, job, saved
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rarefind.models import steps
from rarefind.models.errors import TrainingError
from rarefind.models.model import Model
from rarefind.models.specs import ModelSpec, Training
from rarefind.models.steps import State, first_weights, fit_shards, summed_losses
from rarefind.models.training import train, train_together
from rarefind.processors.tasks import InlineExecutor
from rarefind.workflow import executors
from rarefind.workflow.trained import MODELS, Course, member_courses, train_all


def members(one, count=3):
    return [dataclasses.replace(one, seed=seed) for seed in range(count)]


def start(one, shard):
    return tuple(first_weights(each, shard) for each in members(one))


def fitted(one, weights, shard):
    """Return the training and validation losses and the scores, after two tasks."""
    state, _ = fit_shards(one, State(weights), [shard], 0, 2)
    state, losses = fit_shards(one, state, [shard], 1, 2)
    scores = [Model(one.spec, each, [], []).score(shard) for each in state.weights]
    return losses, summed_losses(one, state.weights, [shard]), np.array(scores)


def one_by_one(one, weights, shard):
    results = (fitted(one, (each,), shard) for each in weights)
    return [np.concatenate(each) for each in zip(*results, strict=True)]


def regression():
    spec = ModelSpec(kind="adversarial", task="mass", features=tuple("abc"), hidden=(4,))
    return dataclasses.replace(test_models.job("dnn"), spec=spec)


@pytest.mark.parametrize(
    ("one", "shard"),
    [
        (job(dropout=0), examples(1, fewest=0)),
        (test_models.job("combined"), test_models.examples(1, 200)),
        (regression(), test_models.examples(1, 200)),
    ],
    ids=["transformer", "combined", "adversarial"],
)
def test_stacked_members_learn_as_they_do_alone(one, shard):
    weights = start(one, shard)
    stacked = fitted(one, weights, shard)
    for found, expected in zip(stacked, one_by_one(one, weights, shard), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=5e-5)
    assert abs(stacked[2][0] - stacked[2][1]).mean() > 0.01


def test_members_do_not_affect_each_other_under_dropout():
    shard = examples(1)
    a, b, c = start(job(), shard)
    three, two = fitted(job(), (a, b, c), shard), fitted(job(), (c, a), shard)
    for found, expected in zip(two, three, strict=True):
        np.testing.assert_allclose(found, expected[[2, 0]], rtol=1e-5, atol=5e-5)


def test_bfloat16_stays_close_to_single_precision(monkeypatch):
    one, shard = job(dropout=0), examples(1)
    weights = start(one, shard)
    *losses, scores = one_by_one(one, weights, shard)
    monkeypatch.setattr(steps, "trains_in_bfloat16", lambda *_: True)
    *found_losses, found_scores = fitted(one, weights, shard)
    np.testing.assert_allclose(found_losses, losses, rtol=0.01)
    assert 1e-4 < abs(found_scores - scores).mean() < 0.01


class OneDevice(TorchDispatchMode):
    """Refuses what a GPU would, and notes the size of each array that is sent to the device."""

    def __init__(self):
        super().__init__()
        self.sent = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = [each for each in tree_leaves([args, kwargs]) if torch.is_tensor(each)]
        devices = {each.device.type for each in tensors if each.ndim}
        assert len(devices) <= 1, operation
        if devices == {"cpu"} and torch.is_tensor(result) and result.is_meta:
            self.sent.append(result)
        return result


def test_a_step_neither_reads_from_the_device_nor_leaves_a_tensor_behind(monkeypatch):
    """The meta device holds no values, so anything that would wait for a GPU fails on it."""
    monkeypatch.setattr(steps, "resolve_device", lambda *_: torch.device("meta"))
    shard = examples(1, 128)
    fitting = steps._Fitting(job(), State(start(job(), shard)), 1)  # noqa: SLF001
    with OneDevice() as watch:
        assert fitting.visit(shard, 0).shape == (3,)
    particles, rest = len(shard.particles.features), (3, 4)
    tables = [each.shape for each in watch.sent if each.is_floating_point() and each.ndim == 2]
    assert [each for each in tables if each[1] in rest] == [(particles, 3), (particles, 4)]


@pytest.fixture
def shards(tmp_path):
    return saved(tmp_path, examples(0, 100), examples(1, 100), examples(2, 0), examples(3, 100))


def test_a_stack_resumes_and_keeps_each_members_best_epoch(shards, tmp_path, monkeypatch):
    training = Training(epochs=8, batch_size=50, learning_rate=0.05)
    jobs = members(dataclasses.replace(job(), training=training))
    checkpoint = tmp_path / "checkpoint"

    def interrupt(_):
        if checkpoint.exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_together(jobs, shards, InlineExecutor(), checkpoint=checkpoint, advance=interrupt)
    models = train_together(jobs, shards, InlineExecutor(), checkpoint=checkpoint)
    monkeypatch.setattr("rarefind.models.training._EXAMPLES_PER_WEIGHT", 0)  # A task a shard.
    assert models == train_together(jobs, shards, InlineExecutor())
    assert len({np.argmin(each.validation_loss) for each in models}) > 1
    for model in models:
        [loss] = summed_losses(jobs[0], [model.weights], [examples(0, 100)])
        assert loss / 100 == pytest.approx(min(model.validation_loss), rel=1e-5)


def test_unlike_jobs_are_not_stacked(shards):
    for jobs in ([job(), job(epochs=1)], members(job("bdt"))):
        with pytest.raises(TrainingError, match="differ in the seed alone"):
            train_together(jobs, shards, InlineExecutor())


@pytest.mark.parametrize("on_gpu", [False, True])
def test_a_stage_stacks_its_members_on_a_gpu_only(on_gpu, shards, tmp_path, monkeypatch):
    monkeypatch.setattr("rarefind.models.devices.is_gpu", lambda _: on_gpu)
    monkeypatch.setattr(steps, "resolve_device", lambda *_: torch.device("cpu"))
    courses = member_courses("part", Course(job(epochs=1), shards), 2)
    jobs = [each.job for each in courses.values()]
    courses["other"] = Course(job(epochs=1, dropout=0), shards)
    with executors.start(executors.Execution("iterative")) as pool:
        train_all(SimpleNamespace(pool=pool, public=tmp_path), courses, tmp_path)
    *found, other = (Model.load(tmp_path / MODELS, name) for name in courses)
    assert other == train(courses["other"].job, shards, InlineExecutor())
    assert (found == train_together(jobs, shards, InlineExecutor())) == on_gpu
    assert (found == [train(each, shards, InlineExecutor()) for each in jobs]) != on_gpu
