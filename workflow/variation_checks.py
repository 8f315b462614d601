"""Refuses variations whose factors, as ``select`` wrote them, cannot be what the user means."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import awkward as ak
import numpy as np

from ..processors.errors import InputError
from ..processors.event_settings import split_item
from ..processors.jagged import Vector
from .events import SIMULATION
from .regroup import shard_paths
from .stages import Run
from .variations import Variation
from .weight_checks import ROUNDING, check_changes, check_list_lengths, check_mean_factor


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
        self.changes[dataset] |= ~np.isclose(factors, unchanged, ROUNDING, 0).all(axis=0)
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
            lengths = {d.name: summary.list_lengths[n, place] for n, d in datasets.items()}
            check_list_lengths(weight.name, lengths)
            for number, dataset in datasets.items():
                factor = summary.varied[number, place] / summary.nominal[number]
                check_mean_factor(weight.name, dataset.name, factor)
        changes = summary.changes[:, places[weight.name]]
        check_changes(
            weight.name,
            [(dataset.process, changes[number].any()) for number, dataset in datasets.items()],
            must_change_all=bool(weight.processes) or split_item(weight.up)[1] is not None,
        )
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
