"""The bins of a fit, each of which joins neighbouring bins of a histogram."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .....processors.expressions.formula import Place, PlacedError
from .....stats.jackknife import Vector

_SAME_EDGE = 1e-3
"""As a share of the narrowest bin."""


@dataclass(frozen=True)
class Binning:
    """``cuts`` are the places of the ``edges`` in an array that has both flow bins."""

    edges: Vector
    cuts: Vector

    @classmethod
    def at(cls, edges: Vector, chosen: Vector, *, underflow: bool, overflow: bool) -> Self:
        """Keep the ``chosen`` indices of a histogram's edges, and perhaps what lies beyond them."""
        cuts = chosen + 1
        cuts[0], cuts[-1] = 0 if underflow else cuts[0], len(edges) + 1 if overflow else cuts[-1]
        return cls(edges[chosen], cuts)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def joined(self) -> "Binning":
        """Return one bin of the same range."""
        return Binning(self.edges[[0, -1]], self.cuts[[0, -1]])

    def apply(self, contents: Vector) -> Vector:
        """Return the sums along the last axis, which has both flow bins."""
        return np.add.reduceat(contents[..., : self.cuts[-1]], self.cuts[:-1], axis=-1)


def edge_indices(edges: Vector, wanted: tuple[float, ...], place: Place) -> Vector:
    """Return where some edges stand among a histogram's, or raise if one is not there."""
    indices = np.array([np.abs(edges - edge).argmin() for edge in wanted])
    wrong = np.abs(edges[indices] - wanted) > _SAME_EDGE * np.diff(edges).min()
    wrong[1:] |= np.diff(indices) == 0
    if wrong.any():
        first = int(wrong.argmax())
        raise PlacedError(
            f"{wanted[first]:g} is no edge of the variable, whose bins the fit can only join. "
            f"The nearest is {edges[indices[first]]:.10g}.",
            place,
        )
    return indices
