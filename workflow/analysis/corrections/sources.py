"""The sources of systematic uncertainty, and the labels of their histograms."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from ....processors.errors import InputError
from ....stats.variations import DOWN, UP
from ...datasets import Dataset
from ...variation_names import same_source
from ...variations import by_side, check_named_processes, refuse_one_sided, refuse_split_sides
from ..declaration import Declaration
from ..declaration.corrections import DeclaredScaleFactor
from ..declaration.variations import DeclaredEnergyScale, DeclaredWeight, Envelope, Reweighting

Declared = DeclaredWeight | Envelope | DeclaredScaleFactor | DeclaredEnergyScale


def side_label(source: str, side: str) -> str:
    """Return the bin of the variation axis for one side of a source."""
    return f"{source}_{side}"


def member_label(source: str, place: int) -> str:
    """Return the bin of the variation axis for one member of an envelope."""
    return f"{source}[{place}]"


def labels_of(entry: Declared) -> list[str]:
    """Return the bins that the workers fill for an entry of the declaration."""
    if isinstance(entry, Envelope):
        return [member_label(entry.name, place) for place in entry.places]
    return [side_label(entry.name, side) for side in entry.sides]


def declared_sources(declaration: Declaration) -> list[Declared]:
    """Return the entries that vary something. Several may share a name."""
    variations = declaration.variations
    factors = [factor for factor in declaration.events.scale_factors if factor.sides]
    return [*variations.weights, *variations.envelopes, *factors, *variations.energy_scales]


@dataclass(frozen=True)
class Parameter:
    """A nuisance parameter: a source in all eras, or in one."""

    source: str
    sides: tuple[str, ...]
    era: str | None = None
    is_noisy: bool = False
    """Whether it moves events or has other events."""

    @property
    def name(self) -> str:
        """The name in the fit and the report."""
        return self.source if self.era is None else f"{self.source}_{self.era}"


def list_parameters(declaration: Declaration, datasets: Sequence[Dataset]) -> list[Parameter]:
    """Return the parameters, or raise if their sources do not fit each other or the datasets."""
    simulated = [dataset for dataset in datasets if dataset.is_nominal and not dataset.is_data]
    if not simulated:
        return []
    processes = sorted({dataset.process for dataset in simulated})
    entries = declared_sources(declaration)
    for entry in (*entries, *declaration.events.scale_factors):
        kept = entry.normalise if isinstance(entry, Reweighting) else ()
        named = (*entry.processes, *(kept if isinstance(kept, tuple) else ()))
        check_named_processes(entry.name, named, processes)
    refuse_split_sides([entry.name for entry in entries if len(entry.sides) == 1])
    uses = [_Use.of(entry, processes) for entry in entries]
    uses += _uses_of_files([dataset for dataset in datasets if dataset.is_variation])
    for first, second in combinations(uses, 2):
        _check_pair(first, second)
    eras = sorted({dataset.era for dataset in simulated if dataset.era})
    noisy = {use.source for use in uses if use.is_noisy}
    parameters = [
        Parameter(use.source, use.sides, era, use.source in noisy)
        for use in {use.source: use for use in uses}.values()
        for era in ([None] if use.shared or not eras else eras)
    ]
    names = [parameter.name for parameter in parameters]
    if len(set(names)) < len(names):
        raise InputError(
            f"Two variations have the name {max(names, key=names.count)!r}. Rename one."
        )
    return parameters


@dataclass(frozen=True)
class _Use:
    """What one entry, or the datasets of one variation, do under a source's name."""

    source: str
    sides: tuple[str, ...]
    processes: Collection[str]
    is_noisy: bool
    shared: bool = True
    objects: str | None = None

    @classmethod
    def of(cls, entry: Declared, processes: Collection[str]) -> "_Use":
        objects = entry.objects if isinstance(entry, DeclaredEnergyScale) else None
        changed = entry.processes or processes
        return cls(entry.name, entry.sides, changed, objects is not None, entry.shared, objects)


def _uses_of_files(varied: Sequence[Dataset]) -> Iterator[_Use]:
    groups = by_side(varied)
    for source in dict.fromkeys(source for source, _ in groups):
        sides = tuple(side for side in (UP, DOWN) if (source, side) in groups)
        replaced = [{str(dataset.replaces) for dataset in groups[source, side]} for side in sides]
        refuse_one_sided(source, replaced[0], replaced[-1])
        processes = {dataset.process for dataset in groups[source, sides[0]]}
        yield _Use(source, sides, processes, is_noisy=True)


def _check_pair(first: _Use, second: _Use) -> None:
    """Entries of one name are one parameter, if they act on different processes or objects."""
    if same_source(first.source) != same_source(second.source):
        return
    move_others = first.objects and second.objects and first.objects != second.objects
    is_apart = move_others or set(first.processes).isdisjoint(second.processes)
    if first.source != second.source or not is_apart:
        raise InputError(
            f"Two variations have the name {first.source!r}. Rename one, or spell them alike and "
            "give each its own 'processes'."
        )
    if (first.sides, first.shared) != (second.sides, second.shared):
        raise InputError(
            f"The variations named {first.source!r} must agree in 'shared', and in whether they "
            "have a down."
        )
