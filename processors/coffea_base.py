"""coffea's ``ProcessorABC``, without the second that importing ``coffea.processor`` takes.

That package loads every executor and schema, and through them SymPy. The class's own module needs
none of it, and coffea uses this very module if it is imported later.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

_PACKAGE = "coffea.processor"
_MODULE = f"{_PACKAGE}.processor"


def _load_alone() -> ModuleType:
    package: Any = find_spec(_PACKAGE)
    spec: Any = PathFinder.find_spec(_MODULE, package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return sys.modules.setdefault(_MODULE, module)


ProcessorABC: Any = _load_alone().ProcessorABC
