"""The stage ``report``: the page, its figures, results.json and the ROOT files."""

from typing import Any

from ...stages import Run
from ..normalisation import read_yields
from ..reporting.outputs import write_outputs
from . import CHECK, declaration_of


def run(stage: Run[Any]) -> None:
    """Write everything that a reader looks at."""
    declaration = declaration_of(stage)
    write_outputs(stage, declaration, read_yields(stage), stage.load(CHECK)["notes"])
