"""The processor for searches for a boson that decays to a tagged jet and a photon."""

import copy
from typing import Self

import awkward as ak
import numpy as np

from .cuts import JetCuts, PhotonCuts
from .jagged import Vector, as_lists, counts, flat, offsets
from .jet_features import JetFeatures, JetProcessor, passes
from .kinematics import four_momenta, minkowski, most_opposite, nearest, take
from .records import BOSON_IDS
from .truth import JET_MATCH, flat_momenta, is_quark_gluon_scattering, of_kind, origin


class PhotonJet(JetProcessor):
    """Computes the jets' features and pairs a photon with the jet that recoils against it.

    With truth it also treats each generator jet as if it had faked the photon.
    """

    def __init__(self, jets: JetFeatures | None = None, photon: PhotonCuts | None = None) -> None:
        self.jet_features = jets or JetFeatures(truth=True)
        self.photon = photon or PhotonCuts()

    @property
    def parts(self) -> tuple[str, ...]:
        """The jets' parts, the photons, and the event's identity and weight."""
        return ("event", "photons", *self.jet_features.parts)

    @property
    def jet_cuts(self) -> JetCuts:
        """The jets' cuts, which hold the radius."""
        return self.jet_features.cuts

    def with_jet_cuts(self, cuts: JetCuts) -> Self:
        """Return a copy with these cuts."""
        other = copy.copy(self)
        other.jet_features = self.jet_features.with_jet_cuts(cuts)
        return other

    def rows(self, records: ak.Array) -> ak.Array:
        """Return each event's ``jets``, its photon-jet ``pair`` if any, and its ``truth``."""
        jets = self.jet_features.rows(records)
        photons = records["photons"][passes(records["photons"], self.photon)]
        row = {
            "identity": records["identity"],
            "weight": records["weight"],
            "jets": jets,
            "pair": _best_pair(photons, jets),
        }
        if self.jet_features.truth:
            row["truth"] = self._truth(records, jets)
        return ak.zip(row, depth_limit=1)

    def _truth(self, records: ak.Array, jets: ak.Array) -> ak.Array:
        particles, genjets = records["truth", "particles"], records["truth", "genjets"]
        genjets = genjets[abs(genjets["eta"]) < self.photon.max_eta]
        photon = nearest(genjets, records["photons"], JET_MATCH)
        fakers = _recoil(genjets, jets) | {
            "origin": origin(genjets, particles),
            "photon_pt": take(flat(records["photons", "pt"]), photon),
        }
        truth = {
            "fakers": as_lists(ak.zip(fakers), offsets(genjets)),
            "boson": ak.sum(of_kind(particles, BOSON_IDS)["pdg"][:, :1], axis=1),
            "quark_gluon": is_quark_gluon_scattering(particles),
        }
        return ak.zip(truth, depth_limit=1)


def pair_mass(pair: ak.Array, photon_pt: Vector) -> Vector:
    """Return ``sqrt(m_jet^2 + 2 p_jet . p_photon)`` for flat pairs, at this photon pT."""
    squared = ak.to_numpy(pair["jet_mass"]) ** 2 + ak.to_numpy(pair["mass2_per_pt"]) * photon_pt
    return np.asarray(np.sqrt(squared))


def _best_pair(photons: ak.Array, jets: ak.Array) -> ak.Array:
    """Return the pair with the largest ``abs(dphi)``, as a list of one or none."""
    pairs = as_lists(ak.zip(_recoil(photons, jets)), offsets(photons))
    pairs = pairs[pairs["jet"] >= 0]
    return pairs[ak.argsort(pairs["cos_dphi"])][:, :1]


def _recoil(photons: ak.Array, jets: ak.Array) -> dict[str, Vector]:
    """Pair each photon with its most opposite jet; ``jet`` is its place in the event, or -1."""
    row = most_opposite(photons, jets, JET_MATCH)
    jet = np.stack([take(component, row) for component in flat_momenta(jets)])
    phi = flat(photons["phi"])
    direction = four_momenta(np.ones(len(row)), flat(photons["eta"]), phi)
    first_row = np.repeat(offsets(jets)[:-1], counts(photons))
    return {
        "pt": flat(photons["pt"]),
        "jet": np.where(row < 0, -1, row - first_row).astype(np.int32),
        "jet_mass": take(flat(jets["mass"]), row),
        "mass2_per_pt": 2 * minkowski(jet, direction),
        "cos_dphi": np.cos(phi - take(flat(jets["phi"]), row)),
    }
