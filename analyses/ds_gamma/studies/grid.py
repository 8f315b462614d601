"""The paper's grid search. Validation events rank the points, and only the winner is tested."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....models.errors import TrainingError
from ....processors.jagged import Vector
from ....stats.jackknife import GROUPS, Sums, jackknife
from ....stats.roc import Estimate
from ....workflow.events import Part
from ....workflow.stages import Run
from .. import paper
from ..events import read_shards
from ..learning import train_taggers
from ..scoring import ScoredJets, headline, score_labelled
from ..settings import Settings
from .grid_points import Point, grid_points
from .variations import score_tests


def run(stage: Run[Settings]) -> None:
    """Save the ranking, and the winner's figures on test events."""
    settings, choices = stage.settings, grid_points(stage.settings)
    points = {f"point-{index}": point for index, point in enumerate(choices)}
    taggers = {name: point.tagger(settings) for name, point in points.items()}
    try:
        # What a stage in the scratch folder publishes goes when that folder does.
        models = train_taggers(replace(stage, folder=stage.scratch), taggers, read_shards(stage))
    except TrainingError as error:
        raise TrainingError(f"A point of [grid] cannot be trained. {error}") from None
    validation = score_labelled(stage, models, read_shards(stage), part=Part.VALIDATION)
    ranking = rank(validation)
    winner = next(iter(ranking))
    tests = score_tests(stage, {winner: models[winner]}, read_shards(stage))
    stage.save(
        {
            "epochs": settings.training.epochs,
            "validation_jets": validation.counted(),
            "ranking": [
                _describe(points[name], settings) | {"choice_of": choices[points[name]]} | figures
                for name, figures in ranking.items()
            ],
            "test": headline(tests.roc(winner)),
            "paper": paper.TAGGERS[points[winner].network] if settings.signal.is_papers else None,
        }
    )


def rank(jets: ScoredJets) -> dict[str, dict[str, Estimate]]:
    """Return each tagger's AUC and its distance behind the best, from the best down.

    All see the same jets, so the distance has a much smaller error than the AUC.
    """
    if missing := jets.missing():
        raise TrainingError(f"There are no {missing[0]} jets to rank [grid] on: give more events.")

    def aucs(sums: Sums) -> Vector:
        return np.array([jets.auc(scores, sums["group"]) for scores in jets.scores.values()])

    order = np.argsort(-aucs({"group": np.ones(GROUPS)}), kind="stable")

    def figures(sums: Sums) -> Vector:
        found = aucs(sums)
        return np.stack([found, found[order[0]] - found], axis=1)

    # Summing rows of the identity gives each group's weight in a replica.
    estimates = np.stack(jackknife(figures, {"group": np.eye(GROUPS)}), axis=-1).tolist()
    names = list(jets.scores)
    return {
        names[index]: {
            "auc": Estimate(*estimates[index][0]),
            "behind": Estimate(*estimates[index][1]),
        }
        for index in order
    }


def _describe(point: Point, settings: Settings) -> dict[str, Any]:
    own = {"network", *settings.grid.axes(point.network)}
    return {name: value if name in own else None for name, value in point._asdict().items()}
