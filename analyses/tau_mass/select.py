"""Stage 1: find the tau candidates and their classical masses."""

from ...processors.tau_candidates import TauCandidates
from ...workflow.selection import select
from ...workflow.stages import Run
from .pole_check import check_poles
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Process simulation with its truth, and collision data without."""
    common = stage.settings.legs, stage.settings.taus
    select(stage, TauCandidates(*common, truth=True), TauCandidates(*common, truth=False))
    check_poles(stage)
