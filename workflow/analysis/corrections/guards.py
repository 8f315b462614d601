"""Sums that the workers keep of the weight variations, and what they show to be misread."""

from collections.abc import Mapping, Sequence

import numpy as np

from ....processors.errors import InputError
from ....processors.event_settings import SCALE_WEIGHTS
from ...datasets import Dataset
from ...weight_checks import ROUNDING, check_changes, check_list_lengths, check_mean_factor
from ..declaration import Declaration
from ..declaration.corrections import DeclaredScaleFactor
from ..declaration.variations import PDF_WEIGHTS, DeclaredWeight, Envelope
from ..filled import NOMINAL, VARIATION, Filled, FilledDataset
from .sources import declared_sources, labels_of

TOTAL = "total"
"""The sum of weights of all events."""
SIZE = "size"
"""The sum of the accepted events' absolute weights."""
CHANGES = "changes"
"""The number of accepted events whose weight changes."""
LENGTH = "length"
"""Followed by a number: the accepted events whose list of weights has that length."""
_COUPLINGS = 2
"""The members with another strong coupling, with which a PDF's list may end."""


def sum_key(kind: str, label: str) -> str:
    """Return the key of a sum in ``Filled.weight_sums``."""
    return f"{kind}|{label}"


def check_variations(
    declaration: Declaration, datasets: Sequence[Dataset], filled: Mapping[str, FilledDataset]
) -> None:
    """Raise for a weight or a scale factor's variation that is misread or changes nothing."""
    for entry in declared_sources(declaration):
        changed = {
            dataset: filled[dataset.name].filled
            for dataset in datasets
            if not dataset.is_data and entry.acts_on(dataset.process)
        }
        if isinstance(entry, DeclaredWeight | Envelope):
            _check_weights(entry, changed)
        # A trial may read no event of the one bin that a variation is for.
        if isinstance(entry, DeclaredScaleFactor | DeclaredWeight) and not declaration.trial:
            _check_effect(entry, list(changed.values()))


def _check_weights(entry: DeclaredWeight | Envelope, filled: Mapping[Dataset, Filled]) -> None:
    """Check the weights that are branches, which are summed over all accepted events."""
    labels = labels_of(entry)
    sums = {
        dataset: part.weight_sums
        for dataset, part in filled.items()
        if part.weight_sums.get(sum_key(SIZE, NOMINAL))
        and any(sum_key(SIZE, label) in part.weight_sums for label in labels)
    }
    lengths: dict[str, set[int]] = {}
    for label in labels:
        summed = {dataset: of for dataset, of in sums.items() if sum_key(SIZE, label) in of}
        lengths = {dataset.name: _lengths(of, label) for dataset, of in summed.items()} or lengths
        check_list_lengths(entry.name, lengths)
        for dataset, of in summed.items():
            factor = of[sum_key(SIZE, label)] / of[sum_key(SIZE, NOMINAL)]
            check_mean_factor(entry.name, dataset.name, factor)
    longest = max(set[int]().union(*lengths.values()), default=0)
    changes = [
        (dataset.process, any(of.get(sum_key(CHANGES, label)) for label in labels))
        for dataset, of in sums.items()
    ]
    check_changes(entry.name, changes, must_change_all=bool(entry.processes or longest))
    if isinstance(entry, Envelope) and longest:
        _check_members(entry, longest)


def _lengths(sums: Mapping[str, float], label: str) -> set[int]:
    prefix = sum_key(LENGTH, f"{label}|")
    return {int(key.removeprefix(prefix)) for key in sums if key.startswith(prefix)}


def _check_members(envelope: Envelope, length: int) -> None:
    """Raise if the members are only a part of NanoAOD's list, or stand elsewhere in it."""
    where = f"The envelope {envelope.name!r} reads lists of {length} weights"
    if envelope.branch == SCALE_WEIGHTS and envelope.members is None and length != 9:
        raise InputError(f"{where}, and not the usual 8 or 9. Give the places of its members.")
    is_counted = envelope.branch == PDF_WEIGHTS and isinstance(envelope.members, int)
    if is_counted and length - envelope.first - len(envelope.places) > _COUPLINGS:
        raise InputError(
            f"{where}, but has only {envelope.members} members, so the uncertainty would be too "
            "small. Give their number, or list their places."
        )


def _check_effect(entry: DeclaredScaleFactor | DeclaredWeight, filled: Sequence[Filled]) -> None:
    """Check scale factors and expressions, which are known only for the selected events."""
    labels, has_events = labels_of(entry), False
    for part in filled:
        if any(sum_key(SIZE, label) in part.weight_sums for label in labels):
            return
        axis, yields = part.regions.axes[VARIATION], part.regions.values()
        nominal = yields[..., axis.index(NOMINAL)]
        varied = [yields[..., axis.index(label)] for label in labels]
        if not np.allclose(varied, nominal, rtol=ROUNDING**2, atol=0):
            return
        has_events |= bool(nominal.any())
    if has_events:
        is_factor = isinstance(entry, DeclaredScaleFactor)
        raise InputError(
            f"The variation {entry.name!r} changes no selected event. Check its up and down"
            f"{', objects, min_pt and max_eta' if is_factor else ''}, or remove the variation."
        )
