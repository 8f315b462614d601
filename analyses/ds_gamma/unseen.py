"""The uncertainty of the backgrounds of which no simulated event is selected.

A jackknife gives such a sample no error. Here it is as uncertain as if one more event had been
drawn and selected. Every dataset counts by itself, since the weights of slices differ widely.
"""

from dataclasses import dataclass

import numpy as np

from ...stats.jackknife import Vector, ratio
from .tallies import DIJETS, FIRST_COUNTED
from .yields import Yields


@dataclass(frozen=True)
class Unseen:
    """Variances of the yields in the window, by background process."""

    yields: Yields

    @property
    def event_weights(self) -> Vector:
        """The events that a simulated one stands for, by process and dataset; else 0.

        Those with a photon and a jet are the guide, since a thinned skim favours them.
        """
        sums = self.yields.sums
        stored, paired = (
            ratio(sums[f"{name}_squared_gkd"], sums[f"{name}_gkd"]) for name in ("stored", "paired")
        )
        typical = np.where(paired > 0, paired, stored)
        typical[DIJETS] = stored[DIJETS]  # These count without a photon.
        return np.asarray(self.yields.limit.luminosity * typical[DIJETS:])

    def variance(self) -> Vector:
        """Return the variance by process and score cut."""
        return np.concatenate([self._weighted(), self.counted(self.yields.sums["entries_gdc"])])

    def counted(self, entries: Vector) -> Vector:
        """Return that of the counted processes, given the entries by dataset and cut or region."""
        return np.asarray(self.event_weights[FIRST_COUNTED - DIJETS :] ** 2 @ (entries == 0))

    def _weighted(self) -> Vector:
        """One more event would count with its process's mean rates, and a rate has one more tag."""
        sums, events = self.yields.sums, self.yields.by_process()[:2]
        weights, reaching = self.event_weights[:2], sums["reaching_gd"]
        jets, squares = (
            sums[name][..., 0].sum(axis=1) for name in ("tags_gptc", "tags_squared_gptc")
        )
        one_tag = (events[:, 0] * ratio(squares, jets**2))[:, None]
        before_rates = self.yields.limit.luminosity * (weights > 0) @ reaching
        rate = ratio(np.maximum(events, one_tag), before_rates[:, None])
        empty_slices = weights**2 @ (reaching == 0)
        return np.asarray(empty_slices[:, None] * rate**2 + (events <= 0) * one_tag**2)
