"""The calorimeter's 6240 crystals, from pybes3's geometry table."""

import functools
from typing import NamedTuple

import numpy as np
import pybes3

from ...processors.jagged import Vector
from .deposits import Rings
from .transport import EMC_HALF_LENGTH, EMC_RADIUS

CRYSTAL_LENGTH = 28.0
_POLAR_BINS = 8192
_STEPS = sorted(
    ((ring, turn) for ring in range(-2, 3) for turn in range(-2, 3)),
    key=lambda step: max(map(abs, step)),
)


class Crystals(NamedTuple):
    """Where the crystals are, and which lie around each."""

    front: Vector
    """The centre of each crystal's front face."""
    block: Vector
    """For each crystal: itself, the rest of its 3 x 3 block, and of its 5 x 5 block; or -1."""
    rings: Rings


@functools.cache
def crystals() -> Crystals:
    """Return the layout."""
    table = pybes3.get_emc_geom_table()
    front = np.column_stack([table[f"front_center_{axis}"] for axis in "xyz"]).astype(float)
    first = np.flatnonzero(table["phi"] == 0)
    size, part = np.diff(first, append=len(front)), table["part"][first]
    azimuth = np.arctan2(front[:, 1], front[:, 0])
    edge = azimuth[first] - np.pi / size
    polar = np.arctan2(np.hypot(front[:, 0], front[:, 1]), front[:, 2])
    ring_at = _rings_by_cosine(np.add.reduceat(polar, first) / size, part)

    own = np.repeat(np.arange(len(first)), size)
    block = np.full((len(front), len(_STEPS)), -1)
    for column, (up, along) in enumerate(_STEPS):
        ring = np.clip(own + up, 0, len(first) - 1)
        place = np.floor((azimuth - edge[ring]) / (2 * np.pi) * size[ring]).astype(int) + along
        exists = (ring == own + up) & (part[ring] == part[own])
        block[exists, column] = (first[ring] + place % size[ring])[exists]
    rings = Rings(ring_at, first, size, edge, EMC_RADIUS, EMC_HALF_LENGTH, CRYSTAL_LENGTH)
    return Crystals(front, block, rings)


def _rings_by_cosine(polar: Vector, part: Vector) -> Vector:
    """Divide the barrel and each end cap midway between its rings, which leaves gaps between."""
    angle = np.arccos((np.arange(_POLAR_BINS) + 0.5) / _POLAR_BINS * 2 - 1)
    ring_at = np.full(_POLAR_BINS, -1)
    for each in np.unique(part):
        rings = np.flatnonzero(part == each)
        centres = polar[rings]
        padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
        place = np.searchsorted((padded[1:] + padded[:-1]) / 2, angle) - 1
        inside = (place >= 0) & (place < len(rings))
        ring_at[inside] = rings[place[inside]]
    return ring_at
