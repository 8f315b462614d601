"""The signal region of the fit, which is the same for all estimators."""

import numpy as np

from ...processors.jagged import Vector
from ...processors.tau_candidates import ALONG_MET
from ...processors.tau_masses import Table
from .settings import Region


def in_region(table: Table, region: Region) -> Vector:
    """Return which candidates look like the decay of a heavy boson that is almost at rest."""
    met = table["met_x"] + 1j * table["met_y"]
    if "pt2" not in table:
        opposed = np.cos(table["phi1"] - np.angle(met)) <= region.max_cos_tau_met
        balanced = abs(table["pt1"] / abs(met) - 1) <= region.max_imbalance
        return np.asarray(opposed & balanced & (table["pt_along_met"] <= region.max_pt_along_met))
    alignment = np.cos(np.angle(met) - [table["phi1"], table["phi2"]]).max(axis=0)
    return np.asarray(
        (abs(table["eta1"] - table["eta2"]) <= region.max_delta_eta)
        & (np.cos(table["phi1"] - table["phi2"]) <= region.max_cos_taus)
        & (alignment >= region.min_cos_met)
    )


def describe(region: Region, legs: int) -> str:
    """Return the cuts in words."""
    if legs == 1:
        return (
            f"cos Δφ(τ, MET) ≤ {region.max_cos_tau_met:g}, "
            f"|pT / MET − 1| ≤ {region.max_imbalance:g}, and no jet above "
            f"{region.max_pt_along_met:g} GeV within {ALONG_MET:g} in φ of the MET"
        )
    return (
        f"|Δη| ≤ {region.max_delta_eta:g} and cos Δφ ≤ {region.max_cos_taus:g} between the taus, "
        f"and cos Δφ ≥ {region.min_cos_met:g} between the MET and one of them"
    )
