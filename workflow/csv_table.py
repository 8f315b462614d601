"""Tables of numbers in CSV files, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..processors.errors import InputError
from ..processors.jagged import Vector
from .validation import read_user_file


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are still the file's text."""

    cells: pd.DataFrame
    separator: str

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file with commas, tabs or semicolons, whose first line names the columns."""
        try:
            text = read_user_file(path).decode("utf-8-sig")
            separator = csv.Sniffer().sniff(text.lstrip().partition("\n")[0], ",;\t").delimiter
            cells = pd.read_csv(
                io.StringIO(text), sep=separator, header=None, dtype=str, na_filter=False
            )
        except (csv.Error, UnicodeDecodeError, pd.errors.ParserError) as error:
            reason = str(error).strip()
            raise InputError(
                f"This is not a UTF-8 table whose first line names its columns ({reason})."
            ) from None
        table = cells[1:].set_axis(cells.iloc[0].tolist(), axis=1)
        return cls(table[(table != "").any(axis=1)], separator)

    @property
    def names(self) -> list[str]:
        """The columns' names, in lower case."""
        return [name.strip().lower() for name in self.cells.columns]

    def numbers(self, name: str, words: Mapping[str, int] | None = None) -> Vector:
        """Return a column of numbers, or of these words. An empty cell is NaN."""
        column = self.cells.iloc[:, self.names.index(name)]
        text = column.str.strip().str.lower()
        if words:
            *others, last = words
            numbers, wanted = text.map(words), f"{', '.join(others)} or {last}"
        else:
            decimal = text.str.replace(",", ".") if self.separator == ";" else text
            numbers, wanted = pd.to_numeric(decimal, errors="coerce"), "a number"
        for row, cell in column[numbers.isna() & ~text.isin(["", "nan"])].items():
            raise InputError(f"Row {row} has {name} = {cell!r}, which must be {wanted}.")
        return np.asarray(numbers, float)
