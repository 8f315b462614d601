"""The jets of all events and their constituents, as the kernels take them."""

from typing import NamedTuple

import awkward as ak
import numpy as np

from .errors import InputError
from .jagged import Vector, flat, offsets
from .kinematics import from_axis

MAX_CONSTITUENTS = 2000
"""Of a jet. N-subjettiness takes time and memory as its square."""


class FlatJets(NamedTuple):
    """Where each jet's constituents start, and their values; ``d_`` is from the jet's axis."""

    starts: Vector
    pt: Vector
    eta: Vector
    d_eta: Vector
    d_phi: Vector
    charge: Vector
    em_fraction: Vector


def flatten_jets(jets: ak.Array) -> FlatJets:
    """Return the kernels' view of lists of jets, or raise if a number is not finite."""
    members = ak.flatten(jets["constituents"])
    starts = offsets(members)
    if (most := np.diff(starts).max(initial=0)) > MAX_CONSTITUENTS:
        raise InputError(
            f"A jet has {most:,} constituents, and the limit is {MAX_CONSTITUENTS:,}. Cluster the "
            "jets from fewer objects, or with a smaller radius."
        )
    pt, eta, phi, charge, em_fraction = (
        finite(members, name) for name in ("pt", "eta", "phi", "charge", "em_fraction")
    )
    d_eta, d_phi = from_axis(finite(jets, "eta"), finite(jets, "phi"), starts, eta, phi)
    return FlatJets(starts, pt, eta, d_eta, d_phi, charge, em_fraction)


def finite(objects: ak.Array, name: str) -> Vector:
    """Return a field of all lists' items, or raise if a value is NaN or infinite."""
    values = flat(objects[name], np.float64)
    if not np.isfinite(values).all():
        raise InputError(f"A jet or a constituent has a NaN or infinite {name!r}.")
    return values
