"""A model's folds: which one scores an event, and how they are stored."""

import atexit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import expit

from ....models.evaluation import Evaluator
from ....models.model import Model
from ....models.quantile_map import QuantileMap
from ....models.specs import Blueprint, ModelSpec
from ....processors.identity import split_position
from ....processors.jagged import Vector
from ....processors.tasks import write_atomically
from ..declaration.models import LEARNERS, Learner
from .inputs import Table
from .names import Point

_BLOCK = 20_000
"""The most events whose inputs are laid out at a time."""


def fold_of(identity: Vector, folds: int) -> Vector:
    """Return the fold of each event. The model of that number has never seen it."""
    return (split_position(identity) * folds).astype(np.int64)


def validation_fold(fold: int, folds: int) -> int:
    """Return the fold that stops the training of a fold's model, and calibrates it."""
    return (fold + 1) % folds


def member_name(name: str, learner: Learner, fold: int) -> str:
    """Return the name under which one fold's network or trees are stored."""
    return f"{name}-{learner}-{fold}"


class Description(BaseModel):
    """All of a trained model that is not in the files of its folds."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: Literal[1] = 1
    folds: int
    parameters: tuple[str, ...] = ()
    """The names of the signal's parameters, which are the last inputs."""
    points: tuple[Point, ...] = ((),)
    maps: dict[Learner, list[list[QuantileMap]]] = {}
    """With ``flat_in``, the background's quantiles of the logit by fold and point."""


@dataclass(frozen=True, eq=False)
class FoldedModel:
    """The trained networks and trees of all folds."""

    description: Description
    members: Mapping[Learner, Sequence[Model]]

    @classmethod
    def load(cls, name: str, description: Description, read: Callable[[str], Model]) -> Self:
        """Return a model, given the function that reads a stored member by its name."""
        folds = range(description.folds)
        members = {
            learner: [read(member_name(name, learner, fold)) for fold in folds]
            for learner in LEARNERS
        }
        return cls(description, members)

    def with_blueprint(self, blueprint: Blueprint) -> Self:
        """Return it with the user's module that its networks' weights belong to."""
        networks = [
            replace(network, spec=network.spec.model_copy(update={"blueprint": blueprint}))
            for network in self.members["network"]
        ]
        return replace(self, members={**self.members, "network": networks})

    @property
    def regresses(self) -> bool:
        """Whether it predicts a value, and no class."""
        return self.members["network"][0].spec.regresses

    def outputs(self, learner: Learner, fold: int, table: Table, point: Vector) -> Vector:
        """Return one fold's logits or values. ``point`` has each event's place among the points."""
        member = self.members[learner][fold]
        evaluate = _evaluator(member.spec, member.weights)
        parameters = np.array(self.description.points)
        blocks = np.array_split(np.arange(len(table)), len(table) // _BLOCK + 1)
        return np.concatenate(
            [evaluate(table.take(rows).inputs(parameters[point[rows]])) for rows in blocks]
        )

    def calibrated(
        self, learner: Learner, fold: int, outputs: Vector, point: Vector, protected: Vector | None
    ) -> Vector:
        """Return the scores for one fold's outputs.

        With ``flat_in``, a score is the share of the background that lies below the event.
        """
        if self.regresses:
            return outputs
        if protected is None:
            return np.asarray(expit(outputs))
        scores = np.empty(len(outputs))
        for place in np.unique(point):
            rows = point == place
            flatten = self.description.maps[learner][fold][place]
            scores[rows] = 1 - flatten(outputs[rows], protected[rows])
        return scores

    def scores(
        self,
        learner: Learner,
        identity: Vector,
        table: Table,
        point: Point,
        protected: Vector | None,
    ) -> Vector:
        """Return each event's score from the one fold that has not seen it."""
        folds, scores = fold_of(identity, self.description.folds), np.empty(len(table))
        for fold in np.unique(folds).tolist():
            rows = np.flatnonzero(folds == fold)
            places = np.full(len(rows), self.description.points.index(point))
            outputs = self.outputs(learner, fold, table.take(rows), places)
            at = None if protected is None else protected[rows]
            scores[rows] = self.calibrated(learner, fold, outputs, places, at)
        # A score of exactly 1 would fall out of a histogram that ends there.
        return scores if self.regresses else np.minimum(scores, np.nextafter(1, 0))


def description_file(name: str) -> str:
    """Return the name of the file that lies beside those of a model's folds."""
    return f"{name}.folds.json"


def save_description(folder: Path, name: str, description: Description) -> None:
    """Write the file that makes the stored folds a model."""
    write_atomically(folder / description_file(name), description.model_dump_json())


@lru_cache(maxsize=256)
def _evaluator(spec: ModelSpec, weights: bytes) -> Evaluator:
    """Load each member once in a process, however often its bytes arrive."""
    return Evaluator(Model(spec, weights, [], []))


atexit.register(_evaluator.cache_clear)  # XGBoost's models complain if they outlive its library.
