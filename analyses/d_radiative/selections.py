"""The names of the selections, and which candidates pass each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...workflow.stages import Run
from .settings import Settings

THIRD = 1 / 3
BLIND = 0.1
"""GeV: until unblinding, collision data are only counted, and only at a larger abs(Umiss)."""
_FILE = "selections.npz"


def reweighted(iteration: int) -> str:
    """Return the name of the cuts on the transformer's own scores after this many reweightings."""
    return f"part_reweighted{iteration}" if iteration else "part_raw"


def default_iteration(settings: Settings) -> int:
    """Return how often the ensemble that gives the result was reweighted."""
    return settings.reweightings if settings.decorrelation == "reweighting" else 0


def default_selection(settings: Settings) -> str:
    """Return the name of the selection that gives the result."""
    return reweighted(iteration) if (iteration := default_iteration(settings)) else "part_map"


def save_selections(stage: Run[Any], passed: Mapping[str, Any]) -> None:
    """Write who passes each selection."""
    np.savez_compressed(stage.folder / _FILE, **passed)


def load_selections(stage: Run[Any]) -> dict[str, Vector]:
    """Return who passes each selection, for a stage that comes after ``choose``."""
    with np.load(stage.inputs["choose"] / _FILE) as arrays:
        return dict(arrays)
