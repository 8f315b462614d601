"""Finds a top-level key in a section that takes any name, where one added at the end lands."""

import ast
import inspect
import re
from collections.abc import Iterator

from pydantic import BaseModel

from ....processors.expressions.formula import PlacedError
from . import Declaration
from .variations import as_number

TOP_LEVEL = (
    *("title", "luminosity", "weight", "datasets", "folder"),
    *("seed", "device", "skip_bad_files"),
)
AT_THE_TOP = "This key belongs at the top of the file, before the first [section]."
_NO_EXPRESSIONS = {"name", "label", "unit", "title", "correction", "switch", "processes", "fit"}
_USED_NAME = re.compile(r"(?<![\w.])\w+\b(?!\s*=[^=])")
"""Neither a field, nor the name of an argument."""


def refuse_misplaced(declaration: Declaration) -> None:
    """Raise for a top-level key that would be ignored as a name, a cut or a region."""
    for name in declaration.define:
        if name.lower() in TOP_LEVEL:
            others = {key: value for key, value in declaration.define.items() if key != name}
            if name not in _used_names(declaration.model_copy(update={"define": others})):
                message = f"{AT_THE_TOP} Here it is only a name, which nothing uses."
                raise PlacedError(message, ("define", name))
    regions = {name: region.cut for name, region in declaration.regions.items()}
    for section, cuts in {"cuts": declaration.cuts, "regions": regions}.items():
        for name, cut in cuts.items():
            if isinstance(cut, str) and _is_setting(name.lower(), cut):
                raise PlacedError(f"{AT_THE_TOP} If you mean a cut, rename it.", (section, name))


def _used_names(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield from _USED_NAME.findall(value)
    elif isinstance(value, BaseModel):
        yield from _used_names([item for key, item in value if key not in _NO_EXPRESSIONS])
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _used_names(item)
    elif callable(value):
        yield from inspect.signature(value).parameters


def _is_setting(name: str, cut: str) -> bool:
    """Return whether a cut has a top-level key's name, and neither compares nor joins decisions."""
    if name in {"luminosity", "seed"}:  # A cut of such a name may well be a flag.
        return as_number(cut) is not None
    if name not in TOP_LEVEL:
        return False
    try:
        tree = ast.parse(cut.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return name != "weight"
    if isinstance(tree, ast.Call):
        return ast.unparse(tree.func) not in {"any", "all", "isfinite"}
    logic = ast.And | ast.Or | ast.Not | ast.BitAnd | ast.BitOr | ast.Invert
    return not isinstance(tree, ast.Compare) and not isinstance(getattr(tree, "op", None), logic)
