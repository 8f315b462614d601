"""The weight and the identity of a tree in no particular format."""

import re
from collections.abc import Sequence

import numpy as np

from ... import nanoaod
from ...errors import InputError
from ...expressions.catalogue import EVENTS, OBJECTS
from ...identity import hash_events, hash_numbers
from ...jagged import Vector
from ...layout import Layout
from ...ntuple import exact_numbers
from ..objects import Offer
from ..own_branches import OwnBranches
from ..recipes import ChunkReader, Recipe, values_of
from ..storage import BranchType, BranchTypes

FORMAT = "flat"
_GENERATOR_WEIGHTS = ("genweight", "mcweight", "weightmc", "mceventweight", "generatorweight")
_WORDS = r"(event|evt|total|full|final|mc|gen|generator|nom|nominal|nosys|info|auxdyn|\.)*"
_OTHER_WEIGHT = re.compile(rf"{_WORDS}(weight|wgt)s?{_WORDS}")
_RUN_NUMBERS = ("run", "runnumber", "runnum")
_EVENT_NUMBERS = ("event", "eventnumber", "eventnum", "evt", "evtnumber", "evtnum")
_DIRECTION = re.compile(r"(^|[._])(phi|eta|px|py)$", re.IGNORECASE)
_MOST_HASHED = 16
_LARGEST_PLACEHOLDER = 1
_GLANCE, _LEAST_FOR_A_GLANCE = 1000, 20


def offer(types: BranchTypes, own: OwnBranches, layout: Layout) -> Offer:
    """Return the weight and the identity under their usual names."""
    numbers = _event_numbers(types, layout)
    is_exact = layout.is_data or bool(layout.ntuple.event_numbers) or numbers == nanoaod.IDENTITY
    # Private simulation may have placeholders for its numbers.
    content = [] if numbers and is_exact else _telling_branches(types)
    result = Offer(FORMAT, identity_of(numbers, content), has_event_numbers=bool(numbers))
    weights = [_named(types, [name], BranchType("float")) for name in _GENERATOR_WEIGHTS]
    if weight := next(filter(None, weights), None):
        result.weight, result.weight_branch = values_of(weight), weight
    elif others := [name for name in own.branches if _OTHER_WEIGHT.fullmatch(_plain(name))]:
        result.weight_doubt = (
            f"The file has no generator weight under a usual name, but it has {', '.join(others)}. "
            f'Say which weight its events have, as in weight = "{EVENTS}.{others[0]}" or '
            'weight = "1".'
        )
    result.absent = dict.fromkeys(
        OBJECTS,
        "The file is in no format whose objects rarefind can identify. Take its own collections, "
        f"as in {EVENTS}.NAME; `rarefind inspect` lists them.",
    )
    return result


def identity_of(numbers: Sequence[str], content: Sequence[str]) -> Recipe[Vector]:
    """Return the recipe for a hash of these event numbers, or else of these branches' values.

    A true number alone decides, so that a copy with another MET stays in its original's fold.
    """

    def make(reader: ChunkReader) -> Vector:
        identity = np.zeros(len(reader), np.uint64)
        if numbers:
            identity = hash_numbers(*(exact_numbers(name, reader.values(name)) for name in numbers))
        if content:
            arrays = reader.arrays()
            by_content = hash_events(identity, *(arrays[name] for name in content))
            is_numbered = bool(numbers) and reader.values(numbers[-1]) > _LARGEST_PLACEHOLDER
            return np.where(is_numbered, identity, by_content)
        first = identity[:_GLANCE]
        if len(first) >= _LEAST_FOR_A_GLANCE and 4 * len(np.unique(first)) < len(first):
            raise InputError(
                f"Most events have the same {' and '.join(numbers)}, so they would be taken for "
                "copies. Name the branches that tell events apart by event_numbers under "
                "[files.ntuple] in the config."
            )
        return identity

    return Recipe((*numbers, *content), make)


def _event_numbers(types: BranchTypes, layout: Layout) -> tuple[str, ...]:
    if all(name in types for name in nanoaod.IDENTITY):
        return nanoaod.IDENTITY
    if stated := layout.ntuple.event_numbers:
        numbers = {BranchType("int"), BranchType("float")}
        wrong = [name for name in stated if types.get(name) not in numbers]
        if wrong:
            raise InputError(
                f"files.ntuple.event_numbers names {', '.join(wrong)}, but the file has no such "
                "branch with one number for each event."
            )
        return stated
    run, event = (
        _named(types, names, BranchType("int")) for names in (_RUN_NUMBERS, _EVENT_NUMBERS)
    )
    # An event's number is unique only within its run.
    return (run, event) if run and event else ()


def _named(types: BranchTypes, names: Sequence[str], wanted: BranchType) -> str | None:
    """Return the first branch of this type with one of these names, in any style."""
    by_plain_name = {_plain(name): name for name, branch in types.items() if branch == wanted}
    return next((by_plain_name[name] for name in names if name in by_plain_name), None)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _telling_branches(types: BranchTypes) -> list[str]:
    """Return directions, which no calibration changes; failing those, any numbers."""
    floats = sorted(name for name, branch in types.items() if branch.kind == "float")
    others = sorted(name for name, branch in types.items() if branch.kind in {"int", "bool"})
    directions = [name for name in floats if _DIRECTION.search(name)]
    # A number of the whole event goes first, since it also tells apart those without objects.
    directions.sort(
        key=lambda name: (types[name].is_list, not name.lower().endswith(("phi", "px")))
    )
    scalars = [name for name in directions if not types[name].is_list][: _MOST_HASHED // 4]
    lists = [name for name in directions if types[name].is_list]
    return ([*scalars, *lists] or [*floats, *others])[:_MOST_HASHED]
