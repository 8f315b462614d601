"""Stage 1: pair a photon with a jet, and compute that jet's observable."""

import awkward as ak

from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.photon_jet import PhotonJet, pair_mass
from rarefind.workflow.selection import select
from rarefind.workflow.stages import Run

from .settings import Settings


def core_share(jets: ak.Array) -> ak.Array:
    """Return the share of each jet's summed pT that its three hardest constituents carry."""
    pt = ak.sort(jets["constituents", "pt"], ascending=False)
    return ak.sum(pt[..., :3], axis=-1) / ak.sum(pt, axis=-1)


class HardCore(PhotonJet):
    """Keeps each event's identity and weight, and its pair's mass and observable."""

    def rows(self, records: ak.Array) -> ak.Array:
        """Return a row for each event; ``pair`` is a list of one or none."""
        events = super().rows(records)
        pairs = ak.flatten(events["pair"])
        jets = ak.flatten(events["jets"][events["pair", "jet"]])
        columns = {"mass": pair_mass(pairs, ak.to_numpy(pairs["pt"])), "core": core_share(jets)}
        pair = ak.unflatten(ak.zip(columns), ak.num(events["pair"]))
        return ak.with_field(events[["identity", "weight"]], pair, "pair")


def run(stage: Run[Settings]) -> None:
    """Write the shards."""
    jets = JetFeatures(stage.settings.jets, constituents=True)
    processor = HardCore(jets, stage.settings.photon)
    select(stage, simulation=processor, collisions=processor)
