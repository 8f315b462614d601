"""Systematic variations of a sample's events, and their pyhf modifiers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import StatsError
from .jackknife import Vector

UP, DOWN = "up", "down"
NOMINAL = ("nominal", "")
Side = tuple[str, str]
"""A source of uncertainty and its direction."""
Shifts = Mapping[str, tuple[Vector, Vector]]
"""The events at +1 and -1 sigma of each source."""
_PREFIX = "syst_"
"""Keeps a user's names apart from those of a search's own parameters."""
_NEGLIGIBLE = 1e-6


def paired(by_side: Mapping[Side, Vector]) -> dict[str, tuple[Vector, Vector]]:
    """Return both sides of each source. A missing one is the other's inverse change.

    >>> paired({NOMINAL: np.array([10.0]), ("tune", UP): np.array([12.5])})
    {'tune': (array([12.5]), array([8.]))}
    """
    sides = dict(by_side)
    for (source, side), events in by_side.items():
        nominal = by_side[NOMINAL]
        both_filled = (events > 0) & (nominal > 0)
        mirrored = np.where(
            both_filled,
            np.minimum(nominal**2 / np.where(both_filled, events, 1), 2 * nominal),
            np.clip(2 * nominal - events, np.minimum(nominal, 0), None),
        )
        sides.setdefault((source, DOWN if side == UP else UP), mirrored)
    sources = dict.fromkeys(source for source, side in by_side if side)
    return {source: (sides[source, UP], sides[source, DOWN]) for source in sources}


def relative_changes(by_side: Mapping[Side, Vector]) -> dict[str, list[float]]:
    """Return how much each source changes the sum of the events, up and down."""
    totals = {side: np.sum(events) for side, events in by_side.items()}
    return {source: _changes(totals[NOMINAL], each) for source, each in paired(totals).items()}


def size_modifier(source: str, up: float, down: float) -> list[dict[str, Any]]:
    """Return the ``normsys`` for these relative changes, or none if there is no change."""
    if min(up, down) <= -1:
        raise StatsError(
            f"The variation {source!r} leaves no event of a sample in a fitted region. Simulate "
            "more events."
        )
    found = {"name": _PREFIX + source, "type": "normsys", "data": {"hi": 1 + up, "lo": 1 + down}}
    return [found] if max(abs(up), abs(down)) > _NEGLIGIBLE else []


def shape_modifier(source: str, up: Vector, down: Vector) -> dict[str, Any]:
    """Return the ``histosys`` that has these events at +1 and -1 sigma."""
    shapes = {"hi_data": up.tolist(), "lo_data": down.tolist()}
    return {"name": _PREFIX + source, "type": "histosys", "data": shapes}


def varied_modifiers(nominal: Vector, shifts: Shifts) -> list[dict[str, Any]]:
    """Return for each source a ``normsys`` and, with the same parameter, a shape's ``histosys``.

    The size then changes exponentially, so that no pull makes it negative.
    """
    found: list[dict[str, Any]] = []
    for source, sides in shifts.items():
        changes = _changes(nominal, sides)
        found += size_modifier(source, *changes)
        up, down = np.array(sides) / np.add(changes, 1)[:, None]
        if not np.allclose([up, down], nominal, rtol=_NEGLIGIBLE, atol=0):
            found.append(shape_modifier(source, up, down))
    return found


def _changes(nominal: Vector, sides: tuple[Vector, Vector]) -> list[float]:
    total = float(np.sum(nominal))
    return [float(np.sum(side)) / total - 1 if total else 0.0 for side in sides]
