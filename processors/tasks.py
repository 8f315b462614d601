"""Runs tasks on a standard executor, and stores what they return."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from .errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Advance = Callable[[float], None]
"""A progress callback, which gets the amount of work that has just finished."""
InFlight = int | Callable[[], int]
"""The most tasks submitted at a time, or a function that gives the present limit."""
_SECONDS_BETWEEN_LIMITS = 1
_TEMPORARY = ".rarefind-{}.tmp"


class WorkerDiedError(InputError):
    """A task's worker died in every attempt. The argument says how often."""

    item: Any = None
    """What the task was given, if it came through :func:`as_finished`."""

    def __str__(self) -> str:
        return (
            f"A task ended its worker {self.args[0]}, most likely for lack of memory. Give the "
            "workers more, or lower --workers or --chunk-size; the next run resumes."
        )


class InlineExecutor(Executor):
    """Runs each task at once, in the calling thread."""

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        """Return the finished future of the call."""
        future: Future[Result] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def as_finished(
    executor: Executor, task: Callable[[Item], Result], items: Iterable[Item], in_flight: InFlight
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result on arrival, with at most ``in_flight`` tasks submitted."""
    waiting = iter(items)
    running: dict[Future[Result], Item] = {}
    try:
        while True:
            limit = in_flight() if callable(in_flight) else in_flight
            for item in islice(waiting, max(limit - len(running), 0)):
                running[executor.submit(task, item)] = item
            if not running:
                return
            for future in wait(running, _SECONDS_BETWEEN_LIMITS, FIRST_COMPLETED).done:
                item = running.pop(future)
                if isinstance(error := future.exception(), WorkerDiedError):
                    error.item = item
                yield item, future.result()
    finally:
        for future in running:
            future.cancel()


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(_TEMPORARY.format(uuid.uuid4().hex))
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_leftovers(folder: Path) -> None:
    """Remove the temporary files of killed runs, below a folder that no other run is using."""
    for path in folder.rglob(_TEMPORARY.format("*")):
        path.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a file that is either whole or absent."""
    with atomically(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
