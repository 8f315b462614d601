"""Keeps the signal region of a blind run's collision data out of what ``apply`` writes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import awkward as ak

from ..processors import ntuple
from ..processors.files import EventFile, inspect
from .finished import FinishedRun
from .progress import console

HIDDEN = "hidden"
"""The field that marks the objects in the signal region."""
_TRUTH = {"truth", "decays"}


@dataclass
class Blinding:
    """A blind run's files, by which it tells simulation from what may be its collision data."""

    data: Sequence[str]
    simulation: Sequence[str]
    _is_simulated: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, run: FinishedRun[Any]) -> Self | None:
        """Return none for a run that was unblinded, or that had no collision data."""
        data = run.files(is_data=True)
        return cls(data, run.files(is_data=False)) if data and not run.settings.unblind else None

    def is_simulated(self, file: EventFile) -> bool:
        """Return whether a file is surely simulation."""
        if file.path not in self._is_simulated:
            self._is_simulated[file.path] = self._recognise(file)
        return self._is_simulated[file.path]

    def shown(self, file: EventFile, by_event: ak.Array) -> ak.Array:
        """Return each event's objects, or none of them if one must stay hidden."""
        is_hidden = ak.any(by_event[HIDDEN], axis=1) & (not self.is_simulated(file))
        return by_event[ak.broadcast_arrays(~is_hidden, by_event[HIDDEN])[0]]

    def report(self) -> None:
        """Name the files that were not shown whole, but not how much of them is hidden."""
        for path in (path for path, is_whole in self._is_simulated.items() if not is_whole):
            console.print(
                f"The run is blind, and {path} may be collision data, so its signal region is left "
                "out. --unblind writes all events."
            )

    def _recognise(self, file: EventFile) -> bool:
        path = listed_path(file)
        if path in self.data or path in self.simulation:
            return path not in self.data
        if may_be_collisions(file, self.data):
            return False
        return not _TRUTH.isdisjoint(inspect(file.path, None, file.tree, file.layout).parts)


def listed_path(file: EventFile) -> str:
    """Return a file's path as a run lists it."""
    return file.path if "://" in file.path else os.path.realpath(file.path)


def may_be_collisions(file: EventFile, data: Sequence[str]) -> bool:
    """Return whether no branch can clear a file: it is an ntuple, or like one of a run's data."""
    path = listed_path(file)
    names = {Path(path).name, file.header and file.header.origin.get("file")}
    is_copy = _size(path) in set(map(_size, data)) - {None}
    is_copy |= any(Path(source).name in names for source in data)
    # Data in an ntuple often have the simulation's branches, filled with zeros.
    return is_copy or file.detector.format == ntuple.FORMAT


def _size(path: str) -> int | None:
    return Path(path).stat().st_size if Path(path).is_file() else None
