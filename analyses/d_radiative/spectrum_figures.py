"""The figures of M_BC, Umiss and U'miss."""

from collections.abc import Mapping, Sequence
from typing import Any

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...workflow.comparison import compare, panel_pair
from ...workflow.figures import new_figure
from . import labels

Content = Mapping[str, Any]
_AXES = (r"$U_\mathrm{miss}$ [GeV]", r"$U'_\mathrm{miss}$ [GeV]")
_COMPONENTS = {"signal": r"$\gamma e\nu$", "pi0_e_nu": r"$\pi^0 e\nu$", "other": "Other"}


def tag_fits(fits: Sequence[Content], region: tuple[float, float], data: str) -> Figure:
    """Draw the M_BC fit of each tag mode."""
    figure = new_figure(15, 8.5)
    for axes, fit, mode in zip(figure.subplots(2, 3).flat, fits, labels.DRAWN_MODES, strict=True):
        wrong = fit["simulated_background"]
        axes.stairs(wrong, fit["edges"], fill=True, color="gold", label="Simulated background")
        _points(axes, fit, data)
        axes.plot(fit["x"], np.sum(list(fit["curves"].values()), axis=0), "b-", label="Fit")
        axes.plot(fit["x"], fit["curves"]["combinatorial"], "r:", label="ARGUS")
        for edge in region:
            axes.axvline(edge, ymax=0.35, color="red")
        _finish(axes, fit, r"$M_\mathrm{BC}$ [GeV]", headroom=1.05)
        axes.ticklabel_format(axis="y", scilimits=(0, 3), useMathText=True)
        axes.text(0.06, 0.88, mode, transform=axes.transAxes)
    figure.axes[0].legend(loc="center left", fontsize=11)
    return figure


def overlays(panels: Sequence[tuple[Content, str]]) -> Figure:
    """Draw both channels' data over the stacked simulation, the first with a scaled signal."""
    figure = new_figure(15, 6)
    places = figure.add_gridspec(1, 2)
    for index, ((spectra, data), label) in enumerate(zip(panels, _AXES, strict=True)):
        axes, below = panel_pair(figure, places[index], has_data=True)
        edges = np.array(spectra["data"]["edges"])
        shown = [name for name in reversed(labels.ORIGINS) if any(spectra[name]["events"])]
        if shown:
            mplhep.histplot(
                [np.array(spectra[name]["events"]) for name in shown],
                edges,
                stack=True,
                histtype="fill",
                color=[f"C{list(labels.ORIGINS).index(name)}" for name in shown],
                label=[labels.ORIGINS[name][1] for name in shown],
                ax=axes,
            )
        simulated = np.sum([spectra[name]["events"] for name in labels.ORIGINS], axis=0)
        events, variance = (spectra["data"][key] for key in ("events", "variance"))
        centres = (edges[1:] + edges[:-1]) / 2
        compare((axes, below), centres, events, simulated, variance=variance, label=data)
        if label == _AXES[0] and (height := max(spectra["signal"]["events"])) > 0:
            scaled = np.multiply(
                spectra["signal"]["events"], max(spectra["data"]["events"]) / height
            )
            axes.stairs(scaled, edges, color="red", linewidth=2, label="Signal, scaled")
        _finish(axes, spectra["data"], "")
        below.set_xlabel(label)
        axes.legend(ncols=2, loc="upper left")
    return figure


def yield_fits(panels: Sequence[tuple[Content, str]]) -> Figure:
    """Draw the fits of Umiss and of U'miss."""
    figure = new_figure(15, 6)
    for axes, (fit, data), label in zip(figure.subplots(1, 2), panels, _AXES, strict=True):
        _points(axes, fit, data)
        axes.plot(fit["x"], np.sum(list(fit["curves"].values()), axis=0), "b-", label="Fit")
        for (name, curve), colour in zip(fit["curves"].items(), "rgm", strict=False):
            axes.plot(fit["x"], curve, "--", color=colour, label=_COMPONENTS[name])
        _finish(axes, fit, label)
        axes.set_ylim(bottom=1.2 * min(0, *map(min, fit["curves"].values())))
        axes.legend(ncols=2, loc="upper left")
    return figure


def sculpting(shapes: Mapping[str, Mapping[str, Content]]) -> Figure:
    """Draw each background's normalised Umiss before and after the transformer's selections."""
    figure = new_figure(15, 6)
    for axes, (background, by_name) in zip(figure.subplots(1, 2), shapes.items(), strict=True):
        shown = {name: each for name, each in by_name.items() if name.startswith("part")}
        before = by_name["before"]
        shares = np.divide(before["events"], sum(before["events"]))
        axes.stairs(
            shares, before["edges"], fill=True, color="0.85", label=labels.selection("before")
        )
        for place, (name, each) in enumerate(shown.items()):
            edges, total = np.array(each["edges"]), sum(each["events"]) or 1
            x = edges[:-1] + np.diff(edges) * (place + 1) / (len(shown) + 1)
            values, errors = np.divide([each["events"], np.sqrt(each["variance"])], total)
            axes.errorbar(x, values, errors, fmt="o-", lw=1, label=labels.selection(name))
        _finish(axes, before, _AXES[0], headroom=1.5)
        axes.set_ylabel("Share of the events")
        axes.legend(title=_COMPONENTS[background], loc="upper right", fontsize=11)
    return figure


def _points(axes: Axes, histogram: Content, label: str) -> None:
    edges = np.array(histogram["edges"])
    centres, errors = (edges[1:] + edges[:-1]) / 2, np.sqrt(histogram["variance"])
    axes.errorbar(centres, histogram["events"], errors, fmt="k.", lw=1, label=label)


def _finish(axes: Axes, histogram: Content, label: str, headroom: float = 1.35) -> None:
    edges = histogram["edges"]
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, headroom * axes.get_ylim()[1]), xlabel=label)
    axes.set_ylabel(f"Events / {1000 * (edges[1] - edges[0]):.2g} MeV")
