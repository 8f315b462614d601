"""Completes a search's ``[jets]`` with what its files record."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from ..processors.cuts import JetCuts
from ..processors.errors import UnreadableFileError
from .datasets import Dataset
from .settings import SearchSettings

Settings = TypeVar("Settings", bound=SearchSettings)


def with_recorded_jets(settings: Settings, datasets: Sequence[Dataset]) -> Settings:
    """Return the settings with the radius and algorithm of the first file, unless they are set.

    Every stage, the report and ``apply`` then see them, and ``select`` checks the other files.
    """
    sections = {name: cuts for name, cuts in settings if isinstance(cuts, JetCuts)}
    sources = [source for dataset in datasets if dataset.is_nominal for source in dataset.files]
    for path, tree in sources if sections else ():
        from ..processors.files import inspect  # noqa: PLC0415 - It loads uproot and numba.

        with suppress(UnreadableFileError):  # It is for select to refuse or skip.
            file = inspect(path, (), tree, settings.files)
            recorded = {
                "radius": file.jet_radius.recorded,
                "algorithm": file.header and file.header.jet_algorithm,
            }
            update = {name: cuts.with_recorded(**recorded) for name, cuts in sections.items()}
            return settings.model_copy(update=update)
    return settings
