"""What the stage ``fill`` leaves for the later ones."""

from collections.abc import Mapping
from typing import Any

from ....processors.tasks import write_atomically
from ...stages import Run
from ...totals import Totals
from ..filled import Filled, FilledDataset
from . import FILL


def write_filled(stage: Run[Any], datasets: Mapping[str, FilledDataset]) -> None:
    """Store each dataset's histograms and totals."""
    for place, dataset in enumerate(datasets.values()):
        write_atomically(stage.folder / f"{place}.zip", dataset.filled.to_bytes())
    stage.save({name: dataset.totals for name, dataset in datasets.items()})


def read_filled(stage: Run[Any]) -> dict[str, FilledDataset]:
    """Return what was filled of each dataset, those of variations too."""
    return {
        name: FilledDataset(
            Filled.from_bytes((stage.inputs[FILL] / f"{place}.zip").read_bytes()), Totals(**totals)
        )
        for place, (name, totals) in enumerate(stage.load(FILL).items())
    }
