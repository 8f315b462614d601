"""Runs one batch through DelphesPythia8 in a temporary folder, and returns its files as bytes."""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import awkward as ak
import numpy as np

from ..processors import skim
from ..processors.errors import InputError
from ..processors.files import inspect, read_file
from ..processors.jagged import Vector
from ..processors.records import zip_collections
from . import cards, lhe, programs
from .decay_angle import transverse_boson_weight
from .minimum_bias import pool_file
from .recipes import Batch

_PB_PER_MB = 1e9
_FAILURES_ALLOWED = 10
"""Pythia's ``Main:timesAllowErrors``: a batch may lack this many events."""
_GAVE_UP = "aborted prematurely"
_MATCHING = "matching"
_RESEEDINGS = (0, 0, 0, 1, 2)
_CROSS_SECTION = re.compile(r"^ \| sum .*\| +(\S+) +(\S+) \|$", re.MULTILINE)


@dataclass(frozen=True)
class BatchFiles:
    """The skim of a batch, and its Delphes file if that was asked for."""

    skim: bytes
    delphes: bytes | None


class _Matching(NamedTuple):
    """Sums of weights and of their squares, before and after the shower's veto."""

    offered: float
    offered_squares: float
    kept: float
    kept_squares: float

    @classmethod
    def of(cls, offered: Vector, kept: Vector) -> Self:
        return cls(*(float(np.sum(side**power)) for side in (offered, kept) for power in (1, 2)))

    def efficiency(self) -> tuple[float, float]:
        """Return the share of the weights that is kept, and its binomial error."""
        if self.offered <= 0:
            return 0, 0
        share, vetoed_squares = self.kept / self.offered, self.offered_squares - self.kept_squares
        variance = (1 - share) ** 2 * self.kept_squares + share**2 * max(vetoed_squares, 0)
        return share, math.sqrt(variance) / self.offered


def run_batch(batch: Batch, *, keep_delphes: bool = False) -> BatchFiles:
    """Simulate a batch.

    Delphes' calorimeter can crash on a rare event, though not in every run. So the batch is tried
    again, and in the end with other seeds, which its skim records.
    """
    for reseeding in _RESEEDINGS:
        attempt = batch.model_copy(update={"run_seed": batch.run_seed + (reseeding << 32)})
        with contextlib.suppress(programs.CrashError):
            return _attempt(attempt, keep_delphes=keep_delphes)
    raise InputError(
        f"DelphesPythia8 crashed {len(_RESEEDINGS)} times on batch {batch.index} of "
        f"{batch.sample.name}."
    )


def _attempt(batch: Batch, *, keep_delphes: bool) -> BatchFiles:
    with programs.workplace() as place:
        if pileup := batch.sample.pileup:
            pool = pool_file(pileup, energy=batch.collider.energy, tune=batch.tune)
            (place.folder / cards.PILEUP_NAME).write_bytes(pool)
        log = programs.generate(batch, cards.delphes_card(batch, stock_output=keep_delphes), place)
        output = place.folder / programs.DELPHES_FILE
        return BatchFiles(
            to_skim(batch, output, log), output.read_bytes() if keep_delphes else None
        )


def to_skim(batch: Batch, delphes_file: Path, log: str) -> bytes:
    """Return the skim of a finished batch, with its recipe and generated cross-section."""
    file = inspect(str(delphes_file), parts=None)
    cross_section = _CROSS_SECTION.search(log)
    offered = np.array(lhe.weights(programs.lhe_text(batch)))
    # Pythia passes over events without a weight.
    expected = batch.events - int(np.sum(offered == 0))
    least = max(expected - _FAILURES_ALLOWED, min(expected, 1))
    is_matched = batch.source is not None and batch.source.is_matched
    has_ended = file.entries == batch.events if batch.hepmc else cross_section is not None
    if not has_ended or _GAVE_UP in log or (file.entries < least and not is_matched):
        raise programs.failure(batch, log)
    columns = read_file(file)
    origin: dict[str, Any] = {"format": "Delphes", "batch": batch.describe()}
    if is_matched:
        origin[_MATCHING] = _Matching.of(offered, ak.to_numpy(columns["weight"]))
    if (decay := batch.sample.radiative_decay) and decay.needs_angle_weight:
        particles = zip_collections(columns)["particles"]
        columns = skim.reweight(columns, transverse_boson_weight(particles))
    header = skim.uncut_header(columns, origin)
    if batch.source is None and cross_section:
        header.xsec, header.xsec_error = (float(mb) * _PB_PER_MB for mb in cross_section.groups())
    elif batch.source and not is_matched:  # The share that matching leaves needs all batches.
        header.xsec, header.xsec_error = batch.source.xsec, batch.source.xsec_error
    return skim.to_bytes(skim.reweight(columns, batch.sample.weight), header)


def sample_cross_section(name: str, headers: Sequence[skim.SkimHeader]) -> tuple[float, float]:
    """Return the cross-section in pb, and its error, from the skims of all batches of a sample."""
    events = sum(header.events for header in headers)
    if (source := headers[0].origin["batch"].get("source")) is None:
        xsec = sum((header.xsec or 0) * header.events for header in headers) / events
        errors = ((header.xsec_error or 0) * header.events for header in headers)
        return xsec, sum(error**2 for error in errors) ** 0.5 / events
    share, error = 1.0, 0.0
    if _MATCHING in headers[0].origin:
        totals = np.sum([header.origin[_MATCHING] for header in headers], axis=0)
        share, error = _Matching(*totals.tolist()).efficiency()
    if share <= 0 or sum(header.sum_weights for header in headers) <= 0:
        raise InputError(
            f"The {events} showered events of {name} have no positive sum of weights, so they "
            "cannot be normalised. Take more events of the LHE file."
        )
    return source["xsec"] * share, math.hypot(source["xsec_error"] * share, source["xsec"] * error)
