"""The figures of the estimators and of the limits, drawn from what the stages saved."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy.stats import norm

from ...stats.jackknife import ratio
from ...workflow.comparison import compare, error_band, panel_pair, stack
from ...workflow.figures import new_figure, plain
from .calibrate import PULL_EDGES
from .estimators import FEATURED
from .evaluate import PROFILE_EDGES, SHAPE_EDGES
from .labels import ESTIMATORS, FITS, PROCESSES, tev
from .spectra import FB_PER_PB
from .train import PRIOR_EDGES

Saved = Mapping[str, Any]
_COLOURS = {name: f"C{index}" for index, name in enumerate(FITS)} | {FEATURED: "black"}
_SIGNAL_STYLES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))


def panels(count: int, columns: int = 2, **sharing: bool) -> tuple[Figure, list[Axes]]:
    """Return a wide figure with this many panels."""
    rows = math.ceil(count / columns)
    figure = new_figure(14, rows * (8.6 / columns + 0.4))
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for spare in grid[count:]:
        spare.set_axis_off()
    return figure, grid[:count]


def ratios(shapes: Saved) -> Figure:
    """Draw estimate / generated mass for each resonance."""
    poles = list(shapes[FEATURED])
    figure, grid = panels(len(poles))
    for axes, pole in zip(grid, poles, strict=True):
        for name, by_pole in shapes.items():
            density = by_pole[pole] / np.diff(SHAPE_EDGES)
            axes.stairs(
                density, SHAPE_EDGES, color=_COLOURS[name], linewidth=1.8, label=ESTIMATORS[name]
            )
        axes.axvline(1, color="grey", linestyle=":")
        axes.set(xlim=(0, 2.3), xlabel="Estimate / generated mass", ylabel="Density")
        axes.legend(title=tev(pole), fontsize=11)
    return figure


def profiles(continuum: Saved) -> Figure:
    """Draw the response and the 68% width against the generated mass."""
    figure, grid = panels(2)
    centres = np.sqrt(PROFILE_EDGES[1:] * PROFILE_EDGES[:-1])
    for axes, key, label in zip(
        grid, ("response", "width68"), ("Response", "68% width"), strict=True
    ):
        for name, bins in continuum.items():
            value, error = (
                [each[field] if each else np.nan for each in bins]
                for field in (key, f"{key}_error")
            )
            axes.errorbar(
                centres, value, error, fmt="o-", color=_COLOURS[name], label=ESTIMATORS[name]
            )
        axes.set(ylabel=label, ylim=(0, None))
        _mass_axis(axes, "Generated mass", PROFILE_EDGES)
    grid[0].axhline(1, color="grey", linestyle=":")
    grid[1].legend(ncols=2, loc="lower center", fontsize=11)
    return figure


def spectra(limit: Saved, poles: Sequence[str], fit_start: float, cuts: str) -> Figure:
    """Draw each estimator's stacked backgrounds, the sequential-model signals and any data."""
    edges = np.array(limit["edges"])
    rows, has_data = (
        math.ceil(len(limit["estimators"]) / 3),
        limit["estimators"][FEATURED][cuts]["data"],
    )
    figure = new_figure(14, rows * (4.4 if has_data else 3.3))
    places, tops = figure.add_gridspec(rows, 3), list[Axes]()
    for index, (name, found) in enumerate(limit["estimators"].items()):
        axes, below = panel_pair(figure, places[index], has_data=bool(has_data))
        if tops:
            axes.sharey(tops[0])
        tops.append(axes)
        _spectrum((axes, below), edges, found[cuts], poles)
        axes.axvline(fit_start, color="grey", linestyle=":")
        _mass_axis(below, FITS[name], edges)
    tops[0].set(yscale="log", ylim=(1e-3, None), ylabel="Events")
    figure.legend(*tops[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def _spectrum(
    panels: tuple[Axes, Axes], edges: np.ndarray, spectrum: Saved, poles: Sequence[str]
) -> None:
    axes = panels[0]
    backgrounds = {
        plain(PROCESSES.get(name, name)): events
        for name, events in spectrum["samples"].items()
        if name not in poles and np.any(events)
    }
    simulated = stack(axes, edges, backgrounds)
    error_band(axes, edges, simulated, spectrum["error"])
    for index, pole in enumerate(poles):
        style = _SIGNAL_STYLES[index % len(_SIGNAL_STYLES)]
        axes.stairs(
            spectrum["samples"][pole],
            edges,
            color="black",
            linestyle=style,
            linewidth=1.5,
            label=tev(pole),
        )
    if data := spectrum["data"]:
        compare(panels, np.sqrt(edges[1:] * edges[:-1]), data, simulated)
        error_band(panels[1], edges, np.ones_like(simulated), ratio(spectrum["error"], simulated))


def limits(limit: Saved, poles: Sequence[str]) -> Figure:
    """Draw each estimator's expected limit, with bands for the symmetric model, and the theory."""
    figure = new_figure()
    axes = figure.subplots()
    masses = np.array(poles, float) / 1000
    for name, fit in limit["estimators"].items():
        if not fit["limits"]:
            continue
        fitted = np.array(list(fit["limits"]), float) / 1000
        bands, observed = (
            FB_PER_PB * np.array([at_pole[kind] for at_pole in fit["limits"].values()], float).T
            for kind in ("expected", "observed")
        )
        if name == FEATURED:
            _bands(axes, fitted, bands)
            if np.isfinite(observed).any():
                axes.plot(fitted, observed, "ks-", label="Observed")
        axes.plot(fitted, bands[2], "o--", color=_COLOURS[name], label=FITS[name])
    theory = [FB_PER_PB * limit["yields"][pole]["xsec"] for pole in poles]
    axes.plot(masses, theory, ".-", color="crimson", linewidth=2, label="Signal samples")
    axes.set(yscale="log", xlabel="Pole mass [TeV]", ylabel=r"$\sigma \times B$ [fb]")
    axes.set_ylim(top=axes.get_ylim()[1] * 15)
    axes.legend(ncols=2, fontsize=11, loc="upper center")
    return figure


def _bands(axes: Axes, masses: np.ndarray, bands: np.ndarray) -> None:
    """Draw the expected bands, as a bar if there is only one pole."""
    for sigmas, colour in ((2, "#f5bb54"), (1, "#607641")):
        low, high = bands[2 - sigmas], bands[2 + sigmas]
        style: dict[str, Any] = {"color": colour, "alpha": 0.3, "label": rf"$\pm {sigmas}\sigma$"}
        if len(masses) > 1:
            axes.fill_between(masses, low, high, **style)
        else:
            axes.vlines(masses, low, high, linewidth=20, **style)


def prior(weights: Sequence[float]) -> Figure:
    """Draw the generated masses of the training events."""
    figure = new_figure()
    axes = figure.subplots()
    axes.stairs(np.divide(weights, sum(weights)), PRIOR_EDGES, fill=True)
    axes.set_ylabel("Share of the training events")
    _mass_axis(axes, "Generated mass", PRIOR_EDGES)
    return figure


def pulls(by_direction: Saved) -> Figure:
    """Draw the MET's pulls beside a unit Gaussian."""
    figure = new_figure()
    axes = figure.subplots()
    for direction, found in by_direction.items():
        density = found["shape"] / np.diff(PULL_EDGES) / sum(found["shape"])
        axes.stairs(
            density, PULL_EDGES, linewidth=1.8, label=f"{direction.capitalize()} the leading τ"
        )
    points = np.linspace(-4, 4, 101)
    axes.plot(points, norm.pdf(points), "k:", label="Unit Gaussian")
    axes.set(xlabel="MET pull", ylabel="Density", yscale="log", ylim=(3e-4, 8))
    axes.legend()
    return figure


def learning_curves(losses: Mapping[str, Sequence[Sequence[float]]], columns: int) -> Figure:
    """Draw the training and validation loss of each model, which has its own kind of loss."""
    figure, grid = panels(len(losses), columns)
    for axes, (title, (train, validation)) in zip(grid, losses.items(), strict=True):
        steps = np.arange(1, len(train) + 1)
        axes.plot(steps, train, label="Training")
        axes.plot(steps, validation, label="Validation")
        axes.set_title(title, fontsize=14)
        axes.set_xlabel("Tree" if title == ESTIMATORS["bdt"] else "Epoch")
        if min(*train, *validation) > 0 and train[0] > 10 * train[-1]:
            axes.set_yscale("log")
    grid[0].set_ylabel("Loss")
    grid[0].legend()
    return figure


def _mass_axis(axes: Axes, label: str, edges: np.ndarray) -> None:
    axes.set(xscale="log", xlim=(edges[0], edges[-1]), xlabel=f"{label} [TeV]")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda mass, _: f"{mass / 1000:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
