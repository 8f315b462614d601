"""The report's section on the paper's protocol of one network for each mass."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...workflow.figures import Drawing
from ...workflow.page import Picture, Section, Table
from ...workflow.wording import ABSENT, with_error
from .figures import Saved, learning_curves, panels
from .labels import PAPER_RESOLUTIONS, PREDICTORS, tev
from .per_mass import ALONE, BACKGROUND_WINDOW, PEAK_WINDOW, SHAPE_EDGES
from .tables import figure_text


def drawings(study: Saved) -> dict[str, Drawing]:
    """Return the study's figures."""
    losses = {
        f"{PREDICTORS[kind]}\n{tev(pole)}": found["losses"][kind]
        for kind in next(iter(study.values()))["losses"]
        for pole, found in study.items()
    }
    return {
        "per-mass-outputs": partial(_outputs, study),
        "per-mass-learning": partial(learning_curves, losses, 4),
    }


def section(study: Saved, legs: int, pictures: Mapping[str, Path]) -> Section:
    """Return the section."""
    paragraphs = [
        f"Here each network trains on one resonance, within {PEAK_WINDOW:.0%} of its pole: alone, "
        "or with the background of true taus at the same total weight. The paper does not say how "
        "much background it adds. The paper's measure is the rms "
        "over the mean of the output for that resonance. A constant scores zero in it, and a "
        "perfect estimator scores the resonance's own width, so it does not measure resolution. "
        "A network that scores well has learnt the pole, and puts background there too.",
    ]
    header = [
        *("Predictor", "Pole", "rms / mean", "Paper", "68% width of estimate / generated"),
        f"Background within {BACKGROUND_WINDOW:.0%} of the pole",
    ]
    paper = PAPER_RESOLUTIONS[legs]
    rows = [
        _row(
            name, pole, found["predictors"][name], paper.get(name.removesuffix(ALONE), {}).get(pole)
        )
        for name in PREDICTORS
        for pole, found in study.items()
        if name in found["predictors"]
    ]
    figures = [
        Picture(
            "Outputs for the peak and for the background.", pictures["per-mass-outputs"], wide=True
        ),
        Picture("Learning curves.", pictures["per-mass-learning"], wide=True),
    ]
    table = Table(f"The paper's Table {2 if legs == 2 else 5}, on test events", header, rows)
    return Section("One network for each mass", paragraphs, [table], figures)


def _row(name: str, pole: str, found: Saved, paper: float | None) -> list[str]:
    exact = {"constant": "resolution", "generated": "width68"}.get(name)
    return [
        *(PREDICTORS[name], tev(pole)),
        "0" if exact == "resolution" else figure_text(found["over_pole"], "resolution"),
        ABSENT if paper is None else f"{paper:g}",
        "0" if exact == "width68" else figure_text(found["over_generated"], "width68"),
        # Jets that fake taus have no generated mass.
        ABSENT if name == "generated" else with_error(*found["background_near_pole"]),
    ]


def _outputs(study: Saved) -> Figure:
    figure, grid = panels(len(study))
    for axes, (pole, found) in zip(grid, study.items(), strict=True):
        for index, name in enumerate([*found["losses"], "symmetric"]):
            background, peak = np.array(found["predictors"][name]["shapes"])
            colour = f"C{index}"
            axes.stairs(peak, SHAPE_EDGES, color=colour, linewidth=2, label=PREDICTORS[name])
            axes.stairs(background, SHAPE_EDGES, color=colour, linestyle="--", linewidth=1.2)
        axes.set(xlabel="Estimate / pole", ylabel="Events", yscale="log", xlim=(0, 1.5))
        axes.set_ylim(1e-3, axes.get_ylim()[1] * 3000)
        axes.legend(
            title=f"{tev(pole)}; solid: signal, dashed: background", fontsize=11, title_fontsize=11
        )
    return figure
