"""The classical mass variables of one or two taus and the missing transverse momentum.

Each takes flat arrays by name: ``pt1``, ``eta1``, ``phi1``, ``m1``, the same with 2, ``met_x`` and
``met_y``, as SVfit does.
"""

from collections.abc import Callable, Mapping

import numpy as np

from .jagged import Vector
from .kinematics import four_momenta, minkowski

Table = Mapping[str, Vector]
LEG_FIELDS = ("pt", "eta", "phi", "m")


def leg_momenta(table: Table, leg: int) -> Vector:
    """Return the rows (E, px, py, pz) of the visible part of tau 1 or 2."""
    return four_momenta(*(table[f"{field}{leg}"] for field in LEG_FIELDS))


def visible_mass(table: Table) -> Vector:
    """Return the invariant mass of the two visible taus."""
    return _mass(leg_momenta(table, 1) + leg_momenta(table, 2))


def mass_with_met(table: Table) -> Vector:
    """Return ``sqrt((E1 + E2 + MET)^2 - (p1 + p2 + MET)^2)``, with no momentum along the beam."""
    return _mass(leg_momenta(table, 1) + leg_momenta(table, 2) + _met(table))


def transverse_mass(table: Table) -> Vector:
    """Return ``sqrt(2 pT MET (1 - cos dphi))`` of the first tau."""
    return _mass(_transverse(table, 1) + _met(table))


def total_transverse_mass(table: Table) -> Vector:
    """Return ``sqrt(mT(1, MET)^2 + mT(2, MET)^2 + mT(1, 2)^2)``."""
    return _mass(_transverse(table, 1) + _transverse(table, 2) + _met(table))


MASSES: dict[int, dict[str, Callable[[Table], Vector]]] = {
    1: {"mt": transverse_mass},
    2: {"mvis": visible_mass, "mvismet": mass_with_met, "mttot": total_transverse_mass},
}
"""The variables by the number of taus."""


def _mass(momenta: Vector) -> Vector:
    return np.asarray(np.sqrt(np.maximum(minkowski(momenta, momenta), 0)))


def _met(table: Table) -> Vector:
    x, y = (np.asarray(table[name], np.float64) for name in ("met_x", "met_y"))
    return np.stack([np.hypot(x, y), x, y, np.zeros_like(x)])


def _transverse(table: Table, leg: int) -> Vector:
    pt = table[f"pt{leg}"]
    return four_momenta(pt, np.zeros(len(pt)), table[f"phi{leg}"])
