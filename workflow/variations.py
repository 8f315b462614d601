"""The systematic variations of a run, from its config and its ``variation`` datasets."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..processors.errors import InputError, suggest
from ..stats.variations import DOWN, UP
from .datasets import Dataset
from .search import Search
from .settings import SearchSettings

_DIRECTED = re.compile(r"(.+?)[_ -]*(up|down)", re.IGNORECASE)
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
    groups = _by_side([each for each in datasets if each.is_variation]).values()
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
    processes = sorted({each.process for each in simulated})
    found: list[Variation] = []

    def add(
        source: str,
        side: str,
        acts_on: _Target,
        datasets: dict[str, str] | None = None,
        **flags: bool,
    ) -> None:
        found.append(Variation(source, side, acts_on, len(found), datasets or {}, **flags))

    for weight in settings.variations.weights:
        for name in set(weight.processes) - set(processes):
            raise InputError(
                f"The variation {weight.name!r} names the process {name!r}, which no dataset has. "
                f"{suggest(name, processes)}"
            )
        for side in (UP, DOWN) if weight.down else (UP,):
            add(weight.name, side, "weight", normalised=weight.normalise)
    for factor in settings.events.scale_factors:
        for side in (UP, DOWN) if factor.switch else ():
            add(factor.name, side, "correction")
    for scale in settings.variations.energy_scales:
        for side in (UP, DOWN):
            add(scale.name, side, "objects", {each.name: each.name for each in simulated})
    for (source, side), datasets in _by_side(varied).items():
        add(source, side, "files", {str(each.replaces): each.name for each in datasets})
    _check_names(found)
    return found


def _by_side(varied: Sequence[Dataset]) -> dict[tuple[str, str], list[Dataset]]:
    groups = defaultdict(list)
    for dataset in varied:
        if dataset.is_data:
            raise InputError(
                f"Dataset {dataset.name!r} is collision data, which have no variation."
            )
        match = _DIRECTED.fullmatch(dataset.variation)
        # "pileup" names a source, where "pileUp" and "pile_up" name a side.
        if match and not dataset.variation[len(match[1]) :].startswith("up"):
            groups[match[1], match[2].lower()].append(dataset)
        else:
            groups[dataset.variation, UP].append(dataset)
    return dict(sorted(groups.items()))


def _pairs(nominal: Sequence[Dataset], varied: Sequence[Dataset]) -> Iterator[tuple[str, str]]:
    """Pair the slices of each process and mass in the order of their cross-sections."""
    for sample in dict.fromkeys((each.process, each.mass) for each in varied):
        old, new = (
            sorted(
                (each for each in datasets if (each.process, each.mass) == sample),
                key=lambda each: (each.xsec or 0, each.holdout),
            )
            for datasets in (nominal, varied)
        )
        if len(old) != len(new):
            raise InputError(
                f"The variation {new[0].variation!r} has {len(new)} datasets of the process "
                f"{sample[0]!r}{f' at {sample[1]:g} GeV' if sample[1] else ''}, where the nominal "
                f"simulation has {len(old)}. It needs one in the place of each."
            )
        for first, second in zip(old, new, strict=True):
            if first.xsec and not second.xsec:
                raise InputError(f"Dataset {second.name!r} needs 'xsec', in pb, in its metadata.")
            yield first.name, second.name


def _check_names(variations: Sequence[Variation]) -> None:
    sides = Counter((each.source, each.side) for each in variations)
    origins = Counter(source for source, _ in {(each.source, each.acts_on) for each in variations})
    for each in variations:
        if sides[each.source, each.side] > 1 or origins[each.source] > 1:
            raise InputError(f"Two variations have the name {each.source!r}. Rename one.")
