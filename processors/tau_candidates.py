"""The processor for searches for a heavy boson that decays to one or two hadronic taus."""

from dataclasses import dataclass, field
from enum import IntEnum

import awkward as ak
import numpy as np

from .base import RecordProcessor
from .cuts import TauCuts
from .jagged import Vector, as_lists, counts, flat, offsets, offsets_from
from .kinematics import nearest, take
from .met_resolution import jet_sums
from .records import BOSON_IDS
from .tau_masses import MASSES
from .truth import JET_MATCH, of_kind

ALONG_MET = 0.5
"""The distance in phi within which the MET points at a jet."""
_TAU = 15
_LEAST_TAU_SHARE = 0.7
"""A tau with less of a jet's pT than this comes from a hadron's decay, or lies there by chance."""
_LARGEST_CHANCE = 1 - 1e-12


class Shift(IntEnum):
    """The tau energy scale of a candidate."""

    NOMINAL = 0
    UP = 1
    DOWN = 2


@dataclass(frozen=True)
class TauCandidates(RecordProcessor):
    """Finds the ``legs`` hardest tagged taus, and computes their classical masses.

    With truth it keeps every choice of jets that passes the cuts, tagged or not, so that each can
    be weighted by its :func:`chance`. It then also repeats all with the energy scale shifted.
    """

    legs: int
    cuts: TauCuts = field(default_factory=TauCuts)
    truth: bool = True

    @property
    def parts(self) -> tuple[str, ...]:
        """The true MET serves only to model the covariance, which one tau does not need."""
        truth = ("truth", "genmet") if self.legs == 2 else ("truth",)
        return ("event", "taus", "alljets", "met", "leptons", *(truth if self.truth else ()))

    def rows(self, records: ak.Array) -> ak.Array:
        """Return each event's ``taus`` in the acceptance, its ``candidates`` and its ``truth``."""
        taus = self._accepted(records["taus"])
        met = _cartesian(records["met"])
        jets = records["alljets" if "alljets" in records.fields else "taus"]
        leptons = sum(
            ak.to_numpy(ak.sum(records[kind, "pt"] > self.cuts.lepton_veto_pt, axis=1))
            for kind in ("electrons", "muons")
        )
        row = {
            "identity": records["identity"],
            "weight": records["weight"],
            "taus": taus[["pt", "tag"]],
            "candidates": self._candidates(taus, met, np.equal(leptons, 0)),
            "pt_along_met": _pt_along(jets, records["met"]),
            "jet_sums": jet_sums(jets),
        }
        if self.truth:
            particles = records["truth", "particles"]
            truth = {
                "mass": ak.sum(of_kind(particles, BOSON_IDS)["mass"][:, :1], axis=1),
                "real": is_true_tau(taus, particles),
            }
            if "genmet" in self.parts:
                truth["met_error"] = (met - _cartesian(records["truth", "genmet"])).T.copy()
            row["vetoed"] = np.not_equal(leptons, 0)
            row["truth"] = ak.zip(truth, depth_limit=1)
        return ak.zip(row, depth_limit=1)

    @property
    def _scales(self) -> Vector:
        """The factor of each :class:`Shift`."""
        step = self.cuts.energy_scale
        return np.array([1, 1 + step, 1 - step] if self.truth else [1])

    def _accepted(self, taus: ak.Array) -> ak.Array:
        hard = taus["pt"] * self._scales.max() > self.cuts.min_pt
        taus = taus[hard & (abs(taus["eta"]) < self.cuts.max_eta)]
        return ak.to_packed(taus[ak.argsort(taus["pt"], ascending=False)])

    def _candidates(self, taus: ak.Array, met: Vector, allowed: Vector) -> ak.Array:
        choices = ak.argcombinations(taus, self.legs, axis=1)
        shifts = len(self._scales)
        event = np.repeat(np.arange(len(taus)), counts(choices) * shifts)
        shift = np.resize(np.arange(shifts, dtype=np.int8), len(event))
        places = [np.repeat(flat(leg), shifts) for leg in ak.unzip(choices)]
        rows = [offsets(taus)[event] + place for place in places]
        table = _shifted(taus, rows, met[:, event], self._scales[shift])
        tags = flat(taus["tag"], np.float64)
        tagged = chance(tags, offsets(taus)[event], rows) > 0.5
        kept = (
            allowed[event]
            & (table[f"pt{self.legs}"] > self.cuts.min_pt)
            & (np.hypot(table["met_x"], table["met_y"]) > self.cuts.min_met)
            & (tagged | self.truth)
        )
        table |= {f"tau{leg}": place for leg, place in enumerate(places, 1)}
        table = {name: column[kept] for name, column in table.items()}
        table |= {name: mass(table) for name, mass in MASSES[self.legs].items()}
        table |= {"shift": shift[kept], "tagged": tagged[kept]}
        return as_lists(ak.zip(table), offsets_from(np.bincount(event[kept], minlength=len(taus))))


def chance(tag_rate: Vector, first_row: Vector, legs: list[Vector]) -> Vector:
    """Return the probability that each candidate's legs are its event's hardest tagged jets.

    ``tag_rate`` is that of all jets, by event and then by falling pT. ``legs`` are rows of it, and
    ``first_row`` is that of the candidate's event.

    >>> chance(np.array([0.5, 0.1, 0.6]), np.array([0]), [np.array([0]), np.array([2])])
    array([0.27])
    """
    log_untagged = np.log1p(-np.minimum(tag_rate, _LARGEST_CHANCE))
    before = np.concatenate([[0], np.cumsum(log_untagged)])
    passed_over = before[legs[-1] + 1] - before[first_row] - log_untagged[legs].sum(axis=0)
    return np.asarray(tag_rate[legs].prod(axis=0) * np.exp(passed_over))


def _shifted(taus: ak.Array, rows: list[Vector], met: Vector, scale: Vector) -> dict[str, Vector]:
    """Return the legs at this energy scale, and the MET that makes up for the change."""
    table: dict[str, Vector] = {}
    for leg, row in enumerate(rows, 1):
        pt, eta, phi, mass = (flat(taus[name])[row] for name in ("pt", "eta", "phi", "mass"))
        table |= {f"pt{leg}": pt * scale, f"eta{leg}": eta, f"phi{leg}": phi, f"m{leg}": mass}
        met = met - (scale - 1) * pt * [np.cos(phi), np.sin(phi)]
    return table | {"met_x": met[0], "met_y": met[1]}


def _cartesian(met: ak.Array) -> Vector:
    pt, phi = (ak.to_numpy(met[name]).astype(np.float64) for name in ("pt", "phi"))
    return np.asarray(pt * [np.cos(phi), np.sin(phi)])


def _pt_along(jets: ak.Array, met: ak.Array) -> Vector:
    """Return the pT of the hardest jet that the MET points at, or 0."""
    along = jets["pt"][np.cos(jets["phi"] - met["phi"]) > np.cos(ALONG_MET)]
    return np.asarray(ak.to_numpy(ak.max(along, axis=1, initial=0, mask_identity=False)))


def is_true_tau(jets: ak.Array, particles: ak.Array) -> ak.Array:
    """Return which tau candidates a tau of the truth record has made."""
    taus = of_kind(particles, (_TAU,))
    tau_pt = take(flat(taus["pt"]), nearest(jets, taus, JET_MATCH))
    return as_lists(tau_pt > _LEAST_TAU_SHARE * flat(jets["pt"]), offsets(jets))
