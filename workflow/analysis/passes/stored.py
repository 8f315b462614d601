"""A pass whose results are too large to add up, and go to the disk as they arrive."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ....processors.files import Chunk
from ....processors.tasks import write_atomically
from ...datasets import Dataset
from ...stages import Run
from ...totals import Totals
from .ledger import Codec, file_key
from .running import Pass
from .steps import Task


class Piece(NamedTuple):
    """A part of a task's result on the disk."""

    path: Path
    file: str
    """The :func:`.file_key` of the events' file."""


@dataclass(frozen=True)
class Stored:
    """The pieces of a dataset, file by file in the order of their events, and its totals."""

    pieces: Sequence[Piece]
    totals: Totals


def stored_pass(
    stage: Run[Any], name: str, datasets: Sequence[Dataset], task: Task[list[bytes]]
) -> dict[str, Stored]:
    """Run a task that returns a list of bytes, and store each item in the stage's scratch folder.

    Args:
        stage: It must be using ``check``. Its trial and its skipping of bad files are followed.
        name: What the progress bar says.
        datasets: Those to read. An interrupted pass goes on where it was.
        task: See :class:`.Task`.

    """
    folder = stage.scratch / name

    def keep(chunk: Chunk, contents: list[bytes]) -> list[str]:
        names = []
        for place, content in enumerate(contents):
            names.append(f"{file_key(chunk.file)}-{chunk.start:015d}-{chunk.stop}-{place:06d}")
            write_atomically(folder / names[-1], content)
        return names

    codec = Codec[list[str]](lambda names: json.dumps(names).encode(), json.loads)
    whole = Pass(stage, name, datasets, task, codec, keep)
    stored = {}
    for dataset, (names, totals) in whole.run().items():
        order = {file_key(opened.file): at for at, opened in enumerate(whole.opened.files[dataset])}
        pieces = [Piece(folder / piece, piece.partition("-")[0]) for piece in sorted(names)]
        stored[dataset] = Stored(sorted(pieces, key=lambda piece: order[piece.file]), totals)
    return stored
