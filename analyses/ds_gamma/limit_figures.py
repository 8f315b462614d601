"""The figures of the limit, drawn from what the stage saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...workflow.comparison import compare, panel_pair, stack
from ...workflow.figures import new_figure, plain
from .decay import Signal
from .settings import Limit
from .taggers import NAMES

_SHOWN_BRANCHING_FRACTION = 0.01


def mass(spectra: Mapping[str, Any], limit: Limit, decay: Signal) -> Figure:
    """Draw the stacked backgrounds, the signal and any data."""
    figure = new_figure()
    axes, below = panel_pair(figure, figure.add_gridspec()[0], has_data=bool(spectra["data"]))
    edges, backgrounds = np.array(spectra["edges"]), reversed(spectra["backgrounds"].items())
    simulated = stack(axes, edges, {plain(name): events for name, events in backgrounds})
    signal = np.array(spectra["signal"]) * _SHOWN_BRANCHING_FRACTION
    label = f"{plain(decay.title)}, B = {_SHOWN_BRANCHING_FRACTION:g}"
    axes.stairs(signal, edges, color="black", linewidth=2, label=label)
    if spectra["data"]:
        compare((axes, below), (edges[1:] + edges[:-1]) / 2, spectra["data"], simulated)
    for side in (-1, 1):
        axes.axvline(limit.mass + side * limit.half_window, color="grey", linestyle=":")
    below.set_xlabel("Jet-photon mass [GeV]")
    axes.set(
        ylabel=f"Events / {edges[1] - edges[0]:g} GeV",
        xlim=(edges[0], edges[-1]),
        ylim=(0, axes.get_ylim()[1] * 1.15),
    )
    axes.ticklabel_format(axis="y", style="plain")
    axes.legend(loc="upper right", title=rf"{limit.luminosity / 1000:g} fb$^{{-1}}$")
    return figure


def regions(fit: Mapping[str, Any]) -> Figure:
    """Draw each region's background and any data, and below them the signal at the limit."""
    edges, count = np.array(fit["edges"]), len(fit["regions"])
    figure = new_figure(4.4 * count, 6.5)
    panels = figure.subplots(2, count, sharex=True, height_ratios=(2, 1), squeeze=False)
    for region, top, bottom in zip(fit["regions"], *panels, strict=True):
        background = np.array(region["background"])
        top.stairs(background, edges, fill=True, label="Simulated background")
        top.stairs(region["peaking"], edges, fill=True, label="of which peaking")
        if region["data"]:
            data = np.array(region["data"])
            top.errorbar((edges[1:] + edges[:-1]) / 2, data, data**0.5, fmt="k.", label="Data")
        top.set(title=f"Score from {region['cut']:.4g}", ylim=(0, top.get_ylim()[1] * 1.3))
        signal = np.array(region["signal"]) * fit["expected"][0]
        bottom.stairs(signal / np.sqrt(background), edges, color="black", linewidth=2)
        bottom.set(xlabel="Jet-photon mass [GeV]", xlim=(edges[0], edges[-1]))
    panels[0, 0].set_ylabel(f"Events / {edges[1] - edges[0]:g} GeV")
    panels[1, 0].set_ylabel("S / √B at the limit", fontsize=13)
    panels[0, 0].legend()
    return figure


def sculpting(by_tagger: Mapping[str, Any]) -> Figure:
    """Draw the tag rate against the mass, for each tagger and cut."""
    figure = new_figure(13, 5)
    panels = figure.subplots(1, len(by_tagger), sharey=True, squeeze=False)[0]
    for axes, (tagger, cuts) in zip(panels, by_tagger.items(), strict=True):
        for offset, cut in enumerate(cuts):
            edges, label = np.array(cut["edges"]), f"{cut['share']:.0%} of signal jets"
            centres = (edges[1:] + edges[:-1]) / 2 + 0.5 * offset
            axes.errorbar(centres, cut["rate"], cut["rate_error"], fmt="o", label=label)
        axes.axhline(1, color="grey", linestyle=":")
        axes.set(title=NAMES[tagger], xlabel="Jet-photon mass [GeV]")
        if cuts:
            axes.legend()
    panels[0].set_ylabel("Tag rate / mean")
    return figure
