"""Finds the events that stand twice among a run's files."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import awkward as ak
import numpy as np

from ..processors import ntuple
from ..processors.counted import NO_CONTENT
from ..processors.errors import InputError
from ..processors.files import EventFile
from ..processors.jagged import Vector
from .datasets import Dataset

ORIGIN, CONTENT = "rarefind_origin", "rarefind_content"
"""The fields that rows carry until they are sorted: their file's number, and a hash of momenta."""
_SKETCH_SIZE = 16
_TELLING_VALUES = 8
"""No two events agree in this many momenta by chance, even if those are rounded."""


class Origin(NamedTuple):
    """A file and its dataset."""

    dataset: Dataset
    file: EventFile

    def __str__(self) -> str:
        return f"{self.file.path} (dataset {self.dataset.name!r})"


@dataclass
class Repeats:
    """Keeps a collision event once, and refuses a simulated one that stands twice."""

    origins: Mapping[int, Origin]
    is_data: bool
    duplicates: Counter[str] = field(default_factory=Counter)
    """The collision events that were removed, by dataset."""

    def sorted_once(self, rows: ak.Array) -> ak.Array:
        """Return a shard's rows by identity. A collision stays in the first dataset that has it."""
        identity, content, origin, dataset = (
            ak.to_numpy(rows[name]) for name in ("identity", CONTENT, ORIGIN, "dataset")
        )
        order = np.lexsort([content, dataset, identity])
        if self.is_data:
            repeated = np.flatnonzero(np.diff(identity[order]) == 0) + 1
            earlier, later = order[repeated - 1], order[repeated]
            differ = content[earlier] != content[later]
            self._refuse_shared_numbers(origin[earlier[differ]], origin[later[differ]])
            for place, count in Counter(origin[later].tolist()).items():
                self.duplicates[self.origins[place].dataset.name] += count
            order = np.delete(order, repeated)
        else:
            self._refuse_copies(identity, content, origin)
        return rows[[name for name in rows.fields if name not in {ORIGIN, CONTENT}]][order]

    def _refuse_shared_numbers(self, earlier: Vector, later: Vector) -> None:
        # The experiments' own numbers are unique, but a user may map too few of an ntuple's.
        for first, second in self._pairs(earlier, later):
            if first.file.detector.format == ntuple.FORMAT:
                raise InputError(
                    f"Different collisions have the same event numbers in {_both(first, second)}, "
                    "so one would be dropped as a duplicate. Add the run number to "
                    "files.ntuple.event_numbers, or leave that key out."
                )

    def _refuse_copies(self, identity: Vector, content: Vector, origin: Vector) -> None:
        # Productions reuse event numbers, so only an event with the same momenta is a copy.
        order = np.lexsort([origin, content, identity])
        order = order[content[order] != NO_CONTENT]
        event, file = identity[order] ^ content[order], origin[order]
        distance = 1
        while (same := event[distance:] == event[:-distance]).any():
            for first, second in self._pairs(file[:-distance][same], file[distance:][same]):
                _refuse_copy(first, second)
            distance += 1

    def _pairs(self, earlier: Vector, later: Vector) -> list[tuple[Origin, Origin]]:
        pairs = sorted(set(zip(earlier.tolist(), later.tolist(), strict=True)))
        return [(self.origins[first], self.origins[second]) for first, second in pairs]


def sketch(content: Vector, values: Vector) -> list[int]:
    """Return the least hashes of some events: files that share events are likely to share one."""
    hashes, counts = np.unique(content[values >= _TELLING_VALUES], return_counts=True)
    # Momenta that recur within a file, as those of a particle gun may, tell no event apart.
    return [*map(int, hashes[counts == 1][:_SKETCH_SIZE])]


def refuse_renumbered(sketches: Iterable[tuple[Origin, Sequence[int]]]) -> None:
    """Raise for jobs with one seed, whose equal events have numbers of their own.

    It takes each file with the sketches of all its chunks.
    """
    holders: dict[int, list[Origin]] = defaultdict(list)
    for origin, hashes in sketches:
        for content in sorted(set(hashes))[:_SKETCH_SIZE]:
            for earlier in holders[content]:
                _refuse_copy(earlier, origin)
            holders[content].append(origin)


def _refuse_copy(first: Origin, second: Origin) -> None:
    one, other = first.dataset, second.dataset
    if one.holdout != other.holdout:
        harm = "so the models would be tested on what they were trained on"
    elif (one.process, one.mass) == (other.process, other.mass):
        harm = "so the simulation would seem more precise than it is"
    else:
        return
    raise InputError(
        f"The same simulated events stand in {_both(first, second)}, {harm}. List each event "
        "once, and give each job of a production its own seed."
    )


def _both(first: Origin, second: Origin) -> str:
    return f"two places of {first}" if first is second else f"{first} and in {second}"
