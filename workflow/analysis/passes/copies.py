"""Notices files that start with the same events, as copies and jobs with one seed do."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ....processors.errors import InputError
from ....processors.expressions.catalogue import Field, Source
from ...repeats import Origin, refuse_renumbered, sketch

_MOMENTA = frozenset({"pt", "eta", "phi", "px", "py", "pz"})
_FIRST_EVENTS = 500


def sketch_of(source: Source, reads: Collection[Field]) -> list[int]:
    """Return hashes of some of the first events, from the momenta that are read in any case."""
    events = min(len(source), _FIRST_EVENTS)
    content, values = np.zeros(events), np.zeros(events, np.int64)
    momenta = sorted(column for column in reads if column.name.lower() in _MOMENTA)
    for place, column in enumerate(momenta, 1):
        sizes = np.ones(events, np.int64)
        if source.catalogue.collections[column.collection].is_list:
            sizes = np.diff(source.offsets(column.collection)[: events + 1])
        owners = np.repeat(np.arange(events), sizes)
        numbers = np.nan_to_num(source.column(column)[: len(owners)], posinf=0, neginf=0)
        # The roots keep rounded values from adding up to the same sum.
        content += np.sqrt(np.pi + place) * np.bincount(owners, np.cbrt(numbers), events)
        values += sizes
    return sketch(content.view(np.uint64), values)


def refuse_copies(sketches: Iterable[tuple[Origin, Sequence[int]]]) -> None:
    """Raise for equal simulation, or for equal collisions that no event numbers tell of."""
    simulated, holders = [], dict[int, Origin]()
    for origin, hashes in sketches:
        if not origin.dataset.is_data:
            simulated.append((origin, hashes))
        elif earlier := next((holders[each] for each in hashes if each in holders), None):
            raise InputError(
                f"The same collisions stand in {earlier} and in {origin}, which have no event "
                "numbers by which to count them once. List each event once."
            )
        else:
            holders |= dict.fromkeys(hashes, origin)
    refuse_renumbered(simulated)
