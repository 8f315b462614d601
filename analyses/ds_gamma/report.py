"""Stage 6: results.json, the histograms, the figures and the page."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import uproot

from ...stats.likelihood import Likelihood
from ...workflow import fit_figures
from ...workflow.figures import Drawing, write_figures
from ...workflow.fit_report import report_fit
from ...workflow.limit_results import METHODS
from ...workflow.page import Page, Picture, Section, render
from ...workflow.run_folder import REPORT, RESULTS, SUMMARY
from ...workflow.stages import Run
from ...workflow.wording import scientific
from . import limit_figures, paper, tables, tagger_figures
from .jets import load_tagger
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Write everything that a reader looks at."""
    evaluation, limit = stage.load("evaluate"), stage.load("limit")
    results = _results(stage, evaluation, limit)
    pictures = write_figures(
        stage.pool, _drawings(stage, evaluation, limit), stage.public / "figures"
    )
    summary = _summary(stage.settings, results)
    sections = []
    if "cls" in limit:
        data = "Data" if limit["cls"]["observed"] is not None else "Expected data"
        fit, results["fit"] = report_fit(
            stage.pool, Likelihood(limit["workspace"]), stage.public / "figures", data
        )
        sections += [_limit_section(stage.settings, results, pictures), fit]
    sections += [
        _tagger_section(results, pictures),
        _inputs_section(pictures),
        Section(
            "Selection",
            [_selection(stage.settings)],
            [tables.cutflow(results), tables.datasets(results)],
        ),
    ]
    texts = {
        RESULTS: json.dumps(results, indent=1),
        SUMMARY: "\n".join(summary),
        REPORT: render(Page("W → Ds γ", summary, sections)),
    }
    for name, text in texts.items():
        (stage.public / name).write_text(text, encoding="utf-8")
    _write_histograms(stage.public / "histograms.root", evaluation, limit)


def _results(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Any]:
    totals = stage.load("select")
    taggers = {
        name: {
            key + suffix: estimate[field]
            for key, estimate in tagger["figures"].items()
            for suffix, field in (("", "value"), ("_error", "error"))
        }
        for name, tagger in evaluation["taggers"].items()
    }
    if cls := limit.get("cls"):
        outcome = {
            "counting": cls["expected"][2],
            "counting_bands": cls["expected"],
            "observed": cls["observed"],
            "method": cls["method"],
            "toy_errors": cls.get("toy_errors"),
            "has_data": limit["has_data"],
            **{key: limit[key] for key in ("chosen", "paper_cut", "checks")},
        }
    else:
        outcome = {"counting": None, "unavailable": limit["unavailable"]}
    return {
        "datasets": {
            each.name: {"process": each.process, "xsec": each.xsec, **totals[each.name]}
            for each in stage.datasets
        },
        "test_jets": evaluation["test_jets"],
        "taggers": taggers,
        "importance": evaluation["importance"],
        "limit": outcome,
        "cutflow": limit["cutflow"],
    }


def _drawings(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Drawing]:
    models = {name: load_tagger(stage, name) for name in tagger_figures.TAGGER_NAMES}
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


def _summary(settings: Settings, results: Any) -> list[str]:
    tagger = (
        f"Combined network: AUC {tables.figure_text(results, 'combined', 'auc')} "
        f"(paper: {paper.TAGGERS['combined']['auc']}); "
        f"XGBoost: {tables.figure_text(results, 'bdt', 'auc')}."
    )
    limit = results["limit"]
    if limit["counting"] is None:
        return [f"No limit: {limit['unavailable']}", tagger]
    low, median, high = limit["counting_bands"][1:4]
    background, error = limit["chosen"]["background"]
    in_fit = (
        "The limits include both." if limit["has_data"] else "The limit includes only the latter."
    )
    lines = [
        f"Expected limit at 95% CL ({METHODS[limit['method']]}) for "
        f"{settings.limit.luminosity / 1000:g} fb⁻¹: "
        f"B(W → Ds γ) < {scientific(median)}, ±1σ from {scientific(low)} to {scientific(high)} "
        f"(paper: {scientific(paper.LIMIT)} for 1 fb⁻¹).",
        f"The simulated background has a statistical error of {error / background:.1%}, beside "
        f"the assumed uncertainty of {settings.limit.background_uncertainty:.1%}. {in_fit}",
    ]
    if limit["observed"] is not None:
        lines.insert(0, f"Observed limit at 95% CL: B(W → Ds γ) < {scientific(limit['observed'])}.")
    elif limit["has_data"]:
        lines.append("The data in the mass window are blinded; --unblind gives the observed limit.")
    return [*lines, tagger]


def _limit_section(settings: Settings, results: Any, pictures: Mapping[str, Path]) -> Section:
    limit = results["limit"]
    bands = ", ".join(map(scientific, limit["counting_bands"]))
    paragraphs = [
        f"A counting experiment using {METHODS[limit['method']]}, with uncertainties of "
        f"{settings.limit.signal_uncertainty:.1%} on the signal and "
        f"{settings.limit.background_uncertainty:.1%} on the background. Expected limits from −2σ "
        f"to +2σ: {bands}. The score cut is chosen on validation events; all yields come from "
        f"other events. The paper, “{paper.TITLE}”, lists no qg → qg among its backgrounds.",
        "Dijet events are weighted by the measured chances that one jet fakes the photon and that "
        "the other is tagged, and photon + jet events by the latter. The fake rate rests on "
        f"{limit['checks']['hard_fakes']} photons, and the tag rate on "
        f"{limit['chosen']['effective_tags']:.0f} effective tagged jets.",
    ]
    figures = [
        Picture("Tagged events. The dotted lines bound the window.", pictures["mass"]),
        Picture("CLs against the branching fraction; the limit is at 0.05.", pictures["cls"]),
    ]
    return Section("Limit", paragraphs, [tables.limits(results), tables.checks(results)], figures)


def _tagger_section(results: Any, pictures: Mapping[str, Path]) -> Section:
    jets = results["test_jets"]
    paragraph = (
        f"Measured on {jets['signal']:,} Ds, {jets['quark']:,} quark and {jets['gluon']:,} gluon "
        "jets of test events. The mixed test sample weights quarks and gluons equally; the mixed "
        "training sample also holds jets from Z → Υ, J/ψ or φ + γ. Errors are statistical, and "
        "leave out the spread between trainings."
    )
    figures = [
        Picture("ROC curves, as far as 25 effective background jets pass.", pictures["roc"]),
        Picture("Permutation importance of the inputs.", pictures["importance"]),
        Picture("Scores of the test jets.", pictures["scores"], wide=True),
        Picture(
            "Learning curves. Each model is kept at its best.", pictures["learning"], wide=True
        ),
    ]
    return Section(
        "Taggers", [paragraph], [tables.aucs(results), tables.working_points(results)], figures
    )


def _inputs_section(pictures: Mapping[str, Path]) -> Section:
    figures = [
        Picture(
            "The 25 observables. Each last bin holds the overflow.", pictures["inputs"], wide=True
        ),
        Picture("Mean jet images.", pictures["images"], wide=True),
    ]
    return Section("Inputs", pictures=figures)


def _selection(settings: Settings) -> str:
    return (
        f"Jets have pT > {settings.jets.min_pt:g} GeV and |η| < {settings.jets.max_eta:g}; the "
        f"photon has pT > {settings.photon.min_pt:g} GeV. The pair at the largest |Δφ| must lie "
        f"within {settings.limit.half_window:g} GeV of {settings.limit.mass:g} GeV. Simulated "
        "counts come from test events, scaled up by the split."
    )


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
