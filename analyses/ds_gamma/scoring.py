"""Scores jets over the executor, and compares the classes of jets by those scores."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import awkward as ak
import numpy as np

from ...models.errors import TrainingError
from ...models.model import Model
from ...models.specs import Device
from ...processors.jagged import Vector
from ...processors.tasks import as_finished
from ...stats.roc import Estimate, Roc, Scored, area_under_curve
from ...workflow.events import Events, Part
from ...workflow.stages import Run
from .inputs import model_inputs
from .jets import ROC_CLASSES, JetClass, chosen_jets, classify
from .settings import Settings

Labeller = Callable[[Events, Settings], Vector]
"""Gives each jet of a shard a label, which is negative for the jets to leave out."""


@dataclass(frozen=True)
class ScoredJets:
    """Labelled jets without their constituents, and their scores by tagger."""

    rows: ak.Array
    label: Vector
    weight: Vector
    group: Vector
    scores: Mapping[str, Vector]

    def __getitem__(self, chosen: Vector | slice) -> "ScoredJets":
        scores = {name: each[chosen] for name, each in self.scores.items()}
        return ScoredJets(
            self.rows[chosen], self.label[chosen], self.weight[chosen], self.group[chosen], scores
        )

    def by_label(self, values: Vector, *labels: int) -> list[Scored]:
        """Return a value of each jet, as a sample for each of these labels."""
        masks = (self.label == each for each in labels)
        return [Scored(values[mask], self.weight[mask], self.group[mask]) for mask in masks]

    def missing(self) -> list[str]:
        """Return which of the classes of the ROC curve have no jet."""
        return [
            each.name.lower() for each in ROC_CLASSES if self.weight[self.label == each].sum() <= 0
        ]

    def counted(self, *classes: JetClass) -> dict[str, int]:
        """Return the number of jets in these classes, by default those of a ROC curve."""
        return {
            each.name.lower(): int(np.sum(self.label == each)) for each in classes or ROC_CLASSES
        }

    def auc(self, score: Vector, group_weight: Vector | None = None) -> float:
        """Return the area of the ROC curve alone, with any factor for each jackknife group."""
        factor = 1 if group_weight is None else group_weight[self.group]
        signal, *others = replace(self, weight=self.weight * factor).by_label(score, *ROC_CLASSES)
        return float(np.mean([area_under_curve(signal, each) for each in others]))

    def roc(self, tagger: str) -> Roc:
        """Return the curve of the signal against an equal mix of quark and gluon jets."""
        if missing := self.missing():
            raise TrainingError(f"There are no {missing[0]} jets to test on: give more events.")
        signal, *backgrounds = self.by_label(self.scores[tagger], *ROC_CLASSES)
        return Roc(signal, backgrounds)


def headline(roc: Roc) -> dict[str, Estimate]:
    """Return the figures by which the paper describes a tagger."""
    return {
        "auc": roc.auc(),
        "eff_at_100": roc.efficiency_at(100),
        "eff_at_1000": roc.efficiency_at(1000),
        "rejection_at_47": roc.rejection_at(0.47),
    }


def score_labelled(
    stage: Run[Settings],
    models: Mapping[str, Model],
    shards: Iterable[Events],
    *,
    part: Part = Part.TEST,
    labeller: Labeller = classify,
) -> ScoredJets:
    """Return the labelled jets of one part of the shards, with each model's scores."""
    pieces: list[tuple[ak.Array, Vector, Vector, Vector]] = []

    def jets_by_shard() -> Iterator[ak.Array]:
        for events in shards:
            event, label = events.owners("jets"), labeller(events, stage.settings)
            chosen = (label >= 0) & (events.part[event] == part)
            jets, event = chosen_jets(events, chosen), event[chosen]
            rows = ak.without_field(jets, "constituents")
            pieces.append((rows, label[chosen], events.unit_weight[event], events.group[event]))
            yield jets

    found = dict(score_jets(stage, models, jets_by_shard()))
    rows, *columns = zip(*pieces, strict=True)
    label, weight, group = map(np.concatenate, columns)
    scores = {name: np.concatenate([found[i, name] for i in range(len(rows))]) for name in models}
    return ScoredJets(ak.concatenate(rows), label, weight, group, scores)


def score_jets(
    stage: Run[Settings], models: Mapping[str, Model], batches: Iterable[ak.Array]
) -> Iterator[tuple[tuple[int, str], Vector]]:
    """Yield the scores of flat arrays of jets, under the array's number and the model's name."""
    tasks = (
        (index, name, model, jets)
        for index, jets in enumerate(batches)
        for name, model in models.items()
    )
    score = functools.partial(_score, stage.settings.device)
    for task, scores in as_finished(stage.pool.executor, score, tasks, stage.pool.in_flight):
        yield task[:2], scores


def _score(device: Device, task: tuple[int, str, Model, ak.Array]) -> Vector:
    *_, model, jets = task
    return model.score(model_inputs(jets, model.spec), device)
