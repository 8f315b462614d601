"""The range of a parameter over which a limit lies below the theory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Excluded:
    """An excluded range. An open end is the last point with a limit, and no crossing."""

    low: float
    high: float
    low_is_open: bool
    high_is_open: bool


def excluded_ranges(places: Sequence[float], strengths: Sequence[float | None]) -> list[Excluded]:
    """Return where the limit over the theory is below 1, interpolating its logarithm.

    ``places`` rise. Nothing is claimed beyond them, or across a point whose strength is None.

    >>> excluded_ranges([3000, 4000], [0.1, 10])
    [Excluded(low=3000, high=3500.0, low_is_open=True, high_is_open=False)]
    """
    logs = {index: math.log(strength) for index, strength in enumerate(strengths) if strength}

    def end(inside: int, outside: int) -> float:
        if outside not in logs:
            return places[inside]
        share = logs[inside] / (logs[inside] - logs[outside])
        return places[inside] + share * (places[outside] - places[inside])

    ranges = []
    for is_excluded, run in groupby(range(len(places)), lambda index: logs.get(index, 0) < 0):
        if is_excluded:
            indices = list(run)
            first, last = indices[0], indices[-1]
            ends = end(first, first - 1), end(last, last + 1)
            ranges.append(Excluded(*ends, first - 1 not in logs, last + 1 not in logs))
    return ranges
