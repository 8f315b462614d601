"""``rarefind svfit``: di-tau masses for the rows of a CSV file or the events of a NanoAOD file."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd

from ..processors import nanoaod
from ..processors.errors import InputError
from ..processors.files import inspect, read_chunk
from ..processors.jagged import Vector
from ..processors.layout import Layout, NanoAODChoices
from ..processors.records import RAW, WITH_NAN, branch_part, to_records
from ..processors.svfit import FIELDS, Decay, svfit
from ..processors.trees import blaming
from .config_sections import read_layout
from .csv_table import TextTable
from .file_lists import split_tree
from .run_folder import single_output

_TYPES = {"had": Decay.HADRONS, "e": Decay.ELECTRON, "mu": Decay.MUON}
_RESULTS = ("mass", "mass_err", "mass_median", "valid")
_ROOT_NAME = re.compile(r"\.root(\.\d+)?(\?.*)?$", re.IGNORECASE)
_ROOT_START = b"root\0"
_ENTRIES_AT_ONCE = 500_000
_LEG_FIELDS = {"dm": "dm", "pt": "pt", "eta": "eta", "phi": "phi", "m": "mass"}
_ANY_TAU = Layout(
    nanoaod=NanoAODChoices(tau_vs_jet="none", tau_vs_electron="none", tau_vs_muon="none")
)


def write_masses(
    source: str, out: Path, kappa: float, config: Path | None = None
) -> tuple[int, int]:
    """Write the input's columns with the masses; return the number of rows and of valid ones."""
    path, tree = (source, None) if os.path.lexists(source) else split_tree(source)
    if out.suffix.lower() != ".csv" or out.resolve() == Path(path).expanduser().resolve():
        raise InputError(f"--out {out}: the name must end in .csv, and not be that of the input.")
    layout = read_layout(config, _ANY_TAU)
    tables = _from_nanoaod(path, tree, layout) if _is_root(path) else _from_csv(Path(path))
    rows = valid = 0
    with single_output(out, "svfit") as temporary, blaming(path):
        for index, (table, pairs) in enumerate(tables):
            fitted = svfit(pairs, kappa)
            results = {name: ak.to_numpy(fitted[name]) for name in _RESULTS}
            results["valid"] = results["valid"].astype(int)
            table.assign(**results).to_csv(temporary, mode="a", header=not index, index=False)
            rows, valid = rows + len(table), valid + int(results["valid"].sum())
    return rows, valid


def _is_root(path: str) -> bool:
    """Go by the name, or else by the first bytes, since grid files may have any name."""
    if _ROOT_NAME.search(path):
        return True
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(len(_ROOT_START)) == _ROOT_START
    return False


def _from_nanoaod(
    path: str, tree: str | None, layout: Layout
) -> Iterator[tuple[pd.DataFrame, dict[str, Vector]]]:
    branches = map(branch_part, (*nanoaod.IDENTITY, nanoaod.DECAY_MODE))
    parts = ("taus", "met", "metcov", WITH_NAN, *branches)  # A pair with a NaN is not valid.
    for chunk in inspect(path, parts, tree, layout).chunks(_ENTRIES_AT_ONCE):
        found = _tau_pairs(to_records(read_chunk(chunk)))
        pairs = {name: ak.to_numpy(column) for name, column in found.items()}
        yield pd.DataFrame(pairs).assign(type1="had", type2="had"), pairs


def _tau_pairs(records: ak.Array) -> dict[str, ak.Array]:
    """Return the identity and SVfit's inputs for the two hardest taus of events that have two."""
    taus = ak.with_field(records["taus"], records[RAW, nanoaod.DECAY_MODE], "dm")
    taus = taus[taus["tag"] > 0]
    records, taus = records[ak.num(taus) >= 2], taus[ak.num(taus) >= 2]
    taus = taus[ak.argsort(taus["pt"], ascending=False)]
    pairs = {name: records[RAW, name] for name in nanoaod.IDENTITY}
    for leg in (1, 2):
        pairs[f"type{leg}"] = ak.Array(np.full(len(taus), Decay.HADRONS))
        pairs |= {f"{name}{leg}": taus[field][:, leg - 1] for name, field in _LEG_FIELDS.items()}
    pt, phi = records["met", "pt"], records["met", "phi"]
    # A placeholder would not show in the components.
    pt = ak.where((pt >= 0) & (abs(phi) <= 2 * np.pi), pt, np.nan)
    covariance = {f"cov_{axes}": records["metcov", axes] for axes in ("xx", "xy", "yy")}
    return pairs | {"met_x": pt * np.cos(phi), "met_y": pt * np.sin(phi)} | covariance


def _from_csv(path: Path) -> Iterator[tuple[pd.DataFrame, dict[str, Vector]]]:
    """Keep every cell as text, so that the output repeats the input's columns exactly."""
    table = TextTable.read(path, FIELDS)
    if clash := [name for name in _RESULTS if name in table.names]:
        raise InputError(f"The column {clash[0]!r} would stand twice in the output. Rename it.")
    yield (
        table.cells,
        {name: table.numbers(name, _TYPES if name.startswith("type") else None) for name in FIELDS},
    )
