"""What the workers return of a dataset: histograms and sums, and never an event."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias, TypeVar

import hist
import uhi.io.zip

from ..totals import Totals

Hist: TypeAlias = "hist.Hist[Any]"
Addable = TypeVar("Addable", bound=Any)
PROCESS, REGION, VARIATION, VALUE, CUT = "process", "region", "variation", "value", "cut"
"""The names of the axes."""
NOMINAL = "nominal"
DATA = "data"
"""The process of all collision data."""
ALL_EVENTS, ACCEPTED = "all events", "triggers and flags"
"""The first rows of the cutflow. The second is there only if ``[events]`` rejects any."""
_INDEX = "index"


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

    def __iadd__(self, other: "Filled") -> Self:
        _add_into(self.histograms, other.histograms)
        _add_into(self.overlaps, other.overlaps)
        _add_into(self.weight_sums, other.weight_sums)
        self.cutflow += other.cutflow
        self.cutflow_events += other.cutflow_events
        self.regions += other.regions
        self.shared_regions |= other.shared_regions
        return self

    def to_bytes(self) -> bytes:
        """Return a zip file in the format of UHI, which holds no code."""
        stored = [self.cutflow, self.cutflow_events, self.regions]
        stored += [*self.histograms.values(), *self.overlaps.values()]
        index = [[*self.histograms], [*self.overlaps], [*self.shared_regions], self.weight_sums]
        with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
            file.writestr(_INDEX, json.dumps(index))
            for place, histogram in enumerate(stored):
                uhi.io.zip.write(file, str(place), histogram)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read what :meth:`to_bytes` wrote."""
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            variables, overlapping, shared, weight_sums = json.loads(file.read(_INDEX))
            places = range(3 + len(variables) + len(overlapping))
            stored: list[Hist] = [hist.Hist(uhi.io.zip.read(file, str(place))) for place in places]
        cutflow, cutflow_events, regions, *by_variable = stored
        return cls(
            dict(zip(variables, by_variable, strict=False)),
            cutflow,
            cutflow_events,
            regions,
            dict(zip(overlapping, by_variable[len(variables) :], strict=True)),
            frozenset(map(tuple, shared)),
            weight_sums,
        )


@dataclass(frozen=True)
class FilledDataset:
    """All that was filled of a dataset, with the totals that normalise it."""

    filled: Filled
    totals: Totals


def _add_into(sums: dict[str, Addable], more: Mapping[str, Addable]) -> None:
    for name, value in more.items():
        if name in sums:
            sums[name] += value
        else:
            sums[name] = value
