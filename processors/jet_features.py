"""The processor for jet substructure."""

import math

import awkward as ak

from .base import RecordProcessor
from .cuts import JetCuts, PhotonCuts, Range
from .errors import InputError
from .images import jet_deposits
from .jet_variables import KINEMATICS
from .observables import jet_observables
from .truth import jet_labels


def passes(objects: ak.Array, cuts: JetCuts | PhotonCuts) -> ak.Array:
    """Return which objects pass the cuts on pT and eta."""
    return (objects["pt"] > cuts.min_pt) & (abs(objects["eta"]) < cuts.max_eta)


def jet_variable(jets: ak.Array, name: str) -> ak.Array:
    """Return an observable or a kinematic variable of the jets of :class:`JetFeatures`."""
    return jets[name] if name in KINEMATICS else jets["observables", name]


class JetFeatures(RecordProcessor):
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

    def rows(self, records: ak.Array) -> ak.Array:
        """Return each event's list of selected jets; ``index`` is the place in the file's list."""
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
