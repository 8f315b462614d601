"""Adds up the datasets of one process, in each variation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ....processors.errors import InputError
from ....processors.jagged import Vector
from ...datasets import Dataset
from ...variations import by_side
from ..declaration import Declaration
from ..declaration.variations import DeclaredWeight, Envelope, Reweighting
from ..filled import NOMINAL, REGION, VARIATION, Filled, Hist
from ..processes import by_era
from .envelopes import envelope_sides
from .guards import TOTAL, sum_key
from .sources import Parameter, labels_of, side_label

Reader = Callable[[Filled], dict[str, Vector]]
"""Gives one histogram of a dataset, as :func:`by_variation` does."""


def by_variation(histogram: Hist) -> dict[str, Vector]:
    """Return one dataset's bins by variation: their values and variances, then region and value."""
    bins: Any = histogram.view(flow=True)
    stacked = np.stack([bins["value"][0], bins["variance"][0]])[:, : len(histogram.axes[REGION])]
    return {label: stacked[:, :, place] for place, label in enumerate(histogram.axes[VARIATION])}


class ProcessSum:
    """A background, a signal point or the collision data."""

    def __init__(
        self,
        declaration: Declaration,
        datasets: Sequence[Dataset],
        parameters: Sequence[Parameter],
        *,
        varied: Sequence[Dataset],
        filled: Mapping[str, Filled],
        scales: Mapping[str, float],
    ) -> None:
        self._datasets, self._parameters = datasets, parameters
        self._filled, self._scales = filled, scales
        process, variations = datasets[0].process, declaration.variations
        declared: list[DeclaredWeight | Envelope] = [*variations.weights, *variations.envelopes]
        entries = [
            entry for entry in declared if entry.acts_on(process) and not datasets[0].is_data
        ]
        self._envelopes = {entry.name: entry for entry in variations.envelopes if entry in entries}
        self._stand_ins = {
            (str(dataset.replaces), side_label(*side)): dataset.name
            for side, group in by_side(varied).items()
            for dataset in group
        }
        is_signal = process in declaration.processes.signal
        self._restoring = {
            (era, label): self._restoring_factor(slices, label)
            for entry in entries
            if _keeps_total(entry, process, is_signal=is_signal)
            for label in labels_of(entry)
            for era, slices in by_era(datasets).items()
        }

    def variations(self, read: Reader) -> list[Vector]:
        """Return the normalised bins: the nominal ones, and then each side of each parameter."""
        names = {dataset.name for dataset in self._datasets}
        names |= {name for (replaced, _), name in self._stand_ins.items() if replaced in names}
        bins = {name: read(self._filled[name]) for name in names}
        nominal = self._summed(bins, NOMINAL, None)
        variations = [nominal]
        for parameter in self._parameters:
            if envelope := self._envelopes.get(parameter.source):
                members = [
                    self._summed(bins, label, parameter.era)[0] for label in labels_of(envelope)
                ]
                sides = envelope_sides(envelope, nominal[0], np.array(members))
                variations += [np.stack([values, nominal[1]]) for values in sides]
            else:
                labels = (side_label(parameter.source, side) for side in parameter.sides)
                variations += [self._summed(bins, label, parameter.era) for label in labels]
        return variations

    def _summed(self, bins: Mapping[str, dict[str, Vector]], label: str, era: str | None) -> Vector:
        """Return the sum of the datasets, of which only those of ``era`` are varied, or all."""
        parts = []
        for dataset in self._datasets:
            name = self._stand_ins.get((dataset.name, label), dataset.name)
            is_varied = label in bins[name] and era in {None, dataset.era}
            scale, (values, variances) = (
                self._scales[name],
                bins[name][label if is_varied else NOMINAL],
            )
            if is_varied:
                scale *= self._restoring.get((dataset.era or "", label), 1.0)
            parts.append((values * scale, variances * scale**2))
        return np.asarray(np.sum(parts, axis=0))

    def _restoring_factor(self, slices: Sequence[Dataset], label: str) -> float:
        """Return the factor that gives a variation the nominal total, before any cut."""
        nominal, varied = (
            sum(
                self._scales[dataset.name] * self._filled[dataset.name].weight_sums[key]
                for dataset in slices
            )
            for key in (sum_key(TOTAL, NOMINAL), sum_key(TOTAL, label))
        )
        if nominal and varied / nominal <= 0:
            raise InputError(
                f"The variation {label!r} leaves dataset {slices[0].name!r} no positive total, so "
                "it cannot be normalised."
            )
        return nominal / varied if nominal else 1.0


def _keeps_total(entry: Reweighting, process: str, *, is_signal: bool) -> bool:
    if isinstance(entry.normalise, bool):
        return entry.normalise and is_signal
    return process in entry.normalise
