"""The weights of ``[variations]``: branches, places in lists, and expressions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .....processors.errors import InputError
from .....processors.event_settings import SCALE_WEIGHTS
from .....processors.expressions import Formula, Frame, Scope, Term
from .....processors.expressions.catalogue import EVENTS, Field
from .....processors.expressions.formula import Place, PlacedError
from .....processors.jagged import Vector
from .....processors.weight_ratios import (
    ABSOLUTE_WEIGHTS,
    CENTRAL,
    WeightList,
    check_finite,
    check_shape,
    counts_nine,
    item_name,
)
from ...declaration.variations import PDF_WEIGHTS, DeclaredVariations, DeclaredWeight, Envelope
from ...sample import Sample
from ..eras import formula_for
from ..files import blaming
from ..sources import labels_of
from .twice import refuse_applied_twice

_ITEM = re.compile(rf"({EVENTS}\.)?([A-Za-z_][\w.]*)(?:\[(\d+)\])?")


class Operand(NamedTuple):
    """A number for each event."""

    name: str
    """The branch, or the expression."""
    term: Term | None
    """None for the file's own generator weight."""
    place: int | None = None
    """In the list that the term gives."""
    as_nine: bool = False
    is_branch: bool = True


FILES_WEIGHT = Operand("The generator's weight", None)


class OtherWeight(NamedTuple):
    """A variation that multiplies the nominal weight by ``varied / divisor``."""

    label: str
    varied: Operand
    divisor: Operand | None
    is_normalised: bool
    is_checked: bool
    """Whether the workers sum it over all accepted events, to show if it is misread."""


def other_weights(
    variations: DeclaredVariations, scope: Scope, sample: Sample, applied: Collection[Field]
) -> Iterator[OtherWeight]:
    """Yield the sides of the weights, and the members of the envelopes, that act on a sample.

    ``applied`` are the columns that its nominal weight reads.
    """
    for number, weight in enumerate(variations.weights):
        if weight.acts_on(sample.process):
            yield from _sides(weight, ("variations", "weights", number), scope, sample, applied)
    for number, envelope in enumerate(variations.envelopes):
        if envelope.acts_on(sample.process):
            yield from _members(envelope, ("variations", "envelopes", number), scope)


def _sides(
    weight: DeclaredWeight, place: Place, scope: Scope, sample: Sample, applied: Collection[Field]
) -> Iterator[OtherWeight]:
    def operand(key: str) -> Operand:
        return _operand(formula_for(getattr(weight, key), sample, (*place, key)), scope)

    sides = [operand(side) for side in weight.sides]
    as_nine = counts_nine([side.place for side in sides])
    stated = None if weight.nominal is None else _counted(operand("nominal"), as_nine=as_nine)
    for label, side in zip(labels_of(weight), sides, strict=True):
        varied = _counted(side, as_nine=as_nine)
        divisor = stated or _usual_divisor(varied)
        if divisor is None and varied.term:
            refuse_applied_twice(varied.term.reads, applied, scope.catalogue, place)
        is_checked = varied.is_branch and (divisor is None or divisor.is_branch)
        yield OtherWeight(label, varied, divisor, bool(weight.normalise), is_checked)


def _members(envelope: Envelope, place: Place, scope: Scope) -> Iterator[OtherWeight]:
    places = envelope.places
    listed = _operand(Formula(f"{EVENTS}.{envelope.branch}[0]", (*place, "weights")), scope)
    listed = _counted(listed, as_nine=True)
    divisor = _usual_divisor(listed)
    if envelope.nominal:
        divisor = _counted(
            _operand(Formula(envelope.nominal, (*place, "nominal")), scope), as_nine=True
        )
    elif envelope.branch == PDF_WEIGHTS and 0 not in places:
        divisor = listed  # The central member is not 1 if the sample was made with another set.
    # A few members show a misread list as well as a hundred would.
    checked = {*places[:6], max(places)}
    for label, member in zip(labels_of(envelope), places, strict=True):
        varied = listed._replace(place=member)
        yield OtherWeight(label, varied, divisor, bool(envelope.normalise), member in checked)


