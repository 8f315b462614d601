"""Tables of numbers in CSV files, as people and spreadsheets save them."""

import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..processors.errors import InputError
from ..processors.jagged import Vector
from .validation import read_user_file

_SEPARATORS = ",;\t|"
_TITLE_LINES = 100
_GROUPED = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
"""A number whose mark may be a decimal one, or that of the thousands."""
_NO_WORD = r"-(1|9+)([.,]0*)?"
_DOUBT = "may mark decimals or thousands. Use decimal points alone, and no mark for thousands"


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are still the file's text. Its index is the line in the file."""

    cells: pd.DataFrame
    separator: str
    wanted: Collection[str]

    @classmethod
    def read(cls, path: Path, wanted: Collection[str]) -> Self:
        """Read the table below the line that names most of the wanted columns, each once."""
        try:
            lines = io.StringIO(read_user_file(path).decode("utf-8-sig"), newline=None)
            above, separator = _find_header(list(islice(lines, _TITLE_LINES)), wanted)
            lines.seek(0)
            cells = pd.read_csv(
                io.StringIO("".join(islice(lines, above, None))),
                sep=separator,
                header=None,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except UnicodeDecodeError as error:
            raise InputError(f"This is not UTF-8 text ({error}). Save it as CSV UTF-8.") from None
        except pd.errors.ParserError as error:
            raise InputError(
                f"The rows do not fit the header, which counts as line 1 ({str(error).strip()}). "
                f"A cell that holds {separator!r} needs quotes around it."
            ) from None
        cells.index += above + 1
        filled = cells.apply(lambda column: column.str.strip() != "")
        cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
        table = cls(cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis=1), separator, wanted)
        if missing := [name for name in wanted if name not in table.names]:
            raise InputError(
                f"The header in line {above + 1} needs the columns {', '.join(missing)}."
            )
        if twice := [name for name in wanted if table.names.count(name) > 1]:
            raise InputError(f"The column {twice[0]!r} stands twice. Rename one.")
        return table

    @property
    def names(self) -> list[str]:
        """The columns' names, in lower case."""
        return [name.strip().lower() for name in self.cells.columns]

    def numbers(self, name: str, words: Mapping[str, int] | None = None) -> Vector:
        """Return a column of numbers, or of these words. An empty cell is NaN.

        So is a placeholder such as -999 among words.
        """
        text = self._text(name).str.lower()
        if words:
            *others, last = words
            text = text.mask(text.str.fullmatch(_NO_WORD), "")
            numbers, wanted = text.map(words), f"{', '.join(others)} or {last}"
        else:
            for mark in self._doubtful_marks:
                doubtful = text.str.fullmatch(_GROUPED) & text.str.contains(mark, regex=False)
                self._refuse(name, doubtful, f"where {mark!r} {_DOUBT}")
            numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
            wanted = "a number"
        self._refuse(name, numbers.isna() & ~text.isin(["", "nan"]), f"which must be {wanted}")
        return np.asarray(numbers, float)

    @cached_property
    def _doubtful_marks(self) -> str:
        """The marks of which the table does not show that they are decimal ones."""
        text = pd.concat([self._text(name) for name in self.wanted])
        commas = text[text.str.contains(",", regex=False)]
        if commas.empty:
            return ""
        if text.str.contains(".", regex=False).any():
            return ".,"
        return "," if self.separator != ";" and commas.str.fullmatch(_GROUPED).all() else ""

    def _text(self, name: str) -> pd.Series:
        return self.cells.iloc[:, self.names.index(name)].str.strip()

    def _refuse(self, name: str, wrong: pd.Series, reason: str) -> None:
        for line, cell in self._text(name)[wrong].items():
            raise InputError(f"Line {line} has {name} = {cell!r}, {reason}.")


def _find_header(lines: list[str], wanted: Collection[str]) -> tuple[int, str]:
    """Return the number of lines above the header, and its separator."""

    def named(place: tuple[int, str]) -> int:
        cells = lines[place[0]].lower().split(place[1])
        return len({each.replace('"', "").strip() for each in cells} & set(wanted))

    places = [(above, separator) for above in range(len(lines)) for separator in _SEPARATORS]
    if not any(map(named, places)):
        raise InputError(
            f"A line above the numbers must name the columns {','.join(wanted)}, "
            "with commas, semicolons or tabs between them."
        )
    return max(places, key=named)
