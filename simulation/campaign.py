"""Simulates samples batch by batch over an executor, resuming from the skims that exist."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..processors import skim
from ..processors.files import read_skim_header
from ..processors.tasks import Advance, as_finished, write_atomically
from . import lhe
from .batch import run_batch
from .installation import find_delphes
from .recipes import Batch, Collider, Sample

BATCH_SIZE = 5000
MASS_SLICES = 100
"""Over 0.3 to 10 TeV each is 3.6% wide, far below any estimator's resolution."""
_LEAST_IN_SLICE = 50


@dataclass(frozen=True)
class Campaign:
    """Samples to simulate into a folder. An LHE file replaces their hard process."""

    samples: Sequence[Sample]
    collider: Collider
    folder: Path
    seed: int = 0
    lhe_file: Path | None = None
    keep_delphes: bool = False
    batch_size: int = BATCH_SIZE

    def batches(self) -> Iterator[Batch]:
        """Yield every batch, finished or not."""
        for sample in self.samples:
            yield from self._batches_of(sample)

    def pending(self) -> Iterator[Batch]:
        """Yield the batches whose files are not there yet."""
        kinds = ["skims", "delphes"] if self.keep_delphes else ["skims"]
        for batch in self.batches():
            if not all(self.path(batch, kind).exists() for kind in kinds):
                yield batch

    def path(self, batch: Batch, kind: str = "skims") -> Path:
        """Return the place of a batch's skim, or with ``"delphes"`` of its Delphes file."""
        return self.folder / kind / batch.sample.name / f"{batch.stem}.root"

    def run(self, executor: Executor, *, in_flight: int, advance: Advance | None = None) -> None:
        """Simulate the pending batches; ``advance`` gets the events of each."""
        if any(self.pending()):
            executor.submit(find_delphes).result()
        task = functools.partial(run_batch, keep_delphes=self.keep_delphes)
        for batch, files in as_finished(executor, task, self.pending(), in_flight):
            if files.delphes is not None:
                write_atomically(self.path(batch, "delphes"), files.delphes)
            write_atomically(self.path(batch), files.skim)
            if advance:
                advance(batch.events)

    def datasets(self) -> dict[str, Any]:
        """Return the dataset JSON of the finished campaign, with paths relative to its folder."""
        return {sample.name: self._dataset(sample) for sample in self.samples}

    def _dataset(self, sample: Sample) -> dict[str, Any]:
        paths = [self.path(batch) for batch in self._batches_of(sample)]
        headers = [read_skim_header(str(path)) for path in paths]
        events = sum(header.events for header in headers)
        xsec = sum((header.xsec or 0) * header.events for header in headers) / events
        variance = sum(((header.xsec_error or 0) * header.events) ** 2 for header in headers)
        generated = {"xsec": xsec, "xsec_error": variance**0.5 / events}
        return {
            "files": [path.relative_to(self.folder).as_posix() for path in paths],
            "treename": skim.TREE,
            "metadata": sample.metadata | ({} if sample.log_flat_mass else generated),
        }

    def _batches_of(self, sample: Sample) -> Iterator[Batch]:
        for index, (part, events, text) in enumerate(self._pieces(sample)):
            yield Batch(
                sample=part,
                collider=self.collider,
                index=index,
                events=events,
                run_seed=self.seed,
                lhe=text,
            )

    def _pieces(self, sample: Sample) -> Iterator[tuple[Sample, int, str | None]]:
        """Yield each batch's process, its number of events and its LHE text."""
        if self.lhe_file:
            sample = _with_lhe_decay(sample, self.lhe_file)
            for events, text in lhe.split(self.lhe_file, self.batch_size, sample.events):
                yield sample, events, text
            return
        for part in _mass_slices(sample):
            for start in range(0, part.events, self.batch_size):
                yield part, min(self.batch_size, part.events - start), None


def _mass_slices(sample: Sample) -> Iterator[Sample]:
    if sample.log_flat_mass is None:
        yield sample
        return
    count = min(MASS_SLICES, max(sample.events // _LEAST_IN_SLICE, 1))
    sizes = np.diff(np.linspace(0, sample.events, count + 1).round()).astype(int).tolist()
    edges = np.geomspace(*sample.log_flat_mass, count + 1)
    for events, (low, high) in zip(sizes, pairwise(edges), strict=True):
        window = (f"PhaseSpace:mHatMin = {low:.2f}", f"PhaseSpace:mHatMax = {high:.2f}")
        changes = {"events": events, "hard_process": (*sample.hard_process, *window)}
        yield sample.model_copy(update=changes)


def _with_lhe_decay(sample: Sample, lhe_file: Path) -> Sample:
    """Pythia knows no spin of a boson from an LHE file, and keeps a decay that the file has."""
    if (decay := sample.radiative_decay) is None:
        return sample
    decay = decay.model_copy(update={"isotropic": lhe.leaves_undecayed(lhe_file, decay.boson)})
    return sample.model_copy(update={"radiative_decay": decay})
