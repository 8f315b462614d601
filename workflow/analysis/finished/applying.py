"""Writes a row for each event of new files that passes a declared run's cuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
from pydantic import TypeAdapter

from ....processors import delphes, nanoaod
from ....processors.errors import InputError, suggest
from ....processors.files import Chunk, EventFile
from ....processors.inputs import chunk_source, open_input
from ....processors.layout import Layout
from ....processors.trees import blaming
from ... import executors
from ...blind_scores import listed_path, may_be_collisions
from ...datasets import DATA_PROCESS, Dataset
from ...detectors import check_detector
from ...executors import Execution, Pool
from ...finished import FinishedRun
from ...processing import Source, worker_results
from ...progress import console, track
from ...run_folder import PROVENANCE, SETTINGS, single_output
from ...tables import checked_sources, file_table, in_order, write_tables
from ...validation import read_json
from ..corrections import Corrections
from ..corrections.eras import SIMULATION
from ..declaration import Declaration
from ..learning import published_scorers
from ..passes.opened import layout_of
from ..passes.steps import Job, Packed
from ..running.reading import Sources, read_declaration
from ..sample import Sample
from .event_rows import EventRows

_FEW_EVENTS = 500_000
"""About what a core scores in the time that the workers take to start."""


@dataclass(frozen=True)
class Reading:
    """What the command line says of the files."""

    layout: Layout
    mix_detectors: bool = False
    unblind: bool = False
    era: str | None = None
    is_simulation: bool = False
    """This and the era hold for the files that the run does not list."""


def apply_declared(
    run: FinishedRun[Declaration],
    paths: Sequence[str],
    out: Path,
    execution: Execution,
    reading: Reading,
) -> int:
    """Write the table, and return its number of rows."""
    sources = checked_sources(paths, out)
    scorers = published_scorers(run.folder, run.settings)
    declaration = read_declaration(run.folder / SETTINGS)  # This time, Python is an error.
    changes = {"files": reading.layout, "unblind": reading.unblind or declaration.unblind}
    declaration = declaration.model_copy(update=changes)
    with (
        Sources(run.folder / SETTINGS).placing_errors(),
        single_output(out, "apply") as temporary,
        executors.start(execution) as workers,
    ):
        datasets = _datasets(run.folder)
        opened = [_open(source, datasets, reading) for source in sources]
        task = EventRows(declaration, Corrections.load(declaration), scorers)
        for file, sample in opened:
            if declaration.models and not reading.mix_detectors:
                check_detector(run.detectors(), file)
            with blaming(file.path):
                task = task.suited_to(chunk_source(Chunk(file, 0, 0)).catalogue, sample)
        size = execution.fixed_chunk_size
        jobs = [Job(chunk, sample, size) for file, sample in opened for chunk in file.chunks(size)]
        pool = workers.for_job(is_small=sum(file.entries for file, _ in opened) < _FEW_EVENTS)
        given = {
            (file.path, file.tree): path for (file, _), path in zip(opened, paths, strict=True)
        }
        tables = (
            file_table(
                given[chunk.file.path, chunk.file.tree], {key: rows[key] for key in rows.fields}
            )
            for chunk, rows in in_order([job.chunk for job in jobs], _results(pool, task, jobs))
        )
        written = write_tables(temporary, tables)
    for file, sample in opened:
        if sample.is_data and declaration.blind_regions:
            console.print(
                f"{file.path} may be collision data, so the events of the blind regions are left "
                "out. --unblind writes them too, and --simulation marks a new file as simulated."
            )
    return written


def _datasets(folder: Path) -> list[Dataset]:
    return TypeAdapter(list[Dataset]).validate_python(read_json(folder / PROVENANCE)["datasets"])


def _open(
    source: Source, datasets: Sequence[Dataset], reading: Reading
) -> tuple[EventFile, Sample]:
    """Return a file as the run read it, or else as collisions unless it is plainly simulated."""
    file = open_input(*source, reading.layout.unweighted())
    listing = [
        dataset
        for dataset in datasets
        for path, tree in dataset.files
        if path == listed_path(file) and tree in {None, file.tree}
    ]
    if listing:
        sample = Sample.of(max(listing, key=lambda dataset: dataset.is_data))
    else:
        is_simulated = reading.is_simulation or _is_plainly_simulated(file, datasets)
        process = SIMULATION if is_simulated else DATA_PROCESS
        sample = Sample(file.path, process, not is_simulated, _era(file, datasets, reading.era))
    return open_input(*source, layout_of(sample, reading.layout)), sample


def _is_plainly_simulated(file: EventFile, datasets: Sequence[Dataset]) -> bool:
    """Go by a truth record and not by a weight, which skims often give their collisions too."""
    data = [path for dataset in datasets if dataset.is_data for path, _ in dataset.files]
    catalogue = chunk_source(Chunk(file, 0, 0)).catalogue
    if may_be_collisions(file, data):
        return False
    has_truth = catalogue.format == nanoaod.FORMAT and "events.GenPart" in catalogue.collections
    return has_truth or file.detector.format == delphes.FORMAT


def _era(file: EventFile, datasets: Sequence[Dataset], stated: str | None) -> str | None:
    eras = sorted({dataset.era for dataset in datasets if dataset.era is not None})
    if stated is not None and stated not in eras:
        hint = suggest(stated, eras) if eras else "Leave the option out."
        raise InputError(f"--era {stated}: the run has no such era. {hint}")
    if stated is None and len(eras) > 1:
        raise InputError(
            f"The run has the eras {', '.join(eras)}, and {file.path} is none of its files. Name "
            "its era by --era."
        )
    return stated or next(iter(eras), None)


def _results(pool: Pool, task: EventRows, jobs: list[Job]) -> Iterator[tuple[Chunk, ak.Array]]:
    if pool.execution.name == "dask-awkward":
        from ..passes.graphs import with_graphs  # noqa: PLC0415 - Importing Dask takes a second.

        jobs = with_graphs(jobs, task)
    work = partial(_rows, Packed.of(replace(task)))  # The copy has no compiled plans.
    with track("processing", sum(job.chunk.entries for job in jobs)) as advance:
        for job, rows in worker_results(pool, work, jobs, lambda job: job.chunk):
            pool.check_unchanged(job.chunk.file.path)
            yield job.chunk, rows
            advance(job.chunk.entries)


def _rows(task: Packed[Any], job: Job) -> ak.Array:
    steps, _ = job.run(task.unpacked())
    return ak.concatenate(steps)
