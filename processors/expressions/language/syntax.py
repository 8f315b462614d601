"""Parses an expression as users type it, and marks places in it."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from ..formula import Formula, Place, PlacedError

MOST_CHARACTERS = 10_000
MOST_DEPTH = 100
_SHOWN = 45
"""How much of a long expression an error shows on either side of the mistake."""
_RESPELT = {
    "&&": " and ",
    "||": " or ",
    "−": "-",
    "–": "-",
    "≥": ">=",
    "≤": "<=",
    "≠": "!=",
    "×": "*",
    "·": "*",
    "π": "pi",
    "²": "**2",
}
_STRING = r"""'[^'\n]*'|"[^"\n]*\""""
_PIECES = re.compile(
    rf"(?P<string>{_STRING})|(?P<blank>(?:\s|\\\n|#[^\n]*)+)|\s*(?:&&|\|\|)\s*|[−–≥≤≠×·²]|\bπ\b"
)
_MENDS = {
    r"!(?!=)": "Write 'not x' or '~x' in place of '!x'.",
    r"=[<>]": "Write '>=' or '<=', with the equals sign last.",
    r"\?": "Write 'a if test else b' or where(test, a, b) in place of 'test ? a : b'.",
    r"::": "Write the function's own name, as in abs(x).",
    r"[“”‘’]": "Write plain quotation marks.",
    r"(?<=\d) ?[MGT]eV\b": "Leave the unit out. Momenta are in GeV.",
    r"(?<![=!<>])=(?!=)": "Write '==' to compare.",
}


class Parsed:
    """An expression's text on one line, and its tree."""

    def __init__(self, source: str, place: Place) -> None:
        self.place = place
        if len(source) > MOST_CHARACTERS:
            raise PlacedError(
                f"The expression has more than {MOST_CHARACTERS:,} characters. Give its parts "
                "names under [define].",
                place,
            )
        self.text = _PIECES.sub(_respelt, source).strip()
        if not self.text:
            raise PlacedError("The expression is empty.", place)
        self.tree = self._parse()

    def _parse(self) -> ast.expr:
        too_deep = (
            f"The expression is nested more than {MOST_DEPTH} levels deep. Give its parts names "
            "under [define]."
        )
        try:
            tree = ast.parse(self.text, mode="eval").body
        except SyntaxError as error:
            if "too many nested" in error.msg:
                raise PlacedError(too_deep, self.place) from None
            raise self._syntax_error(error) from None
        except (RecursionError, MemoryError):
            raise PlacedError(too_deep, self.place) from None
        except ValueError:
            raise PlacedError(
                "The expression holds a character that is no text.", self.place
            ) from None
        level: list[ast.AST] = [tree]
        for _ in range(MOST_DEPTH + 1):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise PlacedError(too_deep, self.place)
        return tree

    def _syntax_error(self, error: SyntaxError) -> PlacedError:
        # Neither strings nor the names of a function's arguments can be to blame.
        bare = re.sub(rf"{_STRING}|(?<=[(,]) ?\w+ ?=(?!=)", lambda m: " " * len(m[0]), self.text)
        for pattern, mend in _MENDS.items():
            if match := re.search(pattern, bare):
                return self._marked(mend, *match.span())
        start = min(error.offset - 1, len(self.text)) if error.offset else len(self.text)
        return self._marked(f"This is no valid expression: {error.msg.rstrip('.')}.", start, start)

    def span(self, node: ast.expr) -> tuple[int, int]:
        """Return where a node starts and ends, in characters. Python counts bytes."""
        encoded = self.text.encode()
        return len(encoded[: node.col_offset].decode()), len(
            encoded[: node.end_col_offset].decode()
        )

    def source(self, node: ast.expr) -> str:
        """Return a node's text."""
        return self.text[slice(*self.span(node))]

    def error(self, message: str, node: ast.expr, *, is_field: bool = False) -> PlacedError:
        """Return an error that shows the expression with the node, or its field alone, marked."""
        start, stop = self.span(node)
        if is_field and isinstance(node, ast.Attribute):
            start = stop - len(node.attr)
        return self._marked(message, start, stop)

    def _marked(self, message: str, start: int, stop: int) -> PlacedError:
        stop = min(stop, start + 2 * _SHOWN)
        before = self.text[:start] if start <= _SHOWN else "…" + self.text[start - _SHOWN : start]
        after = self.text[start : stop + _SHOWN] + "…" * (len(self.text) > stop + _SHOWN)
        marks = " " * len(before) + "^" * max(stop - start, 1)
        return PlacedError(f"{message}\n    {before}{after}\n    {marks}", self.place)

    def names(self) -> Iterator[ast.Name]:
        """Yield the names that it uses, without those of functions."""
        nodes = list(ast.walk(self.tree))
        functions = {node.func for node in nodes if isinstance(node, ast.Call)}
        return (node for node in nodes if isinstance(node, ast.Name) and node not in functions)


def _respelt(match: re.Match[str]) -> str:
    if match["string"]:
        return match[0]
    if match["blank"]:
        return "" if match.string.startswith(("&&", "||"), match.end()) else " "
    return _RESPELT[match[0].strip()]


parse = lru_cache(maxsize=4096)(Parsed)
"""Each expression is compiled for every variation and kind of file, but parsed only once."""


def syntax_tree(formula: Formula) -> ast.expr | None:
    """Return an expression's tree, which must not be changed, or None for a Python function."""
    return parse(formula.source, formula.place).tree if isinstance(formula.source, str) else None
