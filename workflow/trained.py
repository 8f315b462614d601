"""Trains a stage's models side by side, and reads them back in later stages."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..models.ensemble import Ensemble, member_jobs
from ..models.examples import Shards
from ..models.model import Model
from ..models.specs import Job
from ..processors.tasks import as_finished
from .progress import track
from .stages import PUBLIC, Run

MODELS = "models"


class Course(NamedTuple):
    """A model's job and examples, and its relative training time for the progress bar."""

    job: Job
    shards: Shards
    cost: float = 1


def member_courses(name: str, course: Course, members: int) -> dict[str, Course]:
    """Return the courses of an ensemble, whose members differ in their seed."""
    jobs = member_jobs(name, course.job, members)
    return {member: course._replace(job=job) for member, job in jobs.items()}


def train_all(stage: Run[Any], courses: Mapping[str, Course], checkpoints: Path) -> None:
    """Train a model or a stack on each worker, in this order, and publish each under its name."""
    from ..models.training import train_together  # noqa: PLC0415 - Reading needs no PyTorch.

    threads = max((course.job.training.threads for course in courses.values()), default=1)
    with (
        ThreadPoolExecutor(max(len(courses), 1)) as drivers,
        track("training", sum(course.cost for course in courses.values())) as advance,
        stage.pool.stoppable() as executor,
    ):

        def train_stack(names: tuple[str, ...]) -> None:
            _, shards, cost = courses[names[0]]
            models = train_together(
                [courses[name].job for name in names],
                shards,
                executor,
                checkpoint=checkpoints / f"{names[0]}-of-{len(names)}.checkpoint",
                advance=lambda fraction: advance(fraction * cost * len(names)),
            )
            for name, model in zip(names, models, strict=True):
                model.save(stage.public / MODELS, name)

        stacks = _stacks(courses, executor)
        list(as_finished(drivers, train_stack, stacks, lambda: stage.pool.side_by_side(threads)))


def _stacks(courses: Mapping[str, Course], executor: Executor) -> list[tuple[str, ...]]:
    """Return the names that train together: an ensemble's networks, if the workers use a GPU."""
    from ..models.devices import is_gpu  # noqa: PLC0415

    alike = defaultdict(list)
    for name, (job, shards, _) in courses.items():
        alike[name if job.spec.kind == "bdt" else (replace(job, seed=0), id(shards))].append(name)
    devices = {courses[names[0]].job.device for names in alike.values() if len(names) > 1}
    if devices and all(executor.submit(is_gpu, each).result() for each in devices):
        return [tuple(names) for names in alike.values()]
    return [(name,) for name in courses]


def load_model(stage: Run[Any], name: str, trained_in: str = "train") -> Model:
    """Return a model of an earlier stage."""
    return Model.load(stage.inputs[trained_in] / PUBLIC / MODELS, name)


def load_ensemble(stage: Run[Any], name: str, members: int, trained_in: str = "train") -> Ensemble:
    """Return an ensemble of an earlier stage."""
    return Ensemble.load(stage.inputs[trained_in] / PUBLIC / MODELS, name, members)
