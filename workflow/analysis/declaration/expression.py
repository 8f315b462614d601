"""The types of the settings that hold expressions and names."""

import keyword
import re
import unicodedata
import uuid
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BeforeValidator, PlainSerializer

from ....processors.expressions.formula import PlacedError

Value = TypeVar("Value")


def _as_text(value: object) -> object:
    """Take a number or a truth value for the expression that spells it."""
    return repr(value) if isinstance(value, int | float) else value


def _as_key(expression: object) -> object:
    """Nothing shows all that a Python function depends on, so its stages never count as done."""
    if isinstance(expression, dict):  # pydantic offers a table by era to its first alternative.
        return {era: _as_key(item) for era, item in expression.items()}
    return f"function {uuid.uuid4()}" if callable(expression) else expression


Expression = Annotated[
    str | Callable[..., Any], BeforeValidator(_as_text), PlainSerializer(_as_key, when_used="json")
]
ByEra: TypeAlias = Value | dict[str, Value]
"""One value for all datasets, or a table with one for each era."""


def check_name(name: str) -> None:
    """Raise for a name that no expression could use."""
    if name == "events" or keyword.iskeyword(name):
        raise PlacedError(f"{name!r} has a fixed meaning in expressions. Rename it.", (name,))
    spelling = unicodedata.normalize("NFKC", name)  # As Python's parser reads names.
    if not name.isidentifier() or spelling != name:
        usable = re.sub(r"\W+", "_", spelling).strip("_")
        example = usable if usable.isidentifier() else f"x_{usable}"
        raise PlacedError(
            "Expressions must be able to use this name, so it may have only letters, digits and _, "
            f"and no digit at its start. Rename it, as to {example!r}.",
            (name,),
        )
