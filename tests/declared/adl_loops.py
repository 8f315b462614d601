"""The ADL benchmark queries as plain loops over events, each a dictionary of lists of objects."""

import math
from itertools import combinations


def momentum(objects):
    """The summed px, py, pz and E."""
    parts = []
    for one in objects:
        pt, eta, phi = one["pt"], one["eta"], one["phi"]
        energy = math.hypot(pt * math.cosh(eta), one["mass"])
        parts.append((pt * math.cos(phi), pt * math.sin(phi), pt * math.sinh(eta), energy))
    return [sum(axis) for axis in zip(*parts, strict=True)]


def mass(objects):
    x, y, z, energy = momentum(objects)
    return math.sqrt(max(energy**2 - x**2 - y**2 - z**2, 0))


def distance(a, b):
    return math.hypot(a["eta"] - b["eta"], math.remainder(a["phi"] - b["phi"], math.tau))


def opposite_pairs(leptons):
    return [(a, b) for a, b in combinations(leptons, 2) if a["charge"] != b["charge"]]


def q1(event):
    yield "met", event["MET_pt"]


def q2(event):
    for jet in event["Jet"]:
        yield "jet_pt", jet["pt"]


def q3(event):
    for jet in event["Jet"]:
        if abs(jet["eta"]) < 1:
            yield "jet_pt", jet["pt"]


def q4(event):
    if sum(jet["pt"] > 40 for jet in event["Jet"]) >= 2:
        yield "met", event["MET_pt"]


def q5(event):
    if any(60 < mass(pair) < 120 for pair in opposite_pairs(event["Muon"])):
        yield "met", event["MET_pt"]


def q6(event):
    if len(event["Jet"]) >= 3:
        top = min(combinations(event["Jet"], 3), key=lambda jets: abs(mass(jets) - 172.5))
        yield "trijet_pt", math.hypot(*momentum(top)[:2])
        yield "btag", max(jet["btag"] for jet in top)


def q7(event):
    leptons = [lepton for lepton in event["Electron"] + event["Muon"] if lepton["pt"] > 10]
    apart = [jet for jet in event["Jet"] if all(distance(jet, one) >= 0.4 for one in leptons)]
    yield "ht", sum(jet["pt"] for jet in apart if jet["pt"] > 30)


def q8(event):
    leptons = event["Electron"] + event["Muon"]
    pairs = opposite_pairs(event["Electron"]) + opposite_pairs(event["Muon"])
    if len(leptons) >= 3 and pairs:
        first, second = min(pairs, key=lambda pair: abs(mass(pair) - 91.2))
        others = [lepton for lepton in leptons if lepton is not first and lepton is not second]
        third = max(others, key=lambda lepton: lepton["pt"])
        opening = 1 - math.cos(third["phi"] - event["MET_phi"])
        yield "transverse_mass", math.sqrt(2 * third["pt"] * event["MET_pt"] * opening)


QUERIES = (q1, q2, q3, q4, q5, q6, q7, q8)
