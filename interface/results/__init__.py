"""The results of a finished run, as histograms and tables."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..processors.errors import InputError
from ..workflow.run_folder import PROVENANCE, RESULTS
from ..workflow.validation import read_json

if TYPE_CHECKING:
    import hist
    import pandas as pd

__all__ = ["RunResults", "open_results"]

_ROOT_FILES = ("histograms.root", "variations.root")


class RunResults:
    """What a run folder held when it was opened. A later run into it changes nothing here.

    Attributes:
        folder: The run folder.
        search: The name of a shipped search, or ``"run"`` for a declared one.
        results: The content of results.json. It is empty if the run stopped before its report.
    """

    def __init__(self, folder: Path, search: str) -> None:
        self.folder, self.search = folder, search
        path = folder / RESULTS
        self.results: dict[str, Any] = read_json(path) if path.exists() else {}
        paths = (folder / name for name in _ROOT_FILES)
        self._root_files = {path: path.read_bytes() if path.exists() else None for path in paths}

    def __repr__(self) -> str:
        return f"<results of {self.results.get('title', self.search)!r} in {self.folder}>"

    @cached_property
    def histograms(self) -> Mapping[str, Mapping[str, hist.Hist[Any]]]:
        """By region and variable, each with the axes ``process``, ``variation`` and ``value``.

        A blind region has no process ``data``.
        """
        from .histograms import read_histograms  # noqa: PLC0415

        return read_histograms(self.search, self._root_files)

    @cached_property
    def limits(self) -> pd.DataFrame:
        """A row for each signal: its ``mass``, and the ``observed`` and ``expected`` limit.

        The columns ``minus_2_sigma`` to ``plus_2_sigma`` hold the bands, and ``unit`` says what
        the limits are on. A limit that the run lacks, as the observed one while blind, is NaN.
        """
        from .tables import limit_table  # noqa: PLC0415

        return limit_table(self.search, self.results)

    @cached_property
    def cutflow(self) -> pd.DataFrame:
        """A row for each process and cut: the ``events``, their ``yield`` and its ``error``."""
        from .tables import cutflow_table  # noqa: PLC0415

        return cutflow_table(self.search, self.results)


def open_results(folder: str | os.PathLike[str]) -> RunResults:
    """Open the ``--out`` folder of any finished run, declared or shipped.

    Only its published files are read, and no code in them is run.
    """
    path = Path(folder).expanduser()
    if not (path / PROVENANCE).is_file():
        inside = sorted(str(file.parent) for file in path.glob(f"*/{PROVENANCE}"))
        hint = f"Take {' or '.join(inside)}." if inside else "Give the --out folder of a search."
        raise InputError(f"{path} is not a finished run: it has no {PROVENANCE}. {hint}")
    provenance = read_json(path / PROVENANCE)
    if not isinstance(provenance, dict) or not isinstance(provenance.get("search"), str):
        raise InputError(f"{path} is not a finished run: its {PROVENANCE} names no search.")
    return RunResults(path, provenance["search"])
