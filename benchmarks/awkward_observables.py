"""The peer of the jet kernels: the same observables in awkward, vector and fastjet."""

import awkward as ak
import fastjet
import numpy as np
import vector

vector.register_awkward()
PION_MASS = 0.13957039


def ratio(numerator: ak.Array, denominator: ak.Array) -> ak.Array:
    """Divide, with 0 for an empty denominator."""
    return numerator / ak.where(denominator > 0, denominator, np.inf)


def total(values: ak.Array) -> ak.Array:
    """Sum over each jet's constituents."""
    return ak.sum(values, axis=-1)


def observables(by_event: ak.Array, radius: float = 0.4) -> dict[str, ak.Array]:
    """Return the 25 observables of all jets."""
    jets = ak.values_astype(ak.flatten(by_event), np.float64)
    members = jets.constituents
    charged = members.charge != 0
    p4 = ak.zip(
        {"pt": members.pt, "eta": members.eta, "phi": members.phi, "mass": PION_MASS * charged},
        with_name="Momentum4D",
    )
    d_eta = members.eta - jets.eta
    d_phi = (members.phi - jets.phi + np.pi) % (2 * np.pi) - np.pi
    d_r = np.hypot(d_eta, d_phi)
    z = members.pt / total(members.pt)
    energy, et = p4.energy, p4.Et
    em, hadronic = energy * members.em_fraction, energy * (1 - members.em_fraction) * ~charged
    track_pt = members.pt * charged
    cartesian = ak.zip({"px": p4.px, "py": p4.py, "pz": p4.pz, "E": energy}, with_name="Momentum4D")
    clustering = fastjet.ClusterSequence(cartesian, fastjet.JetDefinition(fastjet.kt_algorithm, 1))
    taus = clustering.njettiness(axes_definition="WTA_KT_Axes", njets=[1, 2, 3], R0=radius)
    return {
        "delta_eta": ak.max(abs(d_eta), axis=-1),
        "delta_phi": ak.max(abs(d_phi), axis=-1),
        "m_tracks": total(cartesian[charged]).mass,
        "m_jet": total(cartesian).mass,
        "n_charged": total(charged),
        "n_neutral": total(~charged),
        "abs_charge": abs(total(members.charge)),
        "abs_jet_charge": ratio(abs(total(members.charge * track_pt**0.5)), total(track_pt**0.5)),
        "btag": jets.btag,
        "r_em": ratio(total(em * d_r), total(em)),
        "r_track": ratio(total(track_pt * d_r), total(track_pt)),
        "f_em": ratio(total(em), total(em + hadronic)),
        "e_had_over_em": total(hadronic) / np.maximum(total(em), 0.5),
        **{f"p_core{n}": total(z[charged & (d_r < n / 10)]) for n in (1, 2)},
        **{f"f_core{n}": total(et[d_r < n / 10]) / total(et) for n in (1, 2, 3)},
        "ptd2": total(z**2),
        "lha": total(z * np.sqrt(d_r / radius)),
        "width": total(z * d_r / radius),
        "mass_angularity": total(z * (d_r / radius) ** 2),
        **{f"tau{n}": taus[:, n - 1] for n in (1, 2, 3)},
    }
