"""Runs one batch through DelphesPythia8 in a temporary folder, and returns its files as bytes."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from ..processors import skim
from ..processors.errors import InputError
from ..processors.files import inspect, read_file
from ..processors.records import zip_collections
from . import cards, programs
from .decay_angle import transverse_boson_weight
from .minimum_bias import pool_file
from .recipes import Batch

_PB_PER_MB = 1e9
_FAILURES_ALLOWED = 10
"""Pythia's ``Main:timesAllowErrors``: a batch may lack this many events."""
_RESEEDINGS = (0, 0, 0, 1, 2)
_CROSS_SECTION = re.compile(r"^ \| sum .*\| +(\S+) +(\S+) \|$", re.MULTILINE)


@dataclass(frozen=True)
class BatchFiles:
    """The skim of a batch, and its Delphes file if that was asked for."""

    skim: bytes
    delphes: bytes | None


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
    if cross_section is None or file.entries < max(batch.events - _FAILURES_ALLOWED, 1):
        raise programs.failure(batch, log)
    columns = read_file(file)
    if (decay := batch.sample.radiative_decay) and decay.needs_angle_weight:
        particles = zip_collections(columns)["particles"]
        columns = skim.reweight(columns, transverse_boson_weight(particles))
    header = skim.uncut_header(columns, {"format": "Delphes", "batch": batch.describe()})
    header.xsec, header.xsec_error = (float(mb) * _PB_PER_MB for mb in cross_section.groups())
    return skim.to_bytes(skim.reweight(columns, batch.sample.weight), header)
