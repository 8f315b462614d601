"""Lists of particles of any length, stored end to end."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .errors import TrainingError

_Array = NDArray[Any]


def take_lists(starts: _Array, rows: _Array) -> tuple[_Array, _Array]:
    """Return the new starts of some lists that are stored end to end, and their items' indices."""
    first = starts[:-1][rows]
    sizes = starts[1:][rows] - first
    taken = np.concatenate([[0], np.cumsum(sizes)])
    return taken, np.arange(taken[-1]) + np.repeat(first - taken[:-1], sizes)


@dataclass(frozen=True)
class Particles:
    """Each particle's features and (E, px, py, pz) in GeV, and where each example's list starts."""

    starts: _Array
    features: _Array
    momenta: _Array

    def __post_init__(self) -> None:
        if self.starts[0] != 0 or (self.counts < 0).any():
            raise TrainingError("The particle lists must start at 0, and no count may be negative.")
        total = int(self.starts[-1])
        if self.features.shape[:-1] != (total,) or self.momenta.shape != (total, 4):
            raise TrainingError(
                f"{total} particles need a row of features and a four-momentum each, but the "
                f"arrays have the shapes {self.features.shape} and {self.momenta.shape}."
            )
        if not (np.isfinite(self.features).all() and np.isfinite(self.momenta).all()):
            raise TrainingError("A particle's feature or momentum is NaN or infinite.")
        energy, squared = self.momenta[:, 0], np.square(self.momenta[:, 1:]).sum(1)
        if (energy < 0.99 * np.sqrt(squared)).any():
            raise TrainingError(
                "A particle's energy is below its momentum. The order is (E, px, py, pz)."
            )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def from_counts(cls, counts: _Array, features: _Array, momenta: _Array) -> Self:
        """Return the lists that hold these numbers of particles."""
        starts = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        return cls(starts, np.asarray(features, np.float32), np.asarray(momenta, np.float32))

    @property
    def counts(self) -> _Array:
        """The number of particles of each example."""
        return np.diff(self.starts)

    def take(self, rows: _Array) -> Self:
        """Return the lists of some examples, given by their indices or by a mask."""
        starts, items = take_lists(self.starts, rows)
        return type(self)(starts, self.features[items], self.momenta[items])

    def layout(self, rows: _Array) -> tuple[_Array, _Array]:
        """Return the indices of some examples' particles, and their places in padded rows."""
        starts, items = take_lists(self.starts, rows)
        counts = np.diff(starts)
        return items, np.arange(counts.max(initial=1)) < counts[:, None]

    def padded(self, rows: _Array) -> dict[str, _Array]:
        """Return ``features``, ``momenta`` and a ``mask`` of the real ones, a row an example."""
        items, mask = self.layout(rows)
        padded = {"mask": mask}
        for name, values in (("features", self.features), ("momenta", self.momenta)):
            padded[name] = np.zeros((*mask.shape, values.shape[1]), np.float32)
            padded[name][mask] = values[items]
        return padded
