"""Stage 3: train one model of each kind for all masses, on the continuum."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ...models.examples import Examples, Shards
from ...models.specs import Job, Kind, ModelSpec
from ...processors.errors import InputError
from ...processors.jagged import Vector
from ...workflow.events import Part
from ...workflow.stages import Run
from ...workflow.trained import Course, train_all
from .candidates import Candidates, continuum, read_candidates
from .estimators import REGRESSORS, model_inputs, model_spec
from .settings import Settings

COST: Mapping[Kind, float] = {"adversarial": 3, "symmetric": 2, "dnn": 1, "bdt": 0.5}
"""Relative training times, the slowest first."""
PRIOR_EDGES = np.geomspace(100, 14_000, 44)
FITTING = (Part.TRAIN, Part.VALIDATION)


def run(stage: Run[Settings]) -> None:
    """Train the regressors side by side, and save the masses that they have seen."""
    settings, scratch = stage.settings, stage.scratch
    specs = {
        kind: model_spec(kind, settings.legs) for kind in COST if kind in REGRESSORS[settings.legs]
    }
    sets: dict[Kind, list[list[Path]]] = {kind: [[], []] for kind in specs}
    prior, seen = np.zeros(len(PRIOR_EDGES) - 1), []
    for index, shard in enumerate(read_candidates(stage)):
        for part in FITTING:
            chosen = continuum(shard, settings, part)
            chosen = chosen.where(chosen.generated_mass < settings.regression.max_mass)
            weight = chosen.events.unit_weight[chosen.event]
            for kind, spec in specs.items():
                sets[kind][part].append(scratch / f"{kind}-{part}-{index}.safetensors")
                write_examples(spec, chosen, weight, sets[kind][part][-1])
            if part == Part.TRAIN and len(chosen):
                prior += np.histogram(chosen.generated_mass, PRIOR_EDGES, weights=weight)[0]
                seen.append((len(chosen), chosen.generated_mass.min(), chosen.generated_mass.max()))
    train_all(stage, {kind: course(stage, specs[kind], *sets[kind]) for kind in specs}, scratch)
    counts, lows, highs = zip(*seen, strict=True)
    stage.save(
        {
            "events": sum(counts),
            "range": [float(min(lows)), float(max(highs))],
            "prior": prior.tolist(),
        }
    )


def course(
    stage: Run[Settings], spec: ModelSpec, train: Iterable[Path], validation: Iterable[Path]
) -> Course:
    """Return the training of a regressor on these shards."""
    job = Job(spec, stage.settings.training, stage.settings.seed, stage.settings.device)
    return Course(job, Shards(tuple(train), tuple(validation)), COST[spec.kind])


def write_examples(spec: ModelSpec, candidates: Candidates, weight: Vector, path: Path) -> None:
    """Write a shard whose targets are the generated masses."""
    if not np.all(candidates.generated_mass > 0):
        raise InputError("A training event has no Z, W, Z' or W' among its generated particles.")
    inputs = vars(model_inputs(spec, candidates.table))
    Examples(**inputs, target=candidates.generated_mass, weight=weight).save(path)
