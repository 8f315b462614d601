"""Simulates samples batch by batch over an executor, resuming from the skims that exist."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from ..processors import skim
from ..processors.errors import InputError
from ..processors.files import read_skim_header
from ..processors.tasks import Advance, InFlight, as_finished, remove_leftovers, write_atomically
from .batch import sample_cross_section
from .bes3.recipes import StorageRing
from .bes3.simulator import CharmSimulator
from .lhc import DelphesSimulator
from .recipes import BaseBatch, BaseSample, Collider

_NEXT_SEEDS = 1 << 40
"""Beyond the seeds that users give, and those of a batch that crashed."""


class Simulator(Protocol):
    """A generator with its detector. It takes its own types of sample and batch."""

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of file that a batch gives."""

    def batches(self, sample: Any, seed: int) -> Iterator[BaseBatch]:
        """Yield the batches of a sample."""

    def prepare(self, executor: Executor) -> None:
        """Do what must come before the first batch."""

    def simulate(self, batch: Any) -> dict[str, bytes]:
        """Return the batch's files by kind."""


@dataclass(frozen=True)
class Campaign:
    """Samples to simulate into a folder. The collider decides on generator and detector."""

    samples: Sequence[BaseSample]
    collider: Collider | StorageRing
    folder: Path
    seed: int = 0
    lhe_file: Path | None = None
    keep_delphes: bool = False
    batch_size: int | None = None
    matching_scale: float | None = None
    """Pythia's qCut for an LHE file with MLM matching, in GeV."""

    def batches(self) -> Iterator[BaseBatch]:
        """Yield every batch, finished or not."""
        for sample in self.samples:
            yield from self.batches_of(sample)

    def pending(self) -> Iterator[BaseBatch]:
        """Yield the batches whose files are not there yet."""
        for batch in self.batches():
            if not all(self.path(batch, kind).exists() for kind in self._simulator.kinds):
                yield batch

    def path(self, batch: BaseBatch, kind: str = "skims") -> Path:
        """Return the place of a batch's skim, or with ``"delphes"`` of its Delphes file."""
        return self.folder / kind / batch.sample.name / f"{batch.stem}.root"

    def run(
        self, executor: Executor, *, in_flight: InFlight, advance: Advance | None = None
    ) -> None:
        """Simulate the pending batches; ``advance`` gets the events of each."""
        if any(self.pending()):
            self._simulator.prepare(executor)
        task = self._simulator.simulate
        for batch, files in as_finished(executor, task, self.pending(), in_flight):
            for kind, content in files.items():
                write_atomically(self.path(batch, kind), content)
            if advance:
                advance(batch.events)

    def remove_leftovers(self) -> None:
        """Remove the half-written files of a killed campaign; no other may be running here."""
        for kind in self._simulator.kinds:
            remove_leftovers(self.folder / kind)

    def datasets(self) -> dict[str, Any]:
        """Return the dataset JSON of the finished campaign, with paths relative to its folder."""
        return {sample.name: self._dataset(sample) for sample in self.samples}

    @cached_property
    def _simulator(self) -> Simulator:
        size = {"batch_size": self.batch_size} if self.batch_size else {}
        if isinstance(self.collider, Collider):
            return DelphesSimulator(
                self.collider,
                self.lhe_file,
                self.keep_delphes,
                matching_scale=self.matching_scale,
                **size,
            )
        if self.lhe_file or self.keep_delphes:
            raise InputError("LHE and Delphes files belong to proton collisions, not to BESIII.")
        return CharmSimulator(self.collider, **size)

    def batches_of(self, sample: BaseSample) -> Iterator[BaseBatch]:
        """Yield the batches of a sample, of which no two have the same seed."""
        # Pythia has so few seeds that thousands of batches can draw one twice.
        seeds: set[int] = set()
        for batch in self._simulator.batches(sample, self.seed):
            distinct = batch
            while distinct.seed in seeds:
                distinct = batch.model_copy(update={"run_seed": distinct.run_seed + _NEXT_SEEDS})
            seeds.add(distinct.seed)
            yield distinct

    def _dataset(self, sample: BaseSample) -> dict[str, Any]:
        paths = [self.path(batch) for batch in self.batches_of(sample)]
        headers = [read_skim_header(str(path)) for path in paths]
        xsec, error = sample_cross_section(sample.name, headers)
        generated = {"xsec": xsec, "xsec_error": error}
        return {
            "files": [path.relative_to(self.folder).as_posix() for path in paths],
            "treename": skim.TREE,
            "metadata": sample.labels | (generated if sample.has_cross_section else {}),
        }
