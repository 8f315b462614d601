"""Stage 1: select jets and photons, and compute the taggers' inputs."""

from ...processors.photon_jet import PhotonJet
from ...workflow.events import select
from ...workflow.stages import Run
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Process simulation with its truth, and collision data without."""
    cuts = stage.settings.jets, stage.settings.photon
    select(stage, PhotonJet(*cuts, truth=True), PhotonJet(*cuts, truth=False))
