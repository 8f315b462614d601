"""The section ``[fit.bump]``."""

import math
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from ....processors.cuts import Section

MAX_ORDER, MAX_PEAKS = 12, 1000


class Bump(Section):
    """A bump hunt: the background is a smooth function, fitted together with the signal."""

    function: Literal["power", "exponential", "dijet", "bernstein"] = "power"
    order: int | None = Field(default=None, ge=0, le=MAX_ORDER)
    """The function's parameters besides its size. By default likelihood-ratio tests choose it."""
    max_order: int = Field(default=8, ge=1, le=MAX_ORDER)
    """The highest that they may choose."""
    sqrt_s: PositiveFloat | None = None
    """The collision energy in the variable's unit, for the dijet function."""
    range: tuple[float, float] | None = None
    """Only the bins within it are fitted."""
    window: float | None = Field(default=None, gt=0, lt=1)
    """Each point is fitted only from mass × (1 - window) to mass × (1 + window)."""
    peaking: tuple[str, ...] = ()
    """The simulated backgrounds that are added to the function. It stands for all others."""
    spurious_signal: Literal["functions", "simulation"] | NonNegativeFloat = "functions"
    """Where the signal that the function can fake is measured, or its size in events."""
    width: float | None = Field(default=None, ge=1e-6, le=0.3)
    """Without signal datasets, the standard deviation of a Gaussian peak over its mass."""
    tail: tuple[PositiveFloat, float] | None = None
    """The α and n of a Crystal Ball function's tail below the peak."""
    masses: tuple[PositiveFloat, ...] | None = Field(default=None, min_length=1)
    """The places of the peak."""
    scan: tuple[PositiveFloat, PositiveFloat] | None = None
    """The first and the last place, between which the peak moves in steps of its width."""

    @field_validator("peaking", mode="before")
    @classmethod
    def _one_or_several(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.function == "dijet" and self.sqrt_s is None:
            raise ValueError("The dijet function needs the collision energy, as sqrt_s = 13000.")
        if any(ends and ends[0] >= ends[1] for ends in (self.range, self.scan)):
            raise ValueError("range and scan are [low, high], with low below high.")
        if self.width is None and (self.tail or self.masses or self.scan):
            raise ValueError("masses, scan and tail describe a peak, which needs a width.")
        if self.width is not None and bool(self.masses) == bool(self.scan):
            raise ValueError("Place the peak by either masses = [...] or scan = [first, last].")
        if self.tail and self.tail[1] <= 1:
            raise ValueError("tail is [α, n], with n above 1.")
        if self.width and self.window and self.window < 3 * self.width:
            raise ValueError("The window must reach at least 3 widths to each side of the peak.")
        if (count := len(self.masses or ()) or self._steps + 1) > MAX_PEAKS:
            raise ValueError(f"These are {count:,} places, and the limit is {MAX_PEAKS:,}.")
        return self

    @property
    def peaks(self) -> dict[str, float]:
        """The mass of each Gaussian or Crystal Ball peak, by its name."""
        masses = list(self.masses or ())
        if self.scan and self.width:
            (first, last), digits = self.scan, 2 - math.floor(math.log10(self.width))
            inner = (first * (last / first) ** (n / self._steps) for n in range(1, self._steps))
            masses = [first, *(float(f"{mass:.{digits}g}") for mass in inner), last]
        return {f"peak_{mass:.10g}": mass for mass in sorted(masses)}

    @property
    def _steps(self) -> int:
        if not (self.scan and self.width):
            return 0
        return math.ceil(math.log(self.scan[1] / self.scan[0]) / math.log1p(self.width))
