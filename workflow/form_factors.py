"""A user's table of the form factors of D+ -> gamma e+ nu."""

from pathlib import Path

import numpy as np
from pydantic import ValidationError

from ..processors.errors import InputError
from ..processors.trees import blaming
from ..simulation.bes3.form_factors import FormFactors
from .csv_table import TextTable

_COLUMNS = ("energy", "f_v", "f_a")


def read_form_factors(path: Path) -> FormFactors:
    """Read a CSV file with the columns ``energy`` in GeV, ``f_v`` and ``f_a``."""
    with blaming(str(path)):
        text = TextTable.read(path, _COLUMNS)
        table = np.column_stack([text.numbers(name) for name in _COLUMNS])
        for line in text.cells.index[~np.isfinite(table).all(axis=1)]:
            raise InputError(f"Line {line} has a cell that is not a finite number.")
        try:
            return FormFactors(label=f"table: {path.name}", table=table.tolist())
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"{reason}.") from None
