"""A file may lack some of the triggers. This refuses the cases in which yields would be wrong."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from typing import Any

from ..processors import skim
from ..processors.errors import InputError
from ..processors.files import EventFile, inspect
from ..processors.records import branch_part
from .datasets import Dataset
from .stages import Run


def check_triggers(stage: Run[Any], files: Mapping[tuple[str, str | None], EventFile]) -> None:
    """Raise for a trigger that no file has, or that only some samples can pass by."""
    _refuse_misspelt(stage, list(files.values()))
    menus = {source: frozenset(_triggers_in(stage, file)) for source, file in files.items()}
    refuse_wider_menus(
        (dataset, [menus[source] for source in dataset.files if source in menus])
        for dataset in (*stage.datasets, *stage.varied_datasets)
    )


def _triggers_in(stage: Run[Any], file: EventFile) -> set[str]:
    read = set(file.branches)
    triggers = stage.settings.events.triggers
    return {name for name in triggers if not read.isdisjoint([name, skim.raw_source(name, read)])}


def _refuse_misspelt(stage: Run[Any], files: Sequence[EventFile]) -> None:
    """Raise for a trigger that no file has, which is misspelt."""
    present = {name for file in files for name in _triggers_in(stage, file)}
    for trigger in stage.settings.events.triggers if files else ():
        if trigger not in present:
            hint = ""
            try:  # Its refusal names the nearest branches.
                inspect(files[0].path, [branch_part(trigger)], files[0].tree, files[0].layout)
            except InputError as error:
                hint = "" if files[0].header else f" {error}"
            raise absent_trigger(trigger, hint)


def refuse_wider_menus(offered: Iterable[tuple[Dataset, Iterable[frozenset[str]]]]) -> None:
    """Raise if a sample lacks a trigger that another has beside all of the first one's.

    Each dataset comes with the triggers of each of its files. An era's trigger that stands in the
    place of the simulation's is no such case.
    """
    menus: dict[str, set[frozenset[str]]] = defaultdict(set)
    for dataset, by_file in offered:
        sample = "the collision data" if dataset.is_data else f"the process {dataset.process!r}"
        menus[sample].update(by_file)
    for wider, narrower in permutations(menus, 2):
        known = frozenset[str]().union(*menus[narrower])
        if extra := [min(menu - known) for menu in menus[wider] if known and menu > known]:
            raise InputError(
                f"Events of {wider} can pass by the trigger {min(extra)}, which no file of "
                f"{narrower} has, so their yields would not match. Remove it from events.triggers."
            )


def absent_trigger(trigger: str, hint: str = "") -> InputError:
    """Return the error for a trigger that no file has."""
    return InputError(
        f"No file has the trigger {trigger}. Mend or remove it in events.triggers.{hint}"
    )
