"""The whole weight of the events of one kind of file, and all its variations."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from .....processors.expressions import Frame, Scope, Term
from .....processors.expressions.catalogue import Field
from .....processors.expressions.formula import PlacedError
from .....processors.jagged import Vector
from .....processors.weight_ratios import ratio
from ....weight_checks import ROUNDING
from ...declaration import Declaration
from ...filled import NOMINAL
from ...sample import Sample
from ..files import Loaded
from ..guards import CHANGES, LENGTH, SIZE, TOTAL, sum_key
from ..sources import side_label
from .event_weight import EventWeight
from .other_weights import Gathered, Operand, OtherWeight, other_weights
from .scale_factors import CompiledFactor


class Weighting:
    """Weights events. Wherever it returns None, every event weighs 1, as collisions always do."""

    def __init__(
        self,
        declaration: Declaration,
        loaded: Loaded,
        scope: Scope,
        sample: Sample,
        *,
        varied: bool,
    ) -> None:
        varied = varied and not (sample.is_data or sample.is_variation)
        self._files_weight = scope.catalogue.weight
        self._weight = (
            EventWeight() if sample.is_data else EventWeight.of(declaration, scope, sample)
        )
        self._factors = [
            CompiledFactor.of(
                factor, ("events", "scale_factors", number), loaded, scope, sample, varied=varied
            )
            for number, factor in enumerate(declaration.events.scale_factors)
            if not sample.is_data and factor.acts_on(sample.process)
        ]
        applied = self._reads_with([factor.values[NOMINAL] for factor in self._factors])
        others = other_weights(declaration.variations, scope, sample, applied)
        self._others = list(others) if varied else []
        self._switched = [
            (number, side)
            for number, factor in enumerate(self._factors)
            for side in factor.values
            if side != NOMINAL
        ]
        self.labels = (
            *(weight.label for weight in self._others),
            *(side_label(self._factors[number].name, side) for number, side in self._switched),
        )
        """Those of the columns of :meth:`varied`."""
        self.description = "sum_genweights" if sample.has_stated_sum else self._weight.description
        """What normalises the sample."""
        self.is_files_own = self._weight.is_files_own
        """Whether stated sums of weights can be compared with the sum of :meth:`generated`."""

    @property
    def reads(self) -> frozenset[Field]:
        """The columns that it may read."""
        operands = [operand for weight in self._others for operand in weight[1:3] if operand]
        terms = [term for factor in self._factors for term in factor.terms]
        return self._reads_with([*terms, *(operand.term for operand in operands if operand.term)])

    def _reads_with(self, more: Sequence[Term]) -> frozenset[Field]:
        """Return the columns of the event's own weight, and of some more terms."""
        terms = [*(self._weight.generator or ()), *self._weight.others, *more]
        is_read = self._weight.generator is None and self._files_weight
        files_weight = [self._files_weight] if is_read and self._files_weight else []
        return frozenset(files_weight).union(*(term.reads for term in terms))

    def generated(self, frame: Frame) -> Vector | None:
        """Return the weights whose sum over all events normalises the sample."""
        if self._weight.generator is None:
            weights = frame.source.weight()
            return weights if len(weights) == len(frame) else np.asarray(weights[frame.entries])
        return _product([_factor(frame, term, final=True) for term in self._weight.generator])

    def nominal(self, frame: Frame, *, final: bool = True) -> Vector | None:
        """Return the weights with all factors. Unless ``final``, an unknown factor is 1."""
        return _product(self._parts(frame, final=final))

    def varied(self, frame: Frame) -> Vector:
        """Return the whole weights, with a row for each event and a column for each label."""
        parts = [np.ones(len(frame)) if part is None else part for part in self._parts(frame)]
        rests = _Rests(parts)
        gathered = Gathered(frame, self._others, needed=True)
        rows = np.empty((len(self.labels), len(frame)))
        bases: dict[Operand | None, tuple[Vector, Vector | None]] = {None: (rests.whole, None)}
        for row, weight in zip(rows, self._others, strict=False):
            if weight.divisor not in bases:
                bases[weight.divisor] = self._divided(rests, gathered, weight.divisor)
            base, undivided = bases[weight.divisor]
            np.multiply(base, gathered[weight.varied], out=row)
            if undivided is not None:
                row[undivided] = rests.whole[undivided]
        first = len(parts) - len(self._factors)
        for row, (number, side) in zip(rows[len(self._others) :], self._switched, strict=True):
            factor = self._factors[number].product(frame, side)
            np.multiply(rests.without(first + number), factor, out=row)
        return np.ascontiguousarray(rows.T)

    def sums(self, all_events: Frame, accepted: Frame) -> dict[str, float]:
        """Return what keeps a variation's total, and what shows a misread weight."""
        sums: dict[str, float] = {}
        if normalised := [weight for weight in self._others if weight.is_normalised]:
            generated = self._generated_or_ones(all_events)
            gathered = Gathered(all_events, normalised, needed=False)
            sums[sum_key(TOTAL, NOMINAL)] = float(generated.sum())
            for weight in normalised:
                divisor = gathered[weight.divisor] if weight.divisor else np.ones(1)
                factors = ratio(gathered[weight.varied], divisor)
                sums[sum_key(TOTAL, weight.label)] = _dot(generated, factors)
        if checked := [weight for weight in self._others if weight.is_checked]:
            sums |= self._checking_sums(accepted, checked)
        return sums

    def _checking_sums(self, accepted: Frame, weights: Sequence[OtherWeight]) -> dict[str, float]:
        size = np.abs(self._generated_or_ones(accepted))
        gathered = Gathered(accepted, weights, needed=True)
        sums = {sum_key(SIZE, NOMINAL): float(size.sum())}
        for weight in weights:
            factors = gathered[weight.varied]
            if weight.divisor:
                divisor = gathered[weight.divisor]
                factors = factors / divisor if divisor.all() else ratio(factors, divisor)
            sums[sum_key(SIZE, weight.label)] = _dot(size, factors)
            changes = (factors > 1 + ROUNDING) | (factors < 1 - ROUNDING)
            sums[sum_key(CHANGES, weight.label)] = float(np.count_nonzero(changes))
            for length, events in gathered.lengths(weight.varied).items():
                sums[sum_key(LENGTH, f"{weight.label}|{length}")] = float(events)
        return sums

    def _generated_or_ones(self, frame: Frame) -> Vector:
        weights = self.generated(frame)
        return np.ones(len(frame)) if weights is None else weights

    def _parts(self, frame: Frame, *, final: bool = True) -> list[Vector | None]:
        """Return the factors of the weight: the generator's, the others, the scale factors."""
        others = [_factor(frame, term, final=final) for term in self._weight.others]
        factors = [factor.nominal(frame, final=final) for factor in self._factors]
        return [self.generated(frame), *others, *factors]

    def _divided(
        self, rests: "_Rests", gathered: Gathered, divisor: Operand | None
    ) -> tuple[Vector, Vector | None]:
        """Return the weights over a divisor, and the events that keep theirs since that is 0.

        A divisor that is a factor of the weight is left out instead, so that a 0 loses nothing.
        """
        assert divisor is not None
        if (part := self._place_among_parts(divisor)) is not None:
            return rests.without(part), None
        is_zero = gathered[divisor] == 0
        base = rests.whole / np.where(is_zero, 1, gathered[divisor])
        return base, is_zero if is_zero.any() else None

    def _place_among_parts(self, divisor: Operand) -> int | None:
        generator, term = self._weight.generator, divisor.term
        if divisor.place is not None:
            return None
        if generator is None:
            is_stored = term is None or (divisor.is_branch and self._files_weight in term.reads)
            if is_stored:
                return 0
        parts = [generator[0] if generator and len(generator) == 1 else None, *self._weight.others]
        parts += [None if factor.count else factor.values[NOMINAL] for factor in self._factors]
        return parts.index(term) if term is not None and term in parts else None


