"""A worker's share of the assessment: all scores of one fold's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .....processors.jagged import Vector
from .....stats.roc import Scored, area_under_curve
from ...declaration.models import Learner
from ..folds import FoldedModel, validation_fold
from ..inputs import Table
from ..training.rows import Rows

_RANKING_ROWS = 2_500
"""Of each class in a fold."""
_NEIGHBOURS = 10


@dataclass(frozen=True)
class Labelled:
    """The rows of a fold, with the weights that make classes and signal points equal."""

    fold: int
    rows: Rows
    is_signal: Vector
    point: Vector
    """Its place among a parameterised model's points."""
    is_flat: bool

    def take(self, chosen: Vector) -> "Labelled":
        """Return some of the rows."""
        rows, is_signal, point = self.rows.take(chosen), self.is_signal[chosen], self.point[chosen]
        return replace(self, rows=rows, is_signal=is_signal, point=point)


class FoldScores(NamedTuple):
    """What a learner gives for the rows of a fold."""

    test: Vector
    """From the model that has never seen them."""
    train: Vector
    """From one that was trained on them."""
    raw: Vector
    """The outputs behind ``test``."""
    by_point: Vector
    """Like ``test``, with a column for each point of a parameterised model."""
    losses: Vector
    """How much worse the model gets if each input in turn is shuffled."""


def score_fold(model: FoldedModel, item: tuple[Learner, Labelled]) -> FoldScores:
    """Return the scores of a fold's rows."""
    learner, part = item
    raw = model.outputs(learner, part.fold, part.rows.table, part.point)
    protected = part.rows.protected if part.is_flat else None
    # The next fold's model validates on the fold after that, so it was trained on these rows.
    trained = replace(part, fold=validation_fold(part.fold, model.description.folds))
    points = range(len(model.description.points) if model.description.parameters else 0)
    at_points = [replace(part, point=np.full(len(raw), point)) for point in points]
    by_point = np.array([_scores(model, learner, moved) for moved in at_points], np.float32)
    return FoldScores(
        test=model.calibrated(learner, part.fold, raw, part.point, protected),
        train=_scores(model, learner, trained),
        raw=raw,
        by_point=by_point.reshape(len(points), len(raw)).T,
        losses=_losses(model, learner, part),
    )


def _scores(model: FoldedModel, learner: Learner, part: Labelled) -> Vector:
    outputs = model.outputs(learner, part.fold, part.rows.table, part.point)
    protected = part.rows.protected if part.is_flat else None
    return model.calibrated(learner, part.fold, outputs, part.point, protected)


def _losses(model: FoldedModel, learner: Learner, part: Labelled) -> Vector:
    # The rows lie in the order of their identity, so the first are a random sample.
    by_class = (np.flatnonzero(part.is_signal == label) for label in (False, True))
    part = part.take(np.concatenate([rows[:_RANKING_ROWS] for rows in by_class]))
    weight, is_signal = np.abs(part.rows.weight), part.is_signal

    def badness(table: Table) -> float:
        scores = _scores(model, learner, replace(part, rows=replace(part.rows, table=table)))
        if model.regresses:
            return float(np.sqrt(np.average((scores - part.rows.target) ** 2, weights=weight)))
        samples = (
            Scored(scores[rows], weight[rows], rows[rows]) for rows in (is_signal, ~is_signal)
        )
        return -area_under_curve(*samples)

    intact = badness(part.rows.table)
    return np.array([badness(table) - intact for table in _shuffled(part)])


def _shuffled(part: Labelled) -> Iterator[Table]:
    """Yield the table with each column in turn from other rows, those of the objects last."""
    table, rng = part.rows.table, np.random.default_rng(0)
    donors = _like_background(part, rng) if part.is_flat else rng.permutation(len(table))
    for column in range(table.values.shape[1]):
        yield replace(table, values=_with_column_of(table.values, column, donors))
    donors = rng.permutation(len(table.objects))
    for column in range(table.objects.shape[1]):
        yield replace(table, objects=_with_column_of(table.objects, column, donors))


def _like_background(part: Labelled, rng: np.random.Generator) -> Vector:
    """Return for each row a random background event with nearly its protected value.

    An input that only follows that variable then loses nothing, as it adds nothing to a flat score.
    """
    protected, background = part.rows.protected, np.flatnonzero(~part.is_signal)
    background = background[np.argsort(protected[background], kind="stable")]
    low = np.maximum(np.searchsorted(protected[background], protected) - _NEIGHBOURS, 0)
    high = np.searchsorted(protected[background], protected, "right") + _NEIGHBOURS
    return np.asarray(background[rng.integers(low, np.minimum(high, len(background)))])


def _with_column_of(matrix: Vector, column: int, donors: Vector) -> Vector:
    mixed = matrix.copy()
    mixed[:, column] = matrix[donors, column]
    return mixed
