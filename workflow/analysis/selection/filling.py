"""Takes a chunk's events through the cuts and into the histograms. All blinding happens here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import hist
import numpy as np

from ....processors.expressions import Frame, Term
from ....processors.expressions.formula import PlacedError
from ....processors.jagged import Vector
from ..filled import (
    ACCEPTED,
    ALL_EVENTS,
    CUT,
    DATA,
    NOMINAL,
    PROCESS,
    REGION,
    VARIATION,
    Filled,
    Hist,
)
from ..passes.steps import sum_of_squares
from ..sample import Sample
from .binning import NO_NAN, Binning, Members
from .plan import Plan, Selection, is_true


@dataclass(frozen=True)
class Filler:
    """Fills the histograms of one dataset."""

    plan: Plan
    sample: Sample
    binnings: Mapping[str, Binning]
    has_acceptance: bool
    """Whether the cutflow has a row for ``[events]``, which must be so in all datasets or none."""
    tracks_overlaps: bool
    """Whether to note the simulation that a shown region shares with a blind one."""

    def fill(self, events: Frame, accepted: Frame, first_entry: int = 0) -> Filled:
        """Return the sums over a chunk, of whose ``events`` the triggers have ``accepted`` some."""
        filled, cutter = self._empty(), _Cutter(accepted)
        nominal = self.plan.selections[NOMINAL]
        steps = [events, *[accepted] * self.has_acceptance, *cutter.steps(nominal)]
        passing, hidden = cutter.passing(nominal), 0
        if self.sample.is_data and nominal.blind_regions:
            shown = passing.where(~nominal.blinded(passing))
            passing, hidden = shown, len(passing) - len(shown)
        weighting = self.plan.weightings[NOMINAL]
        earlier = self._earlier_weights(steps)  # First, so that their factors serve later ones.
        weight = weighting.nominal(passing)
        self._count(filled, steps, [*earlier, weight][: len(steps)], hidden)
        filled.weight_sums = weighting.sums(events, accepted)

        varied = weighting.varied(passing) if weighting.labels else None
        weights = _side_by_side(weight, varied)
        chunk = _Chunk(self, filled, first_entry)
        place = chunk.add(nominal, passing, weights, 0)
        for label, selection in list(self.plan.selections.items())[1:]:
            passing = cutter.passing(selection)
            weights = _side_by_side(self.plan.weightings[label].nominal(passing), None)
            place = chunk.add(selection, passing, weights, place)
        return filled

    def histogram(self, *axes: Any) -> Hist:
        """Return an empty histogram with the axes process, region and variation before these."""
        process = DATA if self.sample.is_data else self.sample.process
        return hist.Hist(
            hist.axis.StrCategory([process], name=PROCESS, growth=True),
            hist.axis.StrCategory(
                self.plan.selections[NOMINAL].regions, name=REGION, overflow=False
            ),
            hist.axis.StrCategory(self.plan.variations, name=VARIATION, growth=True),
            *axes,
            storage=hist.storage.Weight(),
        )

    def _empty(self) -> Filled:
        rows = [ALL_EVENTS, *[ACCEPTED] * self.has_acceptance, *self.plan.selections[NOMINAL].cuts]
        cuts = hist.axis.StrCategory(rows, name=CUT, overflow=False)
        return Filled(
            {name: self.histogram(binning.axis) for name, binning in self.binnings.items()},
            cutflow=hist.Hist(cuts, storage=hist.storage.Weight()),
            cutflow_events=hist.Hist(cuts, storage=hist.storage.Int64()),
            regions=self.histogram(),
        )

    def _count(
        self, filled: Filled, steps: Sequence[Frame], weights: Sequence[Vector | None], hidden: int
    ) -> None:
        """Fill the cutflow. The hidden events leave every row, or a difference would count them."""
        events = np.array([len(step) - hidden for step in steps])
        filled.cutflow_events[...] = events
        if self.sample.is_data:
            filled.cutflow[...] = np.column_stack([events, events])
        else:
            filled.cutflow[...] = np.array([*map(_sums, weights, events)])

    def _earlier_weights(self, steps: Sequence[Frame]) -> list[Vector | None]:
        """Return the weights in the cutflow's first row, and in those between it and the last."""
        if self.sample.is_data:
            return []
        weighting = self.plan.weightings[NOMINAL]
        weights = [weighting.generated(steps[0])]
        if between := steps[1:-1]:
            early = weighting.nominal(between[0], final=False)
            if early is None:
                weights += [None] * len(between)
            else:
                by_entry = np.empty(len(between[0].source))
                by_entry[between[0].entries] = early
                weights += [by_entry[step.entries] for step in between]
        return weights


