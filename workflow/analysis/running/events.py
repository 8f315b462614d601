"""Where a declared search's events come from: the user's files, its samples, or the example."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....processors.errors import InputError
from ....processors.expressions.formula import PlacedError
from ...datasets import Dataset, listed_datasets, load_datasets
from ...progress import console
from ...run_folder import DATASETS
from ...runner import Request
from ..dataset_checks import check_datasets
from ..declaration import EXAMPLE, Declaration
from ..fitting.checks import check_fit
from ..learning import with_signal_points
from .example import EXAMPLE_DATASETS

if TYPE_CHECKING:
    from .samples import Point

SAMPLES = "samples"
"""The folder of the simulated samples, within the run's."""


def checked_datasets(
    declaration: Declaration, request: Request, listing: Mapping[str, Any] | None
) -> list[Dataset]:
    """Return the datasets that suit the search, after simulating those that it must."""
    named = None if request.datasets else declaration.datasets
    if named not in {None, EXAMPLE} and not Path(str(named)).is_file():
        raise PlacedError(f"There is no file {named}.", ("datasets",))
    datasets = _listed(declaration, listing)
    if declaration.samples:
        datasets = _with_samples(declaration, request, datasets)
    if not datasets:
        raise InputError(
            "The search has no events. Name their files with --datasets FILE.json, or describe "
            "processes to simulate as [samples.NAME]."
        )
    return _checked(declaration, datasets)


def _checked(declaration: Declaration, datasets: Sequence[Dataset]) -> list[Dataset]:
    paired = check_datasets(declaration, datasets)
    check_fit(with_signal_points(declaration, paired), paired)
    return paired


def _listed(declaration: Declaration, listing: Mapping[str, Any] | None) -> list[Dataset]:
    if listing is not None:  # It may hold tuples and paths.
        return listed_datasets(json.loads(json.dumps(listing, default=str)), Path("datasets"))
    if declaration.datasets is None:
        return []
    if declaration.datasets == EXAMPLE:
        return load_datasets(EXAMPLE_DATASETS)
    return load_datasets(Path(declaration.datasets))


def _with_samples(
    declaration: Declaration, request: Request, listed: list[Dataset]
) -> list[Dataset]:
    from .rehearsal import rehearse  # noqa: PLC0415 - Few runs simulate.
    from .samples import collider_of, points_of, simulate_points  # noqa: PLC0415

    points = _needed(points_of(declaration), declaration, listed)
    if not points:
        return listed
    planned = _checked(declaration, [*listed, *(point.planned() for point in points)])
    folder = request.out / SAMPLES
    complete = with_signal_points(declaration, planned)
    check = partial(rehearse, complete, planned, collider_of(declaration.simulation))
    simulated = simulate_points(points, declaration, folder, request.execution, check=check)
    datasets = [*listed, *listed_datasets(simulated, folder / DATASETS)]
    return sorted(datasets, key=lambda dataset: dataset.name)


def _needed(
    points: Sequence["Point"], declaration: Declaration, listed: Sequence[Dataset]
) -> Sequence["Point"]:
    """Beside datasets, simulate only the processes that the search names and they lack."""
    if not listed:
        return points
    named = {*declaration.processes.signal, *(declaration.processes.backgrounds or ())}
    lacking = named - {dataset.process for dataset in listed}
    if idle := dict.fromkeys(point.section for point in points if point.process not in lacking):
        console.print(
            f"Not simulated: {', '.join(idle)}. Beside datasets, a sample is used only if "
            "[processes] names its process and no dataset has it."
        )
    needed = [point for point in points if point.process in lacking]
    names = {dataset.name for dataset in listed}
    if taken := [point for point in needed if point.name in names]:
        raise PlacedError("A dataset has this name too. Rename one.", ("samples", taken[0].section))
    return needed
