"""From particle-physics event files to a limit with one command.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .processors.errors import InputError
    from .results import open_results as open  # noqa: A004
    from .searches import processor, run
    from .workflow.analysis.declaration import Declaration

    __version__: str

__all__ = ["Declaration", "InputError", "__version__", "open", "processor", "run"]

_HOMES = {
    "Declaration": (".workflow.analysis.declaration", "Declaration"),
    "InputError": (".processors.errors", "InputError"),
    "open": (".results", "open_results"),
    "processor": (".searches", "processor"),
    "run": (".searches", "run"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, name_there = _HOMES[name]
    return getattr(importlib.import_module(module, __name__), name_there)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
