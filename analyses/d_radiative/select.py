"""Stage 1: reconstruct single and double tags."""

from ...processors.bes3.double_tag import DoubleTag
from ...workflow.events import select
from ...workflow.stages import Run
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Process simulation with its truth, and collision data without."""
    cuts = stage.settings.reconstruction
    select(stage, DoubleTag(cuts, truth=True), DoubleTag(cuts, truth=False))
