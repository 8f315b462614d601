"""The fit diagnostics of a workspace, as a section of a report and as JSON."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..stats.diagnostics import RANKED, Diagnostics, diagnose
from ..stats.errors import StatsError
from ..stats.jackknife import Vector
from ..stats.likelihood import Likelihood
from . import fit_figures
from .executors import Pool
from .figures import Drawing, write_figures
from .limit_results import numbers
from .page import Picture, Section, Table
from .wording import with_error

_MOST_PULLS = 60
_MOST_CORRELATED = 8
_MOST_STORED = 1000
"""The parameters whose correlations go into the JSON."""


def report_fit(
    pool: Pool, likelihood: Likelihood, folder: Path, data_label: str = "Data"
) -> tuple[Section, dict[str, Any]]:
    """Write the figures, and return the section and the numbers, or why there are none."""
    try:
        found = diagnose(likelihood)
    except StatsError as error:
        return Section("Fit", [f"There are no diagnostics. {error}"]), {"unavailable": str(error)}
    captioned = _yield_drawings(found, data_label) | _parameter_drawings(found, likelihood.poi)
    paths = write_figures(pool, {name: each[1] for name, each in captioned.items()}, folder)
    pictures = [Picture(caption, paths[name]) for name, (caption, _) in captioned.items()]
    section = Section(
        "Fit",
        _paragraphs(found, likelihood.poi, data_label),
        _yield_tables(found, data_label),
        pictures,
    )
    return section, _as_json(found, likelihood.poi)


def _paragraphs(found: Diagnostics, poi: int, data_label: str) -> list[str]:
    fit = found.fit
    text = (
        f"The free fit to the {data_label.lower()} gives {fit.labels[poi]} = "
        f"{with_error(fit.bestfit[poi], fit.uncertainty[poi])}. "
    )
    if found.at_bound:
        text += f"At a bound, and so without a Gaussian error: {', '.join(found.at_bound)}. "
    if math.isnan(fit.goodness_of_fit):
        return [text + "There are no more bins than free parameters, and so no goodness of fit."]
    return [
        text + f"Against the saturated model the deviance is {fit.best_twice_nll:.1f} for "
        f"{found.degrees_of_freedom} degrees of freedom: p = {fit.goodness_of_fit:.2g}, which is "
        "approximate where bins hold few events."
    ]


def _parameter_drawings(found: Diagnostics, poi: int) -> dict[str, tuple[str, Drawing]]:
    drawings: dict[str, tuple[str, Drawing]] = {}
    if found.pulls:
        largest = set(
            sorted(found.pulls, key=lambda name: -abs(found.pulls[name][0]))[:_MOST_PULLS]
        )
        shown = {name: pull for name, pull in found.pulls.items() if name in largest}
        caption = f"The {len(shown)} largest of {len(found.pulls)} pulls."
        drawings["pulls"] = (
            "Pulls." if len(shown) == len(found.pulls) else caption,
            partial(fit_figures.pulls, shown),
        )
    if np.any(found.ranking.prefit_up) or np.any(found.ranking.postfit_up):
        caption = f"Impacts of up to {RANKED} parameters: the POI refitted with each moved by ±1σ."
        drawings["impacts"] = caption, partial(fit_figures.impacts, found.ranking)
    matrix = found.fit.corr_mat
    kept = [i for i in _most_correlated(matrix, poi, _MOST_CORRELATED) if found.fit.uncertainty[i]]
    if len(kept) > 1:
        labels = [found.fit.labels[i] for i in kept]
        drawing = partial(fit_figures.correlations, matrix[np.ix_(kept, kept)], labels)
        drawings["correlations"] = "The most correlated parameters.", drawing
    return drawings


def _most_correlated(matrix: Vector, poi: int, count: int) -> Vector:
    """Return the indices of the POI and of the parameters with the largest correlations."""
    sizes = np.abs(matrix)
    np.fill_diagonal(sizes, 0)
    return np.sort(np.argsort(-(sizes.max(axis=1) + (np.arange(len(matrix)) == poi)))[:count])


def _yield_drawings(found: Diagnostics, data_label: str) -> dict[str, tuple[str, Drawing]]:
    drawings: dict[str, tuple[str, Drawing]] = {}
    for index, (channel, data) in enumerate(found.data.items()):
        for prediction in (found.prefit, found.postfit):
            rows = zip(prediction.model.config.samples, prediction.model_yields[index], strict=True)
            samples = {name: np.array(row) for name, row in rows if np.any(row)}
            if np.any(np.sum(prediction.model_yields[index], axis=0) > 0):
                error = np.array(prediction.total_stdev_model_bins[index][-1])
                title = f"{channel}\n{prediction.label}"
                drawing = partial(
                    fit_figures.yields, samples, error, (data_label, np.array(data)), title
                )
                drawings[f"channel{index}-{prediction.label}"] = (
                    f"{channel}, {prediction.label}.",
                    drawing,
                )
    return drawings


def _yields(found: Diagnostics) -> dict[str, dict[str, dict[str, Any]]]:
    """Return by channel and stage each sample's events, and their total, with the errors."""
    table: dict[str, dict[str, dict[str, Any]]] = {channel: {} for channel in found.data}
    for prediction in (found.prefit, found.postfit):
        for index, channel in enumerate(table):
            events = np.sum(prediction.model_yields[index], axis=1)
            pairs = np.column_stack(
                [[*events, events.sum()], prediction.total_stdev_model_channels[index]]
            ).tolist()
            samples = dict(zip(prediction.model.config.samples, pairs, strict=False))
            table[channel][prediction.label] = {"samples": samples, "total": pairs[-1]}
    return table


def _yield_tables(found: Diagnostics, data_label: str) -> list[Table]:
    tables = []
    for channel, stages in _yields(found).items():
        rows = [
            [name, *(with_error(*stage["samples"][name]) for stage in stages.values())]
            for name in stages["pre-fit"]["samples"]
            if any(any(stage["samples"][name]) for stage in stages.values())
        ]
        rows.append(["Total", *(with_error(*stage["total"]) for stage in stages.values())])
        rows.append([data_label, *[f"{round(sum(found.data[channel]), 2):,.15g}"] * len(stages)])
        tables.append(Table(f"Events in {channel}", ["Sample", "Pre-fit", "Post-fit"], rows))
    return tables


def _as_json(found: Diagnostics, poi: int) -> dict[str, Any]:
    fit, ranking = found.fit, found.ranking
    stored = _most_correlated(fit.corr_mat, poi, _MOST_STORED)
    kinds = ("prefit_up", "prefit_down", "postfit_up", "postfit_down")
    return {
        "parameters": dict(
            zip(fit.labels, np.column_stack([fit.bestfit, fit.uncertainty]).tolist(), strict=True)
        ),
        "at_bound": found.at_bound,
        "pulls": found.pulls,
        "impacts": {
            name: {kind: float(getattr(ranking, kind)[index]) for kind in kinds}
            for index, name in enumerate(ranking.labels)
        },
        "correlated": [fit.labels[index] for index in stored],
        "correlations": fit.corr_mat[np.ix_(stored, stored)].round(6).tolist(),
        "goodness_of_fit": numbers([fit.goodness_of_fit])[0],
        "yields": _yields(found),
    }
