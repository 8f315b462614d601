"""Proton collisions: how their samples split into runs of DelphesPythia8."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from . import hepmc, lhe
from .batch import run_batch
from .installation import find_delphes
from .lhe_cross_section import cross_section
from .lhe_decays import fit_decays
from .lhe_showers import shower_settings
from .lhe_survey import Survey, survey
from .recipes import Batch, Collider, LheSource, Sample, batch_sizes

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
    matching_scale: float | None = None

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of file that a batch gives."""
        return ("delphes", "skims") if self.keep_delphes else ("skims",)

    def batches(self, sample: Sample, seed: int) -> Iterator[Batch]:
        """Yield the batches of a sample."""
        for index, piece in enumerate(self._pieces(sample)):
            yield Batch(collider=self.collider, index=index, run_seed=seed, **piece)

    def prepare(self, executor: Executor) -> None:
        """Raise unless the workers have Delphes."""
        executor.submit(find_delphes).result()

    def simulate(self, batch: Batch) -> dict[str, bytes]:
        """Return the batch's files by kind."""
        files = run_batch(batch, keep_delphes=self.keep_delphes)
        return ({"delphes": files.delphes} if files.delphes else {}) | {"skims": files.skim}

    def _pieces(self, sample: Sample) -> Iterator[dict[str, Any]]:
        """Yield the fields in which the batches of a sample differ from those of others."""
        if lhe_file := self.lhe_file or sample.lhe_file:
            yield from self._lhe_pieces(sample, survey(lhe_file))
            return
        if sample.hepmc_file:
            file = hepmc.summary(sample.hepmc_file, self.collider.energy)
            source = LheSource(**file._asdict(), factors={}, shower=())
            for events, text in hepmc.split(sample.hepmc_file, sample.events):
                yield {"sample": sample, "events": events, "hepmc": text, "source": source}
            return
        for part in _mass_slices(sample):
            for events in batch_sizes(part.events, self.batch_size):
                yield {"sample": part, "events": events}

    def _lhe_pieces(self, sample: Sample, file: Survey) -> Iterator[dict[str, Any]]:
        shower = shower_settings(file, self.matching_scale)
        file.check_beams(self.collider.energy)
        generated = cross_section(file)
        sample, fraction = fit_decays(sample, file)
        source = LheSource(
            digest=file.digest,
            xsec=generated.value * fraction,
            xsec_error=generated.error * fraction,
            factors=generated.factors,
            shower=shower,
        )
        for events, text in lhe.split(file.path, self.batch_size, sample.events):
            yield {"sample": sample, "events": events, "lhe": text, "source": source}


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
