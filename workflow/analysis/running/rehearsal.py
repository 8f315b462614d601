"""Finds the mistakes of a search before its samples take minutes or hours to simulate."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np

from ....processors import skim
from ....processors.records import LHC_PARTS, column_names
from ....simulation.recipes import Collider
from ... import executors
from ...datasets import Dataset
from ...stages import StageStore
from ..declaration import Declaration
from ..stages import STAGES
from ..stages.views import Views

_NOT_SIMULATED = ("alljets", "metcov")
_WHOLE_NUMBERS = ("btag", "tag", "size", "charge", "pdg")


def rehearse(declaration: Declaration, datasets: Sequence[Dataset], collider: Collider) -> None:
    """Run the stage ``check``, with a skim of no events for each dataset that has no files yet."""
    execution = executors.Execution("iterative")  # Workers elsewhere would not see that skim.
    with tempfile.TemporaryDirectory() as name, executors.on_demand(execution) as pool:
        stand_in = Path(name, "simulated-samples.root")
        stand_in.write_bytes(_empty_skim(collider))
        files = ((str(stand_in), None),)
        datasets = [replace(dataset, files=dataset.files or files) for dataset in datasets]
        versions = {dataset.name: [""] for dataset in datasets}
        StageStore(Path(name), Views.of(declaration), datasets, versions).ensure(STAGES[0], pool)


def _empty_skim(collider: Collider) -> bytes:
    columns = {}
    for name in column_names(part for part in LHC_PARTS if part not in _NOT_SIMULATED):
        collection, _, field = name.partition("_")
        values = np.zeros(0, np.int32 if field in _WHOLE_NUMBERS else np.float32)
        is_list = field and collection not in {"met", "genmet"}
        columns[name] = ak.unflatten(values, np.zeros(0, int)) if is_list else ak.Array(values)
    columns["identity"] = ak.Array(np.zeros(0, np.uint64))
    origin = {"format": "Delphes", "batch": {"collider": collider.model_dump(mode="json")}}
    return skim.to_bytes(columns, skim.uncut_header(columns, origin))
