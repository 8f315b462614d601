"""The training loop of all models.

The caller's process reads one shard at a time and sends it to the executor with the weights, so
memory does not grow with the data and workers need no shared disk.
"""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from .boosted import fit_trees
from .checkpoint import Checkpoint
from .errors import TrainingError
from .examples import Shards
from .model import Model
from .specs import Job
from .steps import first_state, fit_shard, summed_loss

_DIVERGED = 10
"""An epoch's mean loss. That of every untrained network is about one."""


def train(
    job: Job,
    shards: Shards,
    executor: Executor,
    *,
    checkpoint: Path | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> Model:
    """Return the model at its least validation loss.

    A network resumes from the ``checkpoint`` file and ends as it would have without the break.
    ``advance`` gets fractions of the training that add up to one.
    """
    shards.check(job.spec)
    if job.spec.kind == "bdt":
        model = Model(job.spec, *fit_trees(job, shards, executor))
        advance(1)
        return model

    progress = _resume(job, shards, executor, checkpoint)
    advance(len(progress.train_loss) / job.training.epochs)
    for epoch in range(len(progress.train_loss), job.training.epochs):
        train_loss = _run_epoch(job, shards, executor, progress, epoch, advance)
        validation_loss = _validate(job, shards, executor, progress.state.weights)
        if not (abs(train_loss) < _DIVERGED and math.isfinite(validation_loss)):
            raise TrainingError(
                f"The {job.spec.kind} network diverged in epoch {epoch + 1}. "
                "Lower training.learning_rate."
            )
        progress.record(train_loss, validation_loss, keep=job.spec.keeps_last_epoch)
        if checkpoint:
            progress.save(checkpoint)
    return Model(job.spec, progress.best_weights, progress.train_loss, progress.validation_loss)


def _resume(job: Job, shards: Shards, executor: Executor, checkpoint: Path | None) -> Checkpoint:
    if checkpoint and checkpoint.exists():
        return Checkpoint.load(checkpoint)
    largest = max(shards.train, key=lambda path: path.stat().st_size)
    state = executor.submit(first_state, job, shards.load(largest)).result()
    return Checkpoint(state, state.weights)


def _run_epoch(
    job: Job,
    shards: Shards,
    executor: Executor,
    progress: Checkpoint,
    epoch: int,
    advance: Callable[[float], None],
) -> float:
    count = len(shards.train)
    visits = count * job.training.epochs
    loss = weight = 0.0
    order = np.random.default_rng([job.seed, epoch, count]).permutation(count)
    for visit, index in enumerate(order, start=epoch * count):
        shard = shards.load(shards.train[index])
        task = executor.submit(fit_shard, job, progress.state, shard, visit, visits)
        progress.state, shard_loss = task.result()
        loss += shard_loss
        weight += float(shard.training_weight.sum())
        advance(1 / visits)
    return loss / weight


def _validate(job: Job, shards: Shards, executor: Executor, weights: bytes) -> float:
    loss = weight = 0.0
    for shard in map(shards.load, shards.validation):
        loss += executor.submit(summed_loss, job, weights, shard).result()
        weight += float(shard.training_weight.sum())
    return loss / weight
