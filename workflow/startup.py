"""Settings of a whole process: for good in rarefind's own, and on loan in a user's."""

import atexit
import ctypes
import functools
import gc
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Keeps Python from searching the libraries' many objects for garbage again and again."""
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
"""The parameters of glibc's ``mallopt``."""
_ALLOCATOR = {_TRIM_THRESHOLD: 256 << 20, _MMAP_THRESHOLD: 32 << 20}
"""By default, each chunk's arrays go back to the system, and the next pays for fresh pages."""
_NO_DISPLAY = {"MPLBACKEND": "agg"}
"""cabinetry draws through pyplot, which would look for a display."""


@functools.cache
def tune_process() -> None:
    """Set up a process that runs only rarefind: that of a command, or a local worker."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    os.environ.update(_NO_DISPLAY)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for parameter, size in _ALLOCATOR.items():
            mallopt(parameter, size)


@contextmanager
def borrowed_process() -> Iterator[None]:
    """Set up a user's process, such as a Dask worker, for the time of the block."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with environment(_NO_DISPLAY):
            yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def without_main_program() -> Iterator[None]:
    """Keep the processes that the block starts from running the user's script again.

    multiprocessing imports the main module in each, unless it has this name. Tasks bring the
    script's functions along by value.
    """
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, and undo all changes of the environment after the block."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())
