"""The tau pairs of CMS NanoAOD events."""

from collections.abc import Container, Mapping

import awkward as ak
import numpy as np

from .errors import InputError
from .svfit import Decay

TREE = "Events"
IDENTITY = ("run", "luminosityBlock", "event")
_TAU_LEAVES = {"dm": "decayMode", "pt": "pt", "eta": "eta", "phi": "phi", "m": "mass"}
_MET_NAMES = ("MET", "PFMET", "PuppiMET")
_MET_LEAVES = ("pt", "phi", "covXX", "covXY", "covYY")


def tau_pair_branches(present: Container[str]) -> list[str]:
    """Return the branches for :func:`tau_pairs`, or raise an error that names the missing ones."""
    met = _met_name(present)
    needed = [*IDENTITY, *(f"Tau_{leaf}" for leaf in _TAU_LEAVES.values())]
    needed += [f"{met}_{leaf}" for leaf in _MET_LEAVES]
    if missing := [name for name in needed if name not in present]:
        raise InputError(f"The tree has no branch {', '.join(missing)}.")
    return needed


def tau_pairs(branches: Mapping[str, ak.Array]) -> dict[str, ak.Array]:
    """Return the identity and SVfit's inputs for the two hardest taus of events that have two."""
    paired = ak.num(branches["Tau_pt"]) >= 2
    chosen = {name: branch[paired] for name, branch in branches.items()}
    order, met = ak.argsort(chosen["Tau_pt"], ascending=False), _met_name(branches)
    pairs = {name: chosen[name] for name in IDENTITY}
    for leg in (1, 2):
        pairs[f"type{leg}"] = ak.Array(np.full(len(order), Decay.HADRONS))
        for field, leaf in _TAU_LEAVES.items():
            pairs[f"{field}{leg}"] = chosen[f"Tau_{leaf}"][order][:, leg - 1]
    pt, phi = chosen[f"{met}_pt"], chosen[f"{met}_phi"]
    covariance = {f"cov_{axes}": chosen[f"{met}_cov{axes.upper()}"] for axes in ("xx", "xy", "yy")}
    return pairs | {"met_x": pt * np.cos(phi), "met_y": pt * np.sin(phi)} | covariance


def _met_name(present: Container[str]) -> str:
    """Take the first kind of MET that has a covariance; NanoAOD has renamed it over the years."""
    return next((name for name in _MET_NAMES if f"{name}_covXX" in present), _MET_NAMES[0])
