"""Draws data over the stacked simulation, with their ratio in a panel below."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from ..processors.jagged import Vector

_BAND = {"fill": True, "facecolor": "none", "hatch": "////", "linewidth": 0}


def panel_pair(figure: Figure, place: SubplotSpec, *, has_data: bool) -> tuple[Axes, Axes]:
    """Return the axes of a spectrum and those of its ratio, which are the same without data."""
    if not has_data:
        only = figure.add_subplot(place)
        return only, only
    grid = place.subgridspec(2, 1, height_ratios=(3, 1))
    top = figure.add_subplot(grid[0])
    top.tick_params(labelbottom=False)
    return top, figure.add_subplot(grid[1], sharex=top)


def stack(axes: Axes, edges: Vector, samples: Mapping[str, Vector]) -> Vector:
    """Stack the samples under their labels, and return their sum."""
    floor: Vector = np.zeros(len(edges) - 1)
    for label, events in samples.items():
        axes.stairs(floor + events, edges, baseline=floor, fill=True, label=label)
        floor = floor + events
    return floor


def error_band(axes: Axes, edges: Vector, centre: Vector, error: Vector) -> None:
    """Hatch the simulation's statistical error."""
    axes.stairs(centre + error, edges, baseline=centre - error, label="Simulation error", **_BAND)  # type: ignore[arg-type]


def compare(
    panels: tuple[Axes, Axes],
    centres: Vector,
    data: Vector,
    simulated: Vector,
    *,
    variance: Vector | None = None,
    label: str = "Data",
) -> None:
    """Draw the data and their ratio to the simulation. Blinded bins are ``None``."""
    top, bottom = panels
    events, expected = np.array(data, float), np.asarray(simulated)
    error = np.sqrt(events if variance is None else np.asarray(variance))
    top.errorbar(centres, events, error, fmt="ko", ms=4, lw=1, label=label)
    scale = 1 / np.where(expected > 0, expected, np.nan)
    bottom.errorbar(centres, events * scale, error * scale, fmt="ko", ms=4, lw=1)
    bottom.axhline(1, color="grey", linestyle=":")
    ratios = (events * scale)[np.isfinite(events * scale)]
    highest = max(2, 1.3 * np.quantile(ratios, 0.8)) if len(ratios) else 2
    bottom.set_ylim(0, highest)
    bottom.set_ylabel("Ratio", loc="center")
