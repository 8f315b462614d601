"""The jet observables and the image of one jet, in plain Python from their definitions."""

import itertools
import math

import numpy as np

PION_MASS = 0.13957039


def wrap(angle):
    return math.atan2(math.sin(angle), math.cos(angle))


def ratio(numerator, denominator):
    return numerator / denominator if denominator else 0.0


def describe(member, jet):
    pt, eta, phi = member["pt"], member["eta"], member["phi"]
    mass = PION_MASS if member["charge"] else 0.0
    momentum = (pt * math.cos(phi), pt * math.sin(phi), pt * math.sinh(eta))
    energy = math.hypot(*momentum, mass)
    d_eta, d_phi = eta - jet["eta"], wrap(phi - jet["phi"])
    return member | {
        "p4": (energy, *momentum),
        "energy": energy,
        "et": energy * math.sin(2 * math.atan(math.exp(-eta))),
        "y": math.atanh(momentum[2] / energy),
        "d_eta": d_eta,
        "d_phi": d_phi,
        "dr": math.hypot(d_eta, d_phi),
    }


def invariant_mass(members):
    energy, px, py, pz = (sum(each["p4"][axis] for each in members) for axis in range(4))
    return math.sqrt(max(energy**2 - px**2 - py**2 - pz**2, 0))


def distance(first, second):
    return math.hypot(first["y"] - second["y"], wrap(first["phi"] - second["phi"]))


def tau(members, axes_wanted, radius):
    if len(members) <= axes_wanted:
        return 0.0
    axes = [dict(each) for each in members]
    while len(axes) > axes_wanted:
        pair = min(
            itertools.combinations(axes, 2),
            key=lambda pair: min(pair[0]["pt"], pair[1]["pt"]) * distance(*pair),
        )
        softer, harder = sorted(pair, key=lambda each: each["pt"])
        harder["pt"] += softer["pt"]
        axes = [each for each in axes if each is not softer]
    spread = sum(each["pt"] * min(distance(each, axis) for axis in axes) for each in members)
    return spread / (radius * sum(each["pt"] for each in members))


def observables(jet, radius=0.4):
    members = [describe(each, jet) for each in jet["constituents"]]
    tracks = [each for each in members if each["charge"]]
    neutrals = [each for each in members if not each["charge"]]
    pt, et = sum(each["pt"] for each in members), sum(each["et"] for each in members)
    em = sum(each["energy"] * each["em_fraction"] for each in neutrals)
    hadronic = sum(each["energy"] * (1 - each["em_fraction"]) for each in neutrals)

    def angularity(k, beta):
        return sum((each["pt"] / pt) ** k * (each["dr"] / radius) ** beta for each in members)

    def within(group, cone, key):
        return sum(each[key] for each in group if each["dr"] < cone)

    return {
        "delta_eta": max((abs(each["d_eta"]) for each in members), default=0),
        "delta_phi": max((abs(each["d_phi"]) for each in members), default=0),
        "m_tracks": invariant_mass(tracks),
        "m_jet": invariant_mass(members),
        "n_charged": len(tracks),
        "n_neutral": len(neutrals),
        "btag": jet["btag"],
        "abs_charge": abs(sum(each["charge"] for each in tracks)),
        "abs_jet_charge": ratio(
            abs(sum(each["charge"] * each["pt"] ** 0.5 for each in tracks)),
            sum(each["pt"] ** 0.5 for each in tracks),
        ),
        "r_em": ratio(sum(e["energy"] * e["em_fraction"] * e["dr"] for e in neutrals), em),
        "r_track": ratio(sum(e["pt"] * e["dr"] for e in tracks), sum(e["pt"] for e in tracks)),
        "f_em": ratio(em, em + hadronic),
        "e_had_over_em": hadronic / max(em, 0.5),
        **{f"p_core{n}": ratio(within(tracks, n / 10, "pt"), pt) for n in (1, 2)},
        **{f"f_core{n}": ratio(within(members, n / 10, "et"), et) for n in (1, 2, 3)},
        "ptd2": angularity(2, 0),
        "lha": angularity(1, 0.5),
        "width": angularity(1, 1),
        "mass_angularity": angularity(1, 2),
        **{f"tau{n}": tau(members, n, radius) for n in (1, 2, 3)},
    }


def image(jet):
    members = [describe(each, jet) for each in jet["constituents"]]
    channels = [
        [each["pt"] * bool(each["charge"]) for each in members],
        [each["pt"] * each["em_fraction"] * (not each["charge"]) for each in members],
        [each["pt"] * (1 - each["em_fraction"]) * (not each["charge"]) for each in members],
    ]
    places = [[each[key] for each in members] for key in ("d_eta", "d_phi")]
    edges = np.arange(-10, 11) / 50
    return np.stack([np.histogram2d(*places, [edges, edges], weights=w)[0] for w in channels], -1)
