"""Refuses a weight variation whose factors cannot be what the user means."""

from collections.abc import Collection, Mapping, Sequence

from ..processors.errors import InputError

ROUNDING = 1e-6
"""A factor this near to 1 changes nothing."""
_LARGEST_MEAN_FACTOR = 3


def check_list_lengths(variation: str, lengths: Mapping[str, Collection[int]]) -> None:
    """Raise unless the lists of weights have one length; ``lengths`` has them by dataset."""
    seen_in = {length: dataset for dataset, seen in lengths.items() for length in seen}
    if len(seen_in) > 1:
        examples = " and ".join(f"{size} in {name!r}" for size, name in sorted(seen_in.items()))
        raise InputError(
            f"The variation {variation!r} reads lists of weights whose lengths differ: "
            f"{examples}. A place does not mean the same in them. List the variation once for "
            "each length, under one name, with the 'processes' that have it."
        )


def check_mean_factor(variation: str, dataset: str, factor: float) -> None:
    """Raise for whole weights that were taken for factors, or the other way round."""
    if not 1 / _LARGEST_MEAN_FACTOR <= factor <= _LARGEST_MEAN_FACTOR:
        raise InputError(
            f"The variation {variation!r} multiplies dataset {dataset!r} by {factor:.3g}. If its "
            "branches hold whole weights, name the nominal one in 'nominal'; if they hold "
            "factors, leave that out."
        )


def check_changes(
    variation: str, changes: Sequence[tuple[str, bool]], *, must_change_all: bool
) -> None:
    """Raise for weights that equal the nominal one throughout a process.

    ``changes`` has each dataset's process, and whether any of its events changes. Lists of ones
    are what a generator leaves when it has computed no weights. A plain branch, such as a top
    quark's reweighting, may rightly be 1 in some processes.
    """
    changed = {process for process, is_changed in changes if is_changed}
    unchanged = sorted({process for process, _ in changes} - changed)
    if unchanged and (must_change_all or not changed):
        raise InputError(
            f"The variation {variation!r} changes no event of the process {unchanged[0]!r}, "
            "whose files may hold only placeholders for these weights. Check up and down, or name "
            "in 'processes' those that it is meant for."
        )
