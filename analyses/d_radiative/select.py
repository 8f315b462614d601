"""Stage 1: reconstruct single and double tags."""

from ...processors.bes3 import dst
from ...processors.bes3.double_tag import DoubleTag
from ...processors.errors import InputError
from ...processors.files import inspect
from ...workflow.events import select
from ...workflow.stages import Run
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Process simulation with its truth, and collision data without."""
    if stage.pool.execution.name == "dask-awkward":
        for path, tree in (dataset.files[0] for dataset in stage.datasets):
            if inspect(path, (), tree).tree == dst.TREE:
                raise InputError(
                    f"{path}: coffea's graphs cannot read a DST. Take another executor, or run "
                    "`rarefind skim` first."
                )
    cuts = stage.settings.reconstruction
    select(stage, DoubleTag(cuts, truth=True), DoubleTag(cuts, truth=False))
