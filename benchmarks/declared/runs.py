"""Runs a declared search for the benchmarks, and compares its histograms with a peer's."""

import io
import multiprocessing
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

from rarefind.processors.trees import close_all
from rarefind.workflow.analysis.filled import Filled
from rarefind.workflow.cli import main

from .event_files import FOLDER, write_listing

RUN = FOLDER / "run"
Timed = Callable[[Sequence[Path]], float]
"""Returns the CPU seconds that some work takes on these files."""
_COMMANDS = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
"""Runs one command after another, so that imports do not blur the times. It is not the peers'
process, since the command sets up the garbage collector and the allocator."""


def fill(search: Path, files: Sequence[Path], *, is_data: bool = True) -> float:
    """Return the CPU seconds of ``rarefind run --until fill``, without workers."""
    shutil.rmtree(RUN, ignore_errors=True)
    listing = write_listing(FOLDER / "datasets.json", files, is_data=is_data)
    words = ["run", search, "--datasets", listing, "--out", RUN, "--until", "fill"]
    return _COMMANDS.submit(seconds, command, *words, "--executor", "iterative").result()


def command(*words: object) -> None:
    """Run rarefind's command line in this process, which must open its files again."""
    close_all()
    sys.argv = ["rarefind", *map(str, words)]
    with redirect_stdout(output := io.StringIO()), redirect_stderr(output):
        try:
            main()
        except SystemExit as ending:
            if ending.code:
                raise RuntimeError(output.getvalue()) from None


def last_filled() -> Filled:
    """Return the histograms of the last run, before any normalisation."""
    (path,) = RUN.glob("stages/fill-*/0.zip")
    return Filled.from_bytes(path.read_bytes())


def seconds(call: Callable[..., object], *arguments: object, **options: object) -> float:
    """Return the CPU time of a call."""
    started = time.process_time()
    call(*arguments, **options)
    return time.process_time() - started


def further_microseconds(
    works: dict[str, Timed], few: Sequence[Path], many: Sequence[Path], events: int, rounds: int
) -> dict[str, float]:
    """Return each work's time for one of the ``events`` that ``many`` has more than ``few``.

    The works take turns, so that they share any noise, and the least of each time counts. Each
    ends on ``many``.
    """
    for work in works.values():
        work(few)  # Imports, and compiles.
    times = [[(work(few), work(many)) for work in works.values()] for _ in range(rounds)]
    least = np.min(times, axis=0)
    return dict(zip(works, (least[:, 1] - least[:, 0]) / events * 1e6, strict=True))


def check_equal(ours: np.ndarray, theirs: np.ndarray, title: str) -> None:
    """Raise if more has moved between the bins than single precision at an edge explains."""
    moved = np.abs(ours - theirs).sum()
    if not (ours.any() and moved <= 4 + 2e-4 * np.abs(ours).sum()):
        raise AssertionError(f"{title} differs by {moved} of {ours.sum()} entries.")
