"""Shortens the start and the end of rarefind's own processes."""

import atexit
import functools
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@functools.cache
def tune_process() -> None:
    """Keep Python from searching the libraries' many objects for garbage again and again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
