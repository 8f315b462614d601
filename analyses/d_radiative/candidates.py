"""The double tags of all datasets as one table, which every stage after ``gather`` reads."""

from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...processors.bes3.decays import Decay
from ...processors.jagged import Vector
from ...stats.jackknife import ratio
from ...workflow.stages import Run

UNIT = 1e-5
"""The branching fraction at which the signal is weighted."""


class Source(IntEnum):
    """Where a candidate comes from. The first three are the classifiers' classes."""

    SIGNAL = 0
    PI0_E_NU = 1
    OTHER = 2
    ALTERNATIVE = 3
    SHIFTED = 4
    DATA = 5


CLASSES = (Source.SIGNAL, Source.PI0_E_NU, Source.OTHER)
BACKGROUNDS = CLASSES[1:]


class Gathered:
    """Arrays that the stage ``gather`` writes, into a file that has the name of their class."""

    def save(self, folder: Path) -> None:
        """Write the arrays."""
        np.savez(folder / self._file_name(), **vars(self))

    @classmethod
    def load(cls, stage: Run[Any]) -> Self:
        """Return them for a stage that comes after ``gather``."""
        with np.load(stage.inputs["gather"] / cls._file_name()) as arrays:
            return cls(**arrays)

    @classmethod
    def _file_name(cls) -> str:
        return f"{cls.__name__.lower()}.npz"


@dataclass(frozen=True)
class Candidates(Gathered):
    """An item for each double tag."""

    source: Vector
    decay: Vector
    """The true decay of the D against the tag."""
    part: Vector
    in_pool: Vector
    """Whether a test event belongs to the half that makes the pseudo-data."""
    weight: Vector
    """The events in the data that it stands for, when only its own part is summed."""
    mode: Vector
    umiss: Vector
    umiss_pi0: Vector
    cut_variables: Vector
    """Those of the cut-based selection, small for signal."""

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: Vector) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    @classmethod
    def joined(cls, tables: list[Self]) -> Self:
        """Return the tables one after the other."""
        names = vars(tables[0])
        return cls(**{n: np.concatenate([vars(each)[n] for each in tables]) for n in names})

    def of(self, *sources: Source) -> Self:
        """Return the candidates from these sources."""
        return self[np.isin(self.source, sources)]

    def by_origin(self) -> dict[str, Self]:
        """Return the candidates by the true decay against the tag."""
        named = (Decay.PI0_E_NU, Decay.KL_E_NU, Decay.KS_E_NU, Decay.NEUTRAL_D, Decay.NO_D)
        groups = {each.name.lower(): self[self.decay == each] for each in named}
        return groups | {"other": self[~np.isin(self.decay, named)]}

    def scaled(self, factor: Vector | float) -> Self:
        """Return the table with its weights multiplied."""
        return replace(self, weight=self.weight * factor)

    @property
    def events(self) -> float:
        """The sum of the weights."""
        return float(self.weight.sum())

    @property
    def relative_error(self) -> float:
        """The statistical error of :attr:`events`, over it."""
        return float(ratio(np.sqrt(np.sum(self.weight**2)), self.events))

    @property
    def effective_events(self) -> float:
        """``sum(w)^2 / sum(w^2)``."""
        return float(ratio(self.events**2, np.sum(self.weight**2)))
