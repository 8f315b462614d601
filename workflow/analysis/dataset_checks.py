"""Checks, before any work, that the datasets and the declaration fit each other."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from ...processors.errors import InputError, suggest
from ...processors.expressions.formula import Place, PlacedError
from ..datasets import Dataset
from ..roles import check_has_data, check_known, if_collisions, physics_of, refuse_extensions
from ..trigger_checks import absent_trigger, refuse_wider_menus
from ..variations import pair_variations
from .corrections.eras import SIMULATION, for_sample, formula_for
from .corrections.sources import declared_sources, list_parameters
from .declaration import Declaration
from .declaration.variations import Reweighting
from .filled import DATA
from .processes import Roles, by_era, signal_point
from .sample import Sample

_NORMALISING_BRANCH = re.compile(
    r"events\.\w*(x_?sec|cross_?sec|sum_?(of)?_?(gen|mc)?_?w|lumi(?!nosityBlock))\w*", re.IGNORECASE
)
_TRIGGERS = ("events", "triggers")
_NOT_BY_ERA = ("inputs", "fixed")
"""Tables whose keys are a correction's inputs."""


def check_datasets(declaration: Declaration, datasets: Sequence[Dataset]) -> list[Dataset]:
    """Return the datasets with their cross-sections, and with each variation paired.

    Raises
    ------
    InputError
        If the search would count a dataset wrongly, twice or not at all.

    """
    _refuse_special_parts(declaration, datasets)
    check_has_data(declaration, datasets)
    datasets = _with_cross_sections(declaration, datasets)
    _check_processes(declaration, datasets)
    roles = Roles.of(declaration, datasets)
    _check_luminosity(declaration, roles)
    _check_eras(declaration, roles)
    _check_tables(declaration, datasets)
    for name, group in roles.simulated.items():
        if name in roles.signals:
            signal_point(group, {})
        elif all(dataset.xsec for dataset in group):
            # A background has all its datasets summed, whatever their masses.
            alike = [replace(dataset, mass=None, parameters=()) for dataset in group]
            refuse_extensions(alike, "give each year its 'era'")
    datasets = pair_variations(datasets)
    _check_variations(declaration, datasets, roles)
    return datasets


def check_opened(
    declaration: Declaration,
    datasets: Sequence[Dataset],
    triggers: Mapping[str, set[frozenset[str]]],
    branches: Callable[[], Iterable[str]] = tuple,
) -> None:
    """Raise for a trigger that no file has, or that only some samples can pass by.

    ``triggers`` has, by dataset, the sets of declared triggers that its files have. ``branches``
    gives the names that a misspelt one may have meant.
    """
    has_eras = any(dataset.era for dataset in datasets if not dataset.is_data)
    present: dict[tuple[str, ...], set[str]] = defaultdict(set)
    comparable = defaultdict(list)
    for dataset in datasets:
        declared = for_sample(declaration.events.triggers, Sample.of(dataset), _TRIGGERS)
        if menus := triggers.get(dataset.name):
            present[declared].update(*menus)
            comparable[declared, dataset.era if has_eras else None].append((dataset, menus))
    for declared, names in present.items():
        if absent := [trigger for trigger in declared if trigger not in names]:
            hint = f" {suggest(absent[0], branches(), most=3)}"
            raise PlacedError(str(absent_trigger(absent[0], hint)), _TRIGGERS)
    for offered in comparable.values():
        refuse_wider_menus(offered)


def _refuse_special_parts(declaration: Declaration, datasets: Sequence[Dataset]) -> None:
    for dataset in datasets:
        where = f"Dataset {dataset.name!r}"
        if dataset.study is not None:
            raise InputError(
                f"{where} is for the study {dataset.study!r}, and a declared search has no "
                "studies. Remove the dataset, or the key 'study'."
            )
        if dataset.holdout and declaration.models:
            raise InputError(
                f"{where} is a holdout, but a declared search trains in folds, so that no event "
                "is scored by a model that saw it. Remove the key 'holdout'."
            )
        if not dataset.is_data and dataset.process in {DATA, SIMULATION}:
            raise InputError(
                f"{where} is simulation of the process {dataset.process!r}, and that name is "
                "taken. Give it another 'process'."
            )


