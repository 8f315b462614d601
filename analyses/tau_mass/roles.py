"""Checks that each dataset has a part to play in the search."""

from collections.abc import Sequence

import numpy as np

from ...processors.errors import InputError
from ...processors.jagged import Vector
from ...workflow.datasets import Dataset
from ...workflow.roles import check_processes, check_unblinding
from .settings import Settings

_LIGHTEST, _HEAVIEST = 50, 100_000
"""GeV: no pole outside this range gives the taus that the searches select."""


def check_datasets(settings: Settings, datasets: Sequence[Dataset]) -> None:
    """Raise for an unknown process, a missing cross-section or pole, or a missing sample."""
    processes = settings.processes
    simulated = [dataset for dataset in datasets if not dataset.is_data]
    masses = [each.mass for each in simulated if each.process == processes.signal and each.mass]
    if len(set(masses)) < len(masses):
        raise InputError(
            f"Several datasets have the mass {max(masses, key=masses.count):g}, so their "
            "cross-sections would add up. List all files of a resonance in one dataset."
        )
    check_processes(datasets, processes.known, (processes.signal, *processes.backgrounds))
    check_unblinding(settings, settings.limit, datasets)
    if settings.unblind and settings.tuning:
        raise InputError("--unblind needs the test events: set tuning to false.")
    for dataset in simulated:
        if dataset.process == processes.signal:
            _check_mass(dataset)
    if not any(each.process == processes.continuum and not each.holdout for each in simulated):
        raise InputError(
            f"No dataset has the process {processes.continuum!r}, which the regressors train on."
        )
    for process in (processes.signal, *processes.backgrounds):
        if not any(each.process == process for each in simulated):
            raise InputError(
                f"No dataset has the process {process!r}. Add one, or change [processes] in the "
                "config: a missing background would make the limit too strong."
            )


def _check_mass(dataset: Dataset) -> None:
    if (mass := dataset.mass) is None:
        raise InputError(f"Dataset {dataset.name!r} needs its pole as 'mass', in GeV.")
    if not _LIGHTEST < mass < _HEAVIEST:
        raise InputError(
            f"Dataset {dataset.name!r} has the mass {mass:g}, which seems to be in "
            f"{'MeV' if mass >= _HEAVIEST else 'TeV'}. Give its pole in GeV."
        )


def poles(settings: Settings, datasets: Sequence[Dataset]) -> list[float]:
    """Return the masses of the resonances, in order."""
    signal = settings.processes.signal
    return sorted({each.mass for each in datasets if each.process == signal and each.mass})


def pole_index(masses: Sequence[float], datasets: Sequence[Dataset]) -> Vector:
    """Return by dataset the place of its pole among the masses; it means nothing for others."""
    return np.searchsorted(masses, [each.mass or 0 for each in datasets])


def pole_name(mass: float) -> str:
    """Return a pole's key in results.json."""
    return f"{mass:.10g}"
