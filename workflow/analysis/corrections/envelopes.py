"""Reduces the members of an envelope to its two sides."""

import numpy as np

from ....processors.jagged import Vector
from ..declaration.variations import Envelope


def envelope_sides(envelope: Envelope, nominal: Vector, members: Vector) -> tuple[Vector, Vector]:
    """Return the upper and the lower yields, bin by bin.

    ``members`` has the yields of ``envelope.places`` along its first axis. The uncertainties of a
    PDF follow PDF4LHC, arXiv:1510.03865, equations 20, 21, 27 and 28.
    """
    if envelope.kind == "scales":
        return np.maximum(members.max(axis=0), nominal), np.minimum(members.min(axis=0), nominal)
    couplings = np.zeros_like(nominal)
    if envelope.alpha_s:
        members, couplings = members[:-2], (members[-1] - members[-2]) / 2
    if envelope.kind == "replicas":
        variance = members.var(axis=0, ddof=1)
    else:
        variance = np.square(members - nominal).sum(axis=0)
    error = np.sqrt(variance + couplings**2)
    return nominal + error, np.maximum(nominal - error, np.where(nominal < 0, -np.inf, 0))
