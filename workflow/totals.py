"""What was read of a dataset, which normalises it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..processors.errors import InputError
from ..processors.files import Chunk, EventFile
from .datasets import Dataset

NEARLY_ALL = 0.9
"""A preselection that leaves this share of a dataset biases no rate much."""


@dataclass(frozen=True)
class Totals:
    """The events that were read and their sum of weights, both before any cut of a skim."""

    events: int
    sum_weights: float
    entries: int
    """Those that the files store of them."""
    share_read: float = 1.0
    """Of the entries in the files that could be opened."""
    skipped_files: Mapping[str, str] = field(default_factory=dict)
    """Why each could not be read."""
    rejected: int = 0
    """Collision events that fail the luminosity mask, the triggers or the flags."""
    duplicates: int = 0
    """Collision events that were removed since they stand twice."""
    is_trial: bool = False
    """Whether ``--max-chunks`` left some of it out."""

    def preselected(self, dataset: Dataset) -> float:
        """Return the share of the dataset's ``sum_genweights`` that the user's skim has left."""
        if not dataset.sum_weights or dataset.is_data:
            return 1.0
        return self.sum_weights / (dataset.sum_weights * self.share_read)


def add_up(
    dataset: Dataset,
    files: Sequence[EventFile],
    stored_weights: Sequence[tuple[Chunk, float]],
    skipped: Mapping[str, str],
) -> Totals:
    """Return the totals of the chunks that were read, of the dataset's files that were opened."""
    events, weights = [], []
    for chunk, stored in stored_weights:
        header, size = chunk.file.header, chunk.stop - chunk.start
        # A thinned skim knows the events that it lacks only as a whole.
        is_cut = header is not None and header.events != header.entries
        share = size / chunk.file.entries if chunk.file.entries else 1
        events.append(header.events * share if header and is_cut else size)
        weights.append(header.sum_weights * share if header and is_cut else stored)
    entries = sum(chunk.stop - chunk.start for chunk, _ in stored_weights)
    listed = sum(file.entries for file in files)
    share_read = entries / listed if listed else 1.0
    totals = Totals(round(math.fsum(events)), math.fsum(weights), entries, share_read, skipped)
    _check(dataset, files, totals)
    return totals


def _check(dataset: Dataset, files: Sequence[EventFile], totals: Totals) -> None:
    where = f"Dataset {dataset.name!r}"
    if not totals.share_read or (totals.sum_weights <= 0 and not dataset.sum_weights):
        raise InputError(
            f"{where} has {totals.events} events with a sum of weights of {totals.sum_weights:g}, "
            f"so it cannot be normalised. {' '.join(totals.skipped_files.values())}".rstrip()
        )
    if dataset.sum_weights and len(files) < len(dataset.files):
        raise InputError(
            f"{where} states its sum_genweights, and an unknown part of that is lost: "
            f"{' '.join(totals.skipped_files.values())} Remove the file and correct the sum."
        )
    if totals.share_read == 1 and totals.preselected(dataset) > 1 / NEARLY_ALL:
        raise InputError(
            f"{where} has a sum of weights of {totals.sum_weights:g}, which is more than its "
            f"sum_genweights of {dataset.sum_weights:g}. Give the sum for all of its files."
        )
    if not dataset.sum_weights and not dataset.is_data:
        for file in files:
            held = file.header.events if file.header else file.entries
            if file.generated and file.generated != held:
                raise InputError(
                    f"{where}: {file.path} holds {held:,} events, but its Runs tree counts "
                    f"{file.generated:,}. Give sum_genweights in the metadata: the sum of "
                    "Runs.genEventSumw if a selection removed the others."
                )
