"""What the tests and limits return."""

import math
from dataclasses import dataclass
from typing import Literal

from .jackknife import Vector

Method = Literal["asymptotic", "toys", "bayes"]
BANDS = (-2, -1, 0, 1, 2)
"""The standard deviations of the five expected values; -2 is the strongest limit."""


@dataclass(frozen=True)
class Scan:
    """CLs at values of the POI: observed, and in five rows expected."""

    poi: Vector
    observed: Vector
    expected: Vector
    observed_error: Vector | None = None
    """The Monte Carlo error, for toys."""
    failed_fits: int = 0


@dataclass(frozen=True)
class UpperLimit:
    """The observed limit and the five expected ones, with their Monte Carlo errors for toys.

    An expected limit is infinite if no signal is excluded there, and NaN if ``Toys.bands``
    left it out. Toys whose fit failed are counted in ``failed_fits``, and in the way that weakens
    the limit. ``notes`` says what a reader of the number should know.
    """

    observed: float
    expected: tuple[float, ...]
    level: float
    method: Method
    observed_error: float | None = None
    expected_error: tuple[float, ...] | None = None
    toys: int | None = None
    failed_fits: int = 0
    scan: Scan | None = None
    notes: tuple[str, ...] = ()


def missing_bands(limit: UpperLimit) -> list[str]:
    """Return in words which of the expected limits are no numbers, and why."""
    reasons = {
        "infinite, since no signal is excluded there": math.isinf,
        "not computed, since only the median was asked for": math.isnan,
    }
    return [
        f"The expected limit at {', '.join(bands)} sigma is {reason}."
        for reason, applies in reasons.items()
        if (bands := [f"{n:+d}" for n, x in zip(BANDS, limit.expected, strict=False) if applies(x)])
    ]


@dataclass(frozen=True)
class Discovery:
    """The p-value of the background-only hypothesis, and its significance in standard deviations.

    If no toy is as extreme as the data, ``p_value`` is a 95% upper bound and ``is_bound`` is set.
    """

    p_value: float
    significance: float
    error: float | None = None
    is_bound: bool = False
    failed_fits: int = 0
