"""The stage ``fit``: a limit for each signal point, with its workspace."""

from typing import Any

from ...stages import Run
from ..normalisation import read_yields
from . import declaration_of


def run(stage: Run[Any]) -> None:
    """Save the results of the fit, if the search has one."""
    declaration = declaration_of(stage)
    if declaration.fit is not None and declaration.fit.bump:
        from ..bump.hunt import hunt_bumps  # noqa: PLC0415

        stage.save(hunt_bumps(stage, declaration, read_yields(stage)))
    elif declaration.fit is not None:
        from ..fitting.fitter import fit_search  # noqa: PLC0415 - It loads pyhf.

        stage.save(fit_search(stage, declaration, read_yields(stage)))
