"""Settings that are tables by era."""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

from ....processors.expressions.formula import Formula, Place, PlacedError
from ..declaration.expression import ByEra, Expression
from ..filled import DATA
from ..sample import Sample

Value = TypeVar("Value")
SIMULATION = "simulation"
"""The key for all simulation, as ``data`` is for all collisions."""


def for_sample(value: ByEra[Value], sample: Sample, place: Place) -> Value:
    """Return a setting's value; of a table, that for the sample's process, kind or era."""
    if not isinstance(value, dict):
        return value
    return value[_key(value, sample, place)]


def formula_for(expression: ByEra[Expression], sample: Sample, place: Place) -> Formula:
    """Return the sample's expression, with the place of its own entry."""
    if not isinstance(expression, dict):
        return Formula(expression, place)
    key = _key(expression, sample, place)
    return Formula(expression[key], (*place, key))


def all_values(value: ByEra[Value] | None) -> Iterator[Value]:
    """Yield what a setting is for any sample."""
    if isinstance(value, dict):
        yield from value.values()
    elif value is not None:
        yield value


def _key(table: Mapping[str, object], sample: Sample, place: Place) -> str:
    kind = DATA if sample.is_data else SIMULATION
    # A simulated process must not take the entry of the collision data, or the other way round.
    process = [sample.process] if sample.process not in {DATA, SIMULATION} else []
    for key in (*process, kind, sample.era):
        if key is not None and key in table:
            return key
    raise PlacedError(_lacking(table, sample, kind), place)


def _lacking(keys: Collection[str], sample: Sample, kind: str) -> str:
    listed = f"This table has entries for {', '.join(keys) or 'nothing'}"
    if sample.era is None:
        return (
            f"{listed}, but none for dataset {sample.name!r}. Give the dataset an 'era' in its "
            f"metadata, or add the key {kind}."
        )
    return f"{listed}, but none for the era {sample.era!r} of dataset {sample.name!r}. Add one."
