"""Runs a declared search from Python, whole or as a coffea processor."""

# ruff: noqa: PLC0415

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from .processors.errors import InputError
from .results import RunResults, open_results
from .workflow.analysis.learning import published_scorers
from .workflow.analysis.running.command import COMMAND, default_folder, run_declared
from .workflow.analysis.running.reading import Declared, Sources, file_of, read_declaration
from .workflow.executors import Execution, ExecutorName
from .workflow.run_folder import SETTINGS
from .workflow.runner import Request, option_settings

if TYPE_CHECKING:
    from distributed.deploy.cluster import Cluster

    from .workflow.analysis.selection.processor import SearchProcessor

Name = str | os.PathLike[str]


def run(
    search: Declared,
    /,
    datasets: Name | Mapping[str, Any] | None = None,
    out: Name | None = None,
    *,
    config: Name | None = None,
    unblind: bool = False,
    seed: int | None = None,
    until: str | None = None,
    device: Literal["auto", "cpu", "cuda"] | None = None,
    skip_bad_files: bool = False,
    max_chunks: int | None = None,
    executor: ExecutorName | None = None,
    workers: int | None = None,
    scheduler: str | Cluster | None = None,
    chunk_size: int | None = None,
) -> RunResults:
    """Run a declared search, as ``rarefind run`` does, and return its results.

    Args:
        search: Its TOML file, a dictionary with the same content, or a ``Declaration``.
        datasets: The dataset JSON, or a dictionary with the same content.
        out: The run folder; by default ``results/`` and the file's name.
        config: A TOML file of settings to change.
        unblind: Show the collision data of the blind regions.
        seed: Seeds the training.
        until: The last stage to run.
        device: Where networks run.
        skip_bad_files: Go on without simulated files that cannot be read.
        max_chunks: Make a trial run on this many chunks of each dataset.
        executor: How to spread the work. By default a large job gets local processes.
        workers: The number of local processes, by default all cores.
        scheduler: The address of a Dask scheduler, or a cluster, which is left running.
        chunk_size: The most events in a task.

    Raises:
        InputError: A setting or a file is wrong. The message says how to mend it.

    """
    _check_unblind(unblind)
    execution = Execution(executor, workers, scheduler, chunk_size)
    overrides = option_settings(execution, seed, device, max_chunks, skip_bad_files=skip_bad_files)
    listing, file = (datasets, None) if isinstance(datasets, Mapping) else (None, _path(datasets))
    folder = _path(out) or default_folder(search)
    request = Request(
        COMMAND, folder, file, _path(config), None, until, overrides, execution, unblind
    )
    with ExitStack() as borrowed:
        if read_declaration(search, request.config).models:
            from .models.devices import borrowed_torch

            borrowed.enter_context(borrowed_torch())
        run_declared(request, search, listing)
    return open_results(folder)


def processor(search: Declared, /, *, unblind: bool = False) -> SearchProcessor:
    """Return a coffea processor that fills the histograms and the cutflow of a search.

    Args:
        search: As for :func:`run`, or the folder of a finished run. A search with models needs
            that, since the processor scores events but trains nothing.
        unblind: Fill the blind regions with collision data too, whatever the run did.

    """
    from .workflow.analysis.selection.processor import SearchProcessor

    _check_unblind(unblind)
    file = file_of(search)
    folder = file if file and file.is_dir() else None
    if folder and open_results(folder).search != COMMAND:
        raise InputError(f"{folder} holds an installed search, and not a declared one.")
    source = folder / SETTINGS if folder else search
    with Sources(file_of(source)).placing_errors():
        declaration = read_declaration(source).model_copy(update={"unblind": unblind})
        if declaration.models and not folder:
            raise InputError(
                "The search has models, which must be trained first. Run it, and give "
                "rarefind.processor the folder of that run."
            )
        scorers = published_scorers(folder, declaration) if folder else None
        return SearchProcessor(declaration, scorers)


def _check_unblind(unblind: object) -> None:
    """Refuse such values as "False", which Python takes for true."""
    if not isinstance(unblind, bool):
        raise InputError(f"unblind must be True or False, and not {unblind!r}.")


def _path(name: object) -> Path | None:
    if name is not None and not isinstance(name, str | os.PathLike):
        raise InputError(f"Expected the name of a file or a folder, and not {name!r:.80}.")
    return None if name is None else Path(name).expanduser()
