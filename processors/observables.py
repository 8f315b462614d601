"""The 25 jet observables of the W -> Ds gamma paper's Table 1.

Sums run over a jet's constituents. dR is measured from the jet axis, and z is a constituent's
share of the summed pT. Tracks have the pion's mass. A ratio with an empty denominator is 0.
"""

import math
from typing import NamedTuple

import awkward as ak
import numba
import numpy as np

from .cuts import JetCuts
from .flat_jets import flatten_jets
from .jagged import Vector, as_lists, flat, offsets
from .jet_radius import check_width
from .jet_variables import OBSERVABLES
from .lazy import partitionwise
from .subjettiness import subjettiness

_KERNEL_COLUMNS = len(OBSERVABLES) - 3
PION_MASS = 0.13957039
MIN_EM_ENERGY = 0.5
"""The floor of the denominator of ``e_had_over_em``: the ECAL's threshold, in GeV."""


@partitionwise
def jet_observables(jets: ak.Array, radius: float | None = None) -> ak.Array:
    """Return a record of the :data:`OBSERVABLES` for each jet in each event's list.

    Without a ``radius`` it is 0.4, and jets that are much too wide for that are refused.

    >>> track = {"pt": 30.0, "eta": 0.0, "phi": 0.1, "charge": -1, "em_fraction": 0.0}
    >>> jets = ak.Array([[{"eta": 0.0, "phi": 0.0, "btag": 0, "constituents": [track]}]])
    >>> round(float(jet_observables(jets).width[0, 0]), 3)
    0.25
    """
    view = flatten_jets(jets)
    if radius is None:
        check_width(jets, radius := JetCuts().radius, slack=1.15)
    table, rapidity = _observables(*view, flat(jets["btag"], np.float64), radius)
    taus = subjettiness(view.starts, view.pt, rapidity, view.d_phi, radius)
    columns = [ak.contents.NumpyArray(column) for column in (*table, *taus)]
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


@numba.njit(cache=True, error_model="numpy")
def _observables(
    starts: Vector,
    pt: Vector,
    eta: Vector,
    d_eta: Vector,
    d_phi: Vector,
    charge: Vector,
    em_fraction: Vector,
    btag: Vector,
    radius: float,
) -> tuple[Vector, Vector]:
    """Return all but the taus by observable and jet, and the constituents' rapidities."""
    table = np.empty((_KERNEL_COLUMNS, len(btag)), np.float32)
    pz, energy, et, rapidity = _momenta(pt, eta, charge)
    d_r = np.sqrt(d_eta**2 + d_phi**2)
    for jet in range(len(btag)):
        own = slice(starts[jet], starts[jet + 1])
        members = _Members(
            pt[own],
            charge[own],
            em_fraction[own],
            d_eta[own],
            d_phi[own],
            d_r[own],
            pz[own],
            energy[own],
            et[own],
        )
        row = (
            *_extent(members),
            *_masses(members),
            *_charges(members),
            btag[jet],
            *_energy_flow(members),
            *_cores(members),
            *_angularities(members, radius),
        )
        for column in range(len(row)):
            table[column, jet] = row[column]
    return table, rapidity


@numba.njit(cache=True, error_model="numpy")
def _momenta(pt: Vector, eta: Vector, charge: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Return each constituent's pz, energy, ``ET = E sin(theta)`` and rapidity."""
    pz, energy, et, rapidity = np.empty_like(pt), np.empty_like(pt), pt.copy(), eta.copy()
    for i in range(len(pt)):
        exp_eta = math.exp(eta[i])
        cosh_eta = (exp_eta + 1 / exp_eta) / 2
        pz[i], energy[i] = pt[i] * (exp_eta - cosh_eta), pt[i] * cosh_eta
        if charge[i] != 0:
            energy[i] = math.sqrt(energy[i] ** 2 + PION_MASS**2)
            et[i] = energy[i] / cosh_eta
            rapidity[i] = math.log((energy[i] + pz[i]) / (energy[i] - pz[i])) / 2
    return pz, energy, et, rapidity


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
