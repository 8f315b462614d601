"""A HepMC text file of showered events: what it says of itself, and batches of its events."""

import functools
import hashlib
import math
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import fsspec

from ..processors.errors import InputError

BATCH_SIZE = 250
"""An event is some 200 kB of text, and travels to the worker."""
_BLOCK = 1 << 22
_LONGEST_EVENT = 100_000_000
_PROTON = 2212
_SAME_ENERGY = 1e-4
_START = re.compile(r"^HepMC::(IO_GenEvent|Asciiv3)-START_EVENT_LISTING", re.MULTILINE)
_END = re.compile(r"^HepMC::\w+-END_EVENT_LISTING.*", re.MULTILINE | re.DOTALL)
_CROSS_SECTION = re.compile(r"^(?:C|A 0 GenCrossSection) (\S+) (\S+)", re.MULTILINE)
_MEV = re.compile(r"^U MEV", re.MULTILINE)


class _Format(NamedTuple):
    program: str
    """Delphes' reader."""
    pdg: int
    """The place of a particle's PDG code among the words of its line; likewise the others."""
    energy: int
    status: int


_FORMATS = {
    "IO_GenEvent": _Format("DelphesHepMC2", pdg=2, energy=6, status=8),
    "Asciiv3": _Format("DelphesHepMC3", pdg=3, energy=7, status=9),
}


class Summary(NamedTuple):
    """What one pass over a whole file tells."""

    digest: str
    """A hash of the events."""
    xsec: float
    """In pb, as the last event states it, since generators refine it as they go; or else 0."""
    xsec_error: float


def summary(path: Path, energy: float) -> Summary:
    """Read a whole file, and raise unless it is sound and of collisions at this energy in GeV."""
    state = path.stat() if path.is_file() else None
    return _read(path, energy, state and (state.st_ino, state.st_size, state.st_ctime_ns))


def split(path: Path, max_events: int) -> Iterator[tuple[int, str]]:
    """Yield the number of events and the text of whole files, each with the same header."""
    blocks = _blocks(path)
    header, events = next(blocks), islice(blocks, max_events)
    end = f"HepMC::{_format_name(header)}-END_EVENT_LISTING\n"
    while batch := list(islice(events, BATCH_SIZE)):
        yield len(batch), "".join([header, *batch, end])


def reader_of(text: str) -> str:
    """Return the program of Delphes that reads a file."""
    return _FORMATS[_format_name(text)].program


@functools.lru_cache(maxsize=256)
def _read(path: Path, energy: float, _version: object) -> Summary:
    blocks = _blocks(path)
    layout, digest = _FORMATS[_format_name(next(blocks))], hashlib.sha256()
    try:
        for number, event in enumerate(blocks):
            if number == 0:
                _check_first_event(path, event, layout, energy)
            digest.update(event.encode("latin-1"))
        stated = _CROSS_SECTION.search(event)
        xsec, error = map(float, stated.groups()) if stated else (0.0, 0.0)
    except InputError:
        raise
    except (ValueError, IndexError):
        raise InputError(f"{path}: an event is damaged. Generate the file again.") from None
    is_known = 0 < xsec < math.inf and math.isfinite(error)
    return Summary(digest.hexdigest()[:16], *((xsec, error) if is_known else (0.0, 0.0)))


def _check_first_event(path: Path, event: str, layout: _Format, energy: float) -> None:
    particles = [line.split() for line in event.splitlines() if line.startswith("P ")]
    final = {abs(int(row[layout.pdg])) for row in particles if int(row[layout.status]) == 1}
    if not final or final & {1, 2, 3, 4, 5, 6, 21}:
        raise InputError(
            f"{path}: its events do not end in hadrons. Shower and hadronise them, or give their "
            "LHE file as lhe."
        )
    beams = [row for row in particles if int(row[layout.status]) == 4]
    if len(beams) != 2:  # Some generators mark none.
        return
    if any(int(row[layout.pdg]) != _PROTON for row in beams):
        raise InputError(f"{path}: its beams are not protons, which the detector is for.")
    total = sum(float(row[layout.energy]) for row in beams) / (1000 if _MEV.search(event) else 1)
    if not math.isclose(total, energy, rel_tol=_SAME_ENERGY):
        raise InputError(
            f"{path}: its beams collide at {total:g} GeV, but the search is at {energy:g} GeV. "
            f"Generate it at that energy, or set energy = {total:g} under [simulation]."
        )


def _format_name(header: str) -> str:
    start = _START.search(header)
    return start[1] if start else ""


def _blocks(path: Path) -> Iterator[str]:
    """Yield the header, and then each event."""
    rest, count = "", 0
    for text in _texts(path):
        if not (count or rest or _format_name(text[:1000])):
            raise InputError(
                f"{path}: this is not HepMC 2 (IO_GenEvent) or HepMC 3 (Asciiv3), as text or under "
                "a name that ends in .gz."
            )
        *whole, rest = re.split(r"\n(?=E )", rest + text)
        if len(rest) > _LONGEST_EVENT:
            raise InputError(f"{path}: an event is longer than the limit of 100 MB.")
        for block in whole:
            if count and "HepMC::" in block:
                raise InputError(
                    f"{path}: it is several files in one, each with its own cross-section and "
                    "weights. Merge them with their generator's tool."
                )
            count += 1
            yield block + "\n"
    last, ends = _END.subn("", rest)
    if not (count and ends):
        raise InputError(
            f"{path}: this is not a whole HepMC file, with events and END_EVENT_LISTING. If it is "
            "truncated, copy or generate it again."
        )
    yield last


def _texts(path: Path) -> Iterator[str]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with fsspec.open(str(path), "rt", compression="infer", encoding="latin-1") as file:
            while text := file.read(_BLOCK):
                yield text
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the file is truncated or unreadable ({error}).") from None
