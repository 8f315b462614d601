"""The stage ``score``: each model's performance on the simulation that it has not seen."""

from typing import Any

from ...stages import Run
from . import declaration_of


def run(stage: Run[Any]) -> None:
    """Store the figures and curves that the report shows."""
    if names := declaration_of(stage).models:
        from ..learning.assessment.measuring import assess  # noqa: PLC0415 - It is slow.

        stage.save({name: assess(stage, name) for name in names})
