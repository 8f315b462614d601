"""Takes a schema's keys and choices in any letter case, and with spaces around them."""

from collections.abc import Iterable, Mapping
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from ..processors.errors import InputError


def respell(annotation: Any, content: Any, where: str) -> Any:
    """Return the content as the annotation spells it. What it does not know stays as it is.

    >>> respell(dict[str, tuple[Literal["cpu", "cuda"], ...]], {"A": [" CPU", "Tpu"]}, "")
    {'A': ['cpu', 'Tpu']}
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in {Union, UnionType, Annotated}:
        for option in arguments[:1] if origin is Annotated else arguments:
            content = respell(option, content, where)
    elif origin is Literal:
        content = _choice(content, arguments)
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        content = _choice(content, (each.value for each in annotation))
    elif isinstance(content, dict) and is_model(annotation):
        fields = {name: field.annotation for name, field in annotation.model_fields.items()}
        renamed = _renamed(content, [_choice(key, fields) for key in content], where)
        content = {key: respell(fields.get(key), value, where) for key, value in renamed.items()}
    elif isinstance(content, dict) and origin in {dict, Mapping}:
        renamed = _renamed(content, [respell(arguments[0], key, where) for key in content], where)
        content = {key: respell(arguments[1], value, where) for key, value in renamed.items()}
    elif isinstance(content, list) and len(set(arguments) - {...}) == 1:
        content = [respell(arguments[0], item, where) for item in content]
    return content


def is_model(annotation: Any) -> bool:
    """Return whether an annotation is a pydantic model."""
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _choice(text: Any, choices: Iterable[Any]) -> Any:
    if not isinstance(text, str):
        return text
    alike = [each for each in choices if str(each).lower() == text.strip().lower()]
    return alike[0] if len(alike) == 1 else text


def _renamed(content: dict[Any, Any], keys: list[Any], where: str) -> dict[Any, Any]:
    if len(renamed := dict(zip(keys, content.values(), strict=True))) < len(content):
        twice = max(keys, key=keys.count)
        raise InputError(f"{where}: the key {twice!r} stands twice, in different spellings.")
    return renamed
