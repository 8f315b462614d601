"""The training loop of all models.

The caller's process reads the shards and sends them to the executor with the weights, a few at a
time at most, so memory does not grow with the data and workers need no shared disk.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

import numpy as np

from .boosted import fit_trees
from .checkpoint import Checkpoint
from .errors import TrainingError
from .examples import Examples, Shards, Vector
from .model import Model
from .specs import Job
from .steps import State, first_weights, fit_shards, summed_losses

_DIVERGED = 10
"""An epoch's mean loss. That of every untrained network is about one."""
_EXAMPLES_PER_WEIGHT = 8
"""A task's examples take at least this many times the bytes of the weights that travel with it."""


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
    return train_together([job], shards, executor, checkpoint=checkpoint, advance=advance)[0]


def train_together(
    jobs: Sequence[Job],
    shards: Shards,
    executor: Executor,
    *,
    checkpoint: Path | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> list[Model]:
    """Train networks whose jobs differ in the seed alone as one stack; otherwise as :func:`train`.

    Each starts from its own seed's weights and keeps its own best epoch. All take the first job's
    batches and dropout masks.
    """
    job = jobs[0]
    if any(replace(each, seed=job.seed) != job or job.spec.kind == "bdt" for each in jobs[1:]):
        raise TrainingError("Only networks whose jobs differ in the seed alone train together.")
    shards.check(job.spec)
    if job.spec.kind == "bdt":
        model = Model(job.spec, *fit_trees(job, shards, executor))
        advance(1)
        return [model]

    progress = _resume(jobs, shards, executor, checkpoint)
    advance(len(progress.train_loss) / job.training.epochs)
    for epoch in range(len(progress.train_loss), job.training.epochs):
        train_loss = _run_epoch(job, shards, executor, progress, epoch, advance)
        validation_loss = _validate(job, shards, executor, progress.state)
        if not np.all((abs(train_loss) < _DIVERGED) & np.isfinite(validation_loss)):
            raise TrainingError(
                f"The {job.spec.kind} network diverged in epoch {epoch + 1}. "
                "Lower training.learning_rate."
            )
        progress.record(train_loss, validation_loss, keep=job.spec.keeps_last_epoch)
        if checkpoint:
            progress.save(checkpoint)
    losses = np.transpose([progress.train_loss, progress.validation_loss], (2, 0, 1)).tolist()
    return [
        Model(job.spec, weights, *own)
        for weights, own in zip(progress.best_weights, losses, strict=True)
    ]


def _resume(
    jobs: Sequence[Job], shards: Shards, executor: Executor, checkpoint: Path | None
) -> Checkpoint:
    if checkpoint and checkpoint.exists():
        return Checkpoint.load(checkpoint)
    sample = shards.load(max(shards.train, key=lambda path: path.stat().st_size))
    weights = [executor.submit(first_weights, job, sample).result() for job in jobs]
    return Checkpoint(State(tuple(weights)), weights)


def _run_epoch(
    job: Job,
    shards: Shards,
    executor: Executor,
    progress: Checkpoint,
    epoch: int,
    advance: Callable[[float], None],
) -> Vector:
    count = len(shards.train)
    visit, visits = count * epoch, count * job.training.epochs
    loss, weight = np.zeros(len(progress.best_weights)), 0.0
    order = np.random.default_rng([job.seed, epoch, count]).permutation(count)
    for load in _loads(shards, [shards.train[index] for index in order], progress.state):
        task = executor.submit(fit_shards, job, progress.state, load, visit, visits)
        progress.state, own = task.result()
        loss, weight, visit = loss + own, weight + _weight(load), visit + len(load)
        advance(len(load) / visits)
    return loss / weight


def _validate(job: Job, shards: Shards, executor: Executor, state: State) -> Vector:
    loss, weight = np.zeros(len(state.weights)), 0.0
    for load in _loads(shards, shards.validation, state):
        loss += executor.submit(summed_losses, job, state.weights, load).result()
        weight += _weight(load)
    return loss / weight


def _loads(shards: Shards, paths: Sequence[Path], state: State) -> Iterator[list[Examples]]:
    """Yield the shards of each task: one for a small network, many for a large stack."""
    least = _EXAMPLES_PER_WEIGHT * sum(map(len, state.weights))
    held: list[Path] = []
    for left, path in zip(reversed(range(len(paths))), paths, strict=True):
        held.append(path)
        if not left or sum(each.stat().st_size for each in held) >= least:
            yield [*map(shards.load, held)]
            held = []


def _weight(load: Sequence[Examples]) -> float:
    return sum(float(shard.training_weight.sum()) for shard in load)
