"""Each event's beam energy and interaction point, and the boost to the collision's rest frame."""

from dataclasses import dataclass
from typing import Self

import awkward as ak
import numpy as np

from ..errors import InputError
from ..jagged import Vector
from .selection import Beam
from .vectors import dot

ELECTRON_MASS = 0.000510999
PION_MASS = 0.13957039
PI0_MASS = 0.1349768
KAON_MASS = 0.493677
D_MASS = 1.86966


@dataclass(frozen=True)
class Frame:
    """The beam ``energy`` and the interaction ``point`` of each event."""

    energy: Vector
    point: Vector
    velocity: float

    @classmethod
    def of(cls, recorded: ak.Array, beam: Beam) -> Self:
        """Take the events' own values, and the table of runs where they have none."""
        values = np.column_stack(
            [ak.to_numpy(recorded[name]).astype(float) for name in ("energy", "x", "y", "z")]
        )
        if (unknown := np.isnan(values).any(axis=1)).any():
            values[unknown] = _look_up(np.abs(ak.to_numpy(recorded["run"])[unknown]), beam)
        return cls(values[:, 0], values[:, 1:], float(np.sin(beam.half_crossing_angle)))

    def at_rest(self, momentum: Vector, mass: Vector | float = 0.0) -> Vector:
        """Return (px, py, pz, E) in the collision's rest frame for momenta in the laboratory."""
        energy = np.sqrt(dot(momentum, momentum) + np.square(mass))
        gamma = 1 / np.sqrt(1 - self.velocity**2)
        along = gamma * (momentum[:, 0] - self.velocity * energy)
        energy = gamma * (energy - self.velocity * momentum[:, 0])
        return np.column_stack([along, momentum[:, 1], momentum[:, 2], energy])


def _look_up(runs: Vector, beam: Beam) -> Vector:
    table = np.array([(-1, -1, 0, 0, 0, 0), *sorted(beam.runs)])
    rows = table[np.searchsorted(table[:, 0], runs, side="right") - 1]
    if len(missing := runs[runs > rows[:, 1]]):
        raise InputError(
            f"A DST holds no beam energy or interaction point, and the settings have none for run "
            f"{missing[0]}. Add [first run, last run, energy, x, y, z], in GeV and cm, to `runs` "
            "under [reconstruction.beam]."
        )
    return np.asarray(rows[:, 2:])
