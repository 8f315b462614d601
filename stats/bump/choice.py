"""The order of the background function, and the signal that a wrong function can fake."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from scipy.special import chdtrc

from ..errors import StatsError
from ..jackknife import Vector
from .curves import Family, make_curve
from .fits import CurveFit, Spectrum, fit_curve

SPARE_BINS = 4
"""A fit needs this many bins more than its order: for the size, the peak, and a test of the fit."""
_NEEDED = 0.05
"""Further parameters are taken if the p-value of their gain is below this."""
_TERM = 3.84
"""The gain in deviance that this asks of one parameter. A peak counts as two, with its place."""
_LOOK_AHEAD = 2
"""A term of one order may vanish by symmetry, where the next does not."""
_PLAUSIBLE = 6
"""Another function is an alternative unless Akaike's criterion is worse for it by this much."""


class Function(NamedTuple):
    """A family and an order, fitted together with the peak."""

    family: Family
    order: int
    fit: CurveFit

    @property
    def akaike(self) -> float:
        """The deviance, with a penalty for the number of parameters."""
        return self.fit.deviance + 2 * self.order


@dataclass(frozen=True)
class Chooser:
    """Fits functions to one spectrum, in which one shape of ``peak`` is sought."""

    spectrum: Spectrum
    peak: Vector
    max_order: int
    sqrt_s: float | None = None

    def function(self, family: Family, order: int | None = None) -> Function:
        """Return a family at this order, or at the least that likelihood-ratio tests accept.

        The tests are made with the peak free, so that a true one does not raise the order. But a
        higher order that does about as well without the peak is preferred, so that the peak does
        not stand in for a term that the background needs.
        """
        if order is None:
            order, deviance = self._needed_order(family, self.peak)
            higher, without_peak = self._needed_order(family, None)
            if higher > order and without_peak - deviance < _TERM * (order + 2 - higher):
                order = higher
        return Function(family, order, self.fit(family, order, self.peak))

    def fit(self, family: Family, order: int, peak: Vector | None) -> CurveFit:
        """Return the fit of one function, with or without a peak."""
        size = float(self.spectrum.counts.sum())
        curve = make_curve(family, order, self.spectrum.edges, size, self.sqrt_s)
        return fit_curve(curve, self.spectrum, peak)

    def alternatives(self, chosen: Function, families: Sequence[Family]) -> Iterator[Function]:
        """Yield the next order and the other families, where they fit about as well or better."""
        others: list[tuple[Family, int | None]] = [(name, None) for name in families]
        if chosen.order + 1 + SPARE_BINS <= len(self.peak):
            others.append((chosen.family, chosen.order + 1))
        for family, order in others:
            with suppress(StatsError):  # What cannot be fitted is no alternative.
                other = self.function(family, order)
                if other[:2] != chosen[:2] and other.akaike < chosen.akaike + _PLAUSIBLE:
                    yield other

    def spurious_signal(self, chosen: Function, truth: Spectrum) -> float:
        """Return the amount of peak that a function finds in a spectrum which has none."""
        curve = chosen.fit.curve.centred(chosen.fit.parameters)
        return fit_curve(curve, truth, self.peak, signed=True).peak

    def largest_spurious_signal(self, chosen: Function, families: Sequence[Family]) -> float:
        """Return its largest size on the Asimov data of the :meth:`alternatives`."""
        truths = (
            replace(self.spectrum, counts=other.fit.events + self.spectrum.known, trust=1.0)
            for other in self.alternatives(chosen, families)
        )
        return max((abs(self.spurious_signal(chosen, truth)) for truth in truths), default=0.0)

    def _needed_order(self, family: Family, peak: Vector | None) -> tuple[int, float]:
        highest = min(self.max_order, len(self.peak) - SPARE_BINS)
        order, deviance = 1, self.fit(family, 1, peak).deviance
        for higher in range(2, highest + 1):
            if higher - order > _LOOK_AHEAD:
                break
            with suppress(StatsError):
                less = self.fit(family, higher, peak).deviance
                if chdtrc(higher - order, max(deviance - less, 0)) < _NEEDED:
                    order, deviance = higher, less
        return order, deviance
