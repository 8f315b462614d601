"""Stage 1: reconstruct single and double tags."""

from ...processors.bes3.double_tag import DoubleTag
from ...processors.files import inspect
from ...workflow.graphs import refuse_unreadable
from ...workflow.selection import select
from ...workflow.stages import Run
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Process simulation with its truth, and collision data without."""
    first_files = (dataset.files[0] for dataset in stage.datasets)
    refuse_unreadable(stage.pool.execution, (inspect(path, (), tree) for path, tree in first_files))
    cuts = stage.settings.reconstruction
    select(stage, DoubleTag(cuts, truth=True), DoubleTag(cuts, truth=False))
