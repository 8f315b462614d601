"""What is drawn in a panel: areas, steps and points of any number of bins, each as one artist."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from ....stats.jackknife import Vector
from ...figures import plain
from .panels import HEIGHT, shortened

_LEGEND_FONT = 12
_LEGEND_CHARACTERS = 66
"""The width of a panel, in letters of the legend."""
_HANDLE_CHARACTERS = 5
_LABEL_CHARACTERS = 28
_MANY_BINS = 2000
"""More than these would make a PDF file slow to open, so they are stored as an image."""


def poisson_interval(counts: Vector) -> tuple[Vector, Vector]:
    """Return the ends of Garwood's 68% interval, to 1% of an error bar (Wilson and Hilferty).

    The exact one would need SciPy, which is slower to import than a figure is to draw.
    """

    def quantile(shape: Vector, sigmas: float) -> Vector:
        return np.asarray(shape * (1 - 1 / (9 * shape) + sigmas / (3 * np.sqrt(shape))) ** 3)

    low = np.where(counts >= 1, quantile(np.maximum(counts, 1), -1), 0)
    return low, quantile(np.maximum(counts, 0) + 1, 1)


def area(axes: Axes, edges: Vector, low: Vector, high: Vector, **style: Any) -> Artist:
    """Fill each bin between two heights."""
    x = np.repeat(edges, 2)[1:-1]
    y = np.repeat(np.concatenate([high, low[::-1]]), 2)
    corners = np.column_stack([np.concatenate([x, x[::-1]]), _near(axes, y)])
    return axes.add_artist(Polygon(corners, lw=0, rasterized=len(low) > _MANY_BINS, **style))


def steps(axes: Axes, edges: Vector, heights: Vector, **style: Any) -> Artist:
    """Draw the outline of a histogram."""
    return curve(axes, np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), **style)


def curve(axes: Axes, x: Vector, y: Vector, **style: Any) -> Artist:
    """Draw a line through some points."""
    return axes.add_artist(Line2D(x, _near(axes, y), **style))


def points(axes: Axes, x: Vector, y: Vector, low: Vector, high: Vector, bins: int) -> Artist:
    """Draw dots with error bars from ``low`` to ``high``, the smaller the more bins there are."""
    size = float(np.clip(50 / math.sqrt(bins), 1.2, 6))
    bars = np.column_stack([low, high, np.full(len(x), np.nan)]).ravel()
    style = {"color": "k", "zorder": 3, "rasterized": bins > _MANY_BINS}
    curve(axes, np.repeat(x, 3), bars, lw=size / 5, **style)
    curve(axes, x, y, ls="", marker="o", ms=size, mew=0, **style)
    return Line2D([], [], color="k", ls="", marker="o", ms=6, mew=0)


def warning(axes: Axes, text: str) -> None:
    """Write a sentence across a panel."""
    lines, box = plain(textwrap.fill(text, 50)), {"fc": "white", "ec": "none", "alpha": 0.85}
    axes.text(0.5, 0.45, lines, transform=axes.transAxes, ha="center", c="crimson", bbox=box)


def legend_height(labels: list[str]) -> float:
    """Return the share of the figure's height that :func:`legend` takes at the top of a panel."""
    rows = math.ceil(len(labels) / _columns(labels))
    return (1.45 * rows + 1.8) * _LEGEND_FONT / 72 / HEIGHT


def legend(axes: Axes, entries: list[tuple[str, Artist]], *, below: bool = False) -> None:
    """Name the marks at the top or ``below``, in as many columns as there is room for."""
    if entries:
        labels, handles = zip(*entries, strict=True)
        axes.legend(
            handles,
            [shortened(label, _LABEL_CHARACTERS) for label in labels],
            loc="lower right" if below else "upper right",
            ncols=_columns(list(labels)),
            **_LEGEND_STYLE,
        )


_LEGEND_STYLE: Mapping[str, Any] = {
    "fontsize": _LEGEND_FONT,
    "borderpad": 0.5,
    "handlelength": 1.5,
    "handletextpad": 0.5,
    "columnspacing": 1.0,
    "labelspacing": 0.3,
}


def _columns(labels: list[str]) -> int:
    widest = min(max(map(len, labels), default=0), _LABEL_CHARACTERS)
    return max(1, min(_LEGEND_CHARACTERS // (widest + _HANDLE_CHARACTERS), 4, len(labels)))


def _near(axes: Axes, y: Vector) -> Vector:
    """Bring heights far outside the panel near to it, zero on a logarithmic axis among them."""
    low, high = axes.get_ylim()
    if axes.get_yscale() == "log":
        return np.clip(y, low / 10, high * 10)
    return np.clip(y, 2 * low - high, 2 * high - low)
