"""Stage 7: results.json, the histograms, the figures and the page."""

import dataclasses
import json
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...stats.likelihood import Likelihood
from ...workflow import fit_figures
from ...workflow.figures import Drawing, write_figures
from ...workflow.fit_report import report_fit
from ...workflow.histogram_files import Bins, write_histograms
from ...workflow.page import Page, Section
from ...workflow.report import dataset_results, write_report
from ...workflow.stages import PUBLIC, Run
from ...workflow.trained import load_model
from ...workflow.wording import root_key
from . import figures, per_mass_report, sections
from .estimators import FEATURED, MEDIAN, REGRESSORS
from .labels import ESTIMATORS, TITLES, tev
from .limit import workspace_name
from .settings import Settings
from .tagging import Tagging


def run(stage: Run[Settings]) -> None:
    """Write everything that a reader looks at."""
    settings, evaluation, limit = stage.settings, stage.load("evaluate"), stage.load("limit")
    results = _results(stage, evaluation, limit)
    drawings = _drawings(stage, evaluation, limit)
    if "per-mass" in stage.inputs:
        results["per_mass"] = stage.load("per-mass")
        drawings |= per_mass_report.drawings(results["per_mass"])
    pictures = write_figures(stage.pool, drawings, stage.public / "figures")
    body = [
        sections.limit(settings, results, pictures),
        sections.estimators(settings, results, pictures),
    ]
    if "svfit" in results:
        body.append(sections.svfit(results, pictures))
    if "per_mass" in results:
        body.append(per_mass_report.section(results["per_mass"], settings.legs, pictures))
    body.append(sections.selection(settings, results))
    if limits := limit["estimators"][FEATURED]["limits"]:
        fit, results["fit"] = _first_fit(stage, *next(iter(limits.items())))
        body.append(fit)
    page = Page(TITLES[settings.legs], sections.summary(settings, results), body)
    write_report(stage, page, results)
    write_histograms(stage.public, dict(_histograms(limit)))


def _results(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Any]:
    fits, measured = limit["estimators"], evaluation["estimators"]
    estimators = {
        name: {
            pole: own | _limit_keys(fits[name]["limits"].get(pole)) for pole, own in by_pole.items()
        }
        for name, by_pole in (measured | {MEDIAN: measured[FEATURED]}).items()
    }
    return {
        "datasets": dataset_results(stage),
        "estimators": estimators,
        "gain": limit["gain"],
        "fake_share": fits[FEATURED].get("fake_share"),
        "coarse": [name for name, each in fits.items() if each.get("coarse")],
        "reach": {name: each["reach"] for name, each in fits.items()},
        "fit_bins": {name: each.get("edges") for name, each in fits.items()},
        "unavailable": {
            name: each["unavailable"] for name, each in fits.items() if "unavailable" in each
        },
        "unseen": {name: fit["unseen"] for name, fit in fits.items() if "unseen" in fit},
        **{key: limit[key] for key in ("goodness_of_fit", "no_observed_limit")},
        **{key: evaluation[key] for key in ("coverage", "continuum", "svfit") if key in evaluation},
        "training": stage.load("train"),
        "variations": limit["variations"],
        "yields": limit["yields"],
        **{key: stage.load("calibrate")[key] for key in ("tags", "met")},
        **_weighting(stage),
    }


def _weighting(stage: Run[Settings]) -> dict[str, Any]:
    """Return the datasets whose candidates count by their own tags, and what the trigger does."""
    tagging, processes = Tagging.of(stage), stage.settings.processes
    used = {
        dataset.name: counted
        for dataset, counted in zip(stage.datasets, tagging.counted, strict=True)
        if not dataset.is_data and dataset.process in {processes.signal, *processes.backgrounds}
    }
    return {
        "own_tags": {
            kind: [name for name, counted in used.items() if counted[real]]
            for real, kind in enumerate(("fake_taus", "true_taus"))
        },
        "trigger_depends_on_tags": tagging.trigger is not None,
    }


def _limit_keys(limit: Any) -> dict[str, Any]:
    """Return a limit whose error joins those of the simulation and of the toys."""
    if limit is None or limit["expected"][2] is None:
        return dict.fromkeys(("limit", "limit_error", "limit_bands", "observed", "method"))
    median = limit["expected"][2]
    toys = limit["toy_errors"]["expected"][2] if "toy_errors" in limit else 0
    return {
        "limit": median,
        "limit_error": math.hypot(median * limit["relative_error"], toys),
        "limit_bands": limit["expected"],
        **{key: limit[key] for key in ("observed", "method")},
    }


def _drawings(stage: Run[Settings], evaluation: Any, limit: Any) -> dict[str, Drawing]:
    models = {ESTIMATORS[kind]: load_model(stage, kind) for kind in REGRESSORS[stage.settings.legs]}
    losses = {name: (each.train_loss, each.validation_loss) for name, each in models.items()}
    poles = list(evaluation["estimators"][FEATURED])
    spectra = partial(figures.spectra, limit, poles, stage.settings.limit.min_mass)
    drawings: dict[str, Drawing] = {
        "spectra": partial(spectra, "region"),
        "spectra-selected": partial(spectra, "selected"),
        "ratios": partial(figures.ratios, evaluation["shapes"]),
        "learning": partial(figures.learning_curves, losses, len(losses)),
        "profiles": partial(figures.profiles, evaluation["continuum"]),
        "limits": partial(figures.limits, limit, poles),
        "prior": partial(figures.prior, stage.load("train")["prior"]),
    }
    if limits := limit["estimators"][FEATURED]["limits"]:
        pole, first = next(iter(limits.items()))
        label = rf"$\sigma \times B$ at {tev(pole)} [pb]"
        drawings["cls"] = partial(fit_figures.cls_scan, first, label)
    control = limit["estimators"][FEATURED]["control"]
    if control["data"] and any(map(any, [control["data"], *control["samples"].values()])):
        drawings["spectra-control"] = partial(spectra, "control")
    if met := stage.load("calibrate")["met"]:
        drawings["pulls-met"] = partial(figures.pulls, met["pulls"])
    return drawings


def _first_fit(stage: Run[Settings], pole: str, limit: Any) -> tuple[Section, dict[str, Any]]:
    path = stage.inputs["limit"] / PUBLIC / workspace_name(FEATURED, pole)
    data = "Expected data" if limit["observed"] is None else "Data"
    likelihood = Likelihood(json.loads(path.read_bytes()))
    section, numbers = report_fit(stage.pool, likelihood, stage.public / "figures", data)
    return dataclasses.replace(section, title=f"Fit at {tev(pole)}"), numbers


def _histograms(limit: Any) -> Iterator[tuple[str, tuple[Bins, Any]]]:
    for estimator, fit in limit["estimators"].items():
        region = fit["region"]
        for name, events in region["samples"].items():
            bins = Bins(events, region["variances"][name])
            yield f"{estimator}/{root_key(name)}", (bins, limit["edges"])
        if region["data"]:
            yield (
                f"{estimator}/data",
                (Bins(region["data"], region["data_variance"]), limit["edges"]),
            )
