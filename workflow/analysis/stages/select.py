"""The stage ``select``: the duplicates among the collisions, and the rows that models train on."""

from typing import Any

from ...stages import Run
from ..learning import gather_rows
from ..passes.duplicates import find_duplicates
from . import declaration_of


def run(stage: Run[Any]) -> None:
    """Store both. Without event numbers in the data and without models, nothing is read."""
    find_duplicates(stage)
    if declaration_of(stage).models:
        gather_rows(stage)
