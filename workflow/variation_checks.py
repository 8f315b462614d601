"""Refuses variations whose factors, as ``select`` wrote them, cannot be what the user means."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import awkward as ak
import numpy as np

from ..processors.errors import InputError
from ..processors.event_settings import WeightVariation, split_item
from ..processors.jagged import Vector
from .datasets import Dataset
from .events import SIMULATION
from .regroup import shard_paths
from .stages import Run
from .variations import Variation

_LARGEST_MEAN_FACTOR = 3
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Summary:
    """The accepted simulated events, by dataset and, but for ``nominal``, by column of factors."""

    nominal: Vector
    varied: Vector
    """Like ``nominal``, a sum of absolute weights."""
    changes: Vector
    """Whether any event differs from its nominal weight."""
    list_lengths: dict[tuple[int, int], set[int]]

    @classmethod
    def of(cls, stage: Run[Any], columns: Sequence[Variation]) -> Self:
        shape = (len(stage.datasets), len(columns))
        summary = cls(np.zeros(shape[0]), np.zeros(shape), np.zeros(shape, bool), defaultdict(set))
        is_weight = np.array([variation.acts_on == "weight" for variation in columns])
        for path in shard_paths(stage.folder / SIMULATION):
            fields = ["dataset", "weight", "correction", "factors", "list_lengths"]
            rows = ak.from_parquet(path, columns=fields)
            correction = np.ones(len(rows))
            if "correction" in rows.fields:
                correction = ak.to_numpy(rows["correction"])
            for number in np.unique(ak.to_numpy(rows["dataset"])).tolist():
                chosen = (ak.to_numpy(rows["dataset"]) == number) & (correction > 0)
                unchanged = np.where(is_weight, 1, correction[chosen, None])
                summary._add(number, rows[chosen], unchanged)
        return summary

    def _add(self, dataset: int, rows: ak.Array, unchanged: Vector) -> None:
        size = np.abs(ak.to_numpy(rows["weight"]))
        factors, lengths = (
            ak.to_numpy(rows[name]).reshape(unchanged.shape) for name in ("factors", "list_lengths")
        )
        self.nominal[dataset] += size.sum()
        self.varied[dataset] += size @ factors
        self.changes[dataset] |= ~np.isclose(factors, unchanged, _ROUNDING, 0).all(axis=0)
        for place, column in enumerate(lengths.T):
            self.list_lengths[dataset, place].update(np.unique(column).tolist())


def check_factors(stage: Run[Any], variations: Sequence[Variation]) -> None:
    """Raise for a weight or a scale factor's switch that is misread or changes nothing."""
    columns = [variation for variation in variations if variation.kind is None]
    if not columns:
        return
    summary, places = _Summary.of(stage, columns), defaultdict(list)
    for variation in columns:
        places[variation.source].append(variation.place)
    filled = np.flatnonzero(summary.nominal).tolist()
    for weight in stage.settings.variations.weights:
        datasets = {
            number: stage.datasets[number]
            for number in filled
            if weight.acts_on(stage.datasets[number].process)
        }
        for place in places[weight.name]:
            _check_list_lengths(weight, summary, datasets, place)
            _check_mean_factor(weight, summary, datasets, place)
        _check_changes(weight, summary.changes[:, places[weight.name]], datasets)
    # A trial may read no event of the one bin that a scale factor's variation is for.
    if stage.settings.trial or not filled:
        return
    for factor in stage.settings.events.scale_factors:
        if factor.switch and not summary.changes[:, places[factor.name]].any():
            raise InputError(
                f"The scale factor {factor.name!r} is the same with {factor.up!r} and "
                f"{factor.down!r} as with {factor.nominal!r} in every event. Check these, its "
                f"objects, min_pt and max_eta, or move {factor.switch!r} from switch to fixed."
            )


def _check_list_lengths(
    weight: WeightVariation, summary: _Summary, datasets: dict[int, Dataset], place: int
) -> None:
    seen_in = {
        length: dataset.name
        for number, dataset in datasets.items()
        for length in summary.list_lengths[number, place]
    }
    if len(seen_in) > 1:
        examples = " and ".join(f"{size} in {name!r}" for size, name in sorted(seen_in.items()))
        raise InputError(
            f"The variation {weight.name!r} reads lists of weights whose lengths differ: "
            f"{examples}. A place does not mean the same in them. List the variation once for "
            "each length, under one name, with the 'processes' that have it."
        )


def _check_mean_factor(
    weight: WeightVariation, summary: _Summary, datasets: dict[int, Dataset], place: int
) -> None:
    """Raise for whole weights that were taken for factors, or the other way round."""
    for number, dataset in datasets.items():
        factor = summary.varied[number, place] / summary.nominal[number]
        if not 1 / _LARGEST_MEAN_FACTOR <= factor <= _LARGEST_MEAN_FACTOR:
            raise InputError(
                f"The variation {weight.name!r} multiplies dataset {dataset.name!r} by "
                f"{factor:.3g}. If its branches hold whole weights, name the nominal one in "
                "'nominal'; if they hold factors, leave that out."
            )


def _check_changes(weight: WeightVariation, changes: Vector, datasets: dict[int, Dataset]) -> None:
    """Raise for weights that equal the nominal one throughout a process.

    Lists of ones are what a generator leaves when it has computed no weights. A plain branch, such
    as a top quark's reweighting, may rightly be 1 in some processes.
    """
    changed = {dataset.process for number, dataset in datasets.items() if changes[number].any()}
    unchanged = sorted({dataset.process for dataset in datasets.values()} - changed)
    must_change_all = weight.processes or split_item(weight.up)[1] is not None
    if unchanged and (must_change_all or not changed):
        raise InputError(
            f"The variation {weight.name!r} changes no event of the process {unchanged[0]!r}, "
            "whose files may hold only placeholders for these weights. Check up and down, or name "
            "in 'processes' those that it is meant for."
        )
