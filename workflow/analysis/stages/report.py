"""The stage ``report``: the page, its figures, results.json and the ROOT files."""

from typing import Any

from ...stages import Run
from ..normalisation import read_yields
from ..reporting.outputs import write_outputs
from . import declaration_of


def run(stage: Run[Any]) -> None:
    """Write everything that a reader looks at."""
    write_outputs(stage, declaration_of(stage), read_yields(stage))
