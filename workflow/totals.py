"""What was read of a dataset, which normalises it, and the metadata that its files contradict."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ..processors.errors import InputError
from .datasets import Dataset, check_entries

if TYPE_CHECKING:  # The readers are slow to import.
    from ..processors.files import Chunk, EventFile

NEARLY_ALL = 0.9
"""A preselection that leaves this share of a dataset biases no rate much."""
_ROUNDING = 0.01
"""Two statements of one sum of weights may differ by this share."""
_CHANCE_SIGMAS = 2.5


class ChunkSums(NamedTuple):
    """Sums over the events of a chunk."""

    weights: float
    """Of all events, as the file has them."""
    kept_weights: float
    """The same of those that have a row."""
    rows: int
    squares: float
    """Of all events' weights."""
    has_negative: bool
    sketch: Sequence[int] = ()
    """A sample of its events' contents, for :func:`.repeats.refuse_renumbered`."""
    is_files_own: bool = True
    """Whether the weights are those of which the file and the metadata state sums."""


@dataclass(frozen=True)
class Totals:
    """The events that were read and their sum of weights, before any cut."""

    events: int
    sum_weights: float
    entries: int
    """Those that the files store of them."""
    share_read: float = 1.0
    """Of the entries in the files that could be opened."""
    skipped_files: Mapping[str, str] = field(default_factory=dict)
    """Why each could not be read."""
    rejected: int = 0
    """Collision events that fail the luminosity mask, the triggers, the flags or the processor."""
    duplicates: int = 0
    """Collision events that were removed since they stand twice."""
    is_trial: bool = False
    """Whether ``--max-chunks`` left some of it out."""
    share_kept: float = 1.0
    """Of the sum of weights, by a processor that cuts events."""

    def generated_weights(self, dataset: Dataset) -> float:
        """Return the sum of weights that the events read had before the user's own skimming."""
        if not dataset.sum_weights or dataset.is_data:
            return self.sum_weights
        return dataset.sum_weights * self.share_read

    def preselected(self, dataset: Dataset) -> float:
        """Return the share of the dataset's ``sum_genweights`` that the user's skim has left."""
        generated = self.generated_weights(dataset)
        return self.sum_weights / generated if generated else 1.0


def add_up(
    dataset: Dataset,
    files: Sequence[EventFile],
    read: Sequence[tuple[Chunk, ChunkSums]],
    skipped: Mapping[str, str],
) -> Totals:
    """Return the totals of the chunks that were read, of the dataset's files that were opened."""
    events, weights = [], []
    for chunk, sums in read:
        header, size = chunk.file.header, chunk.stop - chunk.start
        # A thinned skim knows the events that it lacks only as a whole.
        is_cut = header is not None and header.events != header.entries
        share = size / chunk.file.entries if chunk.file.entries else 1
        events.append(header.events * share if header and is_cut else size)
        weights.append(weights_before_skim(chunk, sums.weights))
    entries = sum(chunk.stop - chunk.start for chunk, _ in read)
    listed = sum(file.entries for file in files)
    stored = math.fsum(sums.weights for _, sums in read)
    totals = Totals(
        events=round(math.fsum(events)),
        sum_weights=math.fsum(weights),
        entries=entries,
        share_read=entries / listed if listed else 1.0,
        skipped_files=skipped,
        rejected=entries - sum(sums.rows for _, sums in read) if dataset.is_data else 0,
        is_trial=entries < sum(file.entries for file in files if file.path not in skipped),
        share_kept=math.fsum(sums.kept_weights for _, sums in read) / stored if stored else 1.0,
    )
    _check_read(dataset, files, totals, math.sqrt(math.fsum(sums.squares for _, sums in read)))
    if dataset.is_data or not all(sums.is_files_own for _, sums in read):
        return totals
    if dataset.sum_weights:
        _check_stated_sum(dataset, files, totals, signed=any(sums.has_negative for _, sums in read))
    else:
        _check_runs_sum(dataset, files, totals)
    return totals


def weights_before_skim(chunk: Chunk, stored: float) -> float:
    """Return the sum of weights that a chunk stands for, from that of its ``stored`` events."""
    if (header := chunk.file.header) is None:
        return stored
    if header.events != header.entries:
        share = chunk.entries / chunk.file.entries if chunk.file.entries else 1
        return header.sum_weights * share
    # The weights of a simulated skim hold the branching fraction of its taus' forced decays.
    return stored / float(header.recipe("sample").get("weight", 1))