class _Rests:
    """The product of some factors, and of all but one of them, without a division."""

    def __init__(self, parts: Sequence[Vector]) -> None:
        self._before = list(accumulate(parts, np.multiply))
        self._after = list(accumulate(reversed(parts[1:]), np.multiply))[::-1]
        self.whole: Vector = self._before[-1]

    def without(self, place: int) -> Vector:
        """Return the product of the other factors."""
        rest = _product([*self._before[max(place - 1, 0) : place], *self._after[place : place + 1]])
        return np.ones(len(self.whole)) if rest is None else rest


def _product(factors: Sequence[Vector | None]) -> Vector | None:
    known = [factor for factor in factors if factor is not None]
    return reduce(np.multiply, known) if known else None


def _dot(first: Vector, second: Vector) -> float:
    return float(np.einsum("i,i", first, second))  # The @ of NumPy would start threads.


def _factor(frame: Frame, term: Term, *, final: bool) -> Vector:
    """Return a factor of ``weight``."""
    values, _, valid = (frame if final else frame.tolerant()).evaluate(term)
    values = values.astype(np.float64, copy=False)
    is_known = np.isfinite(values) if valid is None else np.isfinite(values) & valid
    if is_known.all():
        return values
    if not final:
        return np.where(is_known, values, 1)
    source = term.formula.source if term.formula else None
    raise PlacedError(
        f"{source if isinstance(source, str) else 'The weight'} is missing, NaN or infinite in an "
        "event that it must weight. Cut on what it needs, or use default().",
        term.formula.place if term.formula else ("weight",),
    )
