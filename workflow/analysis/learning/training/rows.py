"""The rows that a model trains on, in shards whose content no executor or file order changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import awkward as ak
import numpy as np
from pydantic import BaseModel

from .....processors.identity import Purpose, draw_group
from .....processors.jagged import Vector
from ....regroup import shard_paths
from ....totals import Totals
from ..inputs import Table

_INDEX = "index.json"
_COLUMNS = ("identity", "dataset", "weight", "target", "protected")
_SAMPLE_ROWS, _SAMPLE_VALUES = 500_000, 30_000_000
_DRAWS = 2**40


@dataclass(frozen=True)
class Rows:
    """Simulated events that pass all cuts."""

    identity: Vector
    dataset: Vector
    """Places in :attr:`Index.datasets`."""
    weight: Vector
    target: Vector
    """Of a regression, or else zeros."""
    protected: Vector
    """The values of ``flat_in``, or else zeros."""
    table: Table

    def __len__(self) -> int:
        return len(self.identity)

    def take(self, rows: Vector) -> "Rows":
        """Return some of them, given by their indices or by a mask."""
        columns = {name: getattr(self, name)[rows] for name in _COLUMNS}
        return Rows(**columns, table=self.table.take(rows))

    def records(self) -> ak.Array:
        """Return them as they are stored, with a list for each event's values and objects."""
        table = self.table
        sizes = np.diff(table.starts) * table.objects.shape[1]
        lists = {
            "values": ak.unflatten(table.values.ravel(), np.full(len(self), table.values.shape[1])),
            "objects": ak.unflatten(table.objects.ravel(), sizes),
        }
        return ak.Array({name: getattr(self, name) for name in _COLUMNS} | lists)


class Index(BaseModel):
    """What the shards of a model hold."""

    datasets: list[str]
    counts: list[int]
    """The rows of each dataset."""
    totals: list[Totals]
    inputs: int
    object_inputs: int
    values: int
    """The numbers in all tables together."""

    def save(self, folder: Path) -> None:
        """Write it beside the shards."""
        (folder / _INDEX).write_text(self.model_dump_json(), encoding="utf-8")


@dataclass(frozen=True)
class StoredRows:
    """A folder of shards."""

    folder: Path
    index: Index

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the folder's index."""
        return cls(folder, Index.model_validate_json((folder / _INDEX).read_bytes()))

    def shards(self, scales: Vector) -> Iterator[Rows]:
        """Yield each shard, with its weights multiplied by each dataset's scale."""
        for path in shard_paths(self.folder):
            yield self._rows(ak.from_parquet(path), scales)

    def sample(self, scales: Vector) -> Rows:
        """Return as many rows as fit the memory, with weights that stand for all.

        The largest datasets are thinned, so that a rare one keeps all of its events.
        """
        counts = np.array(self.index.counts)
        most = min(_SAMPLE_ROWS, _SAMPLE_VALUES * counts.sum() // max(self.index.values, 1))
        shares = np.minimum(_cap(self.index.counts, most) / np.maximum(counts, 1), 1)
        parts = []
        for path in shard_paths(self.folder):
            records = ak.from_parquet(path)
            draw = uniform(ak.to_numpy(records["identity"]), Purpose.SAMPLE)
            parts.append(ak.to_packed(records[draw < shares[ak.to_numpy(records["dataset"])]]))
        return self._rows(ak.concatenate(parts), scales / shares)

    def _rows(self, records: ak.Array, scales: Vector) -> Rows:
        values, objects = (ak.to_numpy(ak.flatten(records[key])) for key in ("values", "objects"))
        width = self.index.object_inputs
        counts = ak.to_numpy(ak.num(records["objects"])) // max(width, 1)
        table = Table(
            values.reshape(len(records), self.index.inputs),
            np.concatenate([[0], np.cumsum(counts)]),
            objects.reshape(counts.sum(), width),
        )
        rows = Rows(**{name: ak.to_numpy(records[name]) for name in _COLUMNS}, table=table)
        return replace(rows, weight=rows.weight * scales[rows.dataset])


def rows_folder(stage_folder: Path, name: str) -> Path:
    """Return where the stage ``select`` keeps a model's rows."""
    return stage_folder / "rows" / name


def in_order(records: ak.Array) -> ak.Array:
    """Return stored rows by identity. Productions reuse numbers, so the content settles a tie."""
    sums = (ak.sum(ak.nan_to_num(records[key]), axis=1) for key in ("objects", "values"))
    keys = [*sums, *(records[name] for name in reversed(_COLUMNS))]
    return records[np.lexsort([ak.to_numpy(key) for key in keys])]


def uniform(identity: Vector, purpose: Purpose) -> Vector:
    """Return a number in [0, 1) for each event, which is independent of its fold."""
    return draw_group(identity, _DRAWS, purpose) / _DRAWS


def _cap(counts: Sequence[int], most: int) -> float:
    """Return the size to which the largest datasets must shrink, for all to have ``most`` rows."""
    left = float(most)
    for place, count in enumerate(sorted(counts)):
        if count * (len(counts) - place) > left:
            return left / (len(counts) - place)
        left -= count
    return np.inf
