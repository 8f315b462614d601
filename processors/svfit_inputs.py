"""Tells SVfit's measurements from placeholders, impossible values and columns in other units."""

from collections.abc import Mapping

import numpy as np

from .errors import InputError
from .jagged import Vector
from .records import TAU

_NINES = np.array([10**digits - rest for digits in range(3, 8) for rest in (1, 0.1)], np.float32)
"""Placeholders of either sign, from 999 on."""
_LARGEST_PHI = 2 * np.pi + 0.01
_LARGEST_ETA = 8.0
_SMALLEST_PT = 1.0
_LARGEST_PT = 14_000.0
"""Twice what the LHC can give, since a resolution has tails."""
_LARGEST_VARIANCE = 1e7
"""That of 3 TeV in GeV², and of 3 GeV in MeV²."""
_LARGEST_MASS = 100.0
_MODES = range(-1, 16)


def measurements(columns: Mapping[str, Vector]) -> dict[str, Vector]:
    """Return the columns with NaN in the rows that are no measurement, or refuse their unit."""
    stated = {
        name: np.where(np.isin(np.abs(values).astype(np.float32), _NINES), np.nan, values)
        for name, values in columns.items()
    }
    # A single component may well be -99 or -1000 GeV.
    has_no_met = (columns["met_x"] == columns["met_y"]) & (columns["met_x"] <= -99)
    met, variance = (
        np.hypot(stated["met_x"], stated["met_y"]),
        np.maximum(stated["cov_xx"], stated["cov_yy"]),
    )
    for leg in "12":
        kind, pt, phi = stated[f"type{leg}"], stated[f"pt{leg}"], stated[f"phi{leg}"]
        stated[f"type{leg}"] = np.where(np.isin(kind, (-1, -9, -99)), np.nan, kind)
        _check_unit(f"phi{leg}", phi, np.abs(phi) > _LARGEST_PHI, "degrees", "radians", up_to=360)
        _check_unit(f"pt{leg}", pt, pt > _LARGEST_PT / 2, "MeV", "GeV")
        _check_unit(f"pt{leg}", pt, (pt > 0) & (pt < _SMALLEST_PT), "TeV", "GeV")
        mass = np.where(_uses_mass(columns, leg), stated[f"m{leg}"], np.nan)
        _check_unit(f"m{leg}", mass, _is_too_heavy(columns, leg), "MeV", "GeV")
    _check_unit("The MET", met, met > _LARGEST_PT / 2, "MeV", "GeV")
    _check_unit("The covariance", variance, variance > _LARGEST_VARIANCE, "MeV²", "GeV²")
    is_measured = _is_possible(columns, "1") & _is_possible(columns, "2") & ~has_no_met
    is_measured &= (met <= _LARGEST_PT) & (variance <= _LARGEST_VARIANCE)
    is_measured &= columns["pt1"] + columns["pt2"] > 2 * _SMALLEST_PT
    return stated | {"met_x": np.where(is_measured, stated["met_x"], np.nan)}


def _is_possible(columns: Mapping[str, Vector], leg: str) -> Vector:
    pt, eta, phi, mass = (columns[f"{field}{leg}"] for field in ("pt", "eta", "phi", "m"))
    # In single precision, rounding gives a light particle a mass of about 0.001 E of either sign.
    is_negative = mass < -np.minimum(0.1 + 0.002 * pt * np.cosh(eta), 0.99)
    has_mode = (columns[f"type{leg}"] != TAU) | np.isin(columns[f"dm{leg}"], _MODES)
    is_in_range = (
        (pt <= _LARGEST_PT) & (np.abs(eta) <= _LARGEST_ETA) & (np.abs(phi) <= _LARGEST_PHI)
    )
    return np.asarray(is_in_range & has_mode & ~is_negative & ~_is_too_heavy(columns, leg))


def _uses_mass(columns: Mapping[str, Vector], leg: str) -> Vector:
    return np.asarray((columns[f"type{leg}"] == TAU) & (columns[f"dm{leg}"] != 0))


def _is_too_heavy(columns: Mapping[str, Vector], leg: str) -> Vector:
    # A leg of unknown mode may be a whole jet, whose mass grows with its momentum.
    as_jet = np.where(columns[f"dm{leg}"] == -1, columns[f"pt{leg}"], 0)
    is_heavy = columns[f"m{leg}"] > np.maximum(_LARGEST_MASS, as_jet)
    return np.asarray(_uses_mass(columns, leg) & is_heavy)


def _check_unit(
    name: str, values: Vector, is_odd: Vector, unit: str, wanted: str, up_to: float = np.inf
) -> None:
    """Raise if most values suit only another unit. One that is repeated is a placeholder."""
    distinct, first = np.unique(values, return_index=True)
    odd = is_odd[first][np.abs(distinct) <= up_to]
    if odd.sum() > max(len(odd) / 2, 2):
        raise InputError(
            f"{name} has values such as {values[is_odd & (np.abs(values) <= up_to)][0]:g} in most "
            f"rows, so it seems to be in {unit}. Convert it to {wanted}."
        )
