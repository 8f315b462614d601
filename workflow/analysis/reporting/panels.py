"""Axes that are quick to draw, for the figures of which a search has dozens.

matplotlib makes five artists of each tick, and measures them all for a layout. Here the margins are
fixed, and all ticks of one length on one side are the markers of one line.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import markers, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Transform, offset_copy

from ....stats.jackknife import Vector
from ...figures import new_figure, plain

WIDTH, HEIGHT = 7.5, 6.0
"""Of a figure, in inches."""
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.135, 0.95, 0.115, 0.935
_LOWER_HEIGHT, _GAP = 0.19, 0.02
_TICK_FONT, _LABEL_FONT = 14, 16
_MAJOR_LENGTH, _MINOR_LENGTH = 8, 4
_LABEL_CHARACTERS = 62
_X_CHARACTERS, _Y_CHARACTERS = 7, 5
"""Longer numbers at the ticks would run into each other, or into the label of the axis."""


class Scale(NamedTuple):
    """The range of an axis, and its label."""

    low: float
    high: float
    label: str = ""
    log: bool = False
    whole: bool = False
    """Whether only whole numbers get a tick."""


class _Ticks(NamedTuple):
    major: Vector
    minor: Vector
    labels: Sequence[str]
    are_powers: bool = False
    """Whether the labels are exponents of ten."""


def panels(title: str, x: Scale, y: Scale, lower: Scale | None = None) -> Figure:
    """Return a figure with one axes, or with a second, flat one below. Their ranges are final."""
    figure = new_figure(WIDTH, HEIGHT)
    figure.set_layout_engine(None)
    split = _BOTTOM + _LOWER_HEIGHT + _GAP if lower else _BOTTOM
    _add_panel(figure, split, _TOP, x, y)
    if lower:
        _add_panel(figure, _BOTTOM, split - _GAP, x, lower)
    figure.text(_LEFT, _TOP + 0.015, shortened(title, _LABEL_CHARACTERS), size=_TICK_FONT)
    label = shortened(x.label, _LABEL_CHARACTERS)
    figure.text(_RIGHT, 0.022, label, size=_LABEL_FONT, ha="right")
    return figure


def shortened(text: str, characters: int) -> str:
    """Return a user's text as plain text on one line, less its middle if it is too long."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    half = (characters - 1) // 2
    return plain(text if len(text) <= characters else f"{text[:half]}…{text[-half:]}")


def _add_panel(figure: Figure, bottom: float, top: float, x: Scale, y: Scale) -> None:
    axes = figure.add_axes((_LEFT, bottom, _RIGHT - _LEFT, top - bottom))
    axes.xaxis.set_visible(False)
    axes.yaxis.set_visible(False)
    axes.set_title("", y=1)  # Or else each drawing would measure the axis to place it.
    if x.log:
        axes.set_xscale("log")
    if y.log:
        axes.set_yscale("log")
    axes.set_xlim(x.low, x.high)
    axes.set_ylim(y.low, y.high)
    is_flat = top < 0.5
    x_ticks = _ticks(x, 7, _X_CHARACTERS)
    y_ticks = _ticks(y, 4 if is_flat else 7, _Y_CHARACTERS, inner=is_flat)
    _draw_ticks(axes, x_ticks, y_ticks)
    _label_y(axes, y_ticks)
    if bottom == _BOTTOM:
        _label_x(axes, x_ticks)
    figure.text(
        0.035,
        (bottom + top) / 2 if is_flat else top,
        shortened(y.label, 40),
        size=_TICK_FONT if is_flat else _LABEL_FONT,
        rotation=90,
        rotation_mode="anchor",
        ha="center" if is_flat else "right",
    )


def _ticks(scale: Scale, most: int, characters: int, *, inner: bool = False) -> _Ticks:
    """Return the ticks of an axis; ``inner`` ones keep clear of a neighbouring panel's."""
    if scale.log and scale.high > 8 * scale.low:
        return _log_ticks(scale, most)
    locator = ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=scale.whole)
    major = np.asarray(locator.tick_values(scale.low, scale.high))
    step = major[1] - major[0]
    parts = 4 if f"{step:e}".startswith("2") else 5
    minor = major[0] + step / parts * np.arange(parts * len(major))
    major = _within(major, scale, -1e-3 if inner else 1e-9)
    digits = max(0, -math.floor(math.log10(step) + 1e-9))
    labels = [f"{round(tick, digits) + 0:.{digits}f}" for tick in major]
    if max(map(len, labels), default=0) > characters:
        short = [_with_exponent(round(tick, digits)) for tick in major]
        labels = min(labels, short, key=lambda texts: len("".join(texts)))
    return _Ticks(major, major if scale.whole else _within(minor, scale), labels)