def check_files(dataset: Dataset, files: Sequence[EventFile]) -> None:
    """Raise, before any work, if what the files say of themselves contradicts the metadata."""
    for file in files if dataset.stated_entries else ():
        check_entries(dataset, file.path, file.tree, file.entries)
    if dataset.is_data or not files:
        return
    if not dataset.sum_weights:
        _refuse_preselected(dataset, files)
    elif len(files) == len(dataset.files) and all(file.generated_weights for file in files):
        generated = math.fsum(file.generated_weights or 0 for file in files)
        is_explained = dataset.dropped_empty_files and generated < dataset.sum_weights
        if not (is_explained or math.isclose(generated, dataset.sum_weights, rel_tol=_ROUNDING)):
            raise InputError(
                f"Dataset {dataset.name!r} has a sum_genweights of {dataset.sum_weights:g}, but "
                f"Runs.genEventSumw of its files adds up to {generated:g}. If the list holds "
                "only a part of the sample, give the sum of that part. If it is whole, but your "
                "skim wrote no file where no event passed, set dropped_empty_files to true."
            )


def _refuse_preselected(dataset: Dataset, files: Sequence[EventFile]) -> None:
    where = f"Dataset {dataset.name!r}"
    for file in files:
        held = file.header.events if file.header else file.entries
        if file.generated and file.generated != held:
            raise InputError(
                f"{where}: {file.path} holds {held:,} events, but its Runs tree counts "
                f"{file.generated:,}. Give sum_genweights in the metadata: the sum of "
                "Runs.genEventSumw if a selection removed the others."
            )
        if dataset.is_skim or file.is_preselected:
            sign = "its metadata say" if dataset.is_skim else f"the branches of {file.path} show"
            raise InputError(
                f"{where} is a skim, as {sign}, so its events stand for only a part of its "
                "cross-section. Give sum_genweights in the metadata: the sum of weights of the "
                "listed files before they were skimmed."
            )


def _check_read(dataset: Dataset, files: Sequence[EventFile], totals: Totals, error: float) -> None:
    where, lost = f"Dataset {dataset.name!r}", " ".join(totals.skipped_files.values())
    # A tight skim may leave no event, or by chance a few with negative weights.
    is_chance = not totals.entries or -_CHANCE_SIGMAS * error < totals.sum_weights < 0
    if not totals.share_read or (
        totals.sum_weights <= 0 and not (dataset.sum_weights and is_chance)
    ):
        may_be_data = totals.events and not totals.sum_weights
        mend = 'If it is collision data, set "isMC" to false in its metadata. ' * bool(may_be_data)
        raise InputError(
            f"{where} has {totals.events} events with a sum of weights of {totals.sum_weights:g}, "
            f"so it cannot be normalised. {mend}{lost}".rstrip()
        )
    if dataset.sum_weights and len(files) < len(dataset.files):
        raise InputError(
            f"{where} states its sum_genweights, and an unknown part of that is lost: {lost} "
            "Remove the file and correct the sum."
        )


def _check_runs_sum(dataset: Dataset, files: Sequence[EventFile], totals: Totals) -> None:
    """Where a ``Runs`` tree has no count of events, only its sum of weights shows a skim."""
    if totals.share_read == 1 and all(f.generated_weights and not f.generated for f in files):
        generated = math.fsum(file.generated_weights or 0 for file in files)
        if not math.isclose(generated, totals.sum_weights, rel_tol=_ROUNDING):
            raise InputError(
                f"Dataset {dataset.name!r} has a sum of weights of {totals.sum_weights:g}, but "
                f"Runs.genEventSumw adds up to {generated:g}. Give sum_genweights in the metadata."
            )


def _check_stated_sum(
    dataset: Dataset, files: Sequence[EventFile], totals: Totals, *, signed: bool
) -> None:
    where, share = f"Dataset {dataset.name!r}", totals.preselected(dataset)
    # A skim may have removed negative weights, and a part of the files may be heavier than all.
    most = 1 / NEARLY_ALL if signed else 1 + _ROUNDING
    if totals.share_read == 1 and share > most:
        raise InputError(
            f"{where} has a sum of weights of {totals.sum_weights:g}, which is more than its "
            f"sum_genweights of {dataset.sum_weights:g}. Give the sum for all of its files."
        )
    if totals.share_read == 1 and share < 1 - _ROUNDING and dataset.is_skim is False:
        raise InputError(
            f"{where} is no skim by its metadata, yet its files hold only {share:.1%} of its "
            "sum_genweights. List all files, or leave that sum out."
        )
    held = sum(file.header.events if file.header else file.entries for file in files)
    counts = {held, sum(file.generated or 0 for file in files)}
    mean_weight = totals.sum_weights / totals.events if totals.events else 1
    is_confirmed = all(file.generated_weights for file in files)
    if dataset.sum_weights in counts and abs(mean_weight - 1) > _ROUNDING and not is_confirmed:
        raise InputError(
            f"{where} has a sum_genweights of {dataset.sum_weights:g}, which is its number of "
            f"events, but their mean weight is {mean_weight:.3g}. Give the sum of their weights, "
            "or leave the key out if no event was removed."
        )
