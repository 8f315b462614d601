"""The figures of the taggers, drawn from what the stages saved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...processors.images import CHANNELS, HALF_WIDTH
from ...workflow.figures import new_figure
from . import paper

CLASSES = {
    "signal": "$D_s$",
    "quark": "quark",
    "gluon": "gluon",
    "singlet": r"$\Upsilon$, $J/\psi$, $\phi$",
}
TAGGER_NAMES = {"bdt": "XGBoost", "dnn": "DNN", "cnn": "CNN", "combined": "Combined"}
_COLOURS = {name: f"C{index}" for index, name in enumerate(TAGGER_NAMES)}


def inputs(shapes: Mapping[str, Any]) -> Figure:
    """Draw each input for each class of jets."""
    figure = new_figure(15, 12.5)
    for axes, name in zip(figure.subplots(5, 5).flat, shapes, strict=True):
        _draw_shapes(axes, shapes[name])
        axes.set_xlabel(name, fontsize=14)
        axes.minorticks_off()
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params(labelsize=11)
    figure.supylabel("Share of jets")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def mean_images(images: Mapping[str, Any]) -> Figure:
    """Draw the three channels of the mean image of each class."""
    figure = new_figure(11, 9.5)
    grid = figure.subplots(len(images), len(CHANNELS), sharex=True, sharey=True)
    scale = LogNorm(1e-3, max(np.max(each) for each in images.values()))
    for row, (name, image) in zip(grid, images.items(), strict=True):
        for index, (axes, channel) in enumerate(zip(row, CHANNELS, strict=True)):
            pixels = np.maximum(np.array(image)[..., index].T, 1e-3)
            drawn = axes.imshow(
                pixels, origin="lower", extent=(-HALF_WIDTH, HALF_WIDTH) * 2, norm=scale
            )
            axes.set_title(f"{CLASSES[name]}: {channel}", fontsize=14)
            axes.set(xticks=[-0.1, 0, 0.1], yticks=[-0.1, 0, 0.1])
    figure.supxlabel(r"$\Delta\eta$")
    figure.supylabel(r"$\Delta\phi$")
    figure.colorbar(drawn, ax=grid, label="Mean per jet [GeV]")
    return figure


def learning_curves(losses: Mapping[str, Sequence[Sequence[float]]]) -> Figure:
    """Draw the training and validation loss of the networks and of the baseline."""
    figure = new_figure(13, 5)
    networks, trees = figure.subplots(1, 2, sharey=True)
    for name, label in TAGGER_NAMES.items():
        axes = trees if name == "bdt" else networks
        train, validation = losses[name]
        steps = np.arange(1, len(train) + 1)
        axes.plot(
            steps, validation, "-" if len(steps) > 1 else "o", color=_COLOURS[name], label=label
        )
        axes.plot(steps, train, color=_COLOURS[name], linestyle="--")
    networks.set(xlabel="Epoch", ylabel="Cross-entropy")
    networks.xaxis.set_major_locator(MaxNLocator(integer=True))
    trees.set_xlabel("Tree")
    for axes in (networks, trees):
        axes.legend(title="solid: validation, dashed: training", title_fontsize=12)
    return figure


def roc_curves(taggers: Mapping[str, Any]) -> Figure:
    """Draw rejection against efficiency, with the paper's working points."""
    figure = new_figure()
    axes = figure.subplots()
    for name, label in TAGGER_NAMES.items():
        curve, auc = taggers[name]["roc"], taggers[name]["figures"]["auc"]["value"]
        axes.plot(
            curve["efficiency"],
            curve["rejection"],
            color=_COLOURS[name],
            label=f"{label}, AUC {auc:.3f}",
        )
        if published := paper.TAGGERS.get(name):
            efficiencies = [published["eff_at_100"], published["eff_at_1000"]]
            axes.plot(efficiencies, [100, 1000], "o", color=_COLOURS[name], fillstyle="none")
    axes.plot([], [], "ko", fillstyle="none", label="Paper")
    axes.set(
        xlabel="$D_s$ efficiency",
        ylabel="Rejection of the quark-gluon mix",
        yscale="log",
        xlim=(0, 1),
    )
    axes.set_ylim(bottom=1)
    axes.legend()
    return figure


def scores(taggers: Mapping[str, Any]) -> Figure:
    """Draw each tagger's scores for each class of jets."""
    figure = new_figure(15, 4.6)
    panels = figure.subplots(1, len(TAGGER_NAMES), sharey=True)
    for axes, (name, label) in zip(panels, TAGGER_NAMES.items(), strict=True):
        _draw_shapes(axes, taggers[name]["scores"])
        axes.set(xlabel=f"{label} score", yscale="log", xticks=[0.2, 0.5, 0.8], ylim=(1e-4, 1))
    panels[0].set_ylabel("Share of jets")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def importance(losses: Mapping[str, Mapping[str, float]]) -> Figure:
    """Draw the AUC that each input is worth."""
    figure = new_figure(7.5, 7)
    axes = figure.subplots()
    order = sorted(losses["dnn"], key=losses["dnn"].__getitem__)
    for shift, name in zip((0.2, -0.2), losses, strict=True):
        values = [losses[name][feature] for feature in order]
        axes.barh(
            np.arange(len(order)) + shift,
            values,
            0.4,
            color=_COLOURS[name],
            label=TAGGER_NAMES[name],
        )
    axes.set_yticks(range(len(order)), order, fontsize=12)
    axes.tick_params(axis="y", which="both", length=0)
    axes.set(xlabel="AUC lost by shuffling the input", ylim=(-1, len(order)))
    axes.legend(loc="lower right")
    return figure


def _draw_shapes(axes: Axes, shapes: Mapping[str, Any]) -> None:
    for name, label in CLASSES.items():
        if name in shapes:
            axes.stairs(shapes[name], shapes["edges"], label=label, linewidth=1.6)
    axes.set_xlim(shapes["edges"][0], shapes["edges"][-1])
