"""What a worker does with a chunk: it takes it in steps that fit its memory."""

import math
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import cloudpickle
import numpy as np

from ....processors.errors import InputError
from ....processors.expressions.catalogue import Catalogue, Field, Source
from ....processors.files import Chunk
from ....processors.inputs import chunk_source
from ....processors.jagged import Vector
from ....processors.trees import blaming
from ...totals import ChunkSums
from ..sample import Sample
from .copies import sketch_of

if TYPE_CHECKING:
    from .graphs import GraphChunk

Result = TypeVar("Result", bound=Any)
"""It must support ``+=``, as a list does."""
Result_co = TypeVar("Result_co", bound=Any, covariant=True)


@dataclass(frozen=True)
class Step:
    """Some events of a dataset."""

    source: Source
    sample: Sample
    start: int = 0
    """The file's entry of the first event."""
    is_kept: Vector | None = None
    """False for a collision that is counted elsewhere."""


class Task(Protocol[Result_co]):
    """What is done with the events. It is unpickled once in each process, so it may keep plans."""

    @property
    def needs_identity(self) -> bool:
        """Whether it asks its source for the events' identity."""

    def reads(self, catalogue: Catalogue, sample: Sample, /) -> Collection[Field]:
        """Return the columns that it may read."""

    def run(self, step: Step, /) -> tuple[Result_co, ChunkSums]:
        """Return the result, and what :func:`sums_of` gives."""


@dataclass(frozen=True)
class Packed(Generic[Result]):
    """A task that is pickled only once, however many chunks there are."""

    token: str
    content: bytes = field(compare=False, repr=False)

    @staticmethod
    def of(task: Result) -> "Packed[Result]":
        """Pack a task, with any Python functions that it holds."""
        return Packed(uuid.uuid4().hex, cloudpickle.dumps(task))

    def unpacked(self) -> Result:
        """Return this process's copy of the task."""
        task: Result = _unpacked(self)
        return task


@lru_cache(maxsize=1)
def _unpacked(packed: Packed[Any]) -> Any:
    return cloudpickle.loads(packed.content)


@dataclass(frozen=True, eq=False)
class Job:
    """A chunk on its way to a worker."""

    chunk: Chunk
    sample: Sample
    step_size: int
    dropped: Vector | None = None
    """The file's entries, within the chunk, that are duplicates."""
    graph: "GraphChunk | None" = None
    """With dask-awkward, the tasks that read the chunk."""

    def run(self, task: Task[Result]) -> tuple[Result, ChunkSums]:
        """Return the task's result for the whole chunk."""
        with blaming(self.chunk.file.path):
            first, *later = [self.chunk] if self.graph else self.chunk.split(self.step_size)
            result, sums = task.run(self._step(first))
            for part in later:
                more, more_sums = task.run(self._step(part))
                result += more
                sums = _joined(sums, more_sums)
        return result, sums

    def _step(self, part: Chunk) -> Step:
        is_kept = None
        if self.dropped is not None:
            is_kept = np.ones(part.stop - part.start, bool)
            inside = (self.dropped >= part.start) & (self.dropped < part.stop)
            is_kept[self.dropped[inside] - part.start] = False
        source = self.graph.source() if self.graph else chunk_source(part)
        return Step(source, self.sample, part.start, is_kept)


def sums_of(step: Step, weights: Vector | None, reads: Collection[Field] = ()) -> ChunkSums:
    """Return the sums that normalise a dataset, from the generated weights of all events.

    The momenta among ``reads`` serve to notice a copy of the file.
    """
    events = len(step.source)
    sketch = sketch_of(step.source, reads) if step.start == 0 else ()
    if weights is None or step.sample.is_data:
        return ChunkSums(events, events, events, events, has_negative=False, sketch=sketch)
    if not math.isfinite(total := float(weights.sum())):
        raise InputError("An event's weight is NaN or infinite.")
    has_negative = bool(weights.min(initial=0) < 0)
    return ChunkSums(total, total, events, sum_of_squares(weights), has_negative, sketch)


def sum_of_squares(weights: Vector) -> float:
    """Return ``weights @ weights``, for which NumPy would keep all cores spinning."""
    return float(np.einsum("i,i", weights, weights))


def _joined(first: ChunkSums, second: ChunkSums) -> ChunkSums:
    return ChunkSums(
        first.weights + second.weights,
        first.kept_weights + second.kept_weights,
        first.rows + second.rows,
        first.squares + second.squares,
        first.has_negative or second.has_negative,
        first.sketch,
        first.is_files_own,
    )
