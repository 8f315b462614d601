"""The normalised histograms and cutflow, from which the fit and the report start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...stats.variations import Side
from ..totals import Totals
from .filled import Hist


class SignalPoint(NamedTuple):
    """A signal hypothesis."""

    xsec: float | None
    """In pb. The point's histograms stand for this cross-section."""
    mass: float | None
    parameters: Mapping[str, float]
    """The mass, or the one or two parameters in its place."""


class CutYield(NamedTuple):
    """A row of the cutflow."""

    events: int
    expected: float
    error: float


@dataclass(frozen=True)
class Yields:
    """Expected and observed events, summed over the datasets of each process."""

    histograms: Mapping[str, Hist]
    """By variable, with weighted storage and the axes process, region, variation and value.

    The processes are the backgrounds, the signal points by their dataset's name, and ``data``.
    Each has all variations, as a copy of the nominal one where it is not affected. Collision data
    lack the blinded events.
    """
    comparable: Mapping[str, Hist]
    """The same, but in the shown regions the simulation too lacks what lies in a blind region.

    Whatever sets collision data against simulation uses these.
    """
    regions: Hist
    """Each event once, along the axes process, region and variation."""
    cutflow: Mapping[str, Mapping[str, CutYield]]
    """By process and cut."""
    backgrounds: tuple[str, ...]
    signals: Mapping[str, SignalPoint]
    has_data: bool
    blind_regions: tuple[str, ...] = ()
    sides: Mapping[str, Side] = field(default_factory=dict)
    """The source and side of each variation but the nominal one, as of ``jes_up``."""
    noisy_sources: frozenset[str] = frozenset()
    """Those that move events or have other events, and so carry statistical noise."""
    shared_regions: frozenset[tuple[str, str]] = frozenset()
    """The pairs of regions that share an event."""
    by_era: Mapping[str, Mapping[str, Hist]] = field(default_factory=dict)
    """Each era's part of ``comparable``, with only the nominal variation."""
    luminosity: float | None = None
    """Of all eras, in pb^-1. Without one, the simulation has the files' own weights."""
    totals: Mapping[str, Totals] = field(default_factory=dict)
    """By dataset."""
