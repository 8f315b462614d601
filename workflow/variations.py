"""The systematic variations of a run, from its config and its ``variation`` datasets."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

from ..processors.errors import InputError, suggest
from ..processors.event_settings import WeightVariation
from ..stats.variations import DOWN, UP
from .datasets import Dataset
from .roles import SAME_XSEC, physics_of
from .search import Search
from .settings import SearchSettings
from .variation_names import same_source, sides_of

_Target = Literal["weight", "correction", "objects", "files"]


@dataclass(frozen=True)
class Variation:
    """One side of a source of uncertainty."""

    source: str
    side: str
    acts_on: _Target
    """The first two reweight the nominal events; the others have shards of their own."""
    place: int
    """Its column of the rows' ``factors``, or the number of its shards' folder."""
    datasets: dict[str, str]
    """For shards of its own: each nominal dataset that they replace, and the one read for it."""
    normalised: bool = False
    """For a weight: whether the signal keeps its total, so that only its acceptance changes."""

    @property
    def kind(self) -> str | None:
        """The folder of its own shards."""
        return f"varied-{self.place}" if self.datasets else None


def pair_variations(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Return the datasets, with each variation told which nominal one it replaces."""
    nominal = [each for each in datasets if each.is_nominal and not each.is_data]
    groups = by_side([each for each in datasets if each.is_variation]).values()
    replaced = {new: old for group in groups for old, new in _pairs(nominal, group)}
    return [replace(each, replaces=replaced.get(each.name)) for each in datasets]


def check_variations(search: Search, settings: SearchSettings, datasets: Sequence[Dataset]) -> None:
    """Raise for variations or corrections that the search would ignore."""
    asked = (
        settings.events.corrects or settings.variations.weights or settings.variations.energy_scales
    )
    is_applied = any(each.variations for each in search.stages)
    if (asked or any(each.is_variation for each in datasets)) and not is_applied:
        raise InputError(
            "This search applies no triggers, flags, scale factors or variations. Remove them from "
            "[events] and [variations], and any dataset whose 'variation' is not nominal."
        )


def list_variations(
    settings: SearchSettings, nominal: Sequence[Dataset], varied: Sequence[Dataset]
) -> list[Variation]:
    """Return every side of every source, or raise if they do not fit the datasets."""
    simulated = [each for each in nominal if not each.is_data]
    found: list[Variation] = []

    def add(
        source: str,
        side: str,
        acts_on: _Target,
        datasets: dict[str, str] | None = None,
        **flags: bool,
    ) -> None:
        found.append(Variation(source, side, acts_on, len(found), datasets or {}, **flags))

    processes = sorted({dataset.process for dataset in simulated})
    for weight in settings.variations.weights:
        check_named_processes(weight.name, weight.processes, processes)
    for weight in _weight_sources(settings.variations.weights):
        for side in (UP, DOWN) if weight.down else (UP,):
            add(weight.name, side, "weight", normalised=weight.normalise)
    for factor in settings.events.scale_factors:
        for side in (UP, DOWN) if factor.switch else ():
            add(factor.name, side, "correction")
    for scale in settings.variations.energy_scales:
        for side in (UP, DOWN):
            add(scale.name, side, "objects", {each.name: each.name for each in simulated})
    for (source, side), datasets in by_side(varied).items():
        add(source, side, "files", {str(each.replaces): each.name for each in datasets})
    _check_sources(found)
    return found


def by_side(varied: Sequence[Dataset]) -> dict[tuple[str, str], list[Dataset]]:
    """Return the variations' datasets by their source and side."""
    groups, sides = defaultdict(list), sides_of({dataset.variation for dataset in varied})
    for dataset in varied:
        if dataset.is_data:
            raise InputError(
                f"Dataset {dataset.name!r} is collision data, which have no variation."
            )
        groups[sides[dataset.variation]].append(dataset)
    return dict(sorted(groups.items()))


