"""What a worker process does around its tasks. It loads no numerical library itself."""

import pickle
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from ..processors.errors import InputError
from .sources import release
from .startup import borrowed_process, environment

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_one_task = threading.Lock()
"""Open files, Pythia, matplotlib and PyTorch's thread count belong to the whole process."""


@contextmanager
def one_core() -> Iterator[None]:
    """Limit the libraries that are loaded already, and those that the block loads."""
    with environment(dict.fromkeys(_THREAD_VARIABLES, "1")), threadpool_limits(1):
        yield


def run_task(releases: Mapping[str, str], task: bytes) -> object:
    """Run a pickled call for a driver that has these releases of its packages."""
    with _one_task, borrowed_process(), one_core():
        for package, theirs in releases.items():
            if (ours := release(package)) != theirs:
                raise InputError(
                    f"A worker on {socket.gethostname()} has {package} {ours}, but this run has "
                    f"{theirs}. Install the same on the workers, and restart them."
                )
        return pickle.loads(task)()
