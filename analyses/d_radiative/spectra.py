"""Weighted values of one observable, of simulation or of data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...processors.jagged import Vector
from ...stats.shapes import Range
from .candidates import Candidates

SHOWN_BINS = 40


@dataclass(frozen=True)
class Spectrum:
    """Values with their weights, and the variances that these add to a bin."""

    values: Vector
    weights: Vector
    variances: Vector

    @classmethod
    def of(cls, candidates: Candidates, observable: str, span: Range) -> Self:
        """Return the candidates' ``umiss`` or ``umiss_pi0`` within a span."""
        values = getattr(candidates, observable).astype(float)
        inside = (values >= span[0]) & (values <= span[1])
        return cls(values[inside], candidates.weight[inside], candidates.weight[inside] ** 2)

    @property
    def is_weighted(self) -> bool:
        """Whether a bin's variance differs from a Poisson count's."""
        return not np.allclose(self.weights, self.variances)

    def histogram(self, span: Range, bins: int = SHOWN_BINS) -> dict[str, Any]:
        """Return the edges, the events and their variance, as lists."""
        events, edges = np.histogram(self.values, bins, span, weights=self.weights)
        variance = np.histogram(self.values, edges, weights=self.variances)[0]
        return {"edges": edges.tolist(), "events": events.tolist(), "variance": variance.tolist()}