def _counted(operand: Operand, *, as_nine: bool) -> Operand:
    return operand._replace(as_nine=as_nine and operand.name == SCALE_WEIGHTS)


def _usual_divisor(varied: Operand) -> Operand | None:
    if varied.as_nine:
        return varied._replace(place=CENTRAL)
    return FILES_WEIGHT if varied.name.replace("_", ".") == ABSOLUTE_WEIGHTS else None


def _operand(formula: Formula, scope: Scope) -> Operand:
    """Take a bare name for a branch, unless the search has defined it."""
    item = _ITEM.fullmatch(formula.source.strip()) if isinstance(formula.source, str) else None
    if item and (item[1] or item[2].partition(".")[0] not in scope):
        name, place = item[2], int(item[3]) if item[3] else None
        term = scope.compile(Formula(f"{EVENTS}.{name}", formula.place))
        if not term.is_object:
            with blaming(formula.place):
                check_shape(name, place, is_list=term.is_list)
            return Operand(name, term, place)
    else:
        term = scope.compile(formula)
    if term.is_list or term.is_object:
        raise PlacedError("A weight must be one number for each event.", formula.place)
    name = formula.source if isinstance(formula.source, str) else "A weight's function"
    return Operand(name, term, is_branch=False)


class Gathered:
    """The operands of some weights in the events of a frame. Each list is read once."""

    def __init__(self, frame: Frame, weights: Iterable[OtherWeight], *, needed: bool) -> None:
        """Unless the weights are ``needed``, one that an event lacks is NaN, and no error."""
        self._frame, self._needed = frame if needed else frame.tolerant(), needed
        self._values: dict[Operand, Vector] = {}
        self._lists: dict[Operand, WeightList] = {}
        self._lengths: dict[Operand, dict[int, int]] = {}
        by_list = defaultdict(list)
        operands = (operand for weight in weights for operand in (weight.varied, weight.divisor))
        for operand in dict.fromkeys(filter(None, operands)):
            if operand.place is None:
                self._values[operand] = self._single(operand)
            else:
                by_list[operand._replace(place=None)].append(operand)
        for whole, items in by_list.items():
            self._add_list(whole, items)
        for operand, values in self._values.items() if needed else ():
            check_finite(item_name(operand.name, operand.place), values)

    def __getitem__(self, operand: Operand) -> Vector:
        return self._values[operand]

    def lengths(self, operand: Operand) -> dict[int, int]:
        """Return how many events have each length of the list that an operand is taken from."""
        if operand.place is None:
            return {}
        if (whole := operand._replace(place=None)) not in self._lengths:
            counts = np.bincount(self._lists[whole].lengths)
            self._lengths[whole] = {int(size): int(counts[size]) for size in np.flatnonzero(counts)}
        return self._lengths[whole]

    def _single(self, operand: Operand) -> Vector:
        if operand.term is None:
            return np.asarray(self._frame.source.weight()[self._frame.entries])
        values, _, valid = self._frame.evaluate(operand.term)
        if valid is None:
            return values.astype(np.float64, copy=False)
        if self._needed:
            raise InputError(
                f"The weight {operand.name} is missing in some events. Cut on what it needs, or "
                "use default()."
            )
        return np.where(valid, values, np.nan)

    def _add_list(self, whole: Operand, items: list[Operand]) -> None:
        assert whole.term is not None
        values, offsets, _ = self._frame.evaluate(whole.term)
        assert offsets is not None
        self._lists[whole] = listed = WeightList(whole.name, values, offsets, whole.as_nine)
        rows = listed.at([item.place or 0 for item in items], self._needed)
        self._values.update(zip(items, rows, strict=True))
