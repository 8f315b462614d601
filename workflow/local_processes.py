"""Local worker processes. Unlike ``ProcessPoolExecutor``'s, one that dies costs only its task."""

import functools
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import cloudpickle

from ..processors.errors import InputError
from ..processors.tasks import Result, WorkerDiedError
from .startup import tune_process
from .worker import one_core

_ATTEMPTS = 3


class LocalProcesses(ThreadPoolExecutor):
    """Each thread hands its tasks to a process of its own, which it starts when needed."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._own = threading.local()
        self._started: list[tuple[BaseProcess, Connection]] = []
        self._busy: set[BaseProcess] = set()
        self._starting = threading.Lock()
        self._closed = False

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        """Return the future of the call."""
        return super().submit(self._run, functools.partial(fn, *args, **kwargs))

    def close(self) -> None:
        """End the workers. An error or Ctrl-C must not wait for tasks that take minutes."""
        with self._starting:
            self._closed = True
        for process in self._busy.copy():
            process.kill()
        self.shutdown(cancel_futures=True)
        for _, connection in self._started:
            connection.close()
        for process, _ in self._started:
            process.join()

    def _run(self, call: Callable[[], Result]) -> Result:
        task = cloudpickle.dumps(call)  # It takes lambdas too.
        for _ in range(_ATTEMPTS):
            process, connection = self._worker()
            try:
                connection.send_bytes(task)
                answer = connection.recv_bytes()
            except (EOFError, OSError):
                process.join()
                del self._own.worker
                continue
            finally:
                self._busy.discard(process)
            result: Result
            result, error = pickle.loads(answer)
            if error is not None:
                raise error
            return result
        raise WorkerDiedError(f"{_ATTEMPTS} times (exit code {process.exitcode})")

    def _worker(self) -> tuple[BaseProcess, Connection]:
        with self._starting:
            if self._closed:
                raise CancelledError
            if not hasattr(self._own, "worker"):
                context = multiprocessing.get_context("spawn")
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(theirs,))
                with theirs:
                    process.start()
                self._own.worker = (process, ours)
                self._started.append(self._own.worker)
            worker: tuple[BaseProcess, Connection] = self._own.worker
            self._busy.add(worker[0])
        return worker


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tune_process()
    with one_core():
        _answer_tasks(connection)


def _answer_tasks(connection: Connection) -> None:
    while True:
        try:
            connection.send_bytes(cloudpickle.dumps((connection.recv()(), None)))
        except Exception as error:  # noqa: BLE001 - The driver raises it.
            if not isinstance(error, InputError):
                error.add_note(f"On the worker:\n{traceback.format_exc()}")
            try:
                connection.send_bytes(cloudpickle.dumps((None, error)))
            except ConnectionError:  # The driver has closed the pool.
                return


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
