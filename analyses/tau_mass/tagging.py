"""The weight of a simulated candidate: by the measured tag rates, or by its jets' own tags."""

from dataclasses import dataclass
from typing import Any, Self

import awkward as ak
import numpy as np

from ...processors.jagged import Vector
from ...stats.jackknife import ratio
from ...workflow.events import Events
from ...workflow.stages import Run
from .candidates import Candidates, tau_classes
from .trigger import trigger_cell


@dataclass(frozen=True)
class Tagging:
    """How the candidates of each dataset count, as the stage ``calibrate`` has found."""

    rates: Vector
    """By [dataset, fake or real, pT bin]."""
    fake_rate_errors: Vector
    """Relative, by pT bin; 0 where enough jets are tagged."""
    counted: Vector
    """By [dataset, with a fake or all real]: whether candidates count by their own tags."""
    trigger: Vector | None = None
    """For a trigger that depends on the tags: the share of tagged fakes that pass, by dataset and
    cell."""
    trigger_errors: Vector | None = None
    """Relative, by dataset."""
    scale_factors: Vector | None = None
    """With ``trigger``: their mean without and with a true tau, for the events that fail it."""

    @classmethod
    def of(cls, stage: Run[Any]) -> Self:
        """Return what ``calibrate`` saved."""
        saved = stage.load("calibrate")["tagging"]
        return cls(**{name: np.array(values) for name, values in saved.items() if values})

    def counts_tags(self, candidates: Candidates) -> Vector:
        """Return which candidates count by their own tags."""
        return np.asarray(self.counted[candidates.column("dataset"), candidates.real.astype(int)])

    def jet_rates(self, events: Events) -> Vector:
        """Return the tag rate of each jet in the acceptance."""
        dataset = events.dataset[events.owners("taus")]
        return np.asarray(self.rates[dataset, *tau_classes(events.rows)])

    def chance(self, candidates: Candidates) -> Vector:
        """Return the probability that each candidate's legs are the hardest tagged jets."""
        by_rates = candidates.chance(self.jet_rates(candidates.events))
        return np.where(self.counts_tags(candidates), candidates.table["tagged"], by_rates)

    def xsec(self, candidates: Candidates, chance: Vector | None = None) -> Vector:
        """Return the cross-section that each stands for, after the trigger and scale factors."""
        events, event = candidates.events, candidates.event
        correction = events.correction[event]
        if self.trigger is not None and self.scale_factors is not None:
            # An untagged jet's event says nothing of whether it would have fired with a tag.
            mean_factor = self.scale_factors[_has_true_tau(events)[event]]
            if_tagged = self.trigger[candidates.column("dataset"), trigger_cell(candidates)]
            if_tagged *= np.where(correction != 0, correction, mean_factor)
            correction = np.where(self.counts_tags(candidates), correction, if_tagged)
        chance = self.chance(candidates) if chance is None else chance
        return np.asarray(events.produced_xsec[event] * correction * chance)

    def rate_error(self, candidates: Candidates) -> Vector:
        """Return the relative error of each weight that comes from few tagged jets."""
        real, pt_bin = tau_classes(candidates.events.rows)
        by_jet = np.where(real, 0, self.fake_rate_errors[pt_bin])
        error = by_jet[candidates.leg_rows].sum(axis=0)
        if self.trigger_errors is not None:
            error = np.hypot(error, self.trigger_errors[candidates.column("dataset")])
        return np.asarray(error * ~self.counts_tags(candidates))


def scale_factor_sums(events: Events) -> Vector:
    """Return the passing events' summed scale factors and their number, without and with a tau."""
    has_tau = _has_true_tau(events)
    sums = (events.correction, events.correction != 0)
    return np.array([np.bincount(has_tau, values, minlength=2) for values in sums])


def mean_scale_factors(sums: Vector) -> Vector:
    """Return the means from :func:`scale_factor_sums`, or 1 where no event passes."""
    return np.where(sums[1] > 0, ratio(*sums), 1)


def _has_true_tau(events: Events) -> Vector:
    return np.asarray(ak.to_numpy(ak.any(events.rows["truth", "real"], axis=1)), int)