def _with_exponent(number: float) -> str:
    mantissa, exponent = f"{number:.8e}".split("e")
    return f"{float(mantissa):.9g}e{int(exponent)}" if number else "0"


def _log_ticks(scale: Scale, most: int) -> _Ticks:
    powers = np.arange(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high)) + 1)
    minor = _within(np.outer(10.0**powers, np.arange(1, 10)).ravel(), scale)
    if scale.high < 300 * scale.low and scale.low >= 1e-3 and scale.high <= 1e5:
        major = _within(np.outer(10.0**powers, [1, 2, 5]).ravel(), scale)
        return _Ticks(major, minor, [f"{tick:g}" for tick in major])
    decades = _within(10.0**powers, scale)
    stride = max(1, math.ceil(len(decades) / (most + 2)))
    major = decades[np.round(np.log10(decades)) % stride == 0]
    labels = [str(round(math.log10(tick))) for tick in major]
    return _Ticks(major, minor if stride == 1 else decades, labels, are_powers=True)


def _within(ticks: Vector, scale: Scale, slack: float = 1e-9) -> Vector:
    places, low, high = ticks, scale.low, scale.high
    if scale.log:
        ticks = ticks[ticks > 0]
        places, low, high = np.log(ticks), math.log(low), math.log(high)
    return ticks[np.abs((places - low) / (high - low) - 0.5) <= 0.5 + slack]


def _draw_ticks(axes: Axes, x: _Ticks, y: _Ticks) -> None:
    along_x, along_y = axes.get_xaxis_transform(), axes.get_yaxis_transform()
    for length, xs, ys in (_MAJOR_LENGTH, x.major, y.major), (_MINOR_LENGTH, x.minor, y.minor):
        sides: tuple[tuple[Vector, Vector, Any, Transform], ...] = (
            (xs, np.zeros(len(xs)), markers.TICKUP, along_x),
            (xs, np.ones(len(xs)), markers.TICKDOWN, along_x),
            (np.zeros(len(ys)), ys, markers.TICKRIGHT, along_y),
            (np.ones(len(ys)), ys, markers.TICKLEFT, along_y),
        )
        for across, up, marker, transform in sides:
            line = Line2D(across, up, ls="", c="k", marker=marker, ms=length, mew=0.8, zorder=2.5)
            line.set_transform(transform)
            axes.add_artist(line)


def _label_x(axes: Axes, ticks: _Ticks) -> None:
    for tick, label in zip(ticks.major, ticks.labels, strict=True):
        _tick_label(axes, (tick, 0), (0, -19), "10" if ticks.are_powers else label, "center")
        if ticks.are_powers:
            _tick_label(axes, (tick, 0), (8.5, -13), label, "left", size=10)


def _label_y(axes: Axes, ticks: _Ticks) -> None:
    room = 5.5 * max(map(len, ticks.labels), default=0) if ticks.are_powers else 0
    for tick, label in zip(ticks.major, ticks.labels, strict=True):
        _tick_label(axes, (0, tick), (-4 - room, -5), "10" if ticks.are_powers else label, "right")
        if ticks.are_powers:
            _tick_label(axes, (0, tick), (-3.5 - room, 1), label, "left", size=10)


def _tick_label(
    axes: Axes,
    place: tuple[float, float],
    points: tuple[float, float],
    text: str,
    align: str,
    size: float = _TICK_FONT,
) -> None:
    """Write a text some points beside a tick, which is on the x axis if the text hangs far down."""
    along = axes.get_xaxis_transform() if points[1] < -10 else axes.get_yaxis_transform()
    shifted = offset_copy(along, axes.get_figure(root=True), *points, units="points")
    axes.text(*place, text.replace("-", "−"), transform=shifted, ha=align, size=size)
