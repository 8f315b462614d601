"""The last stage: results.json, the histograms, the figures and the page."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...stats.likelihood import Likelihood
from ...workflow import fit_figures
from ...workflow.figures import Drawing, plain, write_figures
from ...workflow.fit_report import report_fit
from ...workflow.histogram_files import Bins, write_histograms
from ...workflow.page import Page
from ...workflow.report import dataset_results, write_report
from ...workflow.stages import Run
from ...workflow.wording import root_key
from . import fit_section, limit_figures, sections, tagger_figures
from .settings import Settings
from .studies.sections import REPORTS
from .taggers import NAMES, load_taggers


def run(stage: Run[Settings]) -> None:
    """Write everything that a reader looks at."""
    evaluation, limit = stage.load("evaluate"), stage.load("limit")
    evaluation["histograms"] = dict(_named_histograms(stage.settings, evaluation["histograms"]))
    results = _results(stage, evaluation, limit)
    drawings = _drawings(stage, evaluation, limit) | _study_drawings(results["studies"])
    drawings |= fit_section.drawings(stage.settings, stage.load("fit"))
    pictures = write_figures(stage.pool, drawings, stage.public / "figures")
    summary = [
        *fit_section.summary(stage.settings, results["limit"]),
        *sections.summary(stage.settings, results),
    ]
    body = [
        fit_section.section(results["limit"], pictures),
        sections.taggers(stage.settings, results, pictures),
        *(REPORTS[name].section(saved, pictures) for name, saved in results["studies"].items()),
        sections.inputs(stage.settings, pictures),
        sections.selection(stage.settings, results),
    ]
    if "cls" in limit:
        data = "Expected data" if limit["cls"]["observed"] is None else "Data"
        likelihood = Likelihood(limit["workspace"])
        fit, results["fit"] = report_fit(stage.pool, likelihood, stage.public / "figures", data)
        body = [sections.limit(stage.settings, results, pictures), *body, fit]
    write_report(stage, Page(stage.settings.signal.title, summary, body), results)
    write_histograms(stage.public, _histograms(evaluation, limit))


def _named_histograms(settings: Settings, histograms: Any) -> Iterator[tuple[str, Any]]:
    """Name each after its variable, with a number from the second use on."""
    uses: Counter[str] = Counter()
    for wanted, shapes in zip(settings.histograms, histograms, strict=True):
        name = wanted.variable
        uses[name] += 1
        yield (name if uses[name] == 1 else f"{name}_{uses[name]}"), shapes


def _flat(estimates: Any) -> dict[str, Any]:
    return {
        key + suffix: estimate[field]
        for key, estimate in estimates.items()
        for suffix, field in (("", "value"), ("_error", "error"))
    }


def _results(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Any]:
    if cls := limit.get("cls"):
        expected = limit["expected"]
        outcome = {
            "counting": expected["expected"][2],
            "counting_bands": expected["expected"],
            "counting_known_background": limit["chosen"]["expected_known_background"][0],
            "method": expected["method"],
            "toy_errors": expected.get("toy_errors"),
            "observed": cls["observed"],
            "with_data": None if cls["observed"] is None else cls | {"scan": None},
            **{key: limit[key] for key in ("goodness_of_fit", "observed_unavailable")},
            **{key: limit[key] for key in ("sidebands", "chosen", "paper_cut", "checks")},
        }
    else:
        outcome = {"counting": None, "unavailable": limit["unavailable"]}
    return {
        "decay": stage.settings.signal.title,
        "quantity": stage.settings.signal.quantity,
        "datasets": dataset_results(stage),
        "test_jets": evaluation["test_jets"],
        "taggers": {name: _flat(each["figures"]) for name, each in evaluation["taggers"].items()},
        "by_pt": [
            each | {"taggers": {name: _flat(own) for name, own in each["taggers"].items()}}
            for each in evaluation["by_pt"]
        ],
        "importance": evaluation["importance"],
        "limit": outcome | fit_section.results(stage.load("fit"), outcome["counting"]),
        "cutflow": limit["cutflow"],
        "studies": {name: stage.load(name) for name in REPORTS if name in stage.inputs},
    }


def _drawings(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Drawing]:
    signal, models = stage.settings.signal, load_taggers(stage)
    taggers = {name: evaluation["taggers"][name] for name in NAMES if name in models}
    losses = {
        name: tagger_figures.Losses(
            models[name].spec.kind == "bdt", models[name].train_loss, models[name].validation_loss
        )
        for name in taggers
    }
    drawings: dict[str, Drawing] = {
        "inputs": partial(tagger_figures.distributions, evaluation["inputs"], signal),
        "images": partial(tagger_figures.mean_images, evaluation["images"], signal),
        "scores": partial(tagger_figures.scores, taggers, signal),
        "learning": partial(tagger_figures.learning_curves, losses),
        "roc": partial(tagger_figures.roc_curves, taggers, signal),
        "importance": partial(tagger_figures.importance, evaluation["importance"]),
    }
    if bins := evaluation["by_pt"]:
        drawings["by_pt"] = partial(tagger_figures.by_pt, bins)
    if histograms := evaluation["histograms"]:
        drawings["histograms"] = partial(tagger_figures.distributions, histograms, signal)
    if "cls" in limit:
        drawings["mass"] = partial(limit_figures.mass, limit["mass"], stage.settings.limit, signal)
        drawings["cls"] = partial(fit_figures.cls_scan, limit["cls"], plain(signal.quantity))
    return drawings


def _study_drawings(studies: dict[str, Any]) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = {}
    for name, saved in studies.items():
        if hasattr(REPORTS[name], "drawings"):
            drawings |= REPORTS[name].drawings(saved)
    return drawings


def _histograms(evaluation: Any, limit: Any) -> dict[str, tuple[Bins, Any]]:
    folders = {
        f"{group}/{name}": shapes
        for group in ("inputs", "histograms")
        for name, shapes in evaluation[group].items()
    }
    folders |= {f"scores/{name}": each["scores"] for name, each in evaluation["taggers"].items()}
    if mass := limit.get("mass"):
        folders["mass"] = mass | {"variances": {"signal": mass["variances"]["signal"]}}
        folders["mass/backgrounds"] = {
            **mass["backgrounds"],
            "edges": mass["edges"],
            "variances": mass["variances"]["backgrounds"],
        }
    return {
        f"{folder}/{root_key(name)}": (Bins(shapes[name], variance), shapes["edges"])
        for folder, shapes in folders.items()
        for name, variance in sorted(shapes["variances"].items())
    }
