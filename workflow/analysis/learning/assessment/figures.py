"""The figures of a model. Each takes its name and its performance."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ....figures import new_figure
from ....wording import with_error
from ...declaration.models import Learner
from ...reporting import marks
from ...reporting.panels import Scale, panels, shortened
from ..names import TITLES
from .performance import Curve, Performance

_COLOURS: dict[Learner, str] = {"network": "C0", "xgboost": "C2"}
_RANKED = 20
_LABEL_CHARACTERS = 32


def draw_roc(name: str, performance: Performance) -> Figure:
    """Return the background's rejection against the signal's efficiency, out of fold."""
    rocs = {key: learner.curves.roc for key, learner in performance.learners.items()}
    highest = max((rejection for roc in rocs.values() if roc for rejection in roc.y), default=1)
    figure = panels(
        f"{name}, out of fold",
        Scale(0, 1, "Signal efficiency"),
        Scale(1, max(4 * highest, 10), "Background rejection", log=True),
    )
    entries = []
    for key, learner in performance.learners.items():
        if (roc := rocs[key]) and learner.auc:
            line = marks.curve(figure.axes[0], np.array(roc.x), np.array(roc.y), c=_COLOURS[key])
            entries.append((f"{TITLES[key]}, AUC {learner.auc.value:.3f}", line))
    chance = np.linspace(0.002, 1, 500)
    entries.append(("chance", marks.curve(figure.axes[0], chance, 1 / chance, c="0.6", ls=":")))
    marks.legend(figure.axes[0], entries)
    return figure


def draw_overtraining(name: str, performance: Performance, key: Learner) -> Figure:
    """Return the scores or the residuals of the training events, and the same out of fold."""
    curves = performance.learners[key].curves
    edges, is_regression = np.array(curves.edges), performance.task == "regression"
    shapes = [*curves.train.values(), *curves.test.values()]
    highest = max(share for shape in shapes for share in shape.shares)
    figure = panels(
        f"{name}, {TITLES[key]}",
        Scale(edges[0], edges[-1], "Prediction minus target" if is_regression else "Score"),
        Scale(0, 1.3 * highest, "Share of the events"),
    )
    axes, entries = figure.axes[0], []
    for colour, (label, test) in zip(("C2", "C0"), curves.test.items(), strict=False):
        train = np.array(curves.train[label].shares)
        area = marks.area(axes, edges, 0 * train, train, color=colour, alpha=0.3)
        centres = ((edges[1:] + edges[:-1]) / 2).tolist()
        dots = _dots(axes, Curve(x=centres, y=test.shares, errors=test.errors), color=colour)
        entries += [(f"{label}, training", area), (f"{label}, out of fold", dots)]
    marks.legend(axes, entries)
    return figure


def draw_losses(name: str, performance: Performance, key: Learner) -> Figure:
    """Return each fold's loss in training and in validation."""
    curves = performance.learners[key].curves
    kinds = {"training": curves.train_loss, "validation": curves.validation_loss}
    losses = [fold for folds in kinds.values() for fold in folds]
    step = "Epoch" if key == "network" else "Boosting round"
    figure = panels(
        f"{name}, {TITLES[key]}: a line for each fold",
        Scale(0, max(map(len, losses)) + 1, step, whole=True),
        _around((loss for fold in losses for loss in fold), "Loss"),
    )
    entries: dict[str, Artist] = {}
    for colour, (label, folds) in zip(("C0", "C1"), kinds.items(), strict=True):
        for fold in folds:
            steps = np.arange(1, len(fold) + 1)
            entries[label] = marks.curve(figure.axes[0], steps, np.array(fold), c=colour, lw=1)
    marks.legend(figure.axes[0], list(entries.items()))
    return figure


