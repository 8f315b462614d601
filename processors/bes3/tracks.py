"""Charged tracks: their quality, their identity, and the K_S that pairs of them make."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from ..jagged import Vector
from ..records import CORRELATED_FIELDS, HELIX_FIELDS
from . import helix
from .frame import PION_MASS, Frame
from .groups import Table, pairs, pick
from .selection import KShortCuts, TrackCuts
from .vectors import invariant_mass, norm, unit

_MASS_MARGIN = 0.04
"""GeV: a pair this far outside the K_S window at its first guess is not fitted."""


@dataclass(frozen=True)
class Tracks:
    """All tracks. ``helix`` is about the interaction point, and ``shower`` a row, or -1."""

    table: Table
    helix: Vector
    charge: Vector
    shower: Vector
    in_acceptance: Vector
    is_good: Vector

    @classmethod
    def of(cls, table: Table, showers: Table, frame: Frame, cuts: TrackCuts) -> Self:
        """Move the helices to the interaction point, and apply the quality cuts."""
        moved = helix.about(table.stack(*HELIX_FIELDS), frame.point[table.event])
        accepted = abs(table["tanl"]) < cuts.max_cos_theta * np.hypot(1, table["tanl"])
        prompt = (abs(moved[:, 0]) < cuts.max_vxy) & (abs(moved[:, 3]) < cuts.max_vz)
        own = table["shower"].astype(int)
        shower = np.where(own < 0, -1, own + np.searchsorted(showers.event, table.event))
        charge = np.sign(table["kappa"]).astype(int)
        return cls(table, moved, charge, shower, accepted, accepted & prompt)

    def momentum(self, fit: str = "kappa") -> Vector:
        """Return the laboratory momenta, with the curvature of the fit for one kind of particle."""
        scale = abs(self.table["kappa"] / self.table[fit])
        return np.asarray(helix.momentum(self.helix) * scale[:, None])

    def chi2(self, kind: str) -> Vector:
        """Return the sum of the squared deviations of dE/dx and flight time for e, pi or k."""
        parts = (self.table[f"{each}_chi_{kind}"] ** 2 for each in ("dedx", "tof"))
        return np.asarray(sum(parts))

    def is_hadron(self, kind: str, rather_than: str) -> Vector:
        """Return the good tracks with L(kind) > L(other), where L falls as the chi^2 rises."""
        return np.asarray(self.is_good & (self.chi2(kind) < self.chi2(rather_than)))

    def likelihood(self, kind: str) -> Vector:
        """Return the chi^2's upper-tail probability, with a degree of freedom for each detector."""
        detectors = self.table["has_dedx"] + self.table["has_tof"]
        return np.where(detectors > 0, chdtrc(np.maximum(detectors, 1), self.chi2(kind)), 0)

    def e_over_p(self, showers: Table) -> Vector:
        """Return the shower's energy over the momentum; 0 without a shower."""
        return np.asarray(pick(showers["energy"], self.shower) / norm(self.momentum("kappa_e")))

    def is_electron(self, showers: Table, cuts: TrackCuts) -> Vector:
        """Return the good tracks that are identified as electrons or positrons."""
        electron, pion, kaon = map(self.likelihood, ("e", "pi", "k"))
        return np.asarray(
            self.is_good
            & (electron > cuts.min_electron_level)
            & (electron > cuts.min_electron_share * (electron + pion + kaon))
            & ((self.shower < 0) | (self.e_over_p(showers) > cuts.min_e_over_p))
        )


@dataclass(frozen=True)
class KShorts:
    """K_S candidates: the rows of their two ``tracks``, and their momenta in the rest frame."""

    event: Vector
    tracks: Vector
    momentum: Vector
    significance: Vector


def find_k_shorts(tracks: Tracks, frame: Frame, cuts: KShortCuts, spot: Vector) -> KShorts:
    """Fit the vertex of opposite tracks, and keep those with the K_S's mass and a clear flight."""
    table = tracks.table
    usable = tracks.in_acceptance & (abs(tracks.helix[:, 3]) < cuts.max_vz)
    plus, minus = (np.flatnonzero(usable & (tracks.charge == sign)) for sign in (1, -1))
    first, second = pairs(table.event[plus], table.event[minus])
    rows = np.column_stack([plus[first], minus[second]])
    helices = table.stack(*HELIX_FIELDS)[rows]
    guesses = helix.crossings(helices[:, 0], helices[:, 1])
    rough = invariant_mass(_pair_at_rest(_legs(helices, guesses), frame))
    near = (rough > cuts.mass[0] - _MASS_MARGIN) & (rough < cuts.mass[1] + _MASS_MARGIN)
    rows, event = rows[near], table.event[rows[near, 0]]
    covariances = covariance(table, rows.ravel()).reshape(-1, 2, 5, 5)
    vertex, error, chi2, fitted = helix.fit_vertices(helices[near], covariances, guesses[near])

    fit = chi2 < cuts.max_chi2
    rows, event, vertex, error = rows[fit], event[fit], vertex[fit], error[fit]
    legs = _legs(fitted[fit], vertex)
    momentum = _pair_at_rest(legs, frame)
    significance = flight_significance(
        vertex - frame.point[event], error + np.diag(spot**2), unit(legs[0] + legs[1])
    )
    kept = (invariant_mass(momentum) > cuts.mass[0]) & (invariant_mass(momentum) < cuts.mass[1])
    kept &= significance > cuts.min_significance
    return KShorts(event[kept], rows[kept], momentum[kept], significance[kept])


def covariance(table: Table, rows: Vector) -> Vector:
    """Return the covariance matrices of these tracks' helices."""
    errors = np.column_stack([table[f"{name}_error"][rows] for name in HELIX_FIELDS])
    correlation = np.tile(np.eye(5), (len(rows), 1, 1))
    for first, second in CORRELATED_FIELDS:
        i, j = HELIX_FIELDS.index(first), HELIX_FIELDS.index(second)
        correlation[:, i, j] = correlation[:, j, i] = table[f"{first}_{second}_corr"][rows]
    return np.asarray(correlation * errors[:, :, None] * errors[:, None, :])


def flight_significance(flight: Vector, error: Vector, direction: Vector) -> Vector:
    """Return L / sigma(L) for the least-squares fit of ``flight = L direction``."""
    weighted = np.linalg.solve(error, direction[:, :, None])[:, :, 0]
    return np.asarray((weighted * flight).sum(axis=1) / np.sqrt((weighted * direction).sum(axis=1)))


def _pair_at_rest(legs: list[Vector], frame: Frame) -> Vector:
    return np.asarray(frame.at_rest(legs[0], PION_MASS) + frame.at_rest(legs[1], PION_MASS))


def _legs(helices: Vector, vertices: Vector) -> list[Vector]:
    """Return the two laboratory momenta at the vertex."""
    return [helix.momentum(helix.about(helices[:, leg], vertices)) for leg in (0, 1)]
