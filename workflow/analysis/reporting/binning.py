"""How the bins of a variable are shown: where, under which label, and per what width."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ....stats.jackknife import Vector
from ..declaration import Variable
from .panels import Scale


@dataclass(frozen=True)
class Binning:
    """The edges of some bins, with the label and the unit of their variable."""

    edges: Vector
    label: str = ""
    unit: str = ""
    log: bool = False
    """Whether the axis is logarithmic."""
    per_width: bool = True
    """Whether bins that look unequal show their events per width, and not per bin."""
    log_y: bool | None = None
    """Whether the vertical axis is logarithmic. None leaves that to the content."""

    @classmethod
    def of(cls, edges: Vector, name: str, variable: Variable) -> Self:
        """Return these bins of a declared variable."""
        return cls(edges, variable.label or name, variable.unit, variable.log, log_y=variable.log_y)

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.edges) - 1

    @property
    def axis_label(self) -> str:
        """The label with the unit."""
        return f"{self.label} [{self.unit}]" if self.unit else self.label

    @cached_property
    def shown_edges(self) -> Vector:
        """The edges, with an endless bin as wide as its neighbour."""
        edges = np.array(self.edges, float)
        finite = edges[np.isfinite(edges)]
        widths = np.diff(finite) if len(finite) > 1 else np.ones(1)
        ends = finite if len(finite) else np.zeros(1)
        return np.asarray(np.clip(edges, ends[0] - widths[0], ends[-1] + widths[-1]))

    @property
    def centres(self) -> Vector:
        """The middle of each bin, as the axis shows it."""
        low, high = self.shown_edges[:-1], self.shown_edges[1:]
        return np.asarray(np.sqrt(low * high) if self.log else (low + high) / 2)

    @cached_property
    def factors(self) -> Vector:
        """What turns the events of each bin into its height."""
        width = self._reference_width
        is_plain = width is None or _are_equal(self.shown_edges)
        return np.ones(self.size) if is_plain else width / np.diff(self.shown_edges)

    def scale(self) -> Scale:
        """Return the horizontal axis."""
        edges = self.shown_edges
        counts = not self.unit and _are_equal(edges) and bool(edges[1] - edges[0] == 1)
        return Scale(
            float(edges[0]), float(edges[-1]), self.axis_label, self.log, counts and self.size > 1
        )

    def height_label(self, counted: str) -> str:
        """Return the label of the vertical axis, such as ``Events / 10 GeV``."""
        width = self._reference_width
        counts = width == 1 and not self.unit and np.all(self.factors == 1)
        if width is None or counts or self.size == 1:
            return f"{counted} / bin"
        return f"{counted} / {width:g} {self.unit}".strip()

    @cached_property
    def _reference_width(self) -> float | None:
        edges = self.shown_edges
        narrowest = float(f"{np.diff(edges).min():.3g}")
        if _are_equal(edges):
            return narrowest
        looks_equal = self.log and _are_equal(np.log(edges))
        return narrowest if self.per_width and not looks_equal else None


def _are_equal(edges: Vector) -> bool:
    widths = np.diff(edges)
    return bool(np.allclose(widths, widths[0], rtol=1e-6, atol=0))
