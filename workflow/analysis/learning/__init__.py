"""The models of a declared search: their rows, folds, scores and performance.

Importing this loads neither PyTorch nor XGBoost.
"""

from typing import Any

from ...stages import Run
from .checks import check_inputs, with_signal_points
from .names import model_names, model_variables, refused_scores, variable_at
from .scorers import Scorers, load_scorers, published_scorers

__all__ = [
    "Scorers",
    "check_inputs",
    "gather_rows",
    "load_scorers",
    "model_names",
    "model_variables",
    "published_scorers",
    "refused_scores",
    "variable_at",
    "with_signal_points",
]


def gather_rows(stage: Run[Any]) -> None:
    """Store each model's inputs of the passing nominal simulation, in the stage ``select``."""
    from .training.gathering import gather  # noqa: PLC0415 - The selection imports this package.

    gather(stage)
