"""Turns the datasets' sums of weights into the expected events of each process."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import hist
import numpy as np

from ...processors.errors import InputError
from ...processors.jagged import Vector
from ..datasets import Dataset
from ..stages import Run
from ..totals import Totals
from .corrections.eras import for_sample
from .corrections.guards import check_variations
from .corrections.sources import list_parameters, side_label
from .corrections.summing import ProcessSum, Reader, by_variation
from .declaration import Declaration
from .filled import NOMINAL, PROCESS, REGION, VARIATION, Filled, FilledDataset, Hist
from .processes import Roles, by_era, signal_point
from .sample import Sample
from .yields import CutYield, Yields

_CANCELLED = 1e-12
"""What is left of a bin's variance by rounding, when all its events are taken away."""


def weight_scale(declaration: Declaration, dataset: Dataset, totals: Totals) -> float:
    """Return the factor from a dataset's weights to its expected events.

    Collision data, and simulation without a luminosity, are only scaled from a trial to the whole.
    """
    if dataset.is_data or declaration.luminosity is None:
        return 1 / totals.share_read
    if dataset.xsec is None:
        raise InputError(f"Dataset {dataset.name!r} needs 'xsec', in pb, in its metadata.")
    luminosity = for_sample(declaration.luminosity, Sample.of(dataset), ("luminosity",))
    return luminosity * dataset.xsec * dataset.filter_efficiency / totals.generated_weights(dataset)


def read_yields(stage: Run[Any]) -> Yields:
    """Return the normalised histograms and cutflow, for a stage that comes after ``fill``."""
    from .stages import declaration_of  # noqa: PLC0415 - The stages import this module.
    from .stages.fill_output import read_filled  # noqa: PLC0415

    datasets = [*stage.datasets, *stage.varied_datasets]
    return normalise(declaration_of(stage), datasets, read_filled(stage))


def normalise(
    declaration: Declaration, datasets: Sequence[Dataset], filled: Mapping[str, FilledDataset]
) -> Yields:
    """Return the yields of checked datasets, from what was filled of each."""
    check_variations(declaration, [dataset for dataset in datasets if dataset.is_nominal], filled)
    roles, parameters = Roles.of(declaration, datasets), list_parameters(declaration, datasets)
    scales = _scales(declaration, datasets, filled)
    parts = {name: dataset.filled for name, dataset in filled.items()}
    varied = [dataset for dataset in datasets if dataset.is_variation]
    summed = partial(ProcessSum, declaration, varied=varied, filled=parts, scales=scales)
    processes = {name: summed(group, parameters) for name, group in roles.everything.items()}
    sides = {
        side_label(parameter.name, side): (parameter.name, side)
        for parameter in parameters
        for side in parameter.sides
    }
    example, labels = parts[next(iter(roles.everything.values()))[0].name], [NOMINAL, *sides]
    histograms = _histograms(processes, labels, example, _whole)
    has_overlaps = any(part.overlaps for part in parts.values())
    luminosities = declaration.luminosity if isinstance(declaration.luminosity, dict) else {}
    return Yields(
        histograms=histograms,
        comparable=_histograms(processes, labels, example, _shown) if has_overlaps else histograms,
        regions=_joined(
            processes, labels, example.regions, lambda part: by_variation(part.regions)
        ),
        cutflow={name: _cutflow(group, parts, scales) for name, group in roles.everything.items()},
        backgrounds=tuple(roles.backgrounds),
        signals={name: signal_point(group, luminosities) for name, group in roles.signals.items()},
        has_data=bool(roles.collisions),
        blind_regions=declaration.blind_regions,
        sides=sides,
        noisy_sources=frozenset(parameter.name for parameter in parameters if parameter.is_noisy),
        shared_regions=frozenset().union(*(part.shared_regions for part in parts.values())),
        by_era={
            era: _histograms(
                {name: summed(group, ()) for name, group in groups.items()},
                [NOMINAL],
                example,
                _shown,
            )
            for era, groups in _split_by_era(roles).items()
        },
        luminosity=(
            sum(declaration.luminosity.values())
            if isinstance(declaration.luminosity, dict)
            else declaration.luminosity
        ),
        totals={name: dataset.totals for name, dataset in filled.items()},
    )


