"""Electron-positron collisions: how their samples split into batches."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

from ..recipes import batch_sizes
from .recipes import CharmBatch, CharmSample, StorageRing


@dataclass(frozen=True)
class CharmSimulator:
    """The psi(3770) generator and the parameterised detector."""

    collider: StorageRing
    batch_size: int = 20_000
    kinds = ("skims",)

    def batches(self, sample: CharmSample, seed: int) -> Iterator[CharmBatch]:
        """Yield the batches of a sample."""
        for index, events in enumerate(batch_sizes(sample.events, self.batch_size)):
            yield CharmBatch(
                sample=sample, collider=self.collider, index=index, events=events, run_seed=seed
            )

    def prepare(self, executor: Executor) -> None:
        """Do nothing: all that is needed is installed with rarefind."""

    def simulate(self, batch: CharmBatch) -> dict[str, bytes]:
        """Return the batch's skim."""
        from .batch import run_batch  # noqa: PLC0415 - only workers need Pythia and the crystals.

        return {"skims": run_batch(batch)}
