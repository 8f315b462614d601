"""The data of a channel, real or pseudo, beside the simulation that is independent of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...processors.jagged import Vector
from ...stats.shapes import Range
from ...workflow.events import Part
from .candidates import BACKGROUNDS, UNIT, Candidates, Source
from .spectra import Spectrum


@dataclass(frozen=True)
class Experiment:
    """Which candidates are the data and which the simulation, by their weights in either role."""

    candidates: Candidates
    as_data: Vector
    as_simulation: Vector
    is_real: bool

    @classmethod
    def real(cls, candidates: Candidates) -> Self:
        """Take the collision data, and all test events as the simulation."""
        is_data = candidates.source == Source.DATA
        simulated = (candidates.part == Part.TEST) & ~is_data
        return cls(candidates, is_data * 1.0, simulated * 1.0, is_real=True)

    @classmethod
    def pseudo(
        cls,
        candidates: Candidates,
        rng: np.random.Generator,
        *,
        signal: float = 0,
        in_pool: Vector | None = None,
        shifted: bool = False,
    ) -> Self:
        """Draw the data from one half of the test events; the other half is the simulation.

        The data hold a ``signal`` of this branching fraction, and if ``shifted`` their pi0 e nu
        comes from the perturbed detector. A light event appears with the chance of its weight. One
        that stands for several keeps its weight, since copies would pass for real statistics.
        """
        source = candidates.source
        in_pool = candidates.in_pool if in_pool is None else in_pool
        tested = (candidates.part == Part.TEST) & (source != Source.DATA)
        factors = np.zeros(len(Source))
        factors[[Source.SIGNAL, Source.PI0_E_NU, Source.OTHER]] = signal / UNIT, not shifted, 1
        share = 2 * factors[source] * (tested & in_pool) + shifted * (source == Source.SHIFTED)
        chance = np.clip(np.abs(candidates.weight) * share, 1e-300, 1)
        drawn = rng.random(len(candidates)) < chance
        return cls(candidates, drawn * share / chance, 2.0 * (tested & ~in_pool), is_real=False)

    @property
    def label(self) -> str:
        """What the data are."""
        return "Data" if self.is_real else "Pseudo-data"

    def data(self, passed: Vector) -> Candidates:
        """Return the data that pass."""
        return self.candidates.scaled(self.as_data)[passed & (self.as_data > 0)]

    def simulation(self, passed: Vector) -> Candidates:
        """Return the simulated events that pass."""
        return self.candidates.scaled(self.as_simulation)[passed & (self.as_simulation > 0)]

    def overlay(self, passed: Vector, observable: str, span: Range) -> dict[str, Any]:
        """Return the histograms of the data, the signal and the backgrounds by their origin."""
        simulated = self.simulation(passed)
        groups = {"data": self.data(passed), "signal": simulated.of(Source.SIGNAL)}
        groups |= simulated.of(*BACKGROUNDS).by_origin()
        return {
            name: Spectrum.of(each, observable, span).histogram(span)
            for name, each in groups.items()
        }
