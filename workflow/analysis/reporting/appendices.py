"""The chapters that record what a run rests on: variations, datasets and expressions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ....stats.variations import relative_changes
from ...page import Section, Table
from ...report import dataset_table, variation_table
from ..declaration import Declaration
from ..yields import Yields
from .chapter import Chapter
from .spectra import Spectra, featured_signals, regions_of


def variations_chapter(yields: Yields) -> Chapter | None:
    """Return how each source changes the yield of each process in each region."""
    if not yields.sides:
        return None
    counts = Spectra(yields.regions)
    changes = {
        region: {
            process: relative_changes(counts.by_side([process], region, yields.sides))
            for process in (*yields.backgrounds, *yields.signals)
        }
        for region in regions_of(yields)
    }
    shown = [*yields.backgrounds, *featured_signals(yields)]
    tables = [
        variation_table({name: by_process[name] for name in shown}, f"Yields in {region}")
        for region, by_process in changes.items()
        if shown
    ]
    paragraph = (
        "These are the changes of the yields as they were filled, before any smoothing or pruning. "
        "A source with only one side is mirrored."
    )
    section = Section("Variations", [paragraph], tables)
    return Chapter(lambda _: [section], results={"variations": changes})


def datasets_chapter(datasets: Mapping[str, Any], notes: Sequence[str]) -> Chapter:
    """Return the table of the ``datasets`` of results.json, with notes on how they are read."""
    results = {"datasets": datasets}
    section = Section("Datasets", notes, [dataset_table(results)])
    return Chapter(lambda _: [section], results=results)


def declaration_chapter(declaration: Declaration) -> Chapter:
    """Return the expressions as the user wrote them."""
    parts: dict[str, Mapping[str, object]] = {
        "Event weight": {} if declaration.weight is None else {"weight": declaration.weight},
        "Definitions": declaration.define,
        "Cuts": declaration.cuts,
        "Variables": {name: variable.value for name, variable in declaration.variables.items()},
        "Regions": {name: region.cut for name, region in declaration.regions.items()},
    }
    tables = [
        Table(caption, ["Name", "Expression"], list(_rows(expressions)), is_code=True)
        for caption, expressions in parts.items()
        if expressions
    ]
    section = Section("Declaration", ["settings.toml holds all other settings."], tables)
    results = {"title": declaration.title}
    return Chapter(lambda _: [section], results=results)


def _rows(expressions: Mapping[str, object]) -> Iterable[list[str]]:
    for name, expression in expressions.items():
        if isinstance(expression, Mapping):
            yield from _rows({f"{name} ({era})": text for era, text in expression.items()})
        elif callable(expression):
            yield [name, f"the Python function {getattr(expression, '__name__', '')}".rstrip()]
        else:
            yield [name, str(expression)]
