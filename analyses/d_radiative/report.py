"""Stage 11: results.json, the histograms, the figures and the page."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ...processors.files import inspect
from ...stats.likelihood import Likelihood
from ...workflow import fit_figures
from ...workflow.figures import Drawing, write_figures
from ...workflow.fit_report import report_fit
from ...workflow.histogram_files import Bins, write_histograms
from ...workflow.page import Page
from ...workflow.report import dataset_results, write_report
from ...workflow.stages import Run
from ...workflow.trained import load_ensemble
from . import result_figures, sections, spectrum_figures
from .candidates import UNIT
from .learning import ensemble_name
from .settings import Settings

Saved = Mapping[str, Any]
_DRAWN = ("fit", "fits", "spectra", "shapes", "roc", "likelihood", "workspace", "scan", "forced")
"""What the figures show, and results.json leaves out."""


def run(stage: Run[Settings]) -> None:
    """Write everything that a reader looks at."""
    names = ("tags", "choose", "compare", "validate", "limit", "closure")
    saved = {name: stage.load(name) for name in names}
    results, folder = _results(stage, saved), stage.public / "figures"
    pictures = write_figures(stage.pool, _drawings(stage, saved), folder)
    body = [
        *sections.limit(results, pictures),
        sections.tags(results, pictures),
        sections.classifiers(stage.settings, results, pictures),
        sections.checks(results, pictures),
    ]
    if model := saved["limit"].get("workspace"):
        fit, results["fit"] = report_fit(
            stage.pool, Likelihood(model), folder, saved["limit"]["data"]
        )
        body.append(fit)
    page = Page("D⁺ → γ e⁺ ν", sections.summary(results), [*body, sections.datasets(results)])
    write_report(stage, page, results)
    write_histograms(stage.public, _histograms(saved))


def _results(stage: Run[Settings], saved: Saved) -> dict[str, Any]:
    compared, tags = saved["compare"], saved["tags"]
    names = {"cuts": "cuts", "bdt": "bdt", "part": compared["default"]}
    content = {
        **_origin(stage),
        "limit": saved["limit"].get("limit"),
        "result": saved["limit"],
        "classifiers": {key: compared["selections"][name] for key, name in names.items()},
        "validation": saved["validate"],
        "tags": tags | {"resolution": [each["resolution"] for each in tags["fits"]]},
        "auc": {
            name: {key: each[key] for key in ("auc", "auc_error")}
            for name, each in compared["roc"].items()
        },
        **compared,
        "cuts": saved["choose"],
        "closure": saved["closure"],
    }
    return {"datasets": dataset_results(stage), **_without_drawn(content)}


def _origin(stage: Run[Settings]) -> dict[str, Any]:
    """Say whether rarefind made any of the simulation, and with which form factors."""
    headers = {
        each.name: inspect(each.files[0][0], (), each.files[0][1]).header for each in stage.datasets
    }
    recipes = {
        name: header.origin["batch"]["sample"]
        for name, header in headers.items()
        if header and "batch" in header.origin
    }
    form_factors = {
        name: recipe["form_factors"]["label"]
        for name, recipe in recipes.items()
        if "gamma_e_nu" in recipe["second"]
    }
    return {"parameterised_detector": bool(recipes), "form_factors": form_factors}


def _without_drawn(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    return {key: _without_drawn(each) for key, each in content.items() if key not in _DRAWN}


def _drawings(stage: Run[Settings], saved: Saved) -> dict[str, Drawing]:
    tags, compared, limit = saved["tags"], saved["compare"], saved["limit"]
    channels = limit, saved["validate"]
    ensemble = load_ensemble(stage, ensemble_name(0), stage.settings.network.members)
    losses = [(each.train_loss, each.validation_loss) for each in ensemble.members]
    source = "Data" if tags["has_data"] else "Scaled simulation"
    region = stage.settings.reconstruction.tags.mbc
    drawings: dict[str, Drawing] = {
        "tags": partial(spectrum_figures.tag_fits, tags["fits"], region, source),
        "sculpting": partial(spectrum_figures.sculpting, compared["shapes"]),
        "rejection": partial(result_figures.rejection, compared["roc"], compared["selections"]),
        "learning": partial(result_figures.learning, losses),
        "closure": partial(result_figures.pulls, saved["closure"]),
    }
    for name in ("before", "after"):
        panels = [(each["spectra"][name], each["data"]) for each in channels]
        drawings[name] = partial(spectrum_figures.overlays, panels)
    if "limit" not in limit:
        return drawings
    curves = limit["likelihood"]
    shown = {"Statistics alone": curves["statistical"], "With systematics": curves["final"]}
    drawings |= {
        "fits": partial(spectrum_figures.yield_fits, [(c["fit"], c["data"]) for c in channels]),
        "predictions": partial(result_figures.predictions, limit["limit"], limit["data"]),
        "likelihood": partial(
            fit_figures.posterior,
            np.divide(curves["branching"], UNIT),
            {name: np.array(each) for name, each in shown.items()},
            (f"Limit from the {limit['data'].lower()}", limit["limit"] / UNIT),
            result_figures.IN_UNITS,
        ),
    }
    if "scan" in limit["cls"]:
        drawings["cls"] = partial(fit_figures.cls_scan, limit["cls"], result_figures.BRANCHING)
    return drawings


def _histograms(saved: Saved) -> dict[str, tuple[Bins, Any]]:
    histograms = {f"mbc/mode{mode}": each for mode, each in enumerate(saved["tags"]["fits"])}
    for observable, stage in (("umiss", "limit"), ("umiss_pi0", "validate")):
        for step, spectra in saved[stage]["spectra"].items():
            histograms |= {f"{observable}/{step}/{name}": each for name, each in spectra.items()}
    return {
        name: (Bins(each["events"], each["variance"]), each["edges"])
        for name, each in histograms.items()
    }
