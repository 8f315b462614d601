"""``rarefind svfit``: di-tau masses for the rows of a CSV file or the events of a NanoAOD file."""

from collections.abc import Iterator
from pathlib import Path

import awkward as ak
import pandas as pd

from ..processors import nanoaod
from ..processors.errors import InputError
from ..processors.files import blaming, open_tree
from ..processors.jagged import Vector
from ..processors.svfit import FIELDS, Decay, svfit
from ..processors.tasks import atomically
from .csv_table import TextTable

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
    table = TextTable.read(path, FIELDS)
    if clash := [name for name in _RESULTS if name in table.names]:
        raise InputError(f"The column {clash[0]!r} would stand twice in the output. Rename it.")
    yield (
        table.cells,
        {
            name: table.numbers(name, _TYPES if name.startswith("type") else None)
            for name in FIELDS
        },
    )
