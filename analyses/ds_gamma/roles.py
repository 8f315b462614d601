"""Checks that each dataset has a part to play in the search."""

from collections.abc import Sequence

from ...processors.errors import InputError, suggest
from ...workflow.datasets import Dataset
from .settings import Settings

_SAME_PHASE_SPACE = 1.5
"""The largest ratio of cross-sections that small samples of one process may show."""


def check_datasets(settings: Settings, datasets: Sequence[Dataset]) -> None:
    """Raise for an unknown process, a background without a cross-section, or a missing class."""
    processes = settings.processes
    known = (*processes.tagger, *processes.backgrounds)
    simulated = [dataset for dataset in datasets if not dataset.is_data]
    for dataset in simulated:
        if dataset.process not in known:
            raise InputError(
                f"Dataset {dataset.name!r} has the unknown process {dataset.process!r}. "
                f"{suggest(dataset.process, known)} Set 'process' in its metadata, or give the "
                "process a part under [processes] in the config."
            )
        if dataset.process in processes.backgrounds and dataset.xsec is None:
            raise InputError(f"Dataset {dataset.name!r} needs 'xsec', in pb, in its metadata.")
    has_data = len(simulated) < len(datasets)
    if settings.unblind and not has_data:
        raise InputError('--unblind needs a dataset of collision data, with "isMC": false.')
    if settings.unblind and "luminosity" not in settings.limit.model_fields_set:
        raise InputError("To unblind, set limit.luminosity in the config to the data's, in pb^-1.")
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