def _with_cross_sections(declaration: Declaration, datasets: Sequence[Dataset]) -> list[Dataset]:
    """Give the cross-sections of ``[processes]`` to their datasets."""
    stated, completed = declaration.processes.xsec, []
    for dataset in datasets:
        if dataset.is_data or dataset.process not in stated:
            completed.append(dataset)
            continue
        place, xsec = ("processes", "xsec", dataset.process), stated[dataset.process]
        if dataset.stated_xsec and not math.isclose(dataset.stated_xsec, xsec):
            raise PlacedError(
                f"Dataset {dataset.name!r} has an xsec of {dataset.stated_xsec:g} pb in its "
                "metadata. Remove one of the two.",
                place,
            )
        if twins := [
            other.name
            for other in datasets
            if (physics_of(other), other.variation) == (physics_of(dataset), dataset.variation)
            and other is not dataset
        ]:
            raise PlacedError(
                f"Datasets {dataset.name!r} and {twins[0]!r} would each get this cross-section. "
                "List their files in one dataset, or give each its own xsec in its metadata.",
                place,
            )
        completed.append(
            replace(dataset, xsec=xsec * dataset.xsec_factor, is_known_simulation=True)
        )
    return completed


def _check_processes(declaration: Declaration, datasets: Sequence[Dataset]) -> None:
    parts = declaration.processes
    simulated = [dataset for dataset in datasets if dataset.is_nominal and not dataset.is_data]
    present = sorted({dataset.process for dataset in simulated})
    named = [*parts.signal, *(parts.backgrounds or ())]
    if len(set(named)) < len(named):
        raise PlacedError(
            f"The process {max(named, key=named.count)!r} stands twice.", ("processes",)
        )
    for key in ("signal", "backgrounds", "xsec"):
        if absent := [name for name in getattr(parts, key) or () if name not in present]:
            raise PlacedError(
                f"No simulated dataset has the process {absent[0]!r}. Add one, or remove it here. "
                f"{suggest(absent[0], present) if present else ''}".rstrip(),
                ("processes", key),
            )
    known = present if parts.backgrounds is None else named
    if left_out := [dataset for dataset in simulated if dataset.process not in known]:
        dataset = left_out[0]
        raise PlacedError(
            f"Dataset {dataset.name!r} is taken for simulation of the process {dataset.process!r}, "
            "which has no part here. Add that to backgrounds, give the dataset another 'process', "
            f"or remove the dataset.{if_collisions(dataset)}",
            ("processes", "backgrounds"),
        )
    check_known(simulated, known, () if declaration.luminosity is None else known)


def _check_luminosity(declaration: Declaration, roles: Roles) -> None:
    if declaration.luminosity is None and roles.simulated and (roles.collisions or declaration.fit):
        purpose = "be compared with collision data" if roles.collisions else "be fitted"
        simulated = [dataset for group in roles.simulated.values() for dataset in group]
        dataset = min(simulated, key=lambda dataset: dataset.is_known_simulation)
        raise InputError(
            f"Dataset {dataset.name!r} is taken for simulation, which must be normalised to "
            f"{purpose}. Set luminosity, in pb^-1, at the top of the file.{if_collisions(dataset)}"
        )
    if declaration.luminosity is None or declaration.weight is None:
        return
    for dataset in (dataset for group in roles.simulated.values() for dataset in group):
        weight = formula_for(declaration.weight, Sample.of(dataset), ("weight",))
        if isinstance(weight.source, str) and (branch := _NORMALISING_BRANCH.search(weight.source)):
            raise PlacedError(
                f"{branch[0]} seems to normalise the events, which luminosity and each dataset's "
                "xsec do already. Leave it out, and give xsec and sum_genweights in the metadata.",
                weight.place,
            )


