"""What the workers return of a dataset: histograms and sums, and never an event."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import hist

from ..totals import Totals

Hist: TypeAlias = "hist.Hist[Any]"
PROCESS, REGION, VARIATION, VALUE, CUT = "process", "region", "variation", "value", "cut"
"""The names of the axes."""
NOMINAL = "nominal"
DATA = "data"
"""The process of all collision data."""
ALL_EVENTS = "all events"
"""The first row of the cutflow."""


@dataclass
class Filled:
    """Sums over some events of one dataset, with the events' weights but not yet normalised."""

    histograms: dict[str, Hist]
    """By variable, with the axes process (one bin), region, variation and value."""
    cutflow: Hist
    """The nominal weights along the axis cut: all events, what ``[events]`` accepts, each cut."""
    cutflow_events: Hist
    """The same without weights."""
    regions: Hist
    """Each event once, along the axes process, region and variation."""
    overlaps: dict[str, Hist] = field(default_factory=dict)
    """The part of the simulation's ``histograms`` in shown regions that also lies in a blind one.

    It is empty if there is none.
    """
    shared_regions: frozenset[tuple[str, str]] = frozenset()
    """The pairs of regions, in their declared order, that share an event which is not blinded."""
    weight_sums: dict[str, float] = field(default_factory=dict)
    """What the corrections sum over all events, for the variations that keep a total."""


@dataclass(frozen=True)
class FilledDataset:
    """All that was filled of a dataset, with the totals that normalise it."""

    filled: Filled
    totals: Totals