def _pairs(nominal: Sequence[Dataset], varied: Sequence[Dataset]) -> Iterator[tuple[str, str]]:
    """Pair the slices of each process and mass in the order of their cross-sections."""
    for sample in dict.fromkeys(physics_of(each) for each in varied):
        old, new = (
            sorted(
                (each for each in datasets if physics_of(each) == sample),
                key=lambda each: (each.xsec or 0, each.holdout),
            )
            for datasets in (nominal, varied)
        )
        if len(old) != len(new):
            raise InputError(
                f"The variation {new[0].variation!r} has {len(new)} datasets of the process "
                f"{sample}, where the nominal simulation has {len(old)}. It needs one in the place "
                "of each."
            )
        for first, second in zip(old, new, strict=True):
            if first.xsec and not second.xsec:
                raise InputError(f"Dataset {second.name!r} needs 'xsec', in pb, in its metadata.")
            _check_factors(first, second)
            yield first.name, second.name


def _check_factors(nominal: Dataset, varied: Dataset) -> None:
    """Raise if a forgotten factor would pass for the variation's effect."""
    factors = [each.xsec_factor * each.filter_efficiency for each in (nominal, varied)]
    xsecs = [(each.xsec or 0) * each.filter_efficiency for each in (nominal, varied)]
    if factors.count(1) == 1 and not math.isclose(*xsecs, rel_tol=SAME_XSEC):
        raise InputError(
            f"Only one of {nominal.name!r} and its variation {varied.name!r} has a kfactor, "
            "branching_fraction or filter_efficiency. Give them for both."
        )


def check_named_processes(variation: str, named: Sequence[str], processes: Sequence[str]) -> None:
    """Raise if a variation names a process that is not among the simulated ones."""
    if unknown := [name for name in named if name not in processes]:
        raise InputError(
            f"The variation {variation!r} names the process {unknown[0]!r}, which no dataset has. "
            f"{suggest(unknown[0], processes)}"
        )


def _weight_sources(weights: Sequence[WeightVariation]) -> list[WeightVariation]:
    """Return one entry for each source. Several may share a name if their processes differ."""
    for first, second in combinations(weights, 2):
        if first.name != second.name:
            continue
        if not first.processes or any(map(second.acts_on, first.processes)):
            raise InputError(
                f"Two variations have the name {first.name!r}. Rename one, or give each its own "
                "'processes'."
            )
        if (bool(first.down), first.normalise) != (bool(second.down), second.normalise):
            raise InputError(
                f"The variations named {first.name!r} must agree in 'normalise', and in whether "
                "they have a down."
            )
    sources = list({weight.name: weight for weight in weights}.values())
    refuse_split_sides([weight.name for weight in sources if not weight.down])
    return sources


def refuse_split_sides(one_sided: Collection[str]) -> None:
    """Raise if the names of two one-sided variations show them to be each other's other side."""
    sides = sides_of(one_sided)
    for name, other in combinations(sides, 2):
        if sides[name][0] == sides[other][0] and sides[name] != sides[other]:
            raise InputError(
                f"The variations {name!r} and {other!r} are two sides of one source, but would "
                "be two parameters. Give them as the up and the down of one."
            )


def _check_sources(variations: Sequence[Variation]) -> None:
    for first, second in combinations(variations, 2):
        if same_source(first.source) != same_source(second.source):
            continue
        if first.side == second.side or first.acts_on != second.acts_on:
            raise InputError(f"Two variations have the name {first.source!r}. Rename one.")
        refuse_one_sided(first.source, first.datasets, second.datasets)


def refuse_one_sided(source: str, up: Collection[str], down: Collection[str]) -> None:
    """Raise unless both sides of a source replace the same datasets."""
    if one_sided := sorted(set(up) ^ set(down)):
        raise InputError(
            f"The variation {source!r} replaces dataset {one_sided[0]!r} on only one of its two "
            "sides. Give the other side's dataset too."
        )
