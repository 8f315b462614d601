"""Reads a declaration, and says on which line of its file a mistake stands."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ....processors.errors import InputError
from ....processors.expressions.formula import Place, PlacedError
from ...settings import read_toml, read_toml_text
from ...spelling import respell
from ..declaration import Declaration
from ..declaration.misplaced import refuse_misplaced
from .key_lines import key_lines
from .problems import placed_problems
from .writing import PYTHON, stated_content

Declared = str | os.PathLike[str] | Mapping[str, Any] | Declaration
"""A search as a user gives it: a file, a dictionary with the same content, or the typed model."""
_MOST_SHOWN = 5
_RIVALS = {"bins": "edges", "edges": "bins"}
"""An overlay that sets one of these takes the other away."""


def file_of(search: Declared) -> Path | None:
    """Return the file of a search, if it has one."""
    if isinstance(search, Mapping | Declaration):
        return None
    if not isinstance(search, str | os.PathLike):
        raise InputError(f"A search is a file, a dictionary or a Declaration, not {search!r:.80}.")
    return Path(search).expanduser()


def read_declaration(
    search: Declared, overlay: Path | None = None, *, python: bool = False
) -> Declaration:
    """Return the checked declaration, with the changes of an ``overlay`` file.

    A run's settings.toml has only the names of the run's Python functions. They are an error,
    unless ``python`` asks to keep them as text.
    """
    file = file_of(search)
    if isinstance(search, Declaration):
        declaration = search
    else:
        content = search if isinstance(search, Mapping) else read_toml(file)
        declaration = _validated(content, Sources(file), python=python)
    if overlay is not None:
        changes = respell(Declaration, read_toml(overlay), str(overlay))
        content = _merged(stated_content(declaration), changes)
        declaration = _validated(content, Sources(file, overlay), python=python)
    if not python:  # The mark of a function does not show which names it used.
        with Sources(file, overlay).placing_errors():
            refuse_misplaced(declaration)
    return declaration


class Sources:
    """The files of a declaration, as they are now. A later one overrides an earlier one."""

    def __init__(self, *files: Path | None) -> None:
        self.texts = {file: read_toml_text(file) for file in files if file}

    def explain(self, error: PlacedError) -> str:
        """Return the message, with the file and the line that come nearest to its place."""
        where, depth = next(map(str, self.texts), None), 0
        for file, text in self.texts.items():
            place, line = _nearest(key_lines(text), error.place)
            if place and len(place) >= depth:
                where, depth = f"{file}, line {line}", len(place)
        return f"{where}: {error}" if where else str(error)

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Add the file and the line to an error that the block raises about a setting."""
        try:
            yield
        except PlacedError as error:
            raise InputError(self.explain(error)) from None


def _nearest(lines: Mapping[Place, int], place: Place) -> tuple[Place, int]:
    """Return the longest start of a place that the file has. Keys may be in another case there."""
    loosely = {_folded(key): line for key, line in lines.items()}
    for length in range(len(place), 0, -1):
        if line := lines.get(place[:length]) or loosely.get(_folded(place[:length])):
            return place[:length], line
    return (), 0


def _folded(place: Place) -> tuple[str, ...]:
    return tuple(str(step).strip().lower() for step in place)


def _validated(content: Mapping[str, Any], sources: Sources, *, python: bool) -> Declaration:
    last = next(reversed(sources.texts), None)
    content = respell(Declaration, dict(content), str(last or "The declaration"))
    mistakes = [] if python else list(_python_stand_ins(content, ()))
    if not mistakes:
        try:
            return Declaration.model_validate(content, context=last and last.parent)
        except ValidationError as error:
            mistakes = placed_problems(error, content)
    raise InputError("\n".join(map(sources.explain, mistakes[:_MOST_SHOWN])))


def _python_stand_ins(value: object, place: Place) -> Iterator[PlacedError]:
    if isinstance(value, str) and value.startswith(PYTHON):
        yield PlacedError(
            f"The run had a {value[1:-1]} here, which a file cannot hold. Run the Python program "
            "again, or write an expression in its place.",
            place,
        )
    elif isinstance(value, Mapping | list):
        for step, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _python_stand_ins(item, (*place, step))


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge tables key by key, in the order of the base. Anything else is replaced whole."""
    is_binned = "value" in base
    merged = {
        key: item for key, item in base.items() if not (is_binned and _RIVALS.get(key) in changes)
    }
    for key, change in changes.items():
        are_tables = isinstance(change, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], change) if are_tables else change
    return merged
