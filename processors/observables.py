"""The 25 jet observables of the W -> Ds gamma paper's Table 1.

Sums run over a jet's constituents. dR is measured from the jet axis, and z is a constituent's
share of the summed pT. Tracks have the pion's mass. A ratio with an empty denominator is 0.
"""

import math
from typing import NamedTuple

import awkward as ak
import numba
import numpy as np

from .errors import InputError
from .jagged import Vector, as_lists, flat, offsets
from .kinematics import PION_MASS, delta_phi
from .lazy import partitionwise
from .subjettiness import subjettiness

OBSERVABLES = (
    *("delta_eta", "delta_phi", "m_tracks", "m_jet", "n_charged", "n_neutral"),
    *("abs_charge", "abs_jet_charge", "btag", "r_em", "r_track", "f_em", "e_had_over_em"),
    *("p_core1", "p_core2", "f_core1", "f_core2", "f_core3"),
    *("ptd2", "lha", "width", "mass_angularity", "tau1", "tau2", "tau3"),
)
MIN_EM_ENERGY = 0.5
"""The floor of the denominator of ``e_had_over_em``: the ECAL's threshold, in GeV."""


class FlatJets(NamedTuple):
    """The jets of all events and their constituents, as kernels take them."""

    axis_eta: Vector
    axis_phi: Vector
    starts: Vector
    pt: Vector
    eta: Vector
    phi: Vector
    charge: Vector
    em_fraction: Vector


def flatten_jets(jets: ak.Array) -> FlatJets:
    """Return the kernels' view of lists of jets, or raise if a number is not finite."""
    members = ak.flatten(jets["constituents"])
    view = FlatJets(
        flat(jets["eta"], np.float64),
        flat(jets["phi"], np.float64),
        offsets(members),
        *(flat(members[name], np.float64) for name in FlatJets._fields[3:]),
    )
    for name, values in view._asdict().items():
        if not np.isfinite(values).all():
            raise InputError(f"A jet or a constituent has a NaN or infinite {name!r}.")
    return view


@partitionwise
def jet_observables(jets: ak.Array, radius: float = 0.4) -> ak.Array:
    """Return a record of the :data:`OBSERVABLES` for each jet in each event's list.

    >>> track = {"pt": 30.0, "eta": 0.0, "phi": 0.1, "charge": -1, "em_fraction": 0.0}
    >>> jets = ak.Array([[{"eta": 0.0, "phi": 0.0, "btag": 0, "constituents": [track]}]])
    >>> round(float(jet_observables(jets).width[0, 0]), 3)
    0.25
    """
    table = _observables(*flatten_jets(jets), flat(jets["btag"], np.float64), radius)
    columns = [ak.contents.NumpyArray(column) for column in np.ascontiguousarray(table.T)]
    return as_lists(ak.Array(ak.contents.RecordArray(columns, OBSERVABLES)), offsets(jets))


class _Members(NamedTuple):
    """One jet's constituents. Azimuths are relative to the jet's axis."""

    pt: Vector
    charge: Vector
    em_fraction: Vector
    d_eta: Vector
    d_phi: Vector
    d_r: Vector
    pz: Vector
    energy: Vector
    et: Vector
    rapidity: Vector


@numba.njit(cache=True, error_model="numpy")
def _observables(
    axis_eta: Vector,
    axis_phi: Vector,
    starts: Vector,
    pt: Vector,
    eta: Vector,
    phi: Vector,
    charge: Vector,
    em_fraction: Vector,
    btag: Vector,
    radius: float,
) -> Vector:
    table = np.empty((len(axis_eta), len(OBSERVABLES)), np.float32)
    taus = np.empty(3)
    for jet in range(len(axis_eta)):
        own = slice(starts[jet], starts[jet + 1])
        members = _members(
            axis_eta[jet], axis_phi[jet], pt[own], eta[own], phi[own], charge[own], em_fraction[own]
        )
        subjettiness(members.pt, members.rapidity, members.d_phi, radius, taus)
        row = (
            *_extent(members),
            *_masses(members),
            *_charges(members),
            btag[jet],
            *_energy_flow(members),
            *_cores(members),
            *_angularities(members, radius),
            taus[0],
            taus[1],
            taus[2],
        )
        for column in range(len(row)):
            table[jet, column] = row[column]
    return table


@numba.njit(cache=True, error_model="numpy")
def _members(
    axis_eta: float,
    axis_phi: float,
    pt: Vector,
    eta: Vector,
    phi: Vector,
    charge: Vector,
    em_fraction: Vector,
) -> _Members:
    rows = np.empty((7, len(pt)))
    m = _Members(
        pt, charge, em_fraction, rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    )
    for i in range(len(pt)):
        m.d_eta[i] = eta[i] - axis_eta
        m.d_phi[i] = delta_phi(phi[i], axis_phi)
        m.d_r[i] = math.sqrt(m.d_eta[i] ** 2 + m.d_phi[i] ** 2)
        exp_eta = math.exp(eta[i])
        cosh_eta = (exp_eta + 1 / exp_eta) / 2
        m.pz[i] = pt[i] * (exp_eta - cosh_eta)
        m.energy[i], m.et[i], m.rapidity[i] = pt[i] * cosh_eta, pt[i], eta[i]
        if charge[i] != 0:
            m.energy[i] = math.sqrt(m.energy[i] ** 2 + PION_MASS**2)
            m.et[i] = m.energy[i] / cosh_eta
            m.rapidity[i] = math.log((m.energy[i] + m.pz[i]) / (m.energy[i] - m.pz[i])) / 2
    return m


