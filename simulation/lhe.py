"""The text of a Les Houches event file, such as MadGraph's: its blocks, and batches of them."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import fsspec

from ..processors.errors import InputError

INCOMING, OUTGOING, DECAYED = -1, 1, 2
END = "</LesHouchesEvents>"
EVENT = re.compile(r"<event\b[^>]*>(?P<body>.*?)</event>", re.DOTALL)
INIT = re.compile(r"^[ \t]*<init\b[^>]*>(?P<body>.*?)</init>", re.DOTALL | re.MULTILINE)

_STRATEGY = re.compile(r"(^[ \t]*<init\b[^>]*>(?:\s*\S+\s){8}\s*)\S+", re.MULTILINE)
_WEIGHTS = re.compile(r"(<event\b[^>]*>\s*\S+\s+\S+\s+)(\S+)|(<(?:wgt|weights)\b[^>]*>)([^<]+)")
_EVERY_EVENT_WEIGHTED = -4
_OTHER_FORMATS = {"HepMC::": "a HepMC file", "root": "a ROOT file", "\x1f\x8b": "gzipped"}


class Particle(NamedTuple):
    """A row of an event. ``mother`` counts rows from 1."""

    pdg: int
    status: int
    mother: int
    momentum: tuple[float, ...]
    """px, py, pz and the energy."""
    mass: float


class Event(NamedTuple):
    """An event, with the number of its subprocess."""

    process: int
    weight: float
    particles: list[Particle]


def parse_event(block: str) -> Event:
    """Return the event of a block, or raise ``ValueError``."""
    if (match := EVENT.search(block)) is None:
        raise ValueError(block)
    first, *rows = (line.split() for line in match["body"].strip().splitlines())
    count, process, weight, *_ = first
    particles = [
        Particle(
            int(row[0]), int(row[1]), int(row[2]), tuple(map(float, row[6:10])), float(row[10])
        )
        for row in rows[: int(count)]
        if len(row) > 10
    ]
    if len(particles) != int(count) or not math.isfinite(float(weight)):
        raise ValueError(block)
    return Event(int(process), float(weight), particles)


def split(path: Path, batch_size: int, max_events: int | None) -> Iterator[tuple[int, str]]:
    """Yield the number of events and the text of whole LHE files, each with the same header.

    A part of the file is taken evenly from all of it, since it may be sorted by subprocess.
    """
    total = sum(1 for _ in blocks(path)) - 1
    wanted = min(max_events or total, total)
    pieces = blocks(path)
    header = next(pieces)
    events = (block for place, block in enumerate(pieces) if place * wanted % total < wanted)
    while batch := list(islice(events, batch_size)):
        yield len(batch), "".join([header, *batch, END, "\n"])


def for_pythia(text: str, factors: Mapping[int, float]) -> str:
    """Return a file of which Pythia showers every event, weighted by its subprocess's factor too.

    Under any other IDWTUP than 4, Pythia would unweight the events or ignore their weights.
    """

    def reweighted(event: re.Match[str]) -> str:
        factor = factors[parse_event(event[0]).process]

        def scaled(weights: re.Match[str]) -> str:
            before, numbers = filter(None, weights.groups())
            return before + " ".join(f"{float(word) * factor:.9e}" for word in numbers.split())

        return _WEIGHTS.sub(scaled, event[0])

    header, end, events = text.partition("</init>")
    header = _STRATEGY.sub(rf"\g<1>{_EVERY_EVENT_WEIGHTED}", header)
    return header + end + (EVENT.sub(reweighted, events) if factors else events)


def weights(text: str) -> list[float]:
    """Return the weight of each event of a file."""
    events = text.partition("</init>")[2]
    return [parse_event(event[0]).weight for event in EVENT.finditer(events)]


def blocks(path: Path, *, needs_end: bool = False) -> Iterator[str]:
    """Yield the header, up to the end of ``<init>``, and then each event."""
    closing, block, count, has_end = "</init>", list[str](), 0, False
    for line in _lines(path):
        if count and not block:
            _refuse_between_events(path, line.lstrip())
            has_end |= END in line
        if block or not count or line.lstrip().startswith("<event"):
            block.append(line)
        if closing in line:
            yield "".join(block)
            closing, block, count = "</event>", [], count + 1
    if block or count < 2 or (needs_end and not has_end):
        raise InputError(
            f"{path}: this is not a whole LHE file, with <init>, <event> blocks and {END}. "
            "If it is truncated, copy or generate it again."
        )


def _refuse_between_events(path: Path, line: str) -> None:
    if line.startswith("<eventgroup"):
        raise InputError(
            f"{path}: it holds the counter-events of a fixed-order calculation (<eventgroup>), "
            "which cannot be showered. Generate events for a parton shower."
        )
    if INIT.match(f"{line}</init>"):
        raise InputError(
            f"{path}: it has a second <init> block, so it is several files in one, each with its "
            "own cross-section. Merge them with their generator's tool."
        )


def _lines(path: Path) -> Iterator[str]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with fsspec.open(str(path), "rt", compression="infer", encoding="latin-1") as lines:
            _refuse_other_format(path, lines.read(100).lstrip())
            lines.seek(0)
            yield from lines
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the file is truncated or unreadable ({error}).") from None


def _refuse_other_format(path: Path, start: str) -> None:
    for signature, name in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise InputError(
                f"{path}: it is {name}, but --lhe takes the LHE file of a hard process, as text "
                "or under a name that ends in .gz. Pass showered events through Delphes, and "
                "list its files in --datasets."
            )
