"""Stage 3: measure the taggers on test events, against an equal mix of quark and gluon jets."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...models.errors import TrainingError
from ...models.examples import Inputs
from ...models.model import Model
from ...models.specs import Device
from ...processors.images import IMAGE_SHAPE
from ...processors.jagged import Vector
from ...processors.observables import OBSERVABLES
from ...processors.tasks import as_finished
from ...stats.roc import MIN_EFFECTIVE_EVENTS, Estimate, Roc, Scored, area_under_curve
from ...workflow.events import Part, shard_count
from ...workflow.progress import track
from ...workflow.stages import Run
from ...workflow.trained import load_model
from .events import read_shards
from .jets import TAGGERS, JetClass, classify, model_inputs
from .settings import Settings

_CLASSES = (JetClass.SIGNAL, JetClass.QUARK, JetClass.GLUON, JetClass.SINGLET)
_RANKED = ("dnn", "bdt")
_JETS_FOR_RANKING = 30_000
_SCORE_EDGES = np.linspace(0, 1, 41)
_ROC_EFFICIENCIES = np.linspace(0.01, 1, 100)


@dataclass(frozen=True)
class _TestJets:
    label: Vector
    weight: Vector
    group: Vector
    features: Vector

    def scored(self, score: Vector, *classes: JetClass) -> list[Scored]:
        masks = (self.label == each for each in classes)
        return [Scored(score[mask], self.weight[mask], self.group[mask]) for mask in masks]

    def first(self, count: int) -> "_TestJets":
        return _TestJets(*(column[:count] for column in vars(self).values()))


def run(stage: Run[Settings]) -> None:
    """Save Table 3, the ROC curves, and the distributions of inputs and scores."""
    models = {name: load_model(stage, name) for name in TAGGERS}
    jets, scores, images = _score_test_jets(stage, models)
    for each in _CLASSES[:3]:
        if jets.weight[jets.label == each].sum() <= 0:
            raise TrainingError(f"The test set has no {each.name.lower()} jets: give more events.")
    rank = functools.partial(_importance, jets.first(_JETS_FOR_RANKING), stage.settings.device)
    importance = {name: stage.pool.executor.submit(rank, models[name]) for name in _RANKED}
    stage.save(
        {
            "test_jets": {each.name.lower(): int(np.sum(jets.label == each)) for each in _CLASSES},
            "taggers": {name: _performance(jets, scores[name]) for name in TAGGERS},
            "inputs": dict(
                zip(OBSERVABLES, (_input(jets, x) for x in jets.features.T), strict=True)
            ),
            "images": {each.name.lower(): images[each].tolist() for each in _CLASSES[:3]},
            "importance": {name: future.result() for name, future in importance.items()},
        }
    )


def _score_test_jets(
    stage: Run[Settings], models: Mapping[str, Model]
) -> tuple[_TestJets, dict[str, Vector], Vector]:
    """Return the test jets, their scores by tagger, and the mean image of each class."""
    pieces: list[_TestJets] = []
    images = np.zeros((len(_CLASSES), np.prod(IMAGE_SHAPE)))

    def tasks() -> Iterator[tuple[int, str, Model, Inputs]]:
        for index, events in enumerate(read_shards(stage)):
            event, label = events.owners("jets"), classify(events, stage.settings.processes)
            chosen = (label != JetClass.UNLABELLED) & (events.part[event] == Part.TEST)
            inputs, event = model_inputs(events, chosen), event[chosen]
            jets = _TestJets(
                label[chosen], events.unit_weight[event], events.group[event], inputs.features
            )
            pieces.append(jets)
            jet = np.repeat(np.arange(len(inputs)), np.diff(inputs.image_starts))
            np.add.at(
                images,
                (jets.label[jet], inputs.image_cells),
                jets.weight[jet] * inputs.image_values,
            )
            yield from ((index, name, model, inputs) for name, model in models.items())

    parts = {}
    score = functools.partial(_score, stage.settings.device)
    with track("scoring test jets", shard_count(stage) * len(models)) as advance:
        for task, result in as_finished(stage.pool.executor, score, tasks(), stage.pool.in_flight):
            parts[task[:2]] = result
            advance(1)
    jets = _TestJets(
        *map(np.concatenate, zip(*(vars(each).values() for each in pieces), strict=True))
    )
    scores = {name: np.concatenate([parts[i, name] for i in range(len(pieces))]) for name in models}
    images /= np.maximum(np.bincount(jets.label, jets.weight, len(_CLASSES)), 1)[:, None]
    return jets, scores, images.reshape(-1, *IMAGE_SHAPE)


def _score(device: Device, task: tuple[int, str, Model, Inputs]) -> Vector:
    return task[2].score(task[3], device)


def _performance(jets: _TestJets, score: Vector) -> dict[str, Any]:
    signal, quarks, gluons, singlets = jets.scored(score, *_CLASSES)
    mixed = Roc(signal, [quarks, gluons])
    figures: dict[str, Estimate] = {
        "auc": mixed.auc(),
        "auc_gluon": Roc(signal, [gluons]).auc(),
        "auc_quark": Roc(signal, [quarks]).auc(),
        "eff_at_100": mixed.efficiency_at(100),
        "eff_at_1000": mixed.efficiency_at(1000),
        "rejection_at_47": mixed.rejection_at(0.47),
    }
    if singlets.weight.sum() > 0:
        figures["auc_singlet"] = Roc(signal, [singlets]).auc()
    cuts = np.searchsorted(np.maximum.accumulate(mixed.signal), _ROC_EFFICIENCIES)
    cuts = np.minimum(cuts, len(mixed.signal) - 1)
    cuts = cuts[mixed.effective_events[cuts] >= MIN_EFFECTIVE_EVENTS]
    return {
        "figures": figures,
        "roc": {
            "efficiency": mixed.signal[cuts].tolist(),
            "rejection": (1 / mixed.background[cuts]).tolist(),
        },
        "scores": _shapes(jets, score, _SCORE_EDGES),
    }


def _input(jets: _TestJets, values: Vector) -> dict[str, list[float]]:
    top = float(np.quantile(values, 0.99)) or 1.0
    whole = np.array_equal(values, np.round(values))
    return _shapes(jets, values, np.arange(-0.5, top + 1) if whole else np.linspace(0, top, 31))


def _shapes(jets: _TestJets, values: Vector, edges: Vector) -> dict[str, list[float]]:
    """Return the edges and each class's share in every bin; the last bin takes the overflow."""
    shapes = {"edges": edges.tolist()}
    for kind, sample in zip(
        _CLASSES, jets.scored(np.minimum(values, edges[-1]), *_CLASSES), strict=True
    ):
        if len(sample.score):
            shares = np.histogram(sample.score, edges, weights=sample.weight / sample.weight.sum())
            shapes[kind.name.lower()] = shares[0].tolist()
    return shapes


def _importance(jets: _TestJets, device: Device, model: Model) -> dict[str, float]:
    """Return the AUC that is lost when each input in turn is shuffled among the jets."""

    def auc(features: Vector) -> float:
        score = model.score(Inputs.without_images(features), device)
        signal, *backgrounds = jets.scored(score, *_CLASSES[:3])
        return float(np.mean([area_under_curve(signal, each) for each in backgrounds]))

    baseline, losses = auc(jets.features), {}
    order = np.random.default_rng(0).permutation(len(jets.features))
    for column, name in enumerate(OBSERVABLES):
        shuffled = jets.features.copy()
        shuffled[:, column] = shuffled[order, column]
        losses[name] = baseline - auc(shuffled)
    return losses
