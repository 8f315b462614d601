"""``rarefind apply``: scores new files with the models of a finished run."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np

from ..models.specs import Device
from ..processors.base import RecordProcessor
from ..processors.detector import Detector
from ..processors.errors import InputError
from ..processors.files import EventFile
from ..processors.jagged import Vector, as_lists, counts, offsets
from .blind_scores import HIDDEN, Blinding
from .config_sections import read_layout
from .detectors import check_detector
from .executors import Execution
from .finished import DECLARED, open_run
from .search import load_search
from .tables import write_table


@dataclass(frozen=True)
class Scorer(RecordProcessor):
    """A run's selection without truth, followed by its models. It travels to the workers."""

    selection: RecordProcessor
    objects: str
    """The field of the selection's rows that lists what is scored."""
    columns: Callable[[ak.Array], Mapping[str, Vector]]
    """Takes the selection's rows, of which there may be none, and gives an item an object."""
    detectors: Sequence[Detector] | None = None
    """Those that the models are for; ``None`` takes any."""
    signal_region: Callable[[Mapping[str, Vector]], Vector] | None = None
    """Takes the columns, and marks the objects that a blind run must not show of its data."""
    blinding: Blinding | None = None

    @property
    def parts(self) -> tuple[str, ...]:
        """Those of the selection."""
        return self.selection.parts

    def check(self, file: EventFile, process: str | None = None) -> None:
        """Refuse another detector, and what the selection does."""
        if self.detectors is not None:
            check_detector(self.detectors, file)
        self.selection.check(file, process)
        if self.blinding and not self.signal_region and not self.blinding.is_simulated(file):
            raise InputError(
                f"The run is blind, {file.path} may be collision data, and the search's Scorer "
                "has no signal_region to leave out. --unblind scores it all the same."
            )

    def rows(self, records: ak.Array) -> ak.Array:
        """Return each event's list of scored objects, which carry its weight."""
        rows = self.selection.rows(records)
        objects = rows[self.objects]
        weight = np.repeat(ak.to_numpy(rows["weight"]), counts(objects))
        columns = {**self.columns(rows), "weight": weight}
        if self.signal_region:
            columns[HIDDEN] = self.signal_region(columns)
        return as_lists(ak.zip(columns), offsets(objects))


def apply_run(
    folder: Path,
    paths: Sequence[str],
    out: Path,
    execution: Execution,
    device: Device | None = None,
    *,
    config: Path | None = None,
    mix_detectors: bool = False,
    unblind: bool = False,
    era: str | None = None,
    simulation: bool = False,
) -> int:
    """Write a row for each object of the files that the run selects; return how many there are."""
    run = open_run(folder, {"device": device} if device else None)
    # That a run has mixed its own files says nothing about these.
    layout = read_layout(config, run.settings.files.model_copy(update={"mix_detectors": False}))
    if run.search == DECLARED:
        from .analysis.finished.applying import Reading, apply_declared  # noqa: PLC0415

        reading = Reading(layout, mix_detectors or layout.mix_detectors, unblind, era, simulation)
        return apply_declared(run, paths, out, execution, reading)
    if era or simulation:
        raise InputError("--era and --simulation are for the runs of declared searches.")
    if (module := load_search(run.search).scoring) is None:
        raise InputError(
            f"The search {run.search!r} cannot score new files: its Search has no 'scoring'."
        )
    scorer: Scorer = importlib.import_module(module).scorer(run)
    if not (mix_detectors or layout.mix_detectors):
        scorer = replace(scorer, detectors=run.detectors())
    blinding = None if unblind else Blinding.of(run)
    scorer = replace(scorer, blinding=blinding).with_layout(layout)
    write = partial(write_table, paths, out, scorer, _columns, execution, command="apply")
    if blinding is None or scorer.signal_region is None:
        return write()
    rows = write(shown=blinding.shown)
    blinding.report()
    return rows


def _columns(objects: ak.Array) -> dict[str, Vector]:
    return {name: ak.to_numpy(objects[name]) for name in objects.fields if name != HIDDEN}
