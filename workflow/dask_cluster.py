"""A Dask cluster as a standard executor, whose workers may come and go."""

import asyncio
import contextlib
import functools
import logging
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, Future
from importlib import import_module
from typing import Any

import cloudpickle
import dask
import distributed
from dask.utils import funcname
from distributed.comm.core import CommClosedError

from ..processors.errors import InputError
from ..processors.tasks import Result, WorkerDiedError
from . import worker
from .progress import console
from .sources import releases_in_use
from .startup import environment, tune_process

_CONNECT_SECONDS = 10
_SECONDS_BETWEEN_COUNTS = 1
_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1GB"}
"""Shards travel inside their tasks on purpose."""
_LOCAL_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}
"""These serve a dashboard and a memory limit, which our own cluster lacks, and slow the tasks."""


class DaskExecutor(Executor):
    """Runs each task only on a worker that has the driver's source."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._entry = _entry_point(worker.__name__, releases_in_use())
        self.workers = 0
        """The number of worker processes at the last count."""

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        """Return the future of the call."""
        return self._submit(functools.partial(fn, *args, **kwargs))

    def check_workers(self) -> None:
        """Refuse at once the workers of another release; later ones fail at their first task."""
        present = self._client.nthreads()
        self.workers = len(present)
        checks = [self._submit(int, workers=[each], allow_other_workers=True) for each in present]
        for check in checks:
            check.result()

    def follow_workers(self, stop: threading.Event) -> None:
        """Keep counting the workers, and say when there are none or they waste cores."""
        said = None
        while not stop.is_set():
            with contextlib.suppress(OSError, CancelledError):  # The tasks report a lost scheduler.
                threads = list(self._client.nthreads().values())
                self.workers = len(threads)
                if (remark := self._remark(threads)) not in {None, said}:
                    console.print(remark)
                said = remark
            stop.wait(_SECONDS_BETWEEN_COUNTS)

    def _remark(self, threads: list[int]) -> str | None:
        if not threads:
            return "Waiting for workers: the Dask scheduler has none at present."
        if max(threads) > 1:
            return (
                "Note: a worker process runs one of rarefind's tasks at a time. To use all cores, "
                "start a process for each, with --nworkers N --nthreads 1."
            )
        return None

    def _submit(self, call: Callable[[], Result], **placement: Any) -> Future[Result]:
        key = f"{funcname(call).strip('_')}-{uuid.uuid4().hex}"
        # As bytes, the call is unpickled only after the check, and never on the scheduler.
        task = self._client.submit(self._entry, cloudpickle.dumps(call), key=key, **placement)
        return asyncio.run_coroutine_threadsafe(self._outcome(task), self._client.loop.asyncio_loop)

    async def _outcome(self, task: Any) -> Any:
        # Dask logs tracebacks if its gathering is cancelled, so the task's release ends that.
        gathering = asyncio.ensure_future(self._client.gather(task, asynchronous=True))
        gathering.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return await asyncio.shield(gathering)
        except distributed.KilledWorker as error:
            raise WorkerDiedError(
                f"{error.allowed_failures + 1} times (the last was {error.last_worker.address})"
            ) from None
        except ImportError as error:
            raise InputError(
                f"A worker lacks a part of this run's software ({error}). Install the same "
                "versions of rarefind and of the search on the workers, and restart them."
            ) from None
        except (CancelledError, CommClosedError):
            raise InputError(
                "The Dask scheduler was lost or restarted. Run the command again to resume."
            ) from None
        finally:
            task.release()


def _entry_point(module: str, releases: Mapping[str, str]) -> Callable[[bytes], object]:
    """Return a closure: it travels by value, so even a worker without rarefind can start it."""

    def enter(task: bytes) -> object:
        # For a module named here, cloudpickle would search all loaded modules at every task.
        return import_module(module).run_task(releases, task)

    return enter


@contextlib.contextmanager
def connect(scheduler: Any, workers: int) -> Iterator[DaskExecutor]:
    """Connect to an address or a cluster; without one, start this many local workers."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(_CONFIG if scheduler else _CONFIG | _LOCAL_CONFIG))
        if not scheduler:  # Dask leaves its workers' variables in the process that starts them.
            stack.enter_context(environment({}))
        cluster = scheduler or stack.enter_context(
            distributed.LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=workers,
                threads_per_worker=1,
                # Even without a dashboard it would take port 8787, which another run may hold.
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                scheduler_sync_interval=60,  # It only repeats the cluster's name.
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}.") from None
        stack.callback(client.close)
        if not scheduler:
            client.run(tune_process)
        executor = DaskExecutor(client)
        executor.check_workers()
        stop = threading.Event()
        follower = threading.Thread(target=executor.follow_workers, args=(stop,), daemon=True)
        follower.start()
        stack.callback(follower.join, _CONNECT_SECONDS)
        stack.callback(stop.set)
        yield executor
