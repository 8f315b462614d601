"""The figures of a scan over signal points: limits, p-values and the map of two parameters."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from matplotlib import colors, tri
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtr

from .....stats.jackknife import Vector
from ....figures import new_figure, plain
from ...reporting import marks
from ...reporting.panels import Scale, panels, shortened
from ..results import MEDIAN, PointLimit

_BANDS = (("Expected ± 2σ", 0, 4, "#f5bb54"), ("Expected ± 1σ", 1, 3, "#607641"))
_THEORY = "#d7191c"
_MOST_MARKED = 40
_LEAST_P_VALUE = 1e-30


def parameter_label(name: str, mass_unit: str) -> str:
    """Return the axis label of a signal's parameter."""
    return "Mass" + f" [{mass_unit}]" * bool(mass_unit) if name == "mass" else name


def limit_curve(
    points: Sequence[PointLimit], parameter: str, title: str, quantity: str, mass_unit: str
) -> Figure:
    """Draw the limits against a parameter, with the expected bands and the theory."""
    x = np.array([point.parameters[parameter] for point in points])
    expected = np.array([point.expected for point in points], float).T
    observed = np.array([point.observed for point in points], float)
    theory = np.array([point.xsec for point in points], float)
    drawn = np.vstack([expected, observed, theory])
    low, high = np.nanmin(drawn) / 2, np.nanmax(drawn)
    top = low * max(high / low, 8) ** 1.3
    figure = panels(
        title, _along(x, parameter_label(parameter, mass_unit)), Scale(low, top, quantity, log=True)
    )
    [axes] = figure.axes
    entries: list[tuple[str, Artist]] = []
    for label, lower, upper, colour in _BANDS:
        # A band without an upper end excludes nothing there.
        ceiling = np.where(np.isnan(expected[upper]), top, expected[upper])
        band = axes.fill_between(x, expected[lower], ceiling, color=colour, lw=0)
        entries.insert(0, (label, band))
    entries.insert(0, ("Expected", marks.curve(axes, x, expected[MEDIAN], c="k", ls="--")))
    if np.isfinite(observed).any():
        entries.insert(0, ("Observed", _dotted_line(axes, x, observed)))
    if np.isfinite(theory).any():
        entries.append(("Theory", marks.curve(axes, x, theory, c=_THEORY, lw=2)))
    marks.legend(axes, entries)
    return figure


def p_values(points: Sequence[PointLimit], parameter: str, title: str, mass_unit: str) -> Figure:
    """Draw the local p-values against a parameter, and those that the theory would give."""
    x = np.array([point.parameters[parameter] for point in points])
    tests = [point.local_significance for point in points]
    true = np.array([test and test.p_value for test in tests], float)
    observed = np.maximum(true, _LEAST_P_VALUE)
    expected = ndtr(-np.array([point.expected_significance for point in points], float))
    least = min(np.nanmin([*observed, 1]), 1e-3)
    low = least**1.22  # The legend stands below the least p-value.
    along = _along(x, parameter_label(parameter, mass_unit))
    figure = panels(title, along, Scale(low, 1, "Local p-value", log=True))
    [axes] = figure.axes
    _sigma_lines(axes, least)
    entries = [("Observed", _dotted_line(axes, x, observed))]
    is_less = (true < observed) | [bool(test and test.is_bound) for test in tests]
    if is_less.any():
        style = {"c": "crimson", "ls": "", "marker": "v", "ms": 10}
        entries.append(
            ("Smaller than drawn", marks.curve(axes, x[is_less], observed[is_less], **style))
        )
    best = int(np.nanargmin(true))
    if is_less[best] and (test := tests[best]) and test.significance:
        text = "≥ " * test.is_bound + f"{test.significance:.1f}σ"
        place = x[best], observed[best]
        axes.annotate(text, place, (0, -20), textcoords="offset points", c="crimson", ha="center")
    if np.any(expected > low):
        entries.append(("Expected with signal", marks.curve(axes, x, expected, c=_THEORY, ls="--")))
    marks.legend(axes, entries, below=True)
    return figure


def _sigma_lines(axes: Axes, least: float) -> None:
    """Mark the whole significances down to a p-value, but none whose label would touch the last."""
    last, gap = np.inf, least**0.05
    for sigma in range(12):
        if least <= (height := ndtr(-sigma)) < last * gap:
            marks.curve(axes, np.array(axes.get_xlim()), np.full(2, height), c="grey", ls=":", lw=1)
            place = (1.005, height, f"{sigma}σ")
            axes.text(*place, transform=axes.get_yaxis_transform(), c="grey", va="center", size=11)
            last = height


def limit_map(
    points: Sequence[PointLimit], parameters: Sequence[str], title: str, mass_unit: str
) -> Figure:
    """Draw each point's limit over its theory, and the contours on which that is 1."""
    x, y = (np.array([point.parameters[name] for point in points]) for name in parameters)
    strengths = {
        label: np.array([point.strength(observed=kind) for point in points], float)
        for label, kind in (("Expected", False), ("Observed", True))
    }
    strengths = {label: values for label, values in strengths.items() if np.isfinite(values).any()}
    label, shown = list(strengths.items())[-1]
    reach = max(float(np.exp(np.nanmax(np.abs(np.log(shown))))), 10)
    figure = new_figure()
    axes = figure.subplots()
    norm = colors.LogNorm(1 / reach, reach)
    dots = axes.scatter(x, y, 130, shown, cmap="RdBu", norm=norm, edgecolors="k", zorder=3)
    figure.colorbar(dots, label=f"{label} limit / theory")
    [crosses] = axes.plot(x[shown < 1], y[shown < 1], "kx", ms=6, zorder=4)
    entries = {"Excluded": crosses, **_contours(axes, x, y, strengths)}
    axes.use_sticky_edges = False
    axes.margins(0.08)
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.15 * (high - low))
    axes.set_xlabel(plain(parameter_label(parameters[0], mass_unit)))
    axes.set_ylabel(plain(parameter_label(parameters[1], mass_unit)))
    axes.set_title(shortened(title, 55), loc="left", size=14)
    axes.legend(entries.values(), entries, loc="upper center", ncols=3, fontsize=12)
    return figure


def _contours(
    axes: Axes, x: Vector, y: Vector, strengths: Mapping[str, Vector]
) -> dict[str, Artist]:
    """Interpolate the logarithm within triangles of points that all have a limit."""
    entries: dict[str, Artist] = {}
    for (label, values), dashes in zip(strengths.items(), ("--", "-"), strict=False):
        with suppress(RuntimeError, ValueError):  # Points on one line make no triangle.
            triangles = tri.Triangulation(x / np.ptp(x), y / np.ptp(y)).triangles
            whole = triangles[np.isfinite(values[triangles]).all(axis=1)]
            if len(whole) and values[whole].min() < 1 < values[whole].max():
                logs, grid = np.log(np.nan_to_num(values, nan=1)), tri.Triangulation(x, y, whole)
                axes.tricontour(grid, logs, [0], colors="k", linestyles=dashes)
                entries[label] = Line2D([], [], c="k", ls=dashes)
    return entries


def _along(x: Vector, label: str) -> Scale:
    low, high = float(x.min()), float(x.max())
    if low > 0 and high > 30 * low:
        return Scale(low / 1.05, high * 1.05, label, log=True)
    return Scale(low - 0.02 * (high - low), high + 0.02 * (high - low), label)


def _dotted_line(axes: Axes, x: Vector, y: Vector) -> Artist:
    return marks.curve(axes, x, y, c="k", marker="o" if len(x) <= _MOST_MARKED else "", ms=5)
