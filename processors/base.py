"""What all of rarefind's coffea processors share."""

import copy
from abc import abstractmethod
from typing import TYPE_CHECKING, Self

import awkward as ak
from coffea.processor import ProcessorABC

from .layout import STOCK, Layout
from .lazy import partitionwise
from .nonfinite import finite_rows
from .readers import read_events
from .records import WITH_NAN

if TYPE_CHECKING:
    from .files import EventFile


class RecordProcessor(ProcessorABC):  # type: ignore[misc]
    """A coffea processor that turns the common event records into one output row per event."""

    _layout = STOCK

    @property
    @abstractmethod
    def parts(self) -> tuple[str, ...]:
        """The parts of the records that :meth:`rows` uses."""

    @property
    def layout(self) -> Layout:
        """Where the files keep those parts."""
        return self._layout

    def with_layout(self, layout: Layout) -> Self:
        """Return a copy that reads files by this layout."""
        other = copy.copy(self)
        object.__setattr__(other, "_layout", layout)  # Many processors are frozen.
        return other

    @abstractmethod
    def rows(self, records: ak.Array) -> ak.Array:
        """Return one row for each event of a chunk in memory."""

    def check(self, file: "EventFile", process: str | None = None) -> None:
        """Raise, before any work, for a file that does not suit the processor or its process."""
        for member in vars(self).values():
            if isinstance(member, RecordProcessor):
                member.check(file, process)

    def process(self, events: ak.Array) -> dict[str, list[ak.Array]]:
        """Return ``{dataset: [rows]}``, which coffea accumulates by joining the lists."""
        rows = _rows(read_events(events, (*self.parts, WITH_NAN), self.layout), self)
        return {events.metadata.get("dataset", ""): [rows]}


@partitionwise
def _rows(records: ak.Array, processor: RecordProcessor) -> ak.Array:
    if WITH_NAN in processor.parts:  # It knows which events are rejected.
        return ak.to_packed(processor.rows(records))
    return ak.to_packed(finite_rows(processor.rows, records, processor.parts))
