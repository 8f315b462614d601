"""Stage 1: select jets and photons, and compute the taggers' inputs."""

from ...processors.photon_jet import PhotonJet
from ...workflow.processing import inspect_all
from ...workflow.shards import Totals, write_shards
from ...workflow.stages import Run
from .events import COLLISIONS, SIMULATION
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Write the shards of simulation and of collision data, and save each dataset's totals."""
    groups = []
    for folder, is_data in ((SIMULATION, False), (COLLISIONS, True)):
        if members := [pair for pair in enumerate(stage.datasets) if pair[1].is_data == is_data]:
            processor = PhotonJet(stage.settings.jets, stage.settings.photon, truth=not is_data)
            sources = [file for _, dataset in members for file in dataset.files]
            files = inspect_all(stage.pool, sources, processor.parts)
            groups.append((processor, members, files, stage.folder / folder))
    totals: dict[str, Totals] = {}
    for group in groups:
        totals |= write_shards(stage.pool, *group)
    stage.save(totals)
