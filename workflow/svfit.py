"""``rarefind svfit``: di-tau masses for the rows of a CSV file or the events of a NanoAOD file."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd

from ..processors import nanoaod
from ..processors.errors import InputError
from ..processors.files import blaming, open_tree
from ..processors.jagged import Vector
from ..processors.svfit import FIELDS, Decay, svfit
from ..processors.tasks import atomically
from .validation import read_user_file

_TYPES = {"had": Decay.HADRONS, "e": Decay.ELECTRON, "mu": Decay.MUON}
_RESULTS = ("mass", "mass_err", "mass_median", "valid")
_ENTRIES_AT_ONCE = 500_000


def write_masses(source: str, out: Path, kappa: float) -> tuple[int, int]:
    """Write the input's columns with the masses; return the number of rows and of valid ones."""
    if out.suffix.lower() != ".csv" or out.resolve() == Path(source).resolve():
        raise InputError(f"--out {out}: the name must end in .csv, and not be that of the input.")
    tables = _from_nanoaod(source) if source.lower().endswith(".root") else _from_csv(Path(source))
    rows = valid = 0
    with atomically(out) as temporary, blaming(source):
        for index, (table, pairs) in enumerate(tables):
            fitted = svfit(pairs, kappa)
            results = {name: ak.to_numpy(fitted[name]) for name in _RESULTS}
            results["valid"] = results["valid"].astype(int)
            table.assign(**results).to_csv(temporary, mode="a", header=not index, index=False)
            rows, valid = rows + len(table), valid + int(results["valid"].sum())
    return rows, valid


def _from_nanoaod(path: str) -> Iterator[tuple[pd.DataFrame, dict[str, Vector]]]:
    tree = open_tree(path, [nanoaod.TREE])
    names = nanoaod.tau_pair_branches(set(tree.keys()))
    for start in range(0, max(tree.num_entries, 1), _ENTRIES_AT_ONCE):
        events = tree.arrays(names, entry_start=start, entry_stop=start + _ENTRIES_AT_ONCE)
        found = nanoaod.tau_pairs({name: events[name] for name in names})
        pairs = {name: ak.to_numpy(column) for name, column in found.items()}
        yield pd.DataFrame(pairs).assign(type1="had", type2="had"), pairs


def _from_csv(path: Path) -> Iterator[tuple[pd.DataFrame, dict[str, Vector]]]:
    """Keep every cell as text, so that the output repeats the input's columns exactly."""
    try:
        text = read_user_file(path).decode("utf-8-sig")
        separator = csv.Sniffer().sniff(text.lstrip().partition("\n")[0], ",;\t").delimiter
        cells = pd.read_csv(
            io.StringIO(text), sep=separator, header=None, dtype=str, na_filter=False
        )
    except (csv.Error, UnicodeDecodeError, pd.errors.ParserError) as error:
        raise InputError(
            f"This is not a UTF-8 table whose first line names its columns ({str(error).strip()})."
        ) from None
    table = cells[1:].set_axis(cells.iloc[0].tolist(), axis=1)
    table = table[(table != "").any(axis=1)]
    names = [name.strip().lower() for name in table.columns]
    if clash := [name for name in (*FIELDS, *_RESULTS) if names.count(name) > (name in FIELDS)]:
        raise InputError(f"The column {clash[0]!r} would stand twice in the output. Rename it.")
    yield (
        table,
        {
            name: _numbers(table.iloc[:, names.index(name)], name, separator)
            for name in FIELDS
            if name in names
        },
    )


def _numbers(column: "pd.Series[str]", name: str, separator: str) -> Vector:
    """Read a column; an empty cell or NaN makes its row invalid, and other text is an error."""
    text = column.str.strip().str.lower()
    if name.startswith("type"):
        numbers, wanted = text.map(_TYPES), "had, e or mu"
    else:
        decimal = text.str.replace(",", ".") if separator == ";" else text
        numbers, wanted = pd.to_numeric(decimal, errors="coerce"), "a number"
    for row, cell in column[numbers.isna() & ~text.isin(["", "nan"])].items():
        raise InputError(f"Row {row} has {name} = {cell!r}, which must be {wanted}.")
    return np.asarray(numbers, float)
