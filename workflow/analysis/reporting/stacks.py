"""Collision data over stacked backgrounds, with some signals and the ratio."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from ....stats.jackknife import Vector
from ...wording import power_of_ten
from . import marks
from .binning import Binning
from .panels import Scale, panels

_COLOURS = mpl.color_sequences["petroff10"]
_SIGNAL_STYLES = (("#e6007e", "-"), ("#1a1a8c", "--"), ("#00823c", "-."), ("#000000", ":"))
_BAND = {"facecolor": (0, 0, 0, 0.08), "hatch": "////", "hatchcolor": (0.25, 0.25, 0.25, 0.6)}
_MOST_POINTS = 400
"""Data alone in more bins than these are drawn as an outline, in which narrow peaks show."""
_PANEL_HEIGHTS = {True: 0.61, False: 0.82}
"""The upper panel's share of the figure, with and without a ratio."""


@dataclass(frozen=True)
class Stack:
    """What a figure shows. All arrays hold events by bin, without flow bins."""

    binning: Binning
    backgrounds: Mapping[str, Vector] = field(default_factory=dict)
    """Each has the colour of its place here, so keep the order between figures."""
    error: Vector | None = None
    """Of the sum of the backgrounds."""
    data: Vector | None = None
    signals: Mapping[str, Vector] = field(default_factory=dict)
    """Drawn as lines, times a stated power of ten if they would not show otherwise."""
    title: str = ""
    error_label: str = "Uncertainty"
    data_label: str = "Data"
    counted: str = "Events"
    """What the bins count."""
    warning: str = ""
    """Written across the figure."""

    @property
    def total(self) -> Vector:
        """The sum of the backgrounds."""
        return sum(self.backgrounds.values(), np.zeros(self.binning.size))


def draw_stack(stack: Stack) -> Figure:
    """Return the figure, with a ratio panel if there are both data and backgrounds."""
    backgrounds = _at_most_ten(stack.backgrounds)
    colours = dict(zip(backgrounds, _COLOURS, strict=False))
    smallest_first = dict(sorted(backgrounds.items(), key=lambda item: item[1].sum()))
    stack = dataclasses.replace(stack, backgrounds=smallest_first)
    stack = dataclasses.replace(stack, signals=_visible_signals(stack))
    has_ratio = stack.data is not None and bool(stack.backgrounds)
    figure = panels(
        stack.title,
        stack.binning.scale(),
        height_scale(stack, lower=has_ratio),
        _ratios(stack) if has_ratio else None,
    )
    upper = figure.axes[0]
    handles = _draw_events(upper, stack, colours)
    marks.legend(upper, list(zip(_labels(stack), handles, strict=True)))
    if stack.warning or not np.any(_series(stack)):
        marks.warning(upper, stack.warning or "No entries in this range")
    if has_ratio:
        _draw_ratio(figure.axes[1], stack)
    return figure


def _at_most_ten(backgrounds: Mapping[str, Vector]) -> Mapping[str, Vector]:
    """There are ten colours, so the smallest of more backgrounds share one."""
    if len(backgrounds) <= len(_COLOURS):
        return backgrounds
    by_size = sorted(backgrounds, key=lambda name: -np.abs(backgrounds[name]).sum())
    small = by_size[len(_COLOURS) - 1 :]
    others = np.sum([backgrounds[name] for name in small], axis=0)
    large = {name: events for name, events in backgrounds.items() if name not in small}
    return {**large, f"{len(small)} others": others}


def _series(stack: Stack, *, signals: bool = True) -> list[Vector]:
    """Return the heights of the total, the data and the signals, as they are drawn."""
    data = [] if stack.data is None else [stack.data]
    series = [stack.total, *data, *(stack.signals.values() if signals else ())]
    return [events * stack.binning.factors for events in series]


def _is_log(stack: Stack) -> bool:
    """Whether the user asks for it, or a linear axis would press many bins against the floor."""
    heights = np.max(_series(stack, signals=False), axis=0)
    if not np.any(heights > 0):
        heights = np.max(_series(stack), axis=0)
    filled = heights[heights > 0]
    if not len(filled):
        return False
    if stack.binning.log_y is not None:
        return stack.binning.log_y
    share = 0.05 if stack.binning.log else 0.25  # A wide spectrum is drawn for its tails too.
    return bool(filled.max() > 30 * np.quantile(filled, share, method="lower"))


def _visible_signals(stack: Stack) -> dict[str, Vector]:
    others, is_log = np.max(_series(stack, signals=False), axis=0), _is_log(stack)
    signals = {}
    for name, events in stack.signals.items():
        peak, power = np.max(events * stack.binning.factors), 0
        if peak > 0 and others.max() > 0:
            least = others[others > 0].min() if is_log else others.max() / 20
            if not least <= peak <= others.max() * (1000 if is_log else 3):
                aim = math.sqrt(10 * least * others.max()) if is_log else others.max()
                power = math.floor(math.log10(aim / peak))
        signals[f"{name} × {power_of_ten(power)}" if power else name] = events * 10.0**power
    return signals


