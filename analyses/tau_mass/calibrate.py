"""Stage 2: measure the tag rates, and fit the MET covariance and check its pulls."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from ...processors.errors import InputError
from ...processors.jagged import Vector, flat
from ...processors.met_resolution import MetResolution
from ...processors.tasks import write_atomically
from ...stats.jackknife import ratio, tally
from ...stats.response import QUANTILES
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from ...workflow.events import Events, Part
from ...workflow.stages import Run
from ...workflow.totals import NEARLY_ALL, Totals
from ...workflow.trained import MODELS
from .candidates import RATE_BINS, RATE_EDGES, continuum, read_candidates, tau_classes
from .settings import Settings

PULL_EDGES = np.linspace(-6, 6, 49)
TAIL_PULL = 3
MET_FILE = "met_resolution.json"
_ENOUGH_EVENTS = 50_000


def run(stage: Run[Settings]) -> None:
    """Save the rates by [fake or real, pT bin], and for two taus the MET's resolution."""
    counts = sum(_tag_counts(each.events, stage.settings) for each in read_candidates(stage))
    jets, tags = np.sum(counts, axis=-1), np.asarray(counts)[..., 1]
    if not tags[1].any():
        raise InputError("No true tau in the acceptance is tagged. Check the card's TauTagging.")
    if not tags[0].any():
        raise InputError(
            f"No jet of {' or '.join(stage.settings.processes.tau_free) or 'processes.tau_free'} "
            "is tagged, so the fake rate is unknown. Give such samples, or more events of them."
        )
    inclusive = ratio(tags.sum(axis=1), jets.sum(axis=1))[:, None]
    rates = np.where(tags >= MIN_EFFECTIVE_EVENTS, ratio(tags, jets), inclusive)
    stage.save(
        {
            "tags": {"rates": rates.tolist(), "jets": jets.tolist(), "tagged": tags.tolist()},
            "counts_tags": _counts_tags(stage),
            "met": _met_resolution(stage) if stage.settings.legs == 2 else None,
        }
    )


def tag_rates(stage: Run[Settings]) -> Vector | None:
    """Return the rates that weight the candidates, or none if their own tags must count."""
    saved = stage.load("calibrate")
    return None if saved["counts_tags"] else np.array(saved["tags"]["rates"])


def _counts_tags(stage: Run[Settings]) -> bool:
    """Weighting takes each jet's tag as independent, which a trigger or a preselection undoes."""
    totals = stage.load("select")
    used = (each for each in stage.datasets if each.process not in stage.settings.processes.ignored)
    cut = (Totals(**totals[each.name]).preselected(each) < NEARLY_ALL for each in used)
    return bool(stage.settings.events.triggers) or any(cut)


def _tag_counts(events: Events, settings: Settings) -> Vector:
    """Count true taus, and the jets of processes in which no tau can have lent them its tag."""
    real, pt_bin = tau_classes(events.rows)
    event, processes = events.owners("taus"), settings.processes
    used = np.where(
        real,
        ~events.of_process(*processes.ignored)[event],
        events.of_process(*processes.tau_free)[event],
    )
    used &= ~events.column("vetoed")[event]  # A reconstruction may list their leptons as taus.
    tag = flat(events.rows["taus", "tag"])
    return tally(used, (real, 2), (pt_bin, len(RATE_BINS)), (tag, 2))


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
