"""Runs Delphes' programs in a folder, and tells their crashes from their refusals."""

import errno
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..processors.errors import InputError
from . import cards, hepmc, lhe
from .installation import find_delphes
from .recipes import Batch

DELPHES_FILE = "delphes.root"
_HEPMC_NAME = "events.hepmc"
_CLEAN_UP = 'read _; rm -rf -- "$0"; kill -s KILL 0'
"""Waits for the end of its input, which comes even if this process is killed outright."""


class CrashError(Exception):
    """A program ended with a segmentation fault."""


@dataclass(frozen=True)
class Workplace:
    """A temporary folder, and the process group of the programs that run in it."""

    folder: Path
    group: int


@contextmanager
def workplace() -> Iterator[Workplace]:
    """Yield a workplace, whose files and programs go when the block or this process ends."""
    folder = tempfile.mkdtemp(prefix="rarefind-")
    command = ["/bin/sh", "-c", _CLEAN_UP, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as cleaner:
        yield Workplace(Path(folder), cleaner.pid)


def generate(batch: Batch, detector: str, place: Workplace) -> str:
    """Pass a batch through this detector card into ``DELPHES_FILE``, and return the log."""
    installation, folder = find_delphes(), place.folder
    # Delphes' `source` takes only paths relative to the card.
    (folder / cards.CARDS_LINK).symlink_to(installation.cards)
    (folder / cards.PILEUP_INCLUDE).symlink_to(installation.cards / cards.PILEUP_INCLUDE)
    (folder / "detector.tcl").write_text(detector)
    if batch.hepmc is not None:
        (folder / _HEPMC_NAME).write_text(batch.hepmc, encoding="latin-1")
        reader = hepmc.reader_of(batch.hepmc)
        return run([reader, "detector.tcl", DELPHES_FILE, _HEPMC_NAME], batch, place)
    (folder / "pythia.cmnd").write_text(cards.pythia_card(batch))
    if batch.lhe is not None:
        (folder / cards.LHE_NAME).write_text(lhe_text(batch), encoding="latin-1")
    command = [installation.program.name, "detector.tcl", "pythia.cmnd", DELPHES_FILE]
    return run(command, batch, place)


def lhe_text(batch: Batch) -> str:
    """Return the LHE file of a batch as Pythia gets it."""
    return lhe.for_pythia(batch.lhe or "", batch.source.factors if batch.source else {})


def run(command: list[str], batch: Batch, place: Workplace) -> str:
    """Run one of Delphes' programs for a batch, and return its log."""
    installation = find_delphes()
    finished = subprocess.run(
        [installation.program.with_name(command[0]), *command[1:]],
        cwd=place.folder,
        process_group=place.group,
        stdin=subprocess.DEVNULL,
        env=installation.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="latin-1",
        check=False,
    )
    if (full := os.strerror(errno.ENOSPC)) in finished.stdout:
        raise OSError(errno.ENOSPC, full, str(place.folder))
    if "*** Break *** segmentation violation" in finished.stdout:
        raise CrashError
    # Pythia carries on with its defaults after a setting that it does not know.
    if finished.returncode or "input string not found" in finished.stdout:
        raise failure(batch, finished.stdout)
    return finished.stdout


def failure(batch: Batch, log: str) -> InputError:
    """Return the error for a batch that failed, with the reasons that its log gives."""
    reasons = re.findall(r"^.*(?:ERROR|PYTHIA Error[ :](?!and)|PYTHIA Abort).*$", log, re.MULTILINE)
    reason = " ".join(" ".join(reasons[:3] or log.splitlines()[-3:]).split())
    return InputError(f"Delphes failed on batch {batch.index} of {batch.sample.name}: {reason}")
