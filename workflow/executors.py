"""The four ways to run tasks, each as a standard ``concurrent.futures.Executor``."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, Future, InvalidStateError
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, get_args

from ..processors.errors import InputError, suggest
from ..processors.paths import check_unchanged, fingerprint
from ..processors.tasks import InlineExecutor, Result
from .local_processes import LocalProcesses
from .options import CHUNK_SIZE
from .startup import without_main_program

if TYPE_CHECKING:
    from distributed.deploy.cluster import Cluster

ExecutorName = Literal["iterative", "futures", "dask", "dask-awkward"]


@dataclass(frozen=True)
class Execution:
    """How the user asked for the work to be spread. None of it changes a result."""

    executor: ExecutorName | None = None
    workers: int | None = None
    scheduler: "str | Cluster | None" = None
    """An address, or a cluster such as dask-jobqueue's, which is left running."""
    chunk_size: int | None = None
    """The most events in a task. Without one, a declared search chooses it by what it reads."""

    def __post_init__(self) -> None:
        if self.executor not in (None, *(names := get_args(ExecutorName))):
            hint = suggest(str(self.executor), names)
            raise InputError(f"There is no executor {self.executor!r}. {hint}")
        for name, count in {"workers": self.workers, "chunk_size": self.chunk_size}.items():
            if count is not None and not (isinstance(count, Integral) and count > 0):
                raise InputError(f"{name} must be a whole number above 0, and not {count!r}.")
        if self.scheduler and self.executor in {"iterative", "futures"}:
            raise InputError("--scheduler needs --executor dask or dask-awkward.")

    @property
    def name(self) -> ExecutorName:
        """The executor, by default Dask if a scheduler is named and else local processes."""
        return self.executor or ("dask" if self.scheduler else "futures")

    @property
    def is_chosen(self) -> bool:
        """Whether the user has said where the work runs."""
        return bool(self.executor or self.workers or self.scheduler)

    @property
    def fixed_chunk_size(self) -> int:
        """The most events in a task, for work that does not choose that itself."""
        return self.chunk_size or CHUNK_SIZE


@dataclass(frozen=True)
class Pool:
    """A running executor. Its limits are methods, since a cluster grows and shrinks."""

    execution: Execution
    executor: Executor
    workers: Callable[[], int]
    fingerprints: dict[str, str]
    """The input files as this run first saw them."""

    def in_flight(self) -> int:
        """Return enough tasks to keep every worker busy while the driver stores a result."""
        return 1 if self.execution.name == "iterative" else 2 * self.workers()

    def for_job(self, *, is_small: bool) -> "Pool":
        """Return a pool without workers for a job that takes less time than starting them.

        A user who has chosen an executor gets it all the same.
        """
        if not is_small or self.execution.is_chosen:
            return self
        inline = replace(self.execution, executor="iterative")
        return Pool(inline, InlineExecutor(), lambda: 1, self.fingerprints)

    def side_by_side(self, threads: int) -> int:
        """Return how many tasks with this many threads each can run without sharing cores."""
        if self.execution.scheduler or threads == 1:
            return self.workers()
        return min(self.workers(), max(_usable_cores() // threads, 1))

    def check_unchanged(self, path: str) -> None:
        """Raise if an input file has changed, before anything that was read from it is kept."""
        if path in self.fingerprints:
            check_unchanged(path, self.fingerprints[path])
        else:
            self.fingerprints[path] = fingerprint(path)

    @contextmanager
    def stoppable(self) -> Iterator[Executor]:
        """Yield a view of the executor that abandons its tasks after the block.

        Threads that feed it then end, instead of delaying an error or Ctrl-C.
        """
        with closing(_Gate(self.executor)) as gate:
            yield gate


class _Gate(Executor):
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._awaited: set[Future[Any]] = set()
        self._closed = False

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        # A running task's own future cannot be cancelled, but its stand-in can.
        stand_in: Future[Result] = Future()
        self._awaited.add(stand_in)
        if self._closed:
            raise CancelledError

        def pass_on(task: Future[Result]) -> None:
            self._awaited.discard(stand_in)
            with suppress(InvalidStateError):
                if error := CancelledError() if task.cancelled() else task.exception():
                    stand_in.set_exception(error)
                else:
                    stand_in.set_result(task.result())

        self._executor.submit(fn, *args, **kwargs).add_done_callback(pass_on)
        return stand_in

    def close(self) -> None:
        self._closed = True
        for stand_in in self._awaited.copy():
            stand_in.cancel()


@contextmanager
def start(execution: Execution, fingerprints: Mapping[str, str] | None = None) -> Iterator[Pool]:
    """Start the executor, and stop it on leaving. ``fingerprints`` are of inputs seen earlier."""
    workers, seen = execution.workers or _usable_cores(), dict(fingerprints or {})
    if execution.name == "iterative":
        yield Pool(execution, InlineExecutor(), lambda: 1, seen)
    elif execution.name == "futures":
        with without_main_program(), closing(LocalProcesses(workers)) as processes:
            yield Pool(execution, processes, lambda: workers, seen)
    else:
        from .dask_cluster import connect  # noqa: PLC0415 - Importing Dask takes a second.

        with without_main_program(), connect(execution.scheduler, workers) as dask:
            yield Pool(execution, dask, lambda: max(dask.workers, execution.workers or 1), seen)


@contextmanager
def on_demand(execution: Execution) -> Iterator[Callable[[], Pool]]:
    """Yield a function that returns the pool, and starts it at its first call."""
    with ExitStack() as stack:
        yield functools.cache(lambda: stack.enter_context(start(execution)))


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
