"""Measures a model on its own simulation, each event by the fold that never saw it."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .....models.errors import TrainingError
from .....models.protected import quantiles
from .....models.sculpting import Sculpting, sculpting
from .....processors.identity import Purpose, draw_group
from .....processors.jagged import Vector
from .....processors.tasks import as_finished
from .....stats.jackknife import GROUPS
from .....stats.roc import Estimate, Roc, Scored
from ....progress import track
from ....stages import Run
from ...declaration.models import LEARNERS
from ...stages import declaration_of
from ..folds import fold_of
from ..inputs import label_of
from ..scorers import load_scorers
from ..training.classes import Classes
from ..training.jobs import is_quick, object_labels
from ..training.rows import Rows
from . import statistics
from .performance import Assessment, Curves, Flatness, Performance
from .scoring import FoldScores, Labelled, score_fold

_SIGNAL_EFFICIENCIES = (0.3, 0.5, 0.8)
_BACKGROUND_EFFICIENCIES = (0.5, 0.1, 0.01)
_BINS = 20


def assess(stage: Run[Any], name: str) -> Performance:
    """Return the performance of a trained model."""
    declared, model = declaration_of(stage).models[name], load_scorers(stage).models[name]
    classes = Classes.of(stage, name)
    rows = classes.sample()
    rows = rows.take(np.argsort(fold_of(rows.identity, declared.folds), kind="stable"))
    mixture, folds = classes.mixture(rows), fold_of(rows.identity, declared.folds)
    rows = replace(rows, weight=mixture.weights(rows))
    is_flat = declared.flat_in is not None
    whole = Labelled(0, rows, classes.is_signal(rows), mixture.points(rows), is_flat)
    items = (
        (learner, replace(whole.take(folds == fold), fold=fold))
        for learner, fold in product(LEARNERS, range(declared.folds))
    )
    pool, scored = stage.pool.for_job(is_small=is_quick(declared, len(rows))), {}
    with track(f"scoring {name}", len(LEARNERS) * declared.folds) as advance:
        task = partial(score_fold, model)
        for (learner, part), scores in as_finished(pool.executor, task, items, pool.in_flight):
            scored[learner, part.fold] = scores
            advance(1)
    judge = _Judge(classes, rows, draw_group(rows.identity, GROUPS, Purpose.JACKKNIFE))
    labels = [*map(label_of, declared.inputs), *object_labels(declared)]
    assessments = {}
    for learner in LEARNERS:
        by_fold = [scored[learner, fold] for fold in range(declared.folds)]
        scores = FoldScores(*map(np.concatenate, zip(*by_fold, strict=True)))
        assessment = judge.regression(scores) if model.regresses else judge.classification(scores)
        if is_flat:
            judge.add_sculpting(assessment, scores)
        assessment.ranking = _ranking(labels, np.array([fold.losses for fold in by_fold]))
        members = model.members[learner]
        assessment.curves.train_loss = [member.train_loss for member in members]
        assessment.curves.validation_loss = [member.validation_loss for member in members]
        assessments[learner] = assessment
    counts, is_signal = np.array(classes.stored.index.counts), classes.groups > 0
    return Performance(
        task="regression" if model.regresses else "classification",
        folds=declared.folds,
        events={"signal": counts[is_signal].sum(), "background": counts[~is_signal].sum()},
        network=assessments["network"],
        xgboost=assessments["xgboost"],
    )


def _ranking(labels: list[str], losses: Vector) -> dict[str, Estimate]:
    """Return the mean over the folds, with the error that their scatter shows."""
    means, errors = losses.mean(0), losses.std(0, ddof=1) / np.sqrt(len(losses))
    return {
        labels[place] + (f" ({place + 1})" if labels.count(labels[place]) > 1 else ""): Estimate(
            float(means[place]), float(errors[place])
        )
        for place in np.argsort(-means, kind="stable")
    }


@dataclass(frozen=True)
class _Judge:
    classes: Classes
    rows: Rows
    jackknife_group: Vector

    def classification(self, scores: FoldScores) -> Assessment:
        is_signal = self.classes.is_signal(self.rows)
        roc = self._roc(scores.test, is_signal)
        assessment = self._compared(
            scores.train,
            scores.test,
            {"signal": is_signal, "background": ~is_signal},
            np.linspace(0, 1, _BINS + 1),
        )
        assessment.auc, assessment.train_auc = roc.auc(), self._roc(scores.train, is_signal).auc()
        assessment.rejection = {share: roc.rejection_at(share) for share in _SIGNAL_EFFICIENCIES}
        assessment.curves.roc = statistics.roc_curve(roc)
        groups = self.classes.groups[self.rows.dataset]
        for group, label in list(enumerate(self.classes.labels))[1:]:
            is_parameterised = scores.by_point.shape[1] > 0
            at_point = (
                scores.by_point[:, self.classes.points[group]] if is_parameterised else scores.test
            )
            if self.rows.weight[groups == group].sum() > 0:
                assessment.auc_by_signal[label] = self._roc(at_point, groups == group).auc()
        return assessment

    def regression(self, scores: FoldScores) -> Assessment:
        train, test = scores.train - self.rows.target, scores.test - self.rows.target
        reach = float(quantiles(np.abs(test), np.abs(self.rows.weight), 0.99)) or 1
        everything = np.ones(len(test), bool)
        edges = np.linspace(-reach, reach, _BINS + 1)
        assessment = self._compared(train, test, {"residuals": everything}, edges)
        residuals = self._scored(test, everything)
        assessment.bias, assessment.resolution = statistics.bias_and_resolution(residuals)
        _, assessment.train_resolution = statistics.bias_and_resolution(
            replace(residuals, score=train)
        )
        curves = assessment.curves
        curves.bias, curves.resolution = statistics.profiles(self.rows.target, residuals)
        return assessment

    def add_sculpting(self, assessment: Assessment, scores: FoldScores) -> None:
        is_background = ~self.classes.is_signal(self.rows)
        protected, weight = self.rows.protected[is_background], self.rows.weight[is_background]
        for share in _BACKGROUND_EFFICIENCIES:
            cuts = [
                statistics.passing_share(values[is_background], weight, share)
                for values in (scores.test, scores.raw)
            ]
            flattened, raw = (_sculpting(protected, weight, passed) for passed in cuts)
            flatness = Flatness(background_efficiency=share, flattened=flattened, raw=raw)
            assessment.sculpting.append(flatness)
            if flattened and raw:
                curves = assessment.curves
                curves.efficiencies[share], curves.raw_efficiencies[share] = (
                    statistics.efficiencies(protected, weight, passed) for passed in cuts
                )

    def _compared(
        self, train: Vector, test: Vector, samples: dict[str, Vector], edges: Vector
    ) -> Assessment:
        """Return an assessment that so far has the overtraining check."""
        assessment = Assessment(curves=Curves(edges=edges.tolist()))
        for label, rows in samples.items():
            weight = self.rows.weight[rows]
            assessment.curves.train[label] = statistics.shape(train[rows], weight, edges)
            assessment.curves.test[label] = statistics.shape(test[rows], weight, edges)
            if check := statistics.overtraining(train[rows], self._scored(test, rows)):
                assessment.overtraining[label] = check
        return assessment

    def _roc(self, scores: Vector, is_signal: Vector) -> Roc:
        is_background = ~self.classes.is_signal(self.rows)
        return Roc(self._scored(scores, is_signal), [self._scored(scores, is_background)])

    def _scored(self, scores: Vector, rows: Vector) -> Scored:
        return Scored(scores[rows], self.rows.weight[rows], self.jackknife_group[rows])


def _sculpting(protected: Vector, weight: Vector, passed: Vector) -> Sculpting | None:
    try:
        return sculpting(protected, weight, passed)
    except TrainingError:  # Nearly all events have one value, which leaves a single bin.
        return None
