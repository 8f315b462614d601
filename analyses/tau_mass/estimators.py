"""The mass estimators: what each may see of a candidate, and how it is evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass

import awkward as ak
import numpy as np

from ...models.examples import Inputs
from ...models.model import Model
from ...models.specs import Device, Kind, ModelSpec
from ...processors.jagged import Vector
from ...processors.met_resolution import MetResolution
from ...processors.svfit import DEFAULT_KAPPA, Decay, svfit
from ...processors.tau_masses import MASSES, Table, leg_momenta

CLASSICAL = {1: ("mt",), 2: ("mvis", "mvismet", "mttot", "svfit")}
REGRESSORS: dict[int, tuple[Kind, ...]] = {
    1: ("bdt", "dnn", "adversarial", "symmetric"),
    2: ("bdt", "dnn", "symmetric"),
}
FEATURED = "symmetric"
"""The estimator whose limit is the search's result."""
MEDIAN = "symmetric_median"
KAPPAS = (0, 2, 4, 6, 8, 10, 14, 20)
SVFIT_READINGS = ("mass", "mass_median")

_PAPER_LAYERS = {1: (32, 16, 16, 32), 2: (16, 32, 32, 16)}
_SYMMETRIC_LAYERS = (64, 64, 64, 32)
_MOMENTUM = ("e", "px", "py", "pz")
_HAND_MADE = ("pt", "abs_eta", "met_along", "met_across", "met_over_pt")
_PAIR = ("delta_eta", "delta_phi", "pt_ratio")
_LEAST_MASS = 1.0
"""A linear output can be negative."""


def estimator_names(legs: int) -> tuple[str, ...]:
    """Return the estimators for this number of taus."""
    return (*CLASSICAL[legs], *REGRESSORS[legs])


def fit_variables(legs: int) -> dict[str, str]:
    """Return the column that each fit uses.

    The symmetric model's is its 16% quantile. Its median takes two balanced jets for taus that
    have both lost energy, and so lifts that background; it is fitted too, for comparison.
    """
    return {name: name for name in estimator_names(legs)} | {FEATURED: "low", MEDIAN: FEATURED}


def model_spec(kind: Kind, legs: int) -> ModelSpec:
    """Return a regressor's architecture and inputs."""
    hidden = {"bdt": (), "symmetric": _SYMMETRIC_LAYERS}.get(kind, _PAPER_LAYERS[legs])
    if kind == "bdt":
        own = [f"{name}{leg}" for leg in range(1, legs + 1) for name in _HAND_MADE]
        features = [*own, "met", *MASSES[legs], *(_PAIR if legs == 2 else ())]
    else:
        own = [f"{name}{leg}" for leg in range(1, legs + 1) for name in _MOMENTUM]
        features = [*own, "met_x", "met_y"]
    return ModelSpec(kind=kind, task="mass", features=tuple(features), hidden=hidden)


def model_inputs(spec: ModelSpec, table: Table) -> Inputs:
    """Return a regressor's features, from measured momenta alone: the only way into a model."""
    met = table["met_x"] + 1j * table["met_y"]
    known = {**table, "met": abs(met)}
    for leg in (1, 2) if "pt2" in table else (1,):
        turned = met * np.exp(-1j * table[f"phi{leg}"])
        pt = table[f"pt{leg}"]
        made = (pt, abs(table[f"eta{leg}"]), turned.real, abs(turned.imag), turned.real / pt)
        values = (*leg_momenta(table, leg), *made)
        known |= zip((f"{name}{leg}" for name in (*_MOMENTUM, *_HAND_MADE)), values, strict=True)
    if "pt2" in table:
        opening = np.arccos(np.cos(table["phi1"] - table["phi2"]))
        pair = (abs(table["eta1"] - table["eta2"]), opening, table["pt2"] / table["pt1"])
        known |= zip(_PAIR, pair, strict=True)
    columns = [known[name] for name in spec.features]
    return Inputs.without_images(np.column_stack(columns).astype(np.float32))


def regress(model: Model, table: Table, device: Device) -> Vector:
    """Return a regressor's masses, or their quantiles."""
    return np.asarray(np.maximum(model.score(model_inputs(model.spec, table), device), _LEAST_MASS))


@dataclass(frozen=True)
class Estimators:
    """All that the estimators of a search need, ready to travel to a worker."""

    models: Mapping[Kind, Model]
    resolution: MetResolution | None
    device: Device

    def masses(self, table: Table, jet_sums: Vector) -> dict[str, Vector]:
        """Return each estimator's masses, the symmetric model's interval, and SVfit's failures."""
        found = {name: table[name] for name in MASSES[2 if "pt2" in table else 1]}
        found |= {name: regress(each, table, self.device) for name, each in self.models.items()}
        found["low"], found["symmetric"], found["high"] = found["symmetric"].T
        if self.resolution:
            fitted = svfit_masses(self.resolution, table, jet_sums, DEFAULT_KAPPA)
            found |= {"svfit": fitted["mass"], "svfit_failed": ~fitted["valid"]}
        return found


def svfit_masses(
    resolution: MetResolution, table: Table, jet_sums: Vector, kappa: float
) -> dict[str, Vector]:
    """Return SVfit's mode and median; where it has no solution, m(tau, tau, MET) stands in."""
    # A jet's mass is not its tau's. Mode 0, the pion's, leaves the visible share unbounded.
    legs = {"type1": Decay.HADRONS, "type2": Decay.HADRONS, "dm1": 0, "dm2": 0}
    pairs = {**table, **{name: np.full(len(jet_sums), value) for name, value in legs.items()}}
    pairs |= zip(("cov_xx", "cov_xy", "cov_yy"), resolution.covariance(jet_sums), strict=True)
    fitted = svfit(pairs, kappa)
    valid = ak.to_numpy(fitted["valid"])
    return {"valid": valid} | {
        name: np.where(valid, ak.to_numpy(fitted[name]), table["mvismet"])
        for name in SVFIT_READINGS
    }
