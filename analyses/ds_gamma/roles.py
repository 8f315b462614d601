"""Checks that each dataset has a part to play in the search."""

from collections.abc import Sequence

from ...processors.errors import InputError, suggest
from ...workflow.datasets import Dataset
from .settings import Settings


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
    for needed in (processes.signal, processes.quarks, processes.gluons):
        if not any(each.process == needed and not each.holdout for each in simulated):
            raise InputError(f"No dataset has the process {needed!r}, which the taggers train on.")