@numba.njit(cache=True, error_model="numpy")
def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else 0.0


@numba.njit(cache=True, error_model="numpy")
def _extent(m: _Members) -> tuple[float, float]:
    """Return ``max(abs(d_eta))`` and ``max(abs(d_phi))``."""
    in_eta = in_phi = 0.0
    for i in range(len(m.pt)):
        in_eta, in_phi = max(in_eta, abs(m.d_eta[i])), max(in_phi, abs(m.d_phi[i]))
    return in_eta, in_phi


@numba.njit(cache=True, error_model="numpy")
def _masses(m: _Members) -> tuple[float, float]:
    """Return the invariant mass of the tracks, and of all constituents."""
    tracks = jet = (0.0, 0.0, 0.0, 0.0)
    for i in range(len(m.pt)):
        px, py = m.pt[i] * math.cos(m.d_phi[i]), m.pt[i] * math.sin(m.d_phi[i])
        jet = (jet[0] + m.energy[i], jet[1] + px, jet[2] + py, jet[3] + m.pz[i])
        if m.charge[i] != 0:
            tracks = (tracks[0] + m.energy[i], tracks[1] + px, tracks[2] + py, tracks[3] + m.pz[i])
    return _mass(*tracks), _mass(*jet)


@numba.njit(cache=True, error_model="numpy")
def _mass(energy: float, px: float, py: float, pz: float) -> float:
    return math.sqrt(max(energy**2 - px**2 - py**2 - pz**2, 0.0))


@numba.njit(cache=True, error_model="numpy")
def _charges(m: _Members) -> tuple[float, float, float, float]:
    """Return the two counts, ``abs(sum q)`` and ``abs(sum q sqrt(pT)) / sum sqrt(pT)``."""
    tracks = charge = weighted_charge = weights = 0.0
    for i in range(len(m.pt)):
        if m.charge[i] != 0:
            tracks += 1
            charge += m.charge[i]
            weighted_charge += m.charge[i] * math.sqrt(m.pt[i])
            weights += math.sqrt(m.pt[i])
    return tracks, len(m.pt) - tracks, abs(charge), _ratio(abs(weighted_charge), weights)


@numba.njit(cache=True, error_model="numpy")
def _energy_flow(m: _Members) -> tuple[float, float, float, float]:
    """Return mean dR by EM energy and by track pT, ``E_em / E_neutral`` and ``E_had / E_em``."""
    em = hadronic = track_pt = em_spread = track_spread = 0.0
    for i in range(len(m.pt)):
        if m.charge[i] != 0:
            track_pt += m.pt[i]
            track_spread += m.pt[i] * m.d_r[i]
        else:
            em += m.energy[i] * m.em_fraction[i]
            em_spread += m.energy[i] * m.em_fraction[i] * m.d_r[i]
            hadronic += m.energy[i] * (1 - m.em_fraction[i])
    return (
        _ratio(em_spread, em),
        _ratio(track_spread, track_pt),
        _ratio(em, em + hadronic),
        hadronic / max(em, MIN_EM_ENERGY),
    )


@numba.njit(cache=True, error_model="numpy")
def _cores(m: _Members) -> tuple[float, float, float, float, float]:
    """Return the tracks' sum of z within 0.1 and 0.2, and the share of ET within 0.1 to 0.3."""
    tracks_1 = tracks_2 = et_1 = et_2 = et_3 = 0.0
    for i in range(len(m.pt)):
        track_pt = m.pt[i] * (m.charge[i] != 0)
        tracks_1 += track_pt * (m.d_r[i] < 0.1)
        tracks_2 += track_pt * (m.d_r[i] < 0.2)
        et_1 += m.et[i] * (m.d_r[i] < 0.1)
        et_2 += m.et[i] * (m.d_r[i] < 0.2)
        et_3 += m.et[i] * (m.d_r[i] < 0.3)
    pt, et = m.pt.sum(), m.et.sum()
    return (
        _ratio(tracks_1, pt),
        _ratio(tracks_2, pt),
        _ratio(et_1, et),
        _ratio(et_2, et),
        _ratio(et_3, et),
    )


@numba.njit(cache=True, error_model="numpy")
def _angularities(m: _Members, radius: float) -> tuple[float, float, float, float]:
    """Return ``sum z^k (dR / R)^beta`` for (k, beta) = (2, 0), (1, 0.5), (1, 1), (1, 2)."""
    per_pt = _ratio(1.0, m.pt.sum())
    ptd2 = lha = width = mass = 0.0
    for i in range(len(m.pt)):
        z, angle = m.pt[i] * per_pt, m.d_r[i] / radius
        ptd2 += z**2
        lha += z * math.sqrt(angle)
        width += z * angle
        mass += z * angle**2
    return ptd2, lha, width, mass
