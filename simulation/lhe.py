"""Splits a Les Houches event file, such as MadGraph's, into batches."""

import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import fsspec

from ..processors.errors import InputError

_FINAL_STATE = 1


def split(path: Path, batch_size: int, max_events: int | None) -> Iterator[tuple[int, str]]:
    """Yield the number of events and the text of whole LHE files, each with the same header."""
    blocks = _blocks(path)
    header = next(blocks)
    events = islice(blocks, max_events)
    while batch := list(islice(events, batch_size)):
        yield len(batch), "".join([header, *batch, "</LesHouchesEvents>\n"])


def leaves_undecayed(path: Path, boson: int) -> bool:
    """Return whether Pythia is left to decay the boson, judging by the first event."""
    event = next(islice(_blocks(path), 1, None))
    rows = (line.split() for line in event.splitlines()[2:])
    statuses = {row[1] for row in rows if len(row) > 1 and row[0].lstrip("+-") == str(boson)}
    if not statuses:
        raise InputError(
            f"{path}: the first event has no particle {boson}, which this sample decays. "
            "Name the sample that the file stands for with --samples."
        )
    return str(_FINAL_STATE) in statuses


def _blocks(path: Path) -> Iterator[str]:
    """Yield the header, up to the end of ``<init>``, and then each event."""
    closing, block, found = "</init>", list[str](), 0
    for line in _lines(path):
        if block or not found or line.lstrip().startswith("<event"):
            block.append(line)
        if closing in line:
            yield "".join(block)
            closing, block, found = "</event>", [], found + 1
    if block or found < 2:
        raise InputError(f"{path}: this is not a whole LHE file with <init> and <event> blocks.")


def _lines(path: Path) -> Iterator[str]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with fsspec.open(str(path), "rt", compression="infer", encoding="latin-1") as lines:
            yield from lines
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the file is truncated or unreadable ({error}).") from None
