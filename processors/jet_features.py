"""The processor for jet substructure."""

import copy
import math
from abc import abstractmethod
from collections.abc import Collection
from typing import Self

import awkward as ak

from .base import RecordProcessor
from .cuts import JetCuts, PhotonCuts, Range
from .errors import InputError
from .files import EventFile, jet_radius_of
from .images import jet_deposits
from .jet_radius import check_width
from .jet_variables import KINEMATICS
from .observables import jet_observables
from .trees import blaming
from .truth import jet_labels


def passes(objects: ak.Array, cuts: JetCuts | PhotonCuts) -> ak.Array:
    """Return which objects pass the cuts on pT and eta."""
    return (objects["pt"] > cuts.min_pt) & (abs(objects["eta"]) < cuts.max_eta)


def jet_variable(jets: ak.Array, name: str) -> ak.Array:
    """Return an observable or a kinematic variable of the jets of :class:`JetFeatures`."""
    return jets[name] if name in KINEMATICS else jets["observables", name]


class JetProcessor(RecordProcessor):
    """A processor whose jets' radius follows the file, also under coffea's own runners."""

    @property
    @abstractmethod
    def jet_cuts(self) -> JetCuts:
        """The cuts, which hold the radius."""

    @abstractmethod
    def with_jet_cuts(self, cuts: JetCuts) -> Self:
        """Return a copy with these cuts."""

    def check(self, file: EventFile, process: str | None = None) -> None:  # noqa: ARG002
        """Refuse a file whose jets have another radius."""
        with blaming(file.path):
            file.jet_radius.check(self.jet_cuts.radius)

    def for_files(self, files: Collection[EventFile]) -> Self:
        """Return a copy with the radius that the files record, or raise if one contradicts it."""
        recorded = next(filter(None, (file.jet_radius.recorded for file in files)), None)
        adapted = self.with_jet_cuts(self.jet_cuts.with_recorded(radius=recorded))
        for file in files:
            JetProcessor.check(adapted, file)
        return adapted

    def process(self, events: ak.Array) -> dict[str, list[ak.Array]]:
        """Return ``{dataset: [rows]}``, with the radius of the events' file."""
        radius = jet_radius_of(events, self.layout)
        adapted = self.with_jet_cuts(self.jet_cuts.with_recorded(radius=radius.recorded))
        radius.check(adapted.jet_cuts.radius)
        return RecordProcessor.process(adapted, events)


class JetFeatures(JetProcessor):
    """Selects jets and computes their ``observables``, image ``deposits`` and ``truth`` labels.

    On request the jets keep their ``constituents``, with or without ``impact`` parameters.
    """

    def __init__(
        self,
        cuts: JetCuts | None = None,
        *,
        truth: bool = False,
        constituents: bool = False,
        impact: bool = False,
    ) -> None:
        self.cuts = cuts or JetCuts()
        self.truth = truth
        self.constituents = constituents
        self.impact = impact

    @property
    def parts(self) -> tuple[str, ...]:
        """Jets, and impact parameters and truth on request."""
        return ("jets", *["impact"] * self.impact, *["truth", "genjets"] * self.truth)

    @property
    def jet_cuts(self) -> JetCuts:
        """The cuts, which hold the radius."""
        return self.cuts

    def with_jet_cuts(self, cuts: JetCuts) -> Self:
        """Return a copy with these cuts."""
        other = copy.copy(self)
        other.cuts = cuts
        return other

    def rows(self, records: ak.Array) -> ak.Array:
        """Return each event's list of selected jets; ``index`` is the place in the file's list."""
        check_width(records["jets"], self.cuts.radius)
        selected = passes(records["jets"], self.cuts)
        if "clean" in records["jets"].fields:
            selected = selected & (records["jets", "clean"] > 0)
        jets = ak.to_packed(records["jets"][selected])
        _check_complete(jets)
        fields = {
            "index": ak.local_index(selected)[selected],
            **{name: jets[name] for name in KINEMATICS},
            "observables": jet_observables(jets, self.cuts.radius),
            "deposits": jet_deposits(jets),
        }
        if self.constituents:
            fields["constituents"] = jets["constituents"]
        if self.truth:
            truth = records["truth"]
            fields["truth"] = jet_labels(jets, truth["flavors", "pdg"][selected], truth)
        rows = ak.zip(fields, depth_limit=2)
        for each in self.cuts.ranges:
            rows = ak.to_packed(rows[_within(jet_variable(rows, each.variable), each)])
        return rows


def _check_complete(jets: ak.Array) -> None:
    if "complete" in jets.fields and len(lacking := ak.flatten(jets[jets["complete"] == 0])):
        raise InputError(
            f"The candidates of a jet with pT = {lacking['pt'][0]:.0f} GeV and eta = "
            f"{lacking['eta'][0]:.2f} do not add up to it. Either the file holds them only for "
            "some jets, to which [jets] must then be limited, or files.nanoaod.pileup is wrong."
        )


def _within(values: ak.Array, allowed: Range) -> ak.Array:
    low = -math.inf if allowed.min is None else allowed.min
    return (values >= low) & (values <= (math.inf if allowed.max is None else allowed.max))
