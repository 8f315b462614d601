"""Which reconstructed tags are true ones, for counting efficiencies in simulation."""

import awkward as ak
import numpy as np

from ..jagged import Vector, counts, flat
from .decays import TAG_MODES


def generated_tags(rows: ak.Array, weight: Vector) -> Vector:
    """Return the weighted number of D mesons that decayed to each tag mode."""
    decays = [ak.to_numpy(rows["truth", charge]) for charge in ("plus", "minus")]
    return np.array([sum(weight[each == mode].sum() for each in decays) for mode in TAG_MODES])


def is_true_tag(rows: ak.Array) -> Vector:
    """Return, for each tag of the rows, whether the D of its charge did decay to its mode."""
    tags = rows["tags"]
    plus, minus = (
        np.repeat(ak.to_numpy(rows["truth", charge]), counts(tags)) for charge in ("plus", "minus")
    )
    return np.asarray(np.where(flat(tags["charge"]) > 0, plus, minus) == flat(tags["mode"]))
