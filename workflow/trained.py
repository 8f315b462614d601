"""Trains a stage's models side by side, and reads them back in later stages."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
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
    """Train a model on each worker, in this order, and publish each under its name."""
    from ..models.training import train  # noqa: PLC0415 - Reading a model needs no PyTorch.

    threads = max((course.job.training.threads for course in courses.values()), default=1)
    with (
        ThreadPoolExecutor(max(len(courses), 1)) as drivers,
        track("training", sum(course.cost for course in courses.values())) as advance,
        stage.pool.stoppable() as executor,
    ):

        def train_one(name: str) -> None:
            job, shards, cost = courses[name]
            model = train(
                job,
                shards,
                executor,
                checkpoint=checkpoints / f"{name}.checkpoint",
                advance=lambda fraction: advance(fraction * cost),
            )
            model.save(stage.public / MODELS, name)

        list(as_finished(drivers, train_one, courses, lambda: stage.pool.side_by_side(threads)))


def load_model(stage: Run[Any], name: str, trained_in: str = "train") -> Model:
    """Return a model of an earlier stage."""
    return Model.load(stage.inputs[trained_in] / PUBLIC / MODELS, name)


def load_ensemble(stage: Run[Any], name: str, members: int, trained_in: str = "train") -> Ensemble:
    """Return an ensemble of an earlier stage."""
    return Ensemble.load(stage.inputs[trained_in] / PUBLIC / MODELS, name, members)
