"""The form factors F_V and F_A of D+ -> gamma e+ nu: two stand-ins, or a user's table."""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import FiniteFloat, model_validator

from ...processors.jagged import Vector
from ..recipes import Recipe

PHOTON_ENERGIES = (0.010, 0.934)
"""From the paper's infrared cut-off to just below half of the D mass."""


class FormFactors(Recipe):
    """F_V and F_A against the photon's energy E in the D's frame. Only their shapes matter.

    Without a table, both are (1 + soft_scale / E) / E.
    """

    label: str
    soft_scale: float = 0.0
    table: tuple[tuple[FiniteFloat, FiniteFloat, FiniteFloat], ...] | None = None
    """Rows of E, F_V and F_A."""

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if self.table is None:
            return self
        energies, (low, high) = [row[0] for row in self.table], PHOTON_ENERGIES
        if any(later <= earlier for earlier, later in pairwise(energies)):
            raise ValueError("the energies must rise from row to row")
        if not energies or not (0 < energies[0] <= low and high <= energies[-1] < 5):
            raise ValueError(f"the energies must be positive, in GeV, and cover {low} to {high}")
        if not np.any(self.at(np.linspace(low, high, 1000))):
            raise ValueError("both form factors are zero everywhere")
        return self

    def at(self, energy: Vector) -> tuple[Vector, Vector]:
        """Return F_V and F_A. A table is interpolated in E F, which is exact for a pole."""
        if self.table is None:
            pole = (1 + self.soft_scale / energy) / energy
            return pole, pole
        knots, vector, axial = np.transpose(self.table)
        return (
            np.interp(energy, knots, knots * vector) / energy,
            np.interp(energy, knots, knots * axial) / energy,
        )


SINGLE_POLE = FormFactors(label="stand-in: a single pole, 1/E")
SOFT_POLE = FormFactors(label="stand-in: a pole with a soft term, (1 + 0.1/E)/E", soft_scale=0.1)
