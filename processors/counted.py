"""Accounts for every event of a chunk, whichever of them a search's processor keeps."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import awkward as ak
import numpy as np

from .base import RecordProcessor
from .errors import InputError
from .identity import hash_events
from .jagged import Vector, counts
from .layout import Layout

if TYPE_CHECKING:
    from .files import EventFile

NO_CONTENT = 0
_MEASURED = (
    *(
        (objects, "pt")
        for objects in ("jets", "alljets", "taus", "photons", "electrons", "muons", "met")
    ),
    ("met", "phi"),
    ("truth", "particles", "pt"),
    ("tracks", "kappa"),
    ("showers", "energy"),
)


@dataclass(frozen=True)
class Counted(RecordProcessor):
    """Gives each event its ``weight`` in the file, its ``content``, and the selection's ``row``.

    The content hashes this many ``values``. The row is missing where the event was cut.
    """

    selection: RecordProcessor

    @property
    def layout(self) -> Layout:
        """That of the selection."""
        return self.selection.layout

    @property
    def parts(self) -> tuple[str, ...]:
        """Those of the selection, and the event's identity and weight."""
        return tuple(dict.fromkeys(["event", *self.selection.parts]))

    def check(self, file: "EventFile", process: str | None = None) -> None:
        """Refuse what the selection does."""
        self.selection.check(file, process)

    def rows(self, records: ak.Array) -> ak.Array:
        """Return a row for each event."""
        rows, index = self.selection.rows(records), np.full(len(records), -1)
        index[places_of(rows, records)] = np.arange(len(rows))
        row = ak.contents.IndexedOptionArray.simplified(ak.index.Index64(index), rows.layout)
        content, values = content_hash(records)
        fields = {"weight": records["weight"], "content": content, "values": values, "row": row}
        return ak.zip(fields, depth_limit=1)


def places_of(rows: ak.Array, records: ak.Array) -> Vector:
    """Return the event of ``records`` that each of a processor's rows stands for."""
    if missing := [name for name in ("identity", "weight") if name not in rows.fields]:
        raise InputError(f"The processor's rows lack the events' {' and '.join(missing)}.")
    kept, identity = ak.to_numpy(rows["identity"]), ak.to_numpy(records["identity"])
    if np.array_equal(kept, identity):
        return np.arange(len(identity))
    places = np.flatnonzero(np.isin(identity, kept))
    places = places[np.argsort(identity[places], kind="stable")]
    if not np.array_equal(identity[places], np.sort(kept)):
        raise InputError(
            "The processor's rows cannot be matched to the events. It must return at most one row "
            "for each, with its identity unchanged, and cannot cut among events of one identity."
        )
    return places[np.argsort(np.argsort(kept, kind="stable"))]


def content_hash(records: ak.Array) -> tuple[Vector, Vector]:
    """Return a hash of each event's momenta, which tells a copy, and how many there are."""
    columns = [records[path] for path in _MEASURED if _has(records, path)]
    hashed = hash_events(np.zeros(len(records), np.uint64), *columns)
    sizes = np.zeros(len(records), np.int64)
    for column in columns:
        sizes += counts(column) if column.ndim > 1 else 1
    return np.where(sizes, hashed, np.uint64(NO_CONTENT)), sizes


def _has(records: ak.Array, path: tuple[str, ...]) -> bool:
    return not path or (path[0] in records.fields and _has(records[path[0]], path[1:]))
