"""Proton collisions: how their samples split into runs of DelphesPythia8."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from . import lhe
from .batch import run_batch
from .installation import find_delphes
from .recipes import Batch, Collider, Sample, batch_sizes

MASS_SLICES = 100
"""Over 0.3 to 10 TeV each is 3.6% wide, far below any estimator's resolution."""
_LEAST_IN_SLICE = 50


@dataclass(frozen=True)
class DelphesSimulator:
    """Pythia and Delphes. An LHE file replaces the samples' hard process."""

    collider: Collider
    lhe_file: Path | None = None
    keep_delphes: bool = False
    batch_size: int = 5000

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of file that a batch gives."""
        return ("delphes", "skims") if self.keep_delphes else ("skims",)

    def batches(self, sample: Sample, seed: int) -> Iterator[Batch]:
        """Yield the batches of a sample."""
        for index, (part, events, text) in enumerate(self._pieces(sample)):
            yield Batch(
                sample=part,
                collider=self.collider,
                index=index,
                events=events,
                run_seed=seed,
                lhe=text,
            )

    def prepare(self, executor: Executor) -> None:
        """Raise unless the workers have Delphes."""
        executor.submit(find_delphes).result()

    def simulate(self, batch: Batch) -> dict[str, bytes]:
        """Return the batch's files by kind."""
        files = run_batch(batch, keep_delphes=self.keep_delphes)
        return ({"delphes": files.delphes} if files.delphes else {}) | {"skims": files.skim}

    def _pieces(self, sample: Sample) -> Iterator[tuple[Sample, int, str | None]]:
        """Yield each batch's process, its number of events and its LHE text."""
        if self.lhe_file:
            sample = _with_lhe_decay(sample, self.lhe_file)
            for events, text in lhe.split(self.lhe_file, self.batch_size, sample.events):
                yield sample, events, text
            return
        for part in _mass_slices(sample):
            for events in batch_sizes(part.events, self.batch_size):
                yield part, events, None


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
