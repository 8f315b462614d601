"""Trains classifiers on the gathered inputs, and scores every candidate with them."""

import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from ...models.ensemble import Ensemble
from ...models.examples import Examples, Inputs, Shards
from ...models.specs import Device, Job, ModelSpec
from ...processors.bes3.features import PARTICLE_FEATURES
from ...processors.jagged import Vector
from ...workflow.events import Part
from ...workflow.stages import Run
from ...workflow.trained import MODELS, Course, member_courses, train_all
from .candidates import CLASSES, Candidates
from .settings import Settings

CLASS_NAMES = tuple(each.name.lower() for each in CLASSES)
_CHECKPOINTS = "checkpoints"
_HEAVIEST = 5
"""In training, an event weighs at most this many times the mean of its class."""


def ensemble_name(iteration: int) -> str:
    """Return the name of the transformers after this many reweightings."""
    return f"part{iteration}"


def balanced_weights(candidates: Candidates) -> Vector:
    """Return weights of mean one that give each class a third of each part."""
    weight = np.zeros(len(candidates))
    for part in (Part.TRAIN, Part.VALIDATION):
        in_part = candidates.part == part
        for source in CLASSES:
            own = in_part & (candidates.source == source)
            if own.any():
                size = np.abs(candidates.weight[own])
                size = np.minimum(size, _HEAVIEST * size.mean())
                weight[own] = size / size.sum() * in_part.sum() / len(CLASSES)
    return weight


def course(stage: Run[Settings], spec: ModelSpec, view: str, weight: Vector) -> Course:
    """Return the training of one model on a view of the candidates, with these weights."""
    files = [each for each in _files(stage, view) if each[1] != Part.TEST]
    paths = {part: tuple(path for path, own, _ in files if own == part) for part in Part}
    weights = {path: weight[rows] for path, _, rows in files}
    shards = Shards(paths[Part.TRAIN], paths[Part.VALIDATION], weights)
    shards.check(spec)
    settings = stage.settings
    job = Job(spec, settings.training, settings.seed, settings.device)
    return Course(job, shards, cost=1 if spec.kind == "transformer" else 0.3)


def transformer_courses(stage: Run[Settings], iteration: int, weight: Vector) -> dict[str, Course]:
    """Return the training of each member of an iteration's ensemble."""
    network = stage.settings.network
    spec = ModelSpec(
        kind="transformer",
        task="classes",
        classes=CLASS_NAMES,
        features=PARTICLE_FEATURES,
        sizes=network.sizes,
    )
    one = course(stage, spec, "event", weight)
    return member_courses(ensemble_name(iteration), one, network.members)


def train(stage: Run[Settings], courses: Mapping[str, Course]) -> None:
    """Train side by side, with checkpoints from which an interrupted stage goes on."""
    (stage.folder / _CHECKPOINTS).mkdir(exist_ok=True)
    train_all(stage, courses, stage.folder / _CHECKPOINTS)


def remove_checkpoints(stage: Run[Settings]) -> None:
    """Remove what only an unfinished stage needs."""
    shutil.rmtree(stage.folder / _CHECKPOINTS, ignore_errors=True)


def member_scores(
    ensemble: Ensemble, inputs: Inputs, executor: Executor | None, device: Device
) -> Vector:
    """Return the scores by member, candidate and class, at the precision that the cuts act on."""
    return ensemble.member_scores(inputs, executor, device).astype(np.float32)


def score(stage: Run[Settings], name: str, ensemble: Ensemble, view: str = "event") -> None:
    """Write each member's three scores for all candidates."""
    files, stored = list(_files(stage, view)), stage.folder / f"{name}.npy"
    shape = (len(ensemble.members), files[-1][2].stop, len(CLASSES))
    layout = open_memmap(stored, "w+", np.float32, shape)
    with stored.open("r+b") as file:  # Through the map, a full disk would be a bus error.
        for path, _, rows in files:
            scores = member_scores(
                ensemble, Examples.load(path), stage.pool.executor, stage.settings.device
            )
            for member, own in enumerate(scores):
                file.seek(layout.offset + int(np.dot((member, rows.start, 0), layout.strides)))
                file.write(own.tobytes())


def score_transformers(stage: Run[Settings], iteration: int) -> None:
    """Write the scores of the ensemble that this stage has just trained."""
    name = ensemble_name(iteration)
    score(stage, name, Ensemble.load(stage.public / MODELS, name, stage.settings.network.members))


def load_scores(stage: Run[Settings], name: str) -> Vector:
    """Return the scores by member, candidate and class, from this stage or an earlier one."""
    paths = (folder / f"{name}.npy" for folder in (stage.folder, *stage.inputs.values()))
    return np.asarray(np.load(next(path for path in paths if path.exists())))


def _files(stage: Run[Settings], view: str) -> Iterator[tuple[Path, int, slice]]:
    """Yield each file of inputs with its part and its rows of the table."""
    start = 0
    for index, file in enumerate(stage.load("gather")):
        path = stage.inputs["gather"] / f"{view}-{index}.safetensors"
        yield path, file["part"], slice(start, start + file["size"])
        start += file["size"]