class _Cutter:
    """Applies cuts, and shares among the variations those first ones that they do not change."""

    def __init__(self, accepted: Frame) -> None:
        self._accepted = accepted
        self._passed: dict[tuple[Term, ...], Frame] = {}

    def steps(self, selection: Selection) -> list[Frame]:
        frame, cuts, steps = self._accepted, tuple(selection.cuts.values()), []
        for number, cut in enumerate(cuts, 1):
            if cuts[:number] not in self._passed:
                self._passed[cuts[:number]] = frame.where(is_true(frame.evaluate(cut)))
            steps.append(frame := self._passed[cuts[:number]])
        return steps

    def passing(self, selection: Selection) -> Frame:
        return [self._accepted, *self.steps(selection)][-1]


@dataclass(frozen=True)
class _Chunk:
    filler: Filler
    filled: Filled
    first_entry: int

    @cached_property
    def views(self) -> dict[str, Any]:
        """The histograms' bins, which take long to ask for."""
        return {name: bins.view(flow=True) for name, bins in self.filled.histograms.items()}

    def add(self, selection: Selection, passing: Frame, weights: Vector | None, place: int) -> int:
        """Fill the variations from this place on, and return the place of the next."""
        places = slice(place, place + (1 if weights is None else weights.shape[1]))
        if not len(passing):
            return places.stop
        membership = selection.membership(passing)
        members, overlap = Members(membership, weights), self._overlap(selection, membership)
        members.add_totals(self.filled.regions.view()[0, :, places])
        self._note_shared(selection, membership)
        hidden = None if overlap is None else Members(overlap, weights)
        columns = passing.evaluate_all([*selection.variables.values()])
        for name, values in zip(selection.variables, columns, strict=True):
            binning = self.filler.binnings[name]
            view = self.views[name][0, :, places]
            if (event := binning.add(view, values, members)) != NO_NAN:
                raise _not_a_number(name, self.first_entry + passing.entries[event])
            if hidden is not None:
                if name not in self.filled.overlaps:
                    self.filled.overlaps[name] = self.filler.histogram(binning.axis)
                view = self.filled.overlaps[name].view(flow=True)[0, :, places]
                binning.add(view, values, hidden)
        return places.stop

    def _note_shared(self, selection: Selection, membership: Vector) -> None:
        self.filled.shared_regions |= {
            (first, second)
            for (first, one), (second, other) in combinations(
                zip(selection.regions, membership, strict=True), 2
            )
            if (one & other).any()
        }

    def _overlap(self, selection: Selection, membership: Vector) -> Vector | None:
        """Return the membership of the shown regions for just the events that data would lack."""
        if not (self.filler.tracks_overlaps and selection.blind_regions):
            return None
        is_blind = selection.is_blind
        overlap = membership & membership[is_blind].any(axis=0) & ~is_blind[:, None]
        return overlap if overlap.any() else None


def _side_by_side(nominal: Vector | None, varied: Vector | None) -> Vector | None:
    if varied is None:
        return None if nominal is None else nominal[:, None]
    return np.column_stack([np.ones(len(varied)) if nominal is None else nominal, varied])


def _sums(weights: Vector | None, events: int) -> tuple[float, float]:
    return (events, events) if weights is None else (weights.sum(), sum_of_squares(weights))


def _not_a_number(name: str, entry: int) -> PlacedError:
    return PlacedError(
        f"This is NaN in entry {entry}, as 0 / 0 or the root of a negative number would be, or a "
        "NaN in the file. Remove such events by a cut, or give them a value with where().",
        ("variables", name, "value"),
    )
