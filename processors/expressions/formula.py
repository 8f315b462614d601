"""An expression as the user wrote it, and the error that points into it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from ..errors import InputError

Place = tuple[str | int, ...]
"""The keys that lead to a setting, as in ``("cuts", "two muons")``."""


@dataclass(frozen=True)
class Formula:
    """An expression's text, or a function of awkward arrays that stands for it."""

    source: str | Callable[..., Any]
    place: Place = ()


class PlacedError(InputError):
    """A mistake in the setting at ``place``, to which the command adds the file and the line."""

    def __init__(self, message: str, place: Place = ()) -> None:
        super().__init__(message, place)  # All arguments, so that it survives pickling.
        self.message, self.place = message, place

    def about(self, path: str) -> Self:
        """Return the error with the name of the event file, and at the same place."""
        is_named = path in self.message
        return type(self)(self.message if is_named else f"{self.message}\nIn {path}", self.place)

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.place))}: {self.message}" if self.place else self.message