def draw_ranking(name: str, performance: Performance) -> Figure:
    """Return how much each learner loses if an input is shuffled, for the weightiest inputs."""
    labels = list(performance.network.ranking)[:_RANKED]
    figure = new_figure()
    axes = figure.add_subplot()
    for shift, (key, learner) in zip((-0.2, 0.2), performance.learners.items(), strict=True):
        losses = [learner.ranking[label] for label in labels]
        axes.barh(
            np.arange(len(labels)) + shift,
            [loss.value for loss in losses],
            0.4,
            xerr=[loss.error or 0 for loss in losses],
            color=_COLOURS[key],
            label=TITLES[key],
        )
    axes.set_yticks(range(len(labels)), [shortened(label, _LABEL_CHARACTERS) for label in labels])
    axes.tick_params(axis="y", which="both", length=0, labelsize=12)
    axes.invert_yaxis()
    harm = "Growth of the residuals" if performance.task == "regression" else "Loss of AUC"
    axes.set_xlabel(f"{harm} if shuffled")
    axes.set_title(shortened(name, _LABEL_CHARACTERS), loc="left", size=14)
    axes.legend(loc="lower right")
    return figure


def draw_sculpting(name: str, performance: Performance, key: Learner, protected: str) -> Figure:
    """Return the background's efficiency against ``flat_in``, with and without the flattening."""
    curves = performance.learners[key].curves
    figure = panels(
        f"{name}, {TITLES[key]}",
        _around((x for curve in curves.efficiencies.values() for x in curve.x), protected, 0.06),
        Scale(min(curves.efficiencies) / 30, 12, "Background efficiency", log=True),
    )
    axes, entries = figure.axes[0], []
    for number, (share, flat) in enumerate(curves.efficiencies.items()):
        raw, colour = curves.raw_efficiencies[share], f"C{number}"
        dashes = marks.curve(axes, np.array(raw.x), np.array(raw.y), c=colour, ls="--", lw=1.2)
        dots = _dots(axes, flat, color=colour)
        entries += [(f"{share:.0%}, made flat", dots), (f"{share:.0%}, before", dashes)]
    marks.legend(axes, entries)
    return figure


def draw_residuals(name: str, performance: Performance, target: str) -> Figure:
    """Return a regression's resolution against the target, with its bias below."""
    curves = {key: learner.curves for key, learner in performance.learners.items()}
    widths = {key: curve.resolution for key, curve in curves.items() if curve.resolution}
    biases = {key: curve.bias for key, curve in curves.items() if curve.bias}
    figure = panels(
        f"{name}, out of fold",
        _around((x for curve in widths.values() for x in curve.x), target, 0.06),
        _around([0, *_ends(widths)], "Resolution")._replace(low=0),
        _around([0, *_ends(biases)], "Bias", 0.1),
    )
    entries = []
    for key, learner in performance.learners.items():
        dots = _dots(figure.axes[0], widths[key], color=_COLOURS[key])
        _dots(figure.axes[1], biases[key], color=_COLOURS[key])
        if width := learner.resolution:
            entries.append((f"{TITLES[key]}, {with_error(width.value, width.error)}", dots))
    figure.axes[1].axhline(0, c="0.6", lw=0.8)
    marks.legend(figure.axes[0], entries)
    return figure


def _ends(curves: Mapping[Learner, Curve]) -> Sequence[float]:
    """Return both ends of all error bars."""
    pairs = [pair for curve in curves.values() for pair in zip(curve.y, curve.errors, strict=True)]
    return [y + sign * error for y, error in pairs for sign in (-1, 1)]


def _dots(axes: Axes, curve: Curve, **style: Any) -> Artist:
    x, y, errors = map(np.array, (curve.x, curve.y, curve.errors))
    bars = np.column_stack([y - errors, y + errors, np.full(len(x), np.nan)]).ravel()
    marks.curve(axes, np.repeat(x, 3), bars, lw=1.2, **style)
    return marks.curve(axes, x, y, ls="", marker="o", ms=6, mew=0, **style)


def _around(values: Iterable[float], label: str, above: float = 0.2) -> Scale:
    """Return an axis that holds the values, with this share of their range free above them."""
    low, high = min(numbers := list(values)), max(numbers)
    span = high - low or abs(high) or 1
    return Scale(low - 0.06 * span, high + above * span, label)
