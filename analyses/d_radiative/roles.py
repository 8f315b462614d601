"""Checks that each dataset has a part to play in the search."""

from collections.abc import Sequence

from ...processors.errors import InputError
from ...workflow.datasets import Dataset
from ...workflow.roles import check_processes
from .settings import Processes, Settings


def check_datasets(settings: Settings, datasets: Sequence[Dataset]) -> None:
    """Raise for an unknown process, a missing cross-section, or a part that nothing plays."""
    processes = settings.processes
    inclusive = (*processes.single_tags, *processes.backgrounds)
    check_processes(datasets, dict.fromkeys((*processes.forced, *inclusive)), inclusive)
    if settings.unblind and not any(dataset.is_data for dataset in datasets):
        raise InputError('--unblind needs a dataset of collision data, with "isMC": false.')
    if held := [dataset.name for dataset in datasets if dataset.holdout]:
        raise InputError(f"Dataset {held[0]!r} is a holdout, for which this search has no use.")
    for dataset in datasets:
        gives_efficiency = dataset.process in (*processes.forced, *processes.single_tags)
        if gives_efficiency and not dataset.is_data and dataset.filter_efficiency < 1:
            raise InputError(
                f"Dataset {dataset.name!r} has passed a generator's filter. Its process gives an "
                "efficiency, which needs all events, so generate it without the filter."
            )
    present = {dataset.process for dataset in datasets if not dataset.is_data}
    added = set(processes.backgrounds) - set(Processes().backgrounds)
    if absent := added - present:
        raise InputError(
            f"No dataset has the process {min(absent)!r}. Add one, or take it out of "
            "processes.backgrounds if it is negligible."
        )
    whole = present & set(processes.single_tags) & set(processes.backgrounds)
    if whole and (parts := present & set(inclusive) - whole):
        raise InputError(
            f"The process {min(whole)!r} stands for all collisions, so {min(parts)!r} beside it "
            "would count twice. Keep one of them."
        )
    needs = {
        "the signal": [processes.signal],
        "D -> pi0 e nu": [processes.pi0],
        "the single tags": processes.single_tags,
        "the other backgrounds": processes.backgrounds,
    }
    for purpose, names in needs.items():
        if present.isdisjoint(names):
            raise InputError(
                f"No dataset simulates {purpose}: give one the process "
                f"{' or '.join(map(repr, names))}."
            )
