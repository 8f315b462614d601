"""Stage 1: select jets and photons, and compute the taggers' inputs."""

from ...processors.errors import InputError
from ...processors.files import EventFile
from ...processors.jet_features import JetFeatures
from ...processors.photon_jet import PhotonJet
from ...processors.trees import blaming
from ...workflow.selection import select
from ...workflow.stages import Run
from ...workflow.totals import NEARLY_ALL
from .origins import check_decay, check_jets, check_photon_cut
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Process simulation with its truth, and collision data without."""
    settings = stage.settings
    totals = select(stage, processor(settings, truth=True), processor(settings, truth=False))
    for dataset in (each for each in stage.datasets if each.process == settings.processes.dijets):
        if (share := totals[dataset.name].preselected(dataset)) < NEARLY_ALL:
            raise InputError(
                f"Dataset {dataset.name!r} holds {share:.1%} of its sum_genweights. The dijets "
                "count with the chance of a fake photon, so they must not be preselected."
            )


def processor(settings: Settings, *, truth: bool) -> PhotonJet:
    """Return the search's processor."""
    return _Selection(settings, truth=truth)


class _Selection(PhotonJet):
    def __init__(self, settings: Settings, *, truth: bool) -> None:
        impact = settings.inputs.impact_parameters
        jets = JetFeatures(settings.jets, truth=truth, constituents=True, impact=impact)
        super().__init__(jets, settings.photon)
        self._signal, self._processes, self._photon = (
            settings.signal,
            settings.processes,
            settings.photon,
        )

    def check(self, file: EventFile, process: str | None = None) -> None:
        if file.header and (recipe := file.header.origin.get("batch")):
            with blaming(file.path):
                check_jets(recipe, self.jet_features.cuts)
                if process == self._processes.signal:
                    check_decay(recipe, self._signal)
                if process in self._processes.backgrounds:
                    check_photon_cut(self._photon)
        super().check(file, process)
