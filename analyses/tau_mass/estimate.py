"""Stage 4: evaluate every estimator on the candidates that no model has seen."""

import dataclasses
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...processors.jagged import Vector
from ...processors.met_resolution import MetResolution
from ...processors.tasks import as_finished
from ...processors.tau_masses import Table
from ...workflow.events import SIMULATION, all_kinds, shard_count
from ...workflow.progress import track
from ...workflow.stages import Run
from ...workflow.trained import load_model
from .candidates import Candidates, measured_part, read_candidates
from .estimators import REGRESSORS, Estimators
from .settings import Settings

_Task = tuple[str, Table, Vector]


def run(stage: Run[Settings]) -> None:
    """Write the masses of each shard."""
    models = {kind: load_model(stage, kind) for kind in REGRESSORS[stage.settings.legs]}
    task = partial(_estimate, Estimators(models, met_resolution(stage), stage.settings.device))
    tasks = (
        (f"{kind}-{index}.npz", each.table, each.column("jet_sums"))
        for kind in all_kinds(stage)
        for index, each in enumerate(_unseen(stage, kind))
    )
    with track("estimating", sum(shard_count(stage, kind) for kind in all_kinds(stage))) as advance:
        for (name, _, _), masses in as_finished(
            stage.pool.executor, task, tasks, stage.pool.in_flight
        ):
            np.savez(stage.folder / name, allow_pickle=False, **masses)
            advance(1)


def read_estimated(stage: Run[Settings], kind: str = SIMULATION) -> Iterator[Candidates]:
    """Yield the unseen candidates with the masses in their table, after ``estimate``."""
    for index, candidates in enumerate(_unseen(stage, kind)):
        with np.load(stage.inputs["estimate"] / f"{kind}-{index}.npz") as masses:
            yield dataclasses.replace(candidates, table=candidates.table | dict(masses))


def met_resolution(stage: Run[Settings]) -> MetResolution | None:
    """Return the model of the MET covariance if the search has one, after ``calibrate``."""
    met = stage.load("calibrate")["met"]
    return MetResolution(**met["terms"]) if met else None


def _unseen(stage: Run[Settings], kind: str) -> Iterator[Candidates]:
    for shard in read_candidates(stage, kind):
        ignored = shard.of_process(*stage.settings.processes.ignored)
        yield shard.where(shard.in_part(measured_part(stage.settings)) & ~ignored)


def _estimate(estimators: Estimators, task: _Task) -> dict[str, Vector]:
    return estimators.masses(*task[1:])
