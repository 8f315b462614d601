"""Stage 7: each selection's efficiency, rejection, expected limit and sculpting, on test events."""

from dataclasses import asdict
from functools import partial
from math import hypot
from typing import Any

import numpy as np

from ...models.sculpting import sculpting
from ...processors.jagged import Vector
from ...stats.bayes import bayesian_limit
from ...stats.errors import StatsError
from ...stats.jackknife import GROUPS
from ...stats.roc import MIN_EFFECTIVE_EVENTS, Roc, Scored, poisson_bound
from ...stats.shapes import Range
from ...workflow.events import Part
from ...workflow.stages import Run
from .candidates import BACKGROUNDS, CLASSES, Candidates, Source
from .channels import Normalisation, signal_fit
from .learning import ensemble_name, load_scores
from .selections import default_selection, load_selections
from .settings import Settings
from .spectra import Spectrum

_SHAPE_BINS = 10
_CURVE_POINTS = 150


def run(stage: Run[Settings]) -> None:
    """Save the figures of all selections, and what the background is made of."""
    candidates, passed, tags = Candidates.load(stage), load_selections(stage), stage.load("tags")
    span, level = stage.settings.reconstruction.signal.umiss, stage.settings.limit.level
    used = (candidates.part == Part.TEST) & np.isin(candidates.source, CLASSES)
    tested, names = candidates[used], list(stage.load("choose"))
    for source in (each for each in CLASSES if not tested.of(each).events > 0):
        raise StatsError(
            f"No test event is of the class {source.name.lower()}. Raise split.test, or give more "
            "events."
        )
    tuning = candidates.part == Part.VALIDATION
    at_floor = {name: _is_at_floor(candidates[tuning & passed[name]]) for name in names}
    passed = {name: each[..., used] for name, each in passed.items()}
    limit_of = partial(_expected_limit, tags, span, level)
    limits = stage.pool.executor.map(limit_of, [tested[passed[name]] for name in names])
    selections = {
        name: _performance(tested, passed[name], passed[f"{name}.third"])
        | limit
        | {"sculpting": _sculpting(tested, passed[name]), "at_floor": at_floor[name]}
        for name, limit in zip(names, limits, strict=True)
    }
    default = default_selection(stage.settings)
    models = {"part": ensemble_name(0), "bdt": "bdt", "tag_only": "tag_only"}
    scores = {name: load_scores(stage, each).mean(axis=0)[used] for name, each in models.items()}
    stage.save(
        {
            "selections": selections,
            "default": default,
            "shapes": _shapes(tested, {name: passed[name] for name in names}, span),
            "roc": {name: _roc(tested, each) for name, each in scores.items()},
            "before": _composition(tested, tags),
            "after": _composition(tested[passed[default]], tags),
            "examples": np.bincount(candidates.of(*CLASSES).part, minlength=len(Part)).tolist(),
        }
    )


def _is_at_floor(kept: Candidates) -> bool:
    """Return whether the simulation's size, and not Punzi's figure, may have ended the scan."""
    return min(kept.of(each).effective_events for each in BACKGROUNDS) < 1.5 * MIN_EFFECTIVE_EVENTS


def _performance(tested: Candidates, best: Vector, at_third: Vector) -> dict[str, Any]:
    figures: dict[str, Any] = {"background": tested[best].of(*BACKGROUNDS).events}
    for suffix, passed in (("", best), ("_at_third", at_third)):
        signal = tested[passed].of(Source.SIGNAL)
        efficiency = signal.events / tested.of(Source.SIGNAL).events
        rejection, error = _rejection(tested.of(*BACKGROUNDS), tested[passed].of(*BACKGROUNDS))
        figures |= {
            f"efficiency{suffix}": efficiency,
            f"efficiency{suffix}_error": efficiency
            * signal.relative_error
            * (1 - efficiency) ** 0.5,
            f"rejection{suffix}": rejection,
            f"rejection{suffix}_error": error,
        }
    return figures


def _rejection(before: Candidates, after: Candidates) -> tuple[float, float | None]:
    """Return the inverse efficiency and its error, or a 95% lower bound and no error."""
    if after.effective_events >= MIN_EFFECTIVE_EVENTS:
        rejection = before.events / after.events
        return rejection, rejection * after.relative_error * np.sqrt(max(1 - 1 / rejection, 0))
    weight = max(each.events / each.effective_events for each in (before, after) if each.events > 0)
    return max(before.events / float(poisson_bound(after.events, weight)), 1), None


def _expected_limit(tags: Any, span: Range, level: float, kept: Candidates) -> dict[str, Any]:
    """Return the Bayesian limit of the expected background, with the data's statistics alone."""
    try:
        fit = signal_fit(kept, span)
        data = fit.expected_data()
        events = bayesian_limit([fit.profile(data, widened=False)], level=level).observed
    except StatsError as problem:
        return {"expected_limit": None, "expected_limit_error": None, "unavailable": str(problem)}
    limit = events * Normalisation(tags, kept.of(Source.SIGNAL)).per_event
    # The limit goes as the root of the background, over the efficiency.
    error = hypot(kept.of(*BACKGROUNDS).relative_error / 2, kept.of(Source.SIGNAL).relative_error)
    return {"expected_limit": limit, "expected_limit_error": limit * error}


def _sculpting(tested: Candidates, passed: Vector) -> dict[str, Any]:
    found = {}
    for source in BACKGROUNDS:
        own = tested.source == source
        change = sculpting(tested.umiss[own], tested.weight[own], passed[own], bins=_SHAPE_BINS)
        found[source.name.lower()] = change and asdict(change)
    return found


def _shapes(tested: Candidates, passed: dict[str, Vector], span: Range) -> dict[str, Any]:
    chosen = {"before": tested} | {name: tested[each] for name, each in passed.items()}
    return {
        source.name.lower(): {
            name: Spectrum.of(each.of(source), "umiss", span).histogram(span, _SHAPE_BINS)
            for name, each in chosen.items()
        }
        for source in BACKGROUNDS
    }


def _roc(tested: Candidates, scores: Vector) -> dict[str, Any]:
    """Return the AUC of the signal's score, and its curve as far as enough background passes."""
    group = np.arange(len(tested)) % GROUPS  # The candidates are in the order of their identity.
    logit = np.log(np.maximum(scores[:, 0], 1e-30) / np.maximum(scores[:, 1:].sum(axis=1), 1e-30))
    signal, background = (
        Scored(logit[own].round(2), tested.weight[own], group[own])
        for own in (tested.source == Source.SIGNAL, tested.source != Source.SIGNAL)
    )
    roc = Roc(signal, [background])
    shown = np.flatnonzero(roc.effective_events >= MIN_EFFECTIVE_EVENTS)
    shown = shown[:: max(len(shown) // _CURVE_POINTS, 1)]
    auc = roc.auc()
    curve = {"efficiency": roc.signal[shown], "rejection": 1 / roc.background[shown]}
    return {"auc": auc.value, "auc_error": auc.error} | {k: v.tolist() for k, v in curve.items()}


def _composition(tested: Candidates, tags: Any) -> dict[str, Any]:
    backgrounds = tested.of(*BACKGROUNDS)
    signal = Normalisation(tags, tested.of(Source.SIGNAL))
    return {
        "double_efficiency": signal.double_efficiency.tolist(),
        "per_tag": 1 / (signal.per_event * sum(tags["yields"])),
        "heaviest": float(backgrounds.weight.max(initial=0)),
        "backgrounds": {
            name: [own.events, own.events * own.relative_error]
            for name, own in backgrounds.by_origin().items()
        },
    }
