"""Has numba load a package's extension only once that package is imported.

Before its first kernel, even a cached one, numba imports every installed package that extends it.
vector, which comes with coffea, then takes a second in each process.
"""

import functools
import sys
from importlib import metadata

from numba.core import entrypoints


def load_on_demand() -> None:
    """Replace the function that numba calls before it compiles or loads anything."""
    entrypoints.init_all = _load_for_imported_packages


def _load_for_imported_packages() -> None:
    waiting = _unloaded()
    for extension in waiting.copy():  # An extension may compile, and so call this again.
        if extension in waiting and extension.module.partition(".")[0] in sys.modules:
            waiting.remove(extension)
            extension.load()()


@functools.cache
def _unloaded() -> list[metadata.EntryPoint]:
    return list(metadata.entry_points(group="numba_extensions", name="init"))
