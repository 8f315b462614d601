"""Writes a declaration as a TOML file that runs again from any folder."""

import json
import numbers
import re
from collections.abc import Iterator, Mapping, Set
from enum import Enum
from pathlib import Path
from typing import Any

from ..declaration import Declaration

PYTHON = "<Python "
"""Starts the text that stands for a function or a network of the user's own."""
_WIDTH = 100


def stated_content(declaration: Declaration) -> dict[str, Any]:
    """Return what the user has set, as nested dictionaries with absolute paths."""
    content = declaration.model_dump(exclude_unset=True, by_alias=True, warnings=False)
    return content | {"folder": declaration.folder}


def declaration_toml(declaration: Declaration) -> str:
    """Return the text of a run's settings.toml. Tables keep their order."""
    return "\n".join(_table(stated_content(declaration), ())) + "\n"


def _table(table: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    entries = {_key(key): value for key, value in table.items() if value is not None}
    lines = {key: _pair(key, value) for key, value in entries.items()}
    tables = [key for key, value in entries.items() if isinstance(value, Mapping)]
    # Sections come after the other keys, so below the top they must be all or none.
    fits = all(len(line) <= _WIDTH for line in lines.values())
    sections = tables if not path or (len(tables) == len(entries) and not fits) else []
    if path and not sections:
        yield from ("", f"[{'.'.join(path)}]")
    yield from (line for key, line in lines.items() if key not in sections)
    for key in sections:
        yield from _table(entries[key], (*path, key))


def _pair(key: str, value: object) -> str:
    line = f"{key} = {_value(value)}"
    if len(line) <= _WIDTH or not isinstance(value, list | tuple):
        return line
    if isinstance(value[0], numbers.Real):
        return line
    return "\n".join([f"{key} = [", *(f"    {_value(item)}," for item in value), "]"])


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else _value(str(key))


def _value(value: object) -> str:
    if isinstance(value, Enum):
        return _value(value.value)
    if isinstance(value, bool | int | float):
        return json.dumps(value).replace("Infinity", "inf")
    if isinstance(value, str | Path):
        return json.dumps(str(value), ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, Mapping):
        pairs = (f"{_key(key)} = {_value(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple | Set):
        return f"[{', '.join(map(_value, value))}]"
    name = getattr(value, "__name__", None)
    return _value(f"{PYTHON}{f'function {name}' if name else f'object {type(value).__name__}'}>")
