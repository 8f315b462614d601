"""Stage 6: results.json, the histograms, the figures and the page."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import uproot

from ...stats.likelihood import Likelihood
from ...workflow import fit_figures
from ...workflow.figures import Drawing, write_figures
from ...workflow.fit_report import report_fit
from ...workflow.page import Page
from ...workflow.report import dataset_results, write_report
from ...workflow.stages import Run
from ...workflow.trained import load_model
from . import limit_figures, sections, tagger_figures
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Write everything that a reader looks at."""
    evaluation, limit = stage.load("evaluate"), stage.load("limit")
    results = _results(stage, evaluation, limit)
    pictures = write_figures(
        stage.pool, _drawings(stage, evaluation, limit), stage.public / "figures"
    )
    summary = sections.summary(stage.settings, results)
    body = [
        sections.taggers(stage.settings, results, pictures),
        sections.inputs(pictures),
        sections.selection(stage.settings, results),
    ]
    if "cls" in limit:
        data = "Expected data" if limit["cls"]["observed"] is None else "Data"
        likelihood = Likelihood(limit["workspace"])
        fit, results["fit"] = report_fit(stage.pool, likelihood, stage.public / "figures", data)
        body = [sections.limit(stage.settings, results, pictures), *body, fit]
    write_report(stage, Page("W → Ds γ", summary, body), results)
    _write_histograms(stage.public / "histograms.root", evaluation, limit)


def _results(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Any]:
    taggers = {
        name: {
            key + suffix: estimate[field]
            for key, estimate in tagger["figures"].items()
            for suffix, field in (("", "value"), ("_error", "error"))
        }
        for name, tagger in evaluation["taggers"].items()
    }
    if cls := limit.get("cls"):
        expected = limit["expected"]
        outcome = {
            "counting": expected["expected"][2],
            "counting_bands": expected["expected"],
            "method": expected["method"],
            "toy_errors": expected.get("toy_errors"),
            "observed": cls["observed"],
            "with_data": None if cls["observed"] is None else cls | {"scan": None},
            **{key: limit[key] for key in ("sidebands", "chosen", "paper_cut", "checks")},
        }
    else:
        outcome = {"counting": None, "unavailable": limit["unavailable"]}
    return {
        "datasets": dataset_results(stage),
        "test_jets": evaluation["test_jets"],
        "taggers": taggers,
        "importance": evaluation["importance"],
        "limit": outcome,
        "cutflow": limit["cutflow"],
    }


def _drawings(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Drawing]:
    models = {name: load_model(stage, name) for name in tagger_figures.TAGGER_NAMES}
    losses = {name: (model.train_loss, model.validation_loss) for name, model in models.items()}
    drawings: dict[str, Drawing] = {
        "inputs": partial(tagger_figures.inputs, evaluation["inputs"]),
        "images": partial(tagger_figures.mean_images, evaluation["images"]),
        "scores": partial(tagger_figures.scores, evaluation["taggers"]),
        "learning": partial(tagger_figures.learning_curves, losses),
        "roc": partial(tagger_figures.roc_curves, evaluation["taggers"]),
        "importance": partial(tagger_figures.importance, evaluation["importance"]),
    }
    if "cls" in limit:
        drawings["mass"] = partial(limit_figures.mass, limit["mass"], stage.settings.limit)
        drawings["cls"] = partial(fit_figures.cls_scan, limit["cls"], r"B($W \to D_s\gamma$)")
    return drawings


def _write_histograms(path: Path, evaluation: Any, limit: Any) -> None:
    folders = {f"inputs/{name}": shapes for name, shapes in evaluation["inputs"].items()}
    folders |= {f"scores/{name}": each["scores"] for name, each in evaluation["taggers"].items()}
    if mass := limit.get("mass"):
        folders["mass"] = {"edges": mass["edges"], "signal": mass["signal"]}
        folders["mass/backgrounds"] = {**mass["backgrounds"], "edges": mass["edges"]}
    with uproot.recreate(path) as file:
        for folder, shapes in folders.items():
            for name in sorted(shapes.keys() - {"edges"}):
                file[f"{folder}/{name}"] = (np.array(shapes[name]), np.array(shapes["edges"]))
