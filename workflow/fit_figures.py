"""The figures of a limit and of its fit. cabinetry draws those of the fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from cabinetry.fit.results_containers import RankingResults
from cabinetry.visualize import plot_model, plot_result
from matplotlib.figure import Figure

from ..stats.jackknife import Vector
from .figures import new_figure, plain

_MOST_BARS = 300
"""cabinetry draws a patch for each bin and sample, which takes minutes for thousands."""


def cls_scan(limit: Mapping[str, Any], label: str) -> Figure:
    """Draw CLs against the POI with the expected bands, from ``limit_results.describe``."""
    figure = new_figure()
    axes = figure.subplots()
    scan = limit["scan"]
    points, bands = scan["poi"], np.array(scan["expected"], float)
    axes.fill_between(points, bands[0], bands[4], color="#f5bb54", label=r"$\pm 2\sigma$")
    axes.fill_between(points, bands[1], bands[3], color="#607641", label=r"$\pm 1\sigma$")
    axes.plot(points, bands[2], "k--", label="Expected")
    if scan["observed"]:
        axes.plot(points, np.array(scan["observed"], float), "k-", label="Observed")
    axes.axhline(1 - limit["level"], color="crimson")
    axes.set(ylabel="CL$_s$", xlim=(points[0], points[-1]), ylim=(0, 1))
    axes.set_xlabel(label, loc="center")
    axes.ticklabel_format(axis="x", scilimits=(-2, 4))
    axes.legend()
    return figure


def posterior(
    signal: Vector, curves: Mapping[str, Vector], limit: tuple[str, float], label: str
) -> Figure:
    """Draw the likelihood before and after smearing, and the limit under its name."""
    figure = new_figure()
    axes = figure.subplots()
    for (name, density), style in zip(curves.items(), ("--", "-"), strict=False):
        axes.plot(signal, density / density.max(), style, label=name)
    axes.axvline(limit[1], color="crimson", label=limit[0])
    axes.set(ylabel=r"$L / L_\mathrm{max}$", xlim=(0, signal[-1]), ylim=(0, 1.1))
    axes.set_xlabel(label, loc="center")
    axes.legend()
    return figure


def pulls(values: Mapping[str, Sequence[float]]) -> Figure:
    """Draw the constrained parameters in units of their prior widths."""
    centres, errors = np.array(list(values.values())).T
    figure = _cabinetry(plot_result.pulls, centres, errors, list(map(plain, values)))
    reach = max(3, 1.05 * np.max(np.abs(centres) + errors))
    figure.axes[0].set_xlim(-reach, reach)
    figure.set_figheight(max(figure.get_figheight(), 2.2))
    return figure


def impacts(ranking: RankingResults) -> Figure:
    """Draw the nuisance parameters in the order of their impact on the POI."""
    order = np.argsort(-np.maximum(np.abs(ranking.postfit_up), np.abs(ranking.postfit_down)))
    ranking = ranking._replace(labels=list(map(plain, ranking.labels)))
    figure = _cabinetry(plot_result.ranking, *(np.asarray(each)[order] for each in ranking))
    reach = 1.1 * np.max(np.abs(ranking[3:]))  # cabinetry's range knows only pre-fit impacts.
    figure.axes[1].set(xlim=(-reach, reach), xlabel="Change of the POI")
    return figure


def correlations(matrix: Vector, labels: Sequence[str]) -> Figure:
    """Draw a correlation matrix."""
    return _cabinetry(plot_result.correlation_matrix, matrix, list(map(plain, labels)))


def yields(
    samples: Mapping[str, Vector], error: Vector, data: tuple[str, Vector], title: str
) -> Figure:
    """Draw a channel's stacked samples and its data; a bin with a negative total is left empty."""
    if len(error) > _MOST_BARS:
        return _yields_as_curves(samples, error, data, title)
    shown = np.sum(list(samples.values()), axis=0) > 0
    histograms = [
        {"label": plain(name), "isData": False, "yields": each * shown}
        for name, each in samples.items()
    ]
    histograms.append({"label": data[0], "isData": True, "yields": data[1]})
    histograms[0]["variable"] = "Bin"
    edges = np.arange(len(shown) + 1) - 0.5
    figure = _cabinetry(plot_model.data_mc, histograms, error * shown, edges, label=plain(title))
    if figure.axes[0].get_yscale() == "linear":  # Room for the legend.
        figure.axes[0].set_ylim(top=figure.axes[0].get_ylim()[1] * (1 + 0.1 * min(len(samples), 6)))
    figure.axes[1].xaxis.set_major_locator(mpl.ticker.MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _yields_as_curves(
    samples: Mapping[str, Vector], error: Vector, data: tuple[str, Vector], title: str
) -> Figure:
    figure, bins = new_figure(), np.arange(len(error))
    axes = figure.subplots()
    axes.plot(bins, data[1], "k.", markersize=2, label=data[0], rasterized=True, zorder=3)
    axes.stackplot(bins, *samples.values(), labels=list(map(plain, samples)), step="mid")
    total = np.sum(list(samples.values()), axis=0)
    axes.fill_between(
        bins, total - error, total + error, step="mid", color="grey", alpha=0.5, label="Uncertainty"
    )
    axes.set(xlabel="Bin", ylabel="Events", xlim=(0, bins[-1]), ylim=(0, 1.5 * axes.get_ylim()[1]))
    axes.legend(title=plain(title), loc="upper center", ncols=3)
    return figure


def _cabinetry(plot: Any, *arguments: Any, **options: Any) -> Figure:
    mpl.style.use(["default", {"font.size": 11}])
    with np.errstate(divide="ignore", invalid="ignore"):
        figure: Figure = plot(*arguments, **options, close_figure=True)
    return figure
