"""The four ways to run tasks, each as a standard ``concurrent.futures.Executor``."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from ..processors.errors import InputError
from ..processors.tasks import InlineExecutor, Result

ExecutorName = Literal["iterative", "futures", "dask", "dask-awkward"]
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Execution:
    """How the user asked for the work to be spread. None of it changes a result."""

    executor: ExecutorName | None = None
    workers: int | None = None
    scheduler: str | None = None
    chunk_size: int = 20_000

    def __post_init__(self) -> None:
        if self.scheduler and self.executor in {"iterative", "futures"}:
            raise InputError("--scheduler needs --executor dask or dask-awkward.")

    @property
    def name(self) -> ExecutorName:
        """The executor, by default Dask if a scheduler is named and else local processes."""
        return self.executor or ("dask" if self.scheduler else "futures")


@dataclass(frozen=True)
class Pool:
    """A running executor. ``client`` is its Dask client, if it has one."""

    execution: Execution
    executor: Executor
    workers: int
    client: Any = None

    @property
    def in_flight(self) -> int:
        """Enough tasks to keep every worker busy while the driver stores a result."""
        return 1 if self.execution.name == "iterative" else 2 * self.workers

    @contextmanager
    def stoppable(self) -> Iterator[Executor]:
        """Yield a view of the executor that refuses tasks after the block.

        Threads that feed it then end at their next task, instead of delaying an error or Ctrl-C.
        """
        gate = _Gate(self.executor)
        try:
            yield gate
        finally:
            gate.closed = True


class _Gate(Executor):
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.closed = False

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        if self.closed:
            raise CancelledError
        return self._executor.submit(fn, *args, **kwargs)


@contextmanager
def start(execution: Execution) -> Iterator[Pool]:
    """Start the executor, and stop it on leaving."""
    workers = execution.workers or _usable_cores()
    if execution.name == "iterative":
        yield Pool(execution, InlineExecutor(), 1)
    elif execution.name == "futures":
        with _processes(workers) as executor:
            yield Pool(execution, executor, workers)
    else:
        with _dask_client(execution.scheduler, workers) as client:
            workers = max(sum(client.nthreads().values()), execution.workers or 1)
            yield Pool(execution, client.get_executor(pure=False), workers, client)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _processes(workers: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, initializer=_prepare_worker) as executor:
        try:
            yield executor
        except BaseException:
            # Otherwise an error or Ctrl-C would wait for tasks that take minutes.
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _prepare_worker() -> None:
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _dask_client(scheduler: str | None, workers: int) -> Iterator[Any]:
    import dask  # noqa: PLC0415
    import distributed  # noqa: PLC0415

    with ExitStack() as stack:
        # Shards travel inside their tasks on purpose.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
        )
        cluster = scheduler or stack.enter_context(
            distributed.LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=workers,
                threads_per_worker=1,
                dashboard_address=None,
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = distributed.Client(cluster, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}.") from None
        yield stack.enter_context(client)