def _labels(stack: Stack) -> list[str]:
    data = [] if stack.data is None else [stack.data_label]
    band = [stack.error_label] if stack.backgrounds and stack.error is not None else []
    return [*data, *reversed(list(stack.backgrounds)), *band, *stack.signals]


def height_scale(stack: Stack, *, lower: bool) -> Scale:
    """Return an axis on which all stays below the legend, with or without a ``lower`` panel."""
    series, factors = np.array(_series(stack)), stack.binning.factors
    tops = [series, np.cumsum([0 * factors, *stack.backgrounds.values()], axis=0) * factors]
    if stack.error is not None:
        tops.append((stack.total + stack.error) * factors)
    if stack.data is not None:
        tops.append(marks.poisson_interval(stack.data)[1] * factors * (stack.data > 0))
    high = max(float(np.max(heights)) for heights in tops)
    free = max(1 - marks.legend_height(_labels(stack)) / _PANEL_HEIGHTS[lower], 0.3)
    label = stack.binning.height_label(stack.counted)
    if _is_log(stack):
        others = np.max(_series(stack, signals=False), axis=0)
        filled = others[others > 0] if np.any(others > 0) else series[series > 0]
        low = max(float(filled.min()) / 3, high * 1e-10)
        return Scale(low, low * (high / low) ** (1 / free), label, log=True)
    low = 1.1 * min(float(series.min()), 0)
    return Scale(low, low + ((high or -low or 1) - low) / free, label)


def _draw_events(axes: Axes, stack: Stack, colours: Mapping[str, ColorType]) -> list[Artist]:
    """Draw the upper panel, and return what stands for each of :func:`_labels`."""
    edges, factors = stack.binning.shown_edges, stack.binning.factors
    handles: list[Artist] = []
    tops = np.cumsum([0 * factors, *stack.backgrounds.values()], axis=0) * factors
    for name, (low, high) in zip(stack.backgrounds, pairwise(tops), strict=True):
        # A negative yield takes from what lies below it, so that the stack ends at the total.
        ceiling = np.maximum(tops[-1], 0)
        floor = np.minimum(tops[-1], 0)
        shown = np.clip([low, np.where(tops[-1] < 0, high, np.maximum(high, low))], floor, ceiling)
        handles.insert(0, marks.area(axes, edges, *shown, facecolor=colours[name]))
    if stack.backgrounds and stack.error is not None:
        error = stack.error * factors
        handles.append(marks.area(axes, edges, tops[-1] - error, tops[-1] + error, **_BAND))
    for place, events in enumerate(stack.signals.values()):
        colour, dashes = _SIGNAL_STYLES[place % len(_SIGNAL_STYLES)]
        handles.append(marks.steps(axes, edges, events * factors, color=colour, ls=dashes, lw=1.8))
    if stack.data is not None and len(stack.data) > _MOST_POINTS and not stack.backgrounds:
        handles.insert(0, marks.steps(axes, edges, stack.data * factors, color="k", lw=0.7))
    elif stack.data is not None:
        handles.insert(0, _draw_data(axes, stack, stack.data, factors))
    return handles


def _draw_data(axes: Axes, stack: Stack, data: Vector, factors: Vector) -> Artist:
    """Draw the bins that hold data or expect some, unless their factor is 0."""
    shown = ((data > 0) | (stack.total > 0)) & (factors > 0)
    heights = (counts[shown] * factors[shown] for counts in (data, *marks.poisson_interval(data)))
    middle, low, high = heights
    return marks.points(axes, stack.binning.centres[shown], middle, low, high, len(data))


def _inverse_total(stack: Stack) -> Vector:
    total = stack.total
    return np.divide(1, total, out=np.zeros(len(total)), where=total > 0)


def _ratios(stack: Stack) -> Scale:
    """Return the narrowest of some ranges that holds all error bars and the band."""
    assert stack.data is not None
    band = [] if stack.error is None else [stack.total + stack.error]
    ends = np.array([*marks.poisson_interval(stack.data), *band]) * _inverse_total(stack)
    spread = np.abs(ends - 1)[:, stack.total > 0].max(initial=0)
    reach = next((reach for reach in (0.13, 0.28, 0.65) if 0 < spread < reach), None)
    low, high = (1 - reach, 1 + reach) if reach else (0, 2.4)
    return Scale(low, high, "Data / pred.")


def _draw_ratio(axes: Axes, stack: Stack) -> None:
    assert stack.data is not None
    edges, inverse = stack.binning.shown_edges, _inverse_total(stack)
    if stack.error is not None:
        marks.area(axes, edges, 1 - stack.error * inverse, 1 + stack.error * inverse, **_BAND)
    marks.curve(axes, edges[[0, -1]], np.ones(2), color="grey", lw=1)
    _draw_data(axes, stack, stack.data, inverse)
    low, high = axes.get_ylim()
    ratios, margin = stack.data * inverse, 0.06 * (high - low)
    above = (ratios > high) | ((inverse == 0) & (stack.data > 0))
    below = (ratios < low) & (inverse > 0)
    for outside, height, marker in (above, high - margin, "^"), (below, low + margin, "v"):
        if len(x := stack.binning.centres[outside]):
            marks.curve(axes, x, np.full(len(x), height), ls="", marker=marker, ms=5, c="crimson")
