"""Reads a user's files, and says in one paragraph what is wrong with them."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from ..processors.errors import InputError, suggest
from .spelling import is_model, respell

Schema = TypeVar("Schema", bound=BaseModel)

MAX_MEGABYTES = 500
"""Of a JSON or CSV file, which takes about ten times its size once it is parsed."""


def read_user_file(path: Path, megabytes: int = MAX_MEGABYTES) -> bytes:
    """Return the bytes of a file that the user named, unpacked if the name ends in ``.gz``."""
    limit = megabytes * 10**6
    try:
        if path.stat().st_size <= limit:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                if len(content := file.read(limit + 1)) <= limit:
                    return content
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({reason}).") from None
    raise InputError(f"{path}: the file is larger than the limit of {megabytes} MB for its kind.")


def read_json(path: Path) -> Any:
    """Return the content of a JSON file; a key that stands twice is an error."""
    content = read_user_file(path)
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not JSON in UTF-8: {error}.") from None
    except (ValueError, RecursionError) as error:
        hint = " Write paths with / in place of \\." if "escape" in str(error) else ""
        raise InputError(f"{path}: this is not valid JSON: {error}.{hint}") from None


def validate(
    schema: type[Schema], content: object, where: str, folder: Path | None = None
) -> Schema:
    """Return the validated content, whose paths start at ``folder``, or name each wrong key."""
    try:
        return schema.model_validate(respell(schema, content, where), context=folder)
    except ValidationError as error:
        problems = " ".join(describe(schema, dict(each)) for each in error.errors()[:5])
        raise InputError(f"{where}: {problems}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key} stands twice")
    return content


def describe(schema: type[BaseModel], problem: dict[str, Any], hidden: Container[str] = ()) -> str:
    """Return a sentence on one of the errors of a ``ValidationError``, naming no ``hidden`` key."""
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        *section, name = problem["loc"]
        valid = [known for known in _keys(schema, section) if known not in hidden]
        return f"Unknown key {key!r}. {suggest(name, valid)}"
    if problem["type"] == "missing":
        return f"The key {key!r} is missing."
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    reason = "Expected keys with values" if problem["type"] == "model_type" else problem["msg"]
    return f"{key} = {problem['input']!r:.80}: {reason}.".removeprefix(" = ")


def _keys(schema: type[BaseModel], section: Sequence[str | int]) -> list[str]:
    """Return the keys of a section; steps into a list or a dictionary leave the schema as it is."""
    models = [schema]
    for name in map(str, section):
        fields = [each.model_fields[name] for each in models if name in each.model_fields]
        models = list(_models_in(field.annotation for field in fields)) or models
    return [key for each in models for key in each.model_fields]


def _models_in(annotations: Iterable[Any]) -> Iterator[type[BaseModel]]:
    for each in annotations:
        yield from [each] if is_model(each) else _models_in(get_args(each))
