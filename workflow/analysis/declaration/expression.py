"""The types of the settings that hold expressions and names."""

import uuid
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, PlainSerializer

Value = TypeVar("Value")


def _as_text(value: object) -> object:
    """Take a number or a truth value for the expression that spells it."""
    return repr(value) if isinstance(value, int | float) else value


def _as_key(expression: object) -> str:
    """Nothing shows all that a Python function depends on, so its stages never count as done."""
    return expression if isinstance(expression, str) else f"function {uuid.uuid4()}"


Expression = Annotated[
    str | Callable[..., Any], BeforeValidator(_as_text), PlainSerializer(_as_key, when_used="json")
]
ByEra = Value | dict[str, Value]
"""One value for all datasets, or a table with one for each era."""
