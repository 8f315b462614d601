"""Finds the line of each key of a TOML file, since tomllib gives no positions."""

import re
import tomllib
from collections.abc import Iterator

from ....processors.expressions.formula import Place

_TOKEN = re.compile(
    r"""
      \#[^\n]*
    | \"{3} (?: \\. | [^\\] )*? \"{3,5}
    | '{3} .*? '{3,5}
    | " (?: \\. | [^"\\] )* "
    | ' [^']* '
    | [\[\]{}=,.\n]
    | [^\s\[\]{}=,.\#"']+
    """,
    re.VERBOSE | re.DOTALL,
)


def key_lines(text: str) -> dict[Place, int]:
    """Return the line on which each table, key and item of valid TOML starts, from 1.

    >>> key_lines('[cuts]\\n"a.b" = [\\n  {c.d = 1}]')[("cuts", "a.b", 0, "c", "d")]
    3
    """  # noqa: D301
    return _Walk(text).lines


class _Walk:
    """Goes through the tokens once. It trusts that tomllib has accepted them."""

    def __init__(self, text: str) -> None:
        self.lines: dict[Place, int] = {}
        self._lengths: dict[Place, int] = {}
        """The number of tables so far in each array of tables."""
        self._tokens = _tokens(text)
        self._token, self._line = next(self._tokens)
        table: Place = ()
        while self._skip("\n"):
            if self._token == "[":
                table = self._header()
            else:
                self._pair(table)

    def _take(self) -> str:
        token = self._token
        self._token, self._line = next(self._tokens, ("", self._line))
        return token

    def _skip(self, *tokens: str) -> str:
        while self._token in tokens:
            self._take()
        return self._token

    def _key(self, place: Place) -> Place:
        while True:
            [name] = tomllib.loads(f"{self._token} = 0")
            place = (*place, name)
            self.lines.setdefault(place, self._line)
            self._take()
            if self._token != ".":
                return place
            self._take()
            if place in self._lengths:
                place = (*place, self._lengths[place] - 1)

    def _header(self) -> Place:
        line = self._line
        self._take()
        is_array = self._token == "["
        self._skip("[")
        place = self._key(())
        self._skip("]")
        if is_array:
            self._lengths[place] = self._lengths.get(place, 0) + 1
            place = (*place, self._lengths[place] - 1)
        self.lines[place] = line
        return place

    def _pair(self, table: Place) -> None:
        place = self._key(table)
        self._take()
        self._value(place)

    def _value(self, place: Place) -> None:
        opening = self._take()
        if opening not in {"[", "{"}:
            while self._token not in {"", "\n", ",", "]", "}"}:  # A number may have several parts.
                self._take()
            return
        index = 0
        while self._skip("\n", ",") not in {"]", "}"}:
            if opening == "{":
                self._pair(place)
            else:
                self.lines[*place, index] = self._line
                self._value((*place, index))
                index += 1
        self._take()


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _TOKEN.findall(text + "\n"):
        if not token.startswith("#"):
            yield token, line
        line += token.count("\n")
