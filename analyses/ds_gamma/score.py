"""Stage 4: score every jet that the limit may use."""

import functools
from collections.abc import Iterator

import numpy as np

from ...models.examples import Inputs
from ...models.model import Model
from ...models.specs import Device
from ...processors.jagged import Vector
from ...processors.tasks import as_finished
from ...workflow.events import COLLISIONS, SIMULATION, Part, shard_count
from ...workflow.progress import track
from ...workflow.stages import Run
from ...workflow.trained import load_model
from .events import read_shards, scores_name
from .jets import LIMIT_TAGGER, model_inputs
from .settings import Settings

_Task = tuple[str, Vector, Inputs]


def run(stage: Run[Settings]) -> None:
    """Write a score for each jet of each shard; jets of training events get NaN."""
    score = functools.partial(_score, load_model(stage, LIMIT_TAGGER), stage.settings.device)
    results = as_finished(stage.pool.executor, score, _tasks(stage), stage.pool.in_flight)
    with track("scoring", shard_count(stage) + shard_count(stage, COLLISIONS)) as advance:
        for (name, _, _), scores in results:
            np.save(stage.folder / name, scores)
            advance(1)


def _tasks(stage: Run[Settings]) -> Iterator[_Task]:
    for kind in (SIMULATION, COLLISIONS):
        for index, events in enumerate(read_shards(stage, kind)):
            chosen = (events.part != Part.TRAIN)[events.owners("jets")]
            yield scores_name(kind, index), chosen, model_inputs(events, chosen)


def _score(model: Model, device: Device, task: _Task) -> Vector:
    _, chosen, inputs = task
    scores = np.full(len(chosen), np.nan)
    scores[chosen] = model.score(inputs, device)
    return scores
