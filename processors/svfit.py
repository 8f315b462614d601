"""The SVfit mass of tau pairs, with ClassicSVfit's conventions and no random numbers."""

import math
from collections.abc import Mapping
from enum import IntEnum

import awkward as ak
import numpy as np

from .errors import InputError
from .jagged import Vector
from .kinematics import four_momenta, minkowski
from .lazy import partitionwise
from .svfit_inputs import measurements
from .svfit_integral import TAU_MASS, estimates

DEFAULT_KAPPA = 6.0
LEG_FIELDS = ("type", "dm", "pt", "eta", "phi", "m")
FIELDS = (
    *(f"{field}{leg}" for leg in (1, 2) for field in LEG_FIELDS),
    *("met_x", "met_y", "cov_xx", "cov_xy", "cov_yy"),
)
_LEAST_DETERMINANT = 1e-10
_PION_MASS = 0.13957


class Decay(IntEnum):
    """The ``type`` of a leg: the PDG code of what is seen of it."""

    HADRONS = 15
    ELECTRON = 11
    MUON = 13


def svfit(pairs: ak.Array | Mapping[str, Vector], kappa: float = DEFAULT_KAPPA) -> ak.Array:
    """Return ``mass``, ``mass_err``, ``mass_median`` and ``valid`` for one tau pair in each row.

    ``pairs`` has the :data:`FIELDS`, as an awkward or dask-awkward array or a dictionary of arrays.
    The density is weighted by ``m^-kappa``. An invalid row has NaN masses: one with a missing
    or impossible value, a covariance that is singular, or a MET that no neutrinos can explain.
    A column in degrees, MeV or TeV is refused.

    >>> row = [15, 1, 40, 0, 0, 0.8, 13, -1, 30, 0, 2.5, 0.1, 10, 12, 200, 0, 200]
    >>> fitted = svfit({name: [value] for name, value in zip(FIELDS, row)})[0]
    >>> round(fitted.mass), bool(fitted.valid)
    (88, True)
    """
    present = list(pairs) if isinstance(pairs, Mapping) else pairs.fields
    if missing := [name for name in FIELDS if name not in present]:
        raise InputError(f"SVfit needs the columns {', '.join(missing)}.")
    if not math.isfinite(kappa):
        raise InputError(f"kappa is {kappa}; it must be a number, such as 6 or 0.")
    return _svfit(ak.zip({name: pairs[name] for name in FIELDS}), kappa)


@partitionwise
def _svfit(pairs: ak.Array, kappa: float) -> ak.Array:
    if pairs.ndim != 1:
        raise InputError("SVfit takes one pair in each row: flatten the lists of pairs first.")
    columns = {
        name: ak.to_numpy(ak.fill_none(pairs[name], np.nan)).astype(float) for name in FIELDS
    }
    with np.errstate(all="ignore"):
        mass, error, median = estimates(_reduce(measurements(columns)), kappa)
    return ak.zip(
        {"mass": mass, "mass_err": error, "mass_median": median, "valid": np.isfinite(mass)}
    )


def _reduce(columns: Mapping[str, Vector]) -> Vector:
    """Return the numbers that the integral depends on, with NaN in the rows that have none."""
    legs = [{field: columns[f"{field}{leg}"] for field in LEG_FIELDS} for leg in (1, 2)]
    masses = [_visible_mass(leg) for leg in legs]
    first, second = (
        four_momenta(np.where(leg["pt"] > 0, leg["pt"], np.nan), leg["eta"], leg["phi"], mass)
        for leg, mass in zip(legs, masses, strict=True)
    )
    xx, xy, yy = columns["cov_xx"], columns["cov_xy"], columns["cov_yy"]
    determinant = xx * yy - xy**2
    regular = (xx > 0) & (determinant > _LEAST_DETERMINANT * np.maximum(xx * yy, 1))

    def product(p: Vector, q: Vector) -> Vector:
        weighted = yy * p[0] * q[0] + xx * p[1] * q[1] - xy * (p[0] * q[1] + p[1] * q[0])
        return np.where(regular, weighted / determinant, np.nan)

    p1, p2 = first[1:3], second[1:3]
    total = p1 + p2 + [columns["met_x"], columns["met_y"]]
    a, b = np.sqrt(product(p1, p1)), np.sqrt(product(p2, p2))
    return np.column_stack(
        [
            np.sqrt(minkowski(first + second, first + second)),
            *(a, b, product(p1, p2) / (a * b)),
            *(product(p1, total) / a, product(p2, total) / b, product(total, total)),
            *((mass / TAU_MASS) ** 2 for mass in masses),
            *(leg["type"] != Decay.HADRONS for leg in legs),
        ]
    )


def _visible_mass(leg: Mapping[str, Vector]) -> Vector:
    """Force the mass into the range of its decay mode; mode -1 is unknown."""
    kind, mode = leg["type"], leg["dm"]
    if len(unknown := kind[~np.isin(kind, list(Decay)) & ~np.isnan(kind)]):
        raise InputError(f"A leg's type is {unknown[0]:g}; it must be 15 (hadrons), 11 or 13.")
    hadrons = np.clip(leg["m"], np.where(mode == -1, _PION_MASS, 0.3), 1.5)
    hadrons = np.select([mode == 0, np.isnan(mode)], [_PION_MASS, np.nan], hadrons)
    return np.select([kind == each for each in Decay], [hadrons, 0.000511, 0.10566], np.nan)
