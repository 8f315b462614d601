"""Stage 2: measure the tag rates, and fit the MET covariance and check its pulls."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from ...processors.errors import InputError
from ...processors.jagged import Vector
from ...processors.met_resolution import MetResolution
from ...processors.tasks import write_atomically
from ...stats.response import QUANTILES
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from ...workflow.events import Part
from ...workflow.stages import Run
from ...workflow.trained import MODELS
from .candidates import RATE_BINS, RATE_EDGES, continuum, read_candidates
from .settings import Settings
from .tag_rates import measure_tagging

PULL_EDGES = np.linspace(-6, 6, 49)
TAIL_PULL = 3
MET_FILE = "met_resolution.json"
_ENOUGH_EVENTS = 50_000


def run(stage: Run[Settings]) -> None:
    """Save the tag rates, how each dataset counts, and for two taus the MET's resolution."""
    tagging, tags = measure_tagging(stage)
    stage.save(
        {
            "tags": tags,
            "tagging": {
                name: np.asarray(values).tolist() for name, values in vars(tagging).items()
            },
            "met": _met_resolution(stage) if stage.settings.legs == 2 else None,
        }
    )


def _met_resolution(stage: Run[Settings]) -> dict[str, Any]:
    resolution = MetResolution.fit(*_sample(stage, Part.TRAIN)[:2])
    write_atomically(stage.public / MODELS / MET_FILE, json.dumps(asdict(resolution)))
    sums, error, phi, pt = _sample(stage, Part.TEST)
    pulls = {}
    for direction, angle in (("along", phi), ("across", phi + np.pi / 2)):
        pull = resolution.pull(sums, error, angle)
        figures = {"any pT": _describe(pull)} | {
            label: _describe(pull[np.digitize(pt, RATE_EDGES) == index])
            for index, label in enumerate(RATE_BINS)
        }
        shape = np.histogram(np.clip(pull, *PULL_EDGES[[0, -1]]), PULL_EDGES)[0]
        pulls[direction] = {"figures": figures, "shape": shape.tolist()}
    return {"terms": resolution, "pulls": pulls}


def _sample(stage: Run[Settings], part: Part) -> list[Vector]:
    """Return the jet sums, the MET's error and the leading tau's phi and pT in the continuum."""
    pieces: list[list[Vector]] = []
    for shard in read_candidates(stage):
        chosen = continuum(shard, stage.settings, part)
        own = [chosen.table["phi1"], chosen.table["pt1"]]
        pieces.append([chosen.column("jet_sums"), chosen.column("truth", "met_error"), *own])
        if (events := sum(len(piece[0]) for piece in pieces)) > _ENOUGH_EVENTS:
            break
    if events < MIN_EFFECTIVE_EVENTS:
        raise InputError(
            f"Only {events} {part.name.lower()} events of the continuum pass the cuts, too few to "
            "model the MET covariance. Loosen the cuts, or give more events."
        )
    return [np.concatenate(columns) for columns in zip(*pieces, strict=True)]


def _describe(pull: Vector) -> dict[str, float] | None:
    if len(pull) < MIN_EFFECTIVE_EVENTS:
        return None
    low, median, high = np.quantile(pull, QUANTILES)
    return {"median": median, "width68": (high - low) / 2, "tails": np.mean(abs(pull) > TAIL_PULL)}
