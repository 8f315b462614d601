"""Runs one batch through DelphesPythia8 in a temporary folder, and returns its files as bytes."""

import contextlib
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..processors import skim
from ..processors.errors import InputError
from ..processors.files import inspect, read_file
from ..processors.records import zip_collections
from . import cards
from .decay_angle import transverse_boson_weight
from .installation import find_delphes
from .recipes import Batch

DELPHES_FILE = "delphes.root"
_PB_PER_MB = 1e9
_FAILURES_ALLOWED = 10
"""Pythia's ``Main:timesAllowErrors``: a batch may lack this many events."""
_RESEEDINGS = (0, 0, 0, 1, 2)
_CROSS_SECTION = re.compile(r"^ \| sum .*\| +(\S+) +(\S+) \|$", re.MULTILINE)


class _CrashError(Exception):
    """DelphesPythia8 ended with a segmentation fault."""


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
        with contextlib.suppress(_CrashError):
            return _attempt(attempt, keep_delphes=keep_delphes)
    raise InputError(
        f"DelphesPythia8 crashed {len(_RESEEDINGS)} times on batch {batch.index} of "
        f"{batch.sample.name}."
    )


def _attempt(batch: Batch, *, keep_delphes: bool) -> BatchFiles:
    with tempfile.TemporaryDirectory(prefix="rarefind-") as name:
        folder = Path(name)
        log = _run_program(batch, folder, stock_output=keep_delphes)
        output = folder / DELPHES_FILE
        return BatchFiles(
            to_skim(batch, output, log), output.read_bytes() if keep_delphes else None
        )


def to_skim(batch: Batch, delphes_file: Path, log: str) -> bytes:
    """Return the skim of a finished batch, with its recipe and generated cross-section."""
    file = inspect(str(delphes_file), parts=None)
    cross_section = _CROSS_SECTION.search(log)
    if cross_section is None or file.entries < max(batch.events - _FAILURES_ALLOWED, 1):
        raise InputError(_failure(batch, log))
    columns = read_file(file)
    if (decay := batch.sample.radiative_decay) and decay.isotropic:
        particles = zip_collections(columns)["particles"]
        columns = skim.reweight(columns, transverse_boson_weight(particles))
    header = skim.uncut_header(columns, {"format": "Delphes", "batch": batch.describe()})
    header.xsec, header.xsec_error = (float(mb) * _PB_PER_MB for mb in cross_section.groups())
    return skim.to_bytes(skim.reweight(columns, batch.sample.weight), header)


def _run_program(batch: Batch, folder: Path, *, stock_output: bool) -> str:
    installation = find_delphes()
    # Delphes' `source` takes only paths relative to the card.
    (folder / cards.CARDS_LINK).symlink_to(installation.cards)
    (folder / "detector.tcl").write_text(cards.delphes_card(batch, stock_output=stock_output))
    (folder / "pythia.cmnd").write_text(cards.pythia_card(batch))
    if batch.lhe is not None:
        (folder / cards.LHE_NAME).write_text(batch.lhe, encoding="latin-1")
    finished = subprocess.run(
        [installation.program, "detector.tcl", "pythia.cmnd", DELPHES_FILE],
        cwd=folder,
        env=installation.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="latin-1",
        check=False,
    )
    if "*** Break *** segmentation violation" in finished.stdout:
        raise _CrashError
    # Pythia carries on with its defaults after a setting that it does not know.
    if finished.returncode or "input string not found" in finished.stdout:
        raise InputError(_failure(batch, finished.stdout))
    return finished.stdout


def _failure(batch: Batch, log: str) -> str:
    reasons = re.findall(r"^.*(?:ERROR|PYTHIA Error[ :](?!and)|PYTHIA Abort).*$", log, re.MULTILINE)
    reason = " ".join(" ".join(reasons[:3] or log.splitlines()[-3:]).split())
    return f"DelphesPythia8 failed on batch {batch.index} of {batch.sample.name}: {reason}"
