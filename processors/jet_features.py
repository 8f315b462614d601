"""The processor for jet substructure."""

import awkward as ak

from .base import RecordProcessor
from .cuts import JetCuts, PhotonCuts
from .images import jet_deposits
from .observables import jet_observables
from .truth import jet_labels


def passes(objects: ak.Array, cuts: JetCuts | PhotonCuts) -> ak.Array:
    """Return which objects pass the cuts on pT and eta."""
    return (objects["pt"] > cuts.min_pt) & (abs(objects["eta"]) < cuts.max_eta)


class JetFeatures(RecordProcessor):
    """Selects jets and computes their ``observables``, image ``deposits`` and ``truth`` labels."""

    def __init__(self, cuts: JetCuts | None = None, *, truth: bool = False) -> None:
        self.cuts = cuts or JetCuts()
        self.truth = truth

    @property
    def parts(self) -> tuple[str, ...]:
        """Jets, and truth on request."""
        return ("jets", "truth", "genjets") if self.truth else ("jets",)

    def rows(self, records: ak.Array) -> ak.Array:
        """Return each event's list of selected jets; ``index`` is the place in the file's list."""
        selected = passes(records["jets"], self.cuts)
        jets = ak.to_packed(records["jets"][selected])
        fields = {
            "index": ak.local_index(selected)[selected],
            **{name: jets[name] for name in ("pt", "eta", "phi", "mass")},
            "observables": jet_observables(jets, self.cuts.radius),
            "deposits": jet_deposits(jets),
        }
        if self.truth:
            truth = records["truth"]
            fields["truth"] = jet_labels(jets, truth["flavors", "pdg"][selected], truth)
        return ak.zip(fields, depth_limit=2)
