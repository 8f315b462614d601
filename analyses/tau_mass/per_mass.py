"""The study ``per-mass``: the paper's protocol, with a network for each pole.

Each trains on its resonance's peak, and is judged by the rms over the mean of its output for that
peak. The paper adds background but does not say how much, so each network trains twice: with as
much as signal, and with none. Beside them stands a predictor that prints the pole, and the
background passes through all of them.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...models.model import Model
from ...models.specs import Kind
from ...processors.jagged import Vector
from ...processors.svfit import DEFAULT_KAPPA
from ...stats import response
from ...stats.jackknife import tally
from ...workflow.events import Part
from ...workflow.stages import Run
from ...workflow.trained import MODELS, load_model, train_all
from .candidates import Candidates, read_candidates
from .estimate import met_resolution
from .estimators import FEATURED, model_spec, regress, svfit_masses
from .roles import pole_name, poles
from .settings import Settings
from .tagging import Tagging
from .train import FITTING, course, write_examples

NETWORKS: dict[int, tuple[Kind, ...]] = {1: ("adversarial", "dnn"), 2: ("dnn",)}
ALONE = "_alone"
"""Ends the name of a network that trains without background."""
PEAK_WINDOW = 0.2
"""The signal's generated mass lies within this fraction of the pole, as an on-shell sample's."""
BACKGROUND_WINDOW = 0.1
_NEGLIGIBLE = 1e-3
"""Against a signal event, those of the heavy slices weigh less, and would only cost time."""
SHAPE_EDGES = np.linspace(0, 1.5, 76)
"""In estimate / pole."""


def run(stage: Run[Settings]) -> None:
    """Train the networks, and save what each predictor makes of the peak and of the background."""
    masses, scratch = poles(stage.settings, stage.datasets), stage.scratch
    legs = stage.settings.legs
    networks = {
        kind + ALONE * alone: (kind, alone) for alone in (False, True) for kind in NETWORKS[legs]
    }
    sets = {
        (pole, alone): _write_sets(stage, pole, scratch, alone=alone)
        for pole in masses
        for alone in (False, True)
    }
    courses = {
        _model_name(name, pole): course(stage, model_spec(kind, legs), *sets[pole, alone])
        for name, (kind, alone) in networks.items()
        for pole in masses
    }
    train_all(stage, courses, scratch)
    found = {}
    for pole in masses:
        folder = stage.public / MODELS
        models = {name: Model.load(folder, _model_name(name, pole)) for name in networks}
        found[pole_name(pole)] = {
            "predictors": _compare(stage, pole, {**models, FEATURED: load_model(stage, FEATURED)}),
            "losses": {
                kind: (each.train_loss, each.validation_loss) for kind, each in models.items()
            },
        }
    stage.save(found)


def _model_name(kind: str, pole: float) -> str:
    return f"per-mass-{kind}-{pole_name(pole)}"


def _classes(
    stage: Run[Settings], pole: float, part: Part
) -> Iterator[tuple[Candidates, Vector, Vector]]:
    """Yield the peak and the background of each shard, which is which, and their cross-sections."""
    processes, tagging = stage.settings.processes, Tagging.of(stage)
    own = np.array([each.mass == pole for each in stage.datasets])
    for shard in read_candidates(stage, split_all=True):
        peak = shard.of_process(processes.signal) & own[shard.column("dataset")] & shard.real
        peak &= abs(shard.generated_mass / pole - 1) < PEAK_WINDOW
        background = shard.of_process(*processes.backgrounds)
        if part != Part.TEST:  # Only true taus have a mass to learn.
            background &= shard.real & (shard.generated_mass > 0)
        chosen = (peak | background) & shard.nominal & shard.in_part(part)
        used = shard.where(chosen)
        yield used, peak[chosen], tagging.xsec(used)


def _write_sets(
    stage: Run[Settings], pole: float, folder: Path, *, alone: bool
) -> list[list[Path]]:
    """Write the training and validation sets, in which peak and background weigh the same."""
    spec, sets = model_spec("dnn", stage.settings.legs), []
    for part in FITTING:
        totals, peak_events = np.zeros(2), 0
        for _, peak, xsec in _classes(stage, pole, part):
            totals, peak_events = totals + tally(xsec, (peak, 2)), peak_events + int(peak.sum())
        paths = []
        for index, (used, peak, xsec) in enumerate(_classes(stage, pole, part)):
            paths.append(folder / f"{pole_name(pole)}-{alone}-{part}-{index}.safetensors")
            weight = xsec / totals[peak.astype(int)] * peak_events
            kept = peak if alone else peak | (abs(weight) > _NEGLIGIBLE)
            write_examples(spec, used.where(kept), weight[kept], paths[-1])
        sets.append(paths)
    return sets


def _compare(stage: Run[Settings], pole: float, models: dict[str, Model]) -> dict[str, Any]:
    sums, resolution = Counter[Any](), met_resolution(stage)
    for used, peak, xsec in _classes(stage, pole, Part.TEST):
        outputs = {
            name: regress(each, used.table, stage.settings.device) for name, each in models.items()
        }
        outputs[FEATURED] = outputs[FEATURED][:, 1]
        outputs |= {"constant": np.full(len(used), pole), "generated": used.generated_mass}
        if resolution:
            jet_sums = used.column("jet_sums")
            outputs["svfit"] = svfit_masses(resolution, used.table, jet_sums, DEFAULT_KAPPA)["mass"]
        events = xsec * stage.settings.limit.luminosity
        for name, mass in outputs.items():
            sums.update(
                {(name, key): value for key, value in _sums(used, peak, events, mass, pole)}
            )
    totals: dict[Any, Any] = dict(sums)
    return {
        name: {
            "over_pole": response.figures(totals[name, "over_pole"]),
            "over_generated": response.figures(totals[name, "over_generated"]),
            "background_near_pole": [totals[name, "near"][0], np.sqrt(totals[name, "near"][1])],
            "shapes": totals[name, "shapes"].tolist(),
        }
        for name in outputs
    }


def _sums(
    used: Candidates, peak: Vector, events: Vector, mass: Vector, pole: float
) -> Iterator[tuple[str, Any]]:
    group = used.events.group[used.event][peak]
    for key, reference in (("over_pole", pole), ("over_generated", used.generated_mass[peak])):
        yield key, response.tally_ratios(mass[peak] / reference, events[peak], group)
    near = events[~peak & (abs(mass / pole - 1) < BACKGROUND_WINDOW)]
    yield "near", np.array([near.sum(), near @ near])
    place = (np.digitize(mass / pole, SHAPE_EDGES[1:-1]), len(SHAPE_EDGES) - 1)
    yield "shapes", tally(events, (peak, 2), place)
