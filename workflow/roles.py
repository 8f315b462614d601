"""The checks of the datasets that all searches make before any work."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

from pydantic import BaseModel

from ..processors.errors import InputError, suggest
from .datasets import Dataset
from .search import Search, Stage
from .settings import RunSettings, SearchSettings

SAME_XSEC = 0.05
"""Two runs of a generator give cross-sections that agree within this share."""
_EXTENSION = re.compile(r"[\W_]ext(ension)?\d*(?![a-z])", re.IGNORECASE)


class Physics(NamedTuple):
    """What a dataset simulates. Its slices, extensions and variations have the same."""

    process: str
    mass: float | None
    parameters: tuple[tuple[str, float], ...]
    era: str | None

    def __str__(self) -> str:
        point = [f"{self.mass:g} GeV"] if self.mass else []
        point += [f"{name} = {value:g}" for name, value in self.parameters]
        where = f" at {', '.join(point)}" if point else ""
        return f"{self.process!r}{where}{f' in the era {self.era}' if self.era else ''}"


def physics_of(dataset: Dataset) -> Physics:
    """Return the process, the signal point and the era of a dataset."""
    return Physics(dataset.process, dataset.mass, dataset.parameters, dataset.era)


def check_processes(
    datasets: Sequence[Dataset], known: Collection[str], normalised: Collection[str]
) -> None:
    """Raise for simulation of an unknown process, or with a missing or repeated cross-section."""
    simulated = [dataset for dataset in datasets if not dataset.is_data]
    check_known(simulated, known, normalised)
    counted = [dataset for dataset in simulated if dataset.process in normalised]
    refuse_extensions(counted, "run each year apart, with its luminosity")


def check_known(
    simulated: Sequence[Dataset], known: Collection[str], normalised: Collection[str]
) -> None:
    """Raise for a process that is not ``known``, or is ``normalised`` and has no cross-section."""
    for dataset in simulated:
        if dataset.process not in known:
            raise InputError(
                f"Dataset {dataset.name!r} has the unknown process {dataset.process!r}. "
                f"{suggest(dataset.process, known)} Set 'process' in its metadata, or give the "
                f"process a part under [processes] in the config.{if_collisions(dataset)}"
            )
        if dataset.process in normalised and dataset.xsec is None:
            raise InputError(
                f"Dataset {dataset.name!r} needs 'xsec', in pb, in its metadata."
                f"{if_collisions(dataset)}"
            )


def if_collisions(dataset: Dataset) -> str:
    """Return a further sentence for an error about a dataset that is only taken for simulation."""
    mend = f' If {dataset.name!r} is collision data, set "isMC": false in its metadata.'
    return "" if dataset.is_known_simulation else mend


def refuse_extensions(simulated: Sequence[Dataset], for_years: str) -> None:
    """Raise for datasets that would count one cross-section twice; ``for_years`` is a mend."""
    for first, second in combinations(simulated, 2):
        if likeness := _likeness(first, second):
            raise InputError(
                f"Datasets {first.name!r} and {second.name!r} have the same process and "
                f"{likeness}, so that process would count twice. List their files in one dataset, "
                f"with one xsec, and {for_years}. Only if they cover different final states or "
                "kinematic ranges, give each its own 'slice'."
            )


def _likeness(first: Dataset, second: Dataset) -> str:
    """Say why two datasets look like one sample and its extension, if they do."""
    is_sliced = first.slice and second.slice and first.slice != second.slice
    if is_sliced or physics_of(first) != physics_of(second):
        return ""
    filtered = [(each.xsec or 0) * each.filter_efficiency for each in (first, second)]
    if filtered[0] == filtered[1]:
        return "xsec"
    # One may lack the other's factors, but two filters split one cross-section.
    has_factors = [each.xsec_factor * each.filter_efficiency != 1 for each in (first, second)]
    stated = (first.stated_xsec or 0, second.stated_xsec or 0)
    compared = [filtered] if all(has_factors) else [filtered, stated]
    if any(math.isclose(one, other, rel_tol=SAME_XSEC) for one, other in compared):
        return "nearly the same xsec"
    names = {_EXTENSION.sub("", each.name) for each in (first, second)}
    return "the names of a sample and its extension" if len(names) == 1 else ""


def check_studies(search: Search, stages: Sequence[Stage], datasets: Sequence[Dataset]) -> None:
    """Raise for datasets of an unknown study, and for a study that lacks its datasets."""
    supplied = {each.study for each in datasets if each.study is not None}
    search.check_studies(supplied)
    for stage in stages:
        if stage.own_datasets and stage.name not in supplied:
            raise InputError(
                f'The study {stage.name!r} needs datasets with "study": "{stage.name}" in their '
                f"metadata. `rarefind simulate` makes them with --study {stage.name}."
            )


def check_unblinding(
    settings: SearchSettings, limit: BaseModel, datasets: Sequence[Dataset]
) -> None:
    """Raise if there is nothing to unblind, or if the luminosity is only the default."""
    check_has_data(settings, datasets)
    if settings.unblind and "luminosity" not in limit.model_fields_set:
        raise InputError("To unblind, set limit.luminosity in the config to the data's, in pb^-1.")


def check_has_data(settings: RunSettings, datasets: Sequence[Dataset]) -> None:
    """Raise if there is nothing to unblind."""
    if settings.unblind and not any(dataset.is_data for dataset in datasets):
        raise InputError('--unblind needs a dataset of collision data, with "isMC": false.')
