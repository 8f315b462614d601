"""The figures of the classifiers, the limit and the pseudo-experiments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from ...workflow.figures import new_figure
from . import labels, paper
from .candidates import UNIT

Content = Mapping[str, Any]
BRANCHING = r"B($D^+ \to \gamma e^+ \nu$)"
IN_UNITS = BRANCHING + r" [$10^{-5}$]"
_CURVES = {"part": "Transformer score", "bdt": "XGBoost score", "tag_only": "Tag alone"}


def rejection(curves: Mapping[str, Content], selections: Mapping[str, Content]) -> Figure:
    """Draw the rejection of each signal score, and the chosen working points."""
    figure = new_figure()
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(curve["efficiency"], curve["rejection"], label=_CURVES[name])
    for (name, point), marker in zip(selections.items(), "s^vo<>DPX*" * 9, strict=False):
        where = point["efficiency"], point["rejection"]
        axes.errorbar(*where, point["rejection_error"], fmt=marker, label=labels.selection(name))
    axes.set(xlabel="Signal efficiency", ylabel="Background rejection", yscale="log", xlim=(0, 1))
    axes.set_ylim(1, 20 * axes.get_ylim()[1])
    axes.legend(fontsize=10, loc="upper right")
    return figure


def learning(losses: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Figure:
    """Draw each member's losses by epoch."""
    figure = new_figure()
    axes = figure.subplots()
    for member, curves in enumerate(losses):
        for curve, style, label in zip(
            curves, ("C0--", "C1-"), ("Training", "Validation"), strict=True
        ):
            axes.plot(range(1, len(curve) + 1), curve, style, label=None if member else label)
    axes.set(xlabel="Epoch", ylabel="Cross-entropy")
    axes.legend()
    return figure


def predictions(limit: float, label: str) -> Figure:
    """Draw the predictions of the paper's Table 1 against the limits."""
    figure = new_figure(10, 6)
    axes = figure.subplots()
    value, down, up = np.array(list(paper.PREDICTIONS.values())).T / UNIT
    axes.errorbar(value, list(paper.PREDICTIONS), xerr=[down, up], fmt="ko")
    axes.axvline(limit / UNIT, color="crimson", label=label)
    axes.axvline(paper.LIMIT / UNIT, color="C0", linestyle="--", label="The paper")
    axes.axvline(paper.EARLIER_LIMIT / UNIT, color="grey", linestyle=":", label="BESIII 2017")
    axes.set(
        xscale="log", xlabel=IN_UNITS, xlim=(min(0.2, limit / UNIT / 2), max(80, limit / UNIT * 2))
    )
    axes.tick_params(axis="y", which="minor", left=False, right=False)
    axes.legend(loc="upper right")
    return figure


def pulls(tests: Mapping[str, Content]) -> Figure:
    """Draw the pulls of each kind of pseudo-experiment over a unit Gaussian."""
    figure = new_figure(15, 4.5)
    edges, x = np.linspace(-5, 5, 21), np.linspace(-5, 5, 200)
    for axes, (name, test) in zip(figure.subplots(1, 3), tests.items(), strict=True):
        axes.hist(np.clip(test["pulls"], -4.99, 4.99), edges.tolist())
        axes.plot(x, norm.pdf(x) * len(test["pulls"]) * (edges[1] - edges[0]), "k-")
        title = labels.ORIGINS[name][1] if name in labels.ORIGINS else labels.TESTS[name]
        axes.set(xlabel="Pull", ylabel="Pseudo-experiments", title=title, xlim=(-5, 5))
    return figure