def _check_eras(declaration: Declaration, roles: Roles) -> None:
    """Each era needs all processes. Simulation without eras stands for the data of all of them."""
    luminosity = declaration.luminosity
    simulated = [dataset for group in roles.simulated.values() for dataset in group]
    if not isinstance(luminosity, dict) and not any(dataset.era for dataset in simulated):
        return
    everything = [*simulated, *roles.collisions]
    if lacking := [dataset.name for dataset in everything if not dataset.era]:
        raise InputError(
            f"The search has eras, so dataset {lacking[0]!r} needs 'era' in its metadata."
        )
    eras = sorted(by_era(everything))
    if isinstance(luminosity, dict):
        if lacking := [era for era in eras if era not in luminosity]:
            raise PlacedError(f"The era {lacking[0]!r} has datasets. Add it.", ("luminosity",))
        eras = list(luminosity)
    for name, group in roles.everything.items():
        if lacking := [era for era in eras if era not in by_era(group)]:
            raise InputError(
                f"The era {lacking[0]!r} has no dataset of {name!r}, so the yields would not "
                "match. Add one, or remove that era from the datasets and the tables."
            )
    if isinstance(luminosity, float) and len(eras) > 1:
        example = ", ".join(f'"{era}" = ...' for era in eras)
        raise PlacedError(
            f"Each era's simulation needs its own luminosity, as in {{{example}}}.", ("luminosity",)
        )


def _check_tables(declaration: Declaration, datasets: Sequence[Dataset]) -> None:
    """Raise for a key that means no dataset. A misspelt one could leave them another's entry."""
    known = dict.fromkeys([DATA, SIMULATION])
    known |= dict.fromkeys(key for d in datasets for key in (d.era, d.process) if key)
    for section in ("weight", "define", "events", "variations"):
        value = getattr(declaration, section)
        for place, table in _tables(value, (section,), is_by_era=section != "define"):
            if unknown := [key for key in table if key not in known]:
                raise PlacedError(
                    f"No dataset has the era or the process {unknown[0]!r}. "
                    f"{suggest(unknown[0], known)}",
                    (*place, unknown[0]),
                )


def _tables(
    value: object, place: Place, *, is_by_era: bool = True
) -> Iterator[tuple[Place, Mapping[str, object]]]:
    """Yield the tables by era within a setting."""
    if isinstance(value, dict) and is_by_era:
        yield place, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _tables(item, (*place, key))
    elif isinstance(value, BaseModel):
        for key, item in value:
            yield from _tables(item, (*place, key), is_by_era=key not in _NOT_BY_ERA)
    elif isinstance(value, tuple):
        for number, item in enumerate(value):
            yield from _tables(item, (*place, number))


def _check_variations(declaration: Declaration, datasets: Sequence[Dataset], roles: Roles) -> None:
    replaced = {dataset.replaces for dataset in datasets}
    points = [point[0] for point in roles.signals.values()]
    for point in points:
        if point.name in replaced and [*map(physics_of, points)].count(physics_of(point)) > 1:
            raise InputError(
                f"It is not clear which variation stands in for dataset {point.name!r}. Give each "
                "signal point its own 'mass', 'parameters' or 'process'."
            )
    if not list_parameters(declaration, datasets):
        return
    entries = [entry for entry in declared_sources(declaration) if isinstance(entry, Reweighting)]
    kept = [entry for entry in entries if entry.normalise is True]
    effective = {
        entry.name for entry in kept if any(map(entry.acts_on, declaration.processes.signal))
    }
    if idle := [entry.name for entry in kept if entry.name not in effective]:
        raise InputError(
            f"The variation {idle[0]!r} acts on no signal, whose total normalise = true would "
            'keep. List the processes whose totals are to stay, as in normalise = ["ttbar"].'
        )