def _scales(
    declaration: Declaration, datasets: Sequence[Dataset], filled: Mapping[str, FilledDataset]
) -> dict[str, float]:
    """Return each dataset's factor. A variation of a signal keeps the nominal cross-section."""
    by_name, scales = {dataset.name: dataset for dataset in datasets}, {}
    for dataset in datasets:
        totals, nominal = filled[dataset.name].totals, by_name[dataset.replaces or dataset.name]
        if dataset is not nominal and declaration.luminosity is None:
            # The variation may have any number of events, so it takes the nominal one's sum.
            whole = filled[nominal.name].totals
            generated = whole.generated_weights(nominal) / whole.share_read
            scales[dataset.name] = generated / totals.generated_weights(dataset)
        elif dataset.process in declaration.processes.signal:
            scales[dataset.name] = weight_scale(
                declaration, replace(dataset, xsec=nominal.xsec), totals
            )
        else:
            scales[dataset.name] = weight_scale(declaration, dataset, totals)
    return scales


def _split_by_era(roles: Roles) -> dict[str, dict[str, list[Dataset]]]:
    """Return each era's datasets of each process, if all processes have several eras."""
    groups = {name: by_era(group) for name, group in roles.everything.items()}
    if any("" in eras or len(eras) < 2 for eras in groups.values()):
        return {}
    names = sorted(next(iter(groups.values())))
    return {era: {name: eras[era] for name, eras in groups.items()} for era in names}


def _whole(variable: str, part: Filled) -> dict[str, Vector]:
    return by_variation(part.histograms[variable])


def _shown(variable: str, part: Filled) -> dict[str, Vector]:
    """Return the histograms without the events that also lie in a blind region."""
    shown = _whole(variable, part)
    overlaps = by_variation(part.overlaps[variable]) if variable in part.overlaps else {}
    for label, overlap in overlaps.items():
        rest = shown[label] - overlap
        shown[label] = np.where(rest[1] > _CANCELLED * overlap[1], rest, 0)
    return shown


def _histograms(
    processes: Mapping[str, ProcessSum],
    labels: Sequence[str],
    example: Filled,
    read: Callable[[str, Filled], dict[str, Vector]],
) -> dict[str, Hist]:
    return {
        variable: _joined(processes, labels, histogram, partial(read, variable))
        for variable, histogram in example.histograms.items()
    }


def _joined(
    processes: Mapping[str, ProcessSum], labels: Sequence[str], example: Hist, read: Reader
) -> Hist:
    """Return one histogram of all processes, with the regions and the bins of ``example``."""
    category = partial(hist.axis.StrCategory, overflow=False)
    joined = hist.Hist(
        category(list(processes), name=PROCESS),
        category(list(example.axes[REGION]), name=REGION),
        category(labels, name=VARIATION),
        *example.axes[3:],
        storage=hist.storage.Weight(),
    )
    bins: Any = joined.view(flow=True)
    for place, process in enumerate(processes.values()):
        variations = np.stack(process.variations(read), axis=2)
        bins["value"][place], bins["variance"][place] = variations
    return joined


def _cutflow(
    datasets: Sequence[Dataset], filled: Mapping[str, Filled], scales: Mapping[str, float]
) -> dict[str, CutYield]:
    parts = [(filled[dataset.name], scales[dataset.name]) for dataset in datasets]
    events = np.sum([part.cutflow_events.values() for part, _ in parts], axis=0)
    expected = np.sum([part.cutflow.values() * scale for part, scale in parts], axis=0)
    variances = np.sum(
        [np.asarray(part.cutflow.variances()) * scale**2 for part, scale in parts], axis=0
    )
    return {
        cut: CutYield(int(events[row]), float(expected[row]), math.sqrt(variances[row]))
        for row, cut in enumerate(parts[0][0].cutflow.axes[0])
    }
