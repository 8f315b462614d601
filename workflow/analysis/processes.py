"""Which datasets make each background and each signal point."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ...processors.errors import InputError
from ..datasets import Dataset
from ..roles import SAME_XSEC, physics_of
from .declaration import Declaration
from .filled import DATA
from .yields import SignalPoint

Groups = dict[str, list[Dataset]]
_SEPARATORS = "_-. "


@dataclass(frozen=True)
class Roles:
    """The nominal datasets, by the name of the histograms that they add to."""

    backgrounds: Groups
    signals: Groups
    collisions: list[Dataset]

    @classmethod
    def of(cls, declaration: Declaration, datasets: Sequence[Dataset]) -> Self:
        """Sort the datasets, or raise if two histograms would have one name."""
        nominal, parts = [d for d in datasets if d.is_nominal], declaration.processes
        simulated = _grouped([dataset for dataset in nominal if not dataset.is_data], "process")
        names = parts.backgrounds or [name for name in simulated if name not in parts.signal]
        backgrounds = {name: simulated[name] for name in names if name in simulated}
        points = [point for name in parts.signal for point in _points(simulated.get(name, []))]
        signals: Groups = {}
        for point in points:
            if (name := _point_name(point)) in {DATA, *backgrounds, *signals}:
                raise InputError(
                    f"The signal point of dataset {point[0].name!r} would be named {name!r}, as "
                    "the data, a background or another point is. Rename the dataset."
                )
            signals[name] = point
        return cls(backgrounds, signals, [dataset for dataset in nominal if dataset.is_data])

    @property
    def simulated(self) -> Groups:
        """The backgrounds, and then the signal points."""
        return self.backgrounds | self.signals

    @property
    def signal_processes(self) -> dict[str, str]:
        """The process of each signal point."""
        return {name: datasets[0].process for name, datasets in self.signals.items()}

    @property
    def everything(self) -> Groups:
        """Those, and then any collision data."""
        return self.simulated | ({DATA: self.collisions} if self.collisions else {})


def by_era(datasets: Sequence[Dataset]) -> Groups:
    """Return the datasets of each era; those without one stand under the empty name."""
    return _grouped(datasets, "era")


def signal_point(datasets: Sequence[Dataset], luminosity: Mapping[str, float]) -> SignalPoint:
    """Return the hypothesis that these datasets stand for; ``luminosity`` is by era, if at all."""
    first = datasets[0]
    parameters = dict(first.parameters) or ({"mass": first.mass} if first.mass else {})
    if not all(dataset.xsec for dataset in datasets):
        return SignalPoint(None, first.mass, parameters)
    xsecs = {era: sum(d.xsec or 0 for d in slices) for era, slices in by_era(datasets).items()}
    low, high = min(xsecs.values()), max(xsecs.values())
    if not math.isclose(low, high, rel_tol=SAME_XSEC):
        raise InputError(
            f"The signal of dataset {first.name!r} has a cross-section of {low:g} pb in one era "
            f"and of {high:g} pb in another, so a limit in pb would mean neither. Give all eras "
            "one xsec, and any ratio of their cross-sections as filter_efficiency."
        )
    shares = {era: luminosity.get(era, 1.0) for era in xsecs}
    mean = sum(xsecs[era] * share for era, share in shares.items()) / sum(shares.values())
    return SignalPoint(low if low == high else mean, first.mass, parameters)


def _grouped(datasets: Sequence[Dataset], attribute: str) -> Groups:
    groups = defaultdict(list)
    for dataset in datasets:
        groups[getattr(dataset, attribute) or ""].append(dataset)
    return dict(groups)


def _points(datasets: Sequence[Dataset]) -> list[list[Dataset]]:
    """Join the eras and the slices of each point of one signal process, in order of the masses."""
    by_place = defaultdict(list)
    for dataset in datasets:
        by_place[dataset.mass or 0, dataset.parameters].append(dataset)
    points = []
    for (mass, parameters), alike in sorted(by_place.items()):
        is_placed = bool(mass or parameters)
        if not is_placed and len(by_era(alike)) == 1 and not any(d.slice for d in alike):
            points += [[dataset] for dataset in alike]
        else:
            for slices in by_era(alike).values():
                _check_slices(slices)
            points.append(alike)
    return points


def _check_slices(datasets: Sequence[Dataset]) -> None:
    if len(datasets) == 1:
        return
    where = f"Datasets {datasets[0].name!r} and {datasets[1].name!r}"
    if len({dataset.slice for dataset in datasets} - {None}) < len(datasets):
        raise InputError(
            f"{where} are both the signal {physics_of(datasets[0])}. If they are one sample, list "
            "their files in one dataset. If they cover different final states or kinematic ranges "
            "of one point, give each its own 'slice'. If they are different points, give them "
            "different 'mass', 'parameters' or 'process'."
        )
    if any(dataset.filter_efficiency != 1 for dataset in datasets):
        raise InputError(
            f"{where} are slices of one signal with a filter_efficiency, so the signal's whole "
            "cross-section is not known. Multiply each xsec by its efficiency instead."
        )


def _point_name(datasets: Sequence[Dataset]) -> str:
    """Return the datasets' name without their era, or else the process with its parameters."""
    first = datasets[0]
    if len(datasets) == 1:
        return first.name
    names = {_without_era(dataset) for dataset in datasets}
    if len(names) == 1 and "" not in names:
        return names.pop()
    values = dict(first.parameters).values() or ([first.mass] if first.mass else [])
    return "_".join([first.process, *(f"{value:.10g}" for value in values)])


def _without_era(dataset: Dataset) -> str:
    era = rf"[{re.escape(_SEPARATORS)}]?{re.escape(dataset.era or '')}"
    matches = list(re.finditer(era, dataset.name)) if dataset.era else []
    if not matches:
        return dataset.name
    start, stop = matches[-1].span()
    return (dataset.name[:start] + dataset.name[stop:]).strip(_SEPARATORS)
