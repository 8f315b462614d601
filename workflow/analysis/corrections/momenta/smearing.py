"""Widens the simulated jets' energy resolution to that of the data, by CMS's hybrid method."""

from typing import NamedTuple

import numpy as np

from .....processors.expressions import Frame, Scope, Term, Values, computed
from .....processors.identity import hash_numbers, split_position
from .....processors.jagged import Vector
from ..building import combined
from .lookups import Lookup

_MATCHED_SIGMAS = 3
_LEAST_FACTOR = 1e-3
"""Keeps the direction of a jet whose smeared momentum would be negative."""


class Smearing(NamedTuple):
    """The simulation's relative resolution, and the factor by which that of the data is wider."""

    resolution: Lookup
    factor: Lookup

    def of(self, scope: Scope, stored: Term, jets: Term, systematic: str = "nom") -> Term:
        """Return the factor for each of the corrected ``jets``, which are ``stored`` in the file.

        A jet's distance from its generated one is stretched. Without one, it is smeared at random.
        """
        place, is_wide = self.resolution.place, "genJetAK8Idx" in jets.fields
        listed = "events.GenJetAK8" if is_wide else "events.GenJet"
        index = "x.genJetAK8Idx" if is_wide else "x.genJetIdx"
        seeds = [stored.field(name) for name in ("pt", "eta", "phi")]
        terms = {
            "x": jets,
            "true": combined(scope, f"take({listed}, {index})", place, x=jets),
            "sigma": self.resolution.of(scope, jets),
            "wider": self.factor.of(scope, jets, systematic),
            "normal": computed(normal_numbers, *seeds, like=stored, name="smearing"),
        }
        is_matched = (
            f"({index} >= 0) & (delta_r(x, true) < {0.4 if is_wide else 0.2}) & "
            f"(abs(x.pt - true.pt) < {_MATCHED_SIGMAS} * sigma * x.pt)"
        )
        stretched = "(wider - 1) * (x.pt - true.pt) / x.pt"
        drawn = "normal * sigma * sqrt(where(wider > 1, wider * wider - 1, 0))"
        factor = combined(scope, f"1 + where({is_matched}, {stretched}, {drawn})", place, **terms)
        return combined(scope, f"where(f > {_LEAST_FACTOR}, f, {_LEAST_FACTOR})", place, f=factor)


def normal_numbers(_frame: Frame, *seeds: Values) -> Vector:
    """Return a standard normal number for each jet, which follows from its stored momentum alone.

    So it is the same in every variation, chunk and run.
    """
    bits = [seed.values.astype(np.float64).view(np.int64) for seed in seeds]
    first = hash_numbers(*bits)
    radius = np.sqrt(-2 * np.log1p(-split_position(first)))
    return np.asarray(radius * np.cos(2 * np.pi * split_position(hash_numbers(first))))
