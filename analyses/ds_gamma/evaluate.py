"""Stage 4: measure the taggers on test events, against an equal mix of quark and gluon jets."""

import functools
from itertools import pairwise
from typing import Any

import awkward as ak
import numpy as np

from ...models.examples import Inputs
from ...models.model import Model
from ...models.specs import Device
from ...processors.images import IMAGE_SHAPE
from ...processors.jagged import Vector, counts, flat
from ...processors.jet_features import jet_variable
from ...stats.roc import MIN_EFFECTIVE_EVENTS, Roc
from ...workflow.stages import Run
from .events import read_shards
from .inputs import model_inputs
from .jets import ROC_CLASSES, JetClass
from .scoring import ScoredJets, headline, score_labelled
from .settings import Settings
from .taggers import NAMES, load_taggers

_CLASSES = (*ROC_CLASSES, JetClass.SINGLET)
_RANKED = ("dnn", "bdt")
_JETS_FOR_RANKING = 30_000
_SCORE_EDGES = np.linspace(0, 1, 41)
_ROC_EFFICIENCIES = np.linspace(0.01, 1, 100)
_PT_BINS = 5


def run(stage: Run[Settings]) -> None:
    """Save Table 3, the ROC curves, and the distributions of inputs and scores."""
    models = load_taggers(stage)
    jets = score_labelled(stage, models, read_shards(stage))
    taggers = {name: _performance(jets, name) for name in models}
    rank = functools.partial(_importance, jets[:_JETS_FOR_RANKING], stage.settings.device)
    importance = {name: stage.pool.executor.submit(rank, models[name]) for name in _RANKED}
    stage.save(
        {
            "test_jets": jets.counted(*_CLASSES),
            "taggers": taggers,
            "by_pt": _by_pt(jets, [name for name in NAMES if name in models]),
            "inputs": {name: _input(jets, name) for name in models["dnn"].spec.features},
            "histograms": [
                _shapes(jets, _values(jets, variable), np.linspace(low, high, bins + 1))
                for variable, bins, low, high in (
                    (each.variable, each.bins, each.min, each.max)
                    for each in stage.settings.histograms
                )
            ],
            "images": {
                each.name.lower(): _mean_image(jets[jets.label == each]) for each in ROC_CLASSES
            },
            "importance": {name: future.result() for name, future in importance.items()},
        }
    )


def _performance(jets: ScoredJets, tagger: str) -> dict[str, Any]:
    mixed, score = jets.roc(tagger), jets.scores[tagger]
    signal, *backgrounds = jets.by_label(score, *_CLASSES)
    by_class = {
        f"auc_{kind.name.lower()}": Roc(signal, [sample]).auc()
        for kind, sample in zip(_CLASSES[1:], backgrounds, strict=True)
        if sample.weight.sum() > 0
    }
    cuts = np.searchsorted(np.maximum.accumulate(mixed.signal), _ROC_EFFICIENCIES)
    cuts = np.minimum(cuts, len(mixed.signal) - 1)
    cuts = cuts[mixed.effective_events[cuts] >= MIN_EFFECTIVE_EVENTS]
    return {
        "figures": headline(mixed) | by_class,
        "roc": {
            "efficiency": mixed.signal[cuts].tolist(),
            "rejection": (1 / mixed.background[cuts]).tolist(),
        },
        "scores": _shapes(jets, score, _SCORE_EDGES),
    }


def _by_pt(jets: ScoredJets, taggers: list[str]) -> list[dict[str, Any]]:
    """Compare the taggers in bins of pT that hold about equal shares of the signal."""
    pt = _values(jets, "pt")
    edges = np.quantile(pt[jets.label == JetClass.SIGNAL], np.linspace(0, 0.98, _PT_BINS + 1))
    found = []
    for low, high in pairwise(np.unique(edges.round()).tolist()):
        inside = jets[(pt >= low) & (pt < high)]
        if not inside.missing():
            curves = {name: inside.roc(name) for name in taggers}
            figures = {
                name: {"auc": each.auc(), "eff_at_100": each.efficiency_at(100)}
                for name, each in curves.items()
            }
            found.append({"pt": [low, high], "taggers": figures})
    return found


def _values(jets: ScoredJets, variable: str) -> Vector:
    return np.asarray(ak.to_numpy(jet_variable(jets.rows, variable)))


def _input(jets: ScoredJets, variable: str) -> dict[str, Any]:
    values = _values(jets, variable)
    top = float(np.quantile(values, 0.99)) or 1.0
    whole = np.array_equal(values, np.round(values))
    return _shapes(jets, values, np.arange(-0.5, top + 1) if whole else np.linspace(0, top, 31))


def _shapes(jets: ScoredJets, values: Vector, edges: Vector) -> dict[str, Any]:
    """Return the edges and each class's share in every bin; the outer bins take the rest."""
    shapes: dict[str, Any] = {"edges": edges.tolist(), "variances": {}}
    clipped = np.clip(values.astype(np.float64), edges[0], edges[-1])
    for kind, sample in zip(_CLASSES, jets.by_label(clipped, *_CLASSES), strict=True):
        if len(sample.score):
            name, share = kind.name.lower(), sample.weight / sample.weight.sum()
            shapes[name], shapes["variances"][name] = (
                np.histogram(sample.score, edges, weights=share**power)[0].tolist()
                for power in (1, 2)
            )
    return shapes


def _mean_image(jets: ScoredJets) -> list[Any]:
    deposits = jets.rows["deposits"]
    share = np.repeat(jets.weight / jets.weight.sum(), counts(deposits))
    cells = np.bincount(
        flat(deposits["cell"]), share * flat(deposits["value"]), np.prod(IMAGE_SHAPE)
    )
    return list(cells.reshape(IMAGE_SHAPE).tolist())


def _importance(jets: ScoredJets, device: Device, model: Model) -> dict[str, float]:
    """Return the AUC that is lost when each input in turn is shuffled among the jets."""

    def auc(features: Vector) -> float:
        return jets.auc(model.score(Inputs.without_images(features), device))

    features = model_inputs(jets.rows, model.spec).features
    baseline, losses = auc(features), {}
    order = np.random.default_rng(0).permutation(len(features))
    for column, name in enumerate(model.spec.features):
        shuffled = features.copy()
        shuffled[:, column] = shuffled[order, column]
        losses[name] = baseline - auc(shuffled)
    return losses
