"""The figures of the limit, drawn from what the stage saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...workflow.figures import plain
from .counting import UNIT
from .settings import Limit

_SHOWN_BRANCHING_FRACTION = 0.01


def mass(spectra: Mapping[str, Any], limit: Limit, figure: Figure) -> None:
    """Draw the stacked backgrounds, the signal and any data."""
    axes = figure.subplots()
    edges = np.array(spectra["edges"])
    floor = np.zeros(len(edges) - 1)
    for name, events in reversed(list(spectra["backgrounds"].items())):
        axes.stairs(floor + events, edges, baseline=floor, fill=True, label=plain(name))
        floor = floor + events
    signal = np.array(spectra["signal"]) * _SHOWN_BRANCHING_FRACTION
    label = rf"$W \to D_s\gamma$, B = {_SHOWN_BRANCHING_FRACTION:g}"
    axes.stairs(signal, edges, color="black", linewidth=2, label=label)
    if spectra["data"]:
        data = np.array(spectra["data"], float)
        axes.errorbar((edges[1:] + edges[:-1]) / 2, data, np.sqrt(data), fmt="ko", label="Data")
    for side in (-1, 1):
        axes.axvline(limit.mass + side * limit.half_window, color="grey", linestyle=":")
    axes.set(
        xlabel="Jet-photon mass [GeV]",
        ylabel=f"Events / {edges[1] - edges[0]:g} GeV",
        xlim=(edges[0], edges[-1]),
        ylim=(0, axes.get_ylim()[1] * 1.15),
    )
    axes.ticklabel_format(axis="y", style="plain")
    axes.legend(loc="upper right", title=rf"{limit.luminosity / 1000:g} fb$^{{-1}}$")


def cls_scan(scan: Mapping[str, Any], figure: Figure) -> None:
    """Draw CLs against the branching fraction, with the expected bands."""
    axes = figure.subplots()
    points, bands = np.array(scan["branching_fraction"]) / UNIT, scan["expected"]
    axes.fill_between(points, bands[0], bands[4], color="#f5bb54", label=r"$\pm 2\sigma$")
    axes.fill_between(points, bands[1], bands[3], color="#607641", label=r"$\pm 1\sigma$")
    axes.plot(points, bands[2], "k--", label="Expected")
    if scan["observed"]:
        axes.plot(points, scan["observed"], "k-", label="Observed")
    axes.axhline(0.05, color="crimson")
    axes.set(
        xlabel=r"B($W \to D_s\gamma$) [$10^{-4}$]",
        ylabel="CL$_s$",
        xlim=(0, points[-1]),
        ylim=(0, 1),
    )
    axes.legend()
