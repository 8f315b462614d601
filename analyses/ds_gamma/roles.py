"""Checks that each dataset has a part to play in the search."""

from collections.abc import Sequence

from ...processors.errors import InputError
from ...simulation.recipes import Collider
from ...workflow.datasets import Dataset
from ...workflow.roles import check_processes, check_unblinding
from ...workflow.totals import NEARLY_ALL
from .decay import Signal
from .settings import Settings

_SAME_PHASE_SPACE = 1.5
"""The largest ratio of cross-sections that small samples of one process may show."""


def check_datasets(settings: Settings, datasets: Sequence[Dataset]) -> None:
    """Raise for an unknown process, a background without a cross-section, or a missing class."""
    processes = settings.processes
    check_processes(datasets, (*processes.tagger, *processes.backgrounds), processes.backgrounds)
    check_unblinding(settings, settings.limit, datasets)
    if settings.simulation.energy not in {None, Collider().energy} and (
        settings.signal.xsecs == Signal().xsecs
    ):
        raise InputError(
            "The default signal.xsecs are for 13.6 TeV. Set them for simulation.energy."
        )
    simulated = [dataset for dataset in datasets if not dataset.is_data]
    for dataset in simulated:
        if dataset.process == processes.dijets and dataset.filter_efficiency < NEARLY_ALL:
            raise InputError(
                f"Dataset {dataset.name!r} has passed a generator's filter. The dijets count with "
                "the chance of a fake photon, so generate them without the filter."
            )
    for process in (processes.quarks, processes.gluons):
        xsecs = [each.xsec for each in simulated if each.process == process and each.xsec]
        if xsecs and max(xsecs) > _SAME_PHASE_SPACE * min(xsecs):
            raise InputError(
                f"The datasets of {process!r} have different cross-sections. The taggers mix them "
                "event by event, so they must cover the same phase space and cannot be slices."
            )
    for needed in (processes.signal, processes.quarks, processes.gluons):
        if not any(each.process == needed and not each.holdout for each in simulated):
            raise InputError(f"No dataset has the process {needed!r}, which the taggers train on.")
