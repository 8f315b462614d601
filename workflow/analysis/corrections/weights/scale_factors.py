"""A scale factor of the event, or the product of one over some objects."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from .....processors.event_settings import ScaleFactor
from .....processors.expressions import Formula, Frame, Scope, Term
from .....processors.expressions.catalogue import EVENTS
from .....processors.expressions.formula import Place, PlacedError
from .....processors.jagged import Vector
from .....processors.scale_factors import check_factors
from .....stats.variations import DOWN, UP
from ....corrections import scale_factor_from
from ...declaration.corrections import EVENT, DeclaredScaleFactor
from ...filled import NOMINAL
from ...sample import Sample
from ..building import among_fields, combined, looked_up
from ..eras import for_sample, formula_for
from ..files import Loaded, blaming
from .true_taus import TRUE_TAUS, true_taus


@dataclass(frozen=True)
class CompiledFactor:
    """A scale factor for one kind of file."""

    name: str
    place: Place
    values: Mapping[str, Term]
    """The nominal one, and that of each side."""
    count: Term | None
    """The number of objects that are corrected, unless the factor is the event's."""

    @classmethod
    def of(
        cls,
        settings: DeclaredScaleFactor,
        place: Place,
        loaded: Loaded,
        scope: Scope,
        sample: Sample,
        *,
        varied: bool,
    ) -> Self:
        """Compile a scale factor, and if ``varied`` its sides."""
        corrected = _Corrected(settings, scope, place)
        sides = (NOMINAL, *(settings.sides if varied else ()))
        if settings.value is None:
            values = _looked_up(settings, corrected, loaded, sample, sides)
        else:
            keys = {side: "value" if side == NOMINAL else side for side in sides}
            values = {
                side: corrected.value(formula_for(getattr(settings, key), sample, (*place, key)))
                for side, key in keys.items()
            }
        return cls(settings.name, place, values, corrected.count)

    @property
    def terms(self) -> list[Term]:
        """All that it computes."""
        return [*self.values.values(), *([self.count] if self.count else [])]

    def nominal(self, frame: Frame, *, final: bool = True) -> Vector:
        """Return the nominal :meth:`product`, which is computed once for an event of the chunk.

        The cutflow and all energy variations that do not change the factor share it.
        """
        if (key := (self.values[NOMINAL], self.count)) not in frame.chunk_notes:
            frame.chunk_notes[key] = np.full(len(frame.source), np.nan)
        by_entry = frame.chunk_notes[key]
        factors: Vector = by_entry[frame.entries]
        if (is_new := np.isnan(factors)).any():
            new = frame.where(is_new)
            factors[is_new] = products = self.product(new, NOMINAL, final=final)
            if final or not frame.tolerated:  # A stand-in must not hide a later error.
                by_entry[new.entries] = products
        return factors

    def product(self, frame: Frame, side: str, *, final: bool = True) -> Vector:
        """Return each event's factor. Unless ``final``, one that cannot be known is 1."""
        if self.count is None or self.values[side].is_list:
            factors, offsets = self._factors(frame, side, final=final)
            return factors if offsets is None else _products(factors, offsets)
        counts, product = frame.evaluate(self.count).values, np.ones(len(frame))
        factors, _ = self._factors(frame.where(counts > 0), side, final=final)
        product[counts > 0] = factors ** counts[counts > 0]
        return product

    def _factors(self, frame: Frame, side: str, *, final: bool) -> tuple[Vector, Vector | None]:
        factors, offsets, valid = (frame if final else frame.tolerant()).evaluate(self.values[side])
        factors = factors.astype(np.float64, copy=False)
        if not final:
            is_known = np.isfinite(factors) & (factors >= 0)
            if valid is not None or not is_known.all():
                frame.tolerated.add(self.name)
                factors = np.where(is_known if valid is None else is_known & valid, factors, 1)
            return factors, offsets
        if valid is not None:
            raise PlacedError(
                f"The scale factor {self.name!r} is missing in an event that passes the cuts. Cut "
                "on the objects that it needs, name them in 'objects', or use default().",
                self.place,
            )
        with blaming(self.place):
            check_factors(self.name, factors)
        return factors, offsets


def _products(factors: Vector, offsets: Vector) -> Vector:
    products = np.multiply.reduceat(np.append(factors, 1), offsets[:-1])
    return np.where(offsets[1:] > offsets[:-1], products, 1)


class _Corrected:
    """The objects of a scale factor, and the expressions on them."""

    def __init__(self, settings: DeclaredScaleFactor, scope: Scope, place: Place) -> None:
        self.scope, self.place = scope, place
        self.count: Term | None = None
        self._objects: Term | None = None
        self._chosen: Term | None = None
        if settings.objects == EVENT:
            return
        self._objects = objects = _objects(Formula(settings.objects, (*place, "objects")), scope)
        self.scope = among_fields(scope, objects)
        limits = {"x.pt >": settings.min_pt, "abs(x.eta) <": settings.max_eta}
        tests = [f"({test} {limit!r})" for test, limit in limits.items() if limit is not None]
        if not objects.is_list:
            is_chosen = " & ".join(tests) or "not missing(x)"
            self.count = combined(scope, f"where({is_chosen}, 1, 0)", place, x=objects)
        elif tests:
            self._chosen = combined(scope, " & ".join(tests), place, x=objects)
            self.count = combined(scope, "count(x[chosen])", place, x=objects, chosen=self._chosen)
        else:
            self.count = combined(scope, "count(x)", place, x=objects)

    def value(self, formula: Formula) -> Term:
        """Return an expression's number for the event, or for each corrected object."""
        term = self._branch(formula) or self.scope.compile(formula)
        if term.is_object:
            raise PlacedError("This gives objects, where numbers are needed.", formula.place)
        if not term.is_list:
            return term
        if self._objects is None or not term.matches(self._objects):
            raise PlacedError(
                "This is a list, but not of the scale factor's 'objects'. Name them there, and "
                "here write their fields, as in pt or abs(eta).",
                formula.place,
            )
        if self._chosen is None:
            return term
        return combined(self.scope, "x[chosen]", formula.place, x=term, chosen=self._chosen)

    def _branch(self, formula: Formula) -> Term | None:
        """Return what a bare branch stands for: the event's value, or that of the objects."""
        name, catalogue = str(formula.source), self.scope.catalogue
        if not re.fullmatch(r"[\w.]+", name) or name.partition(".")[0] in self.scope:
            return None
        if (branch := catalogue.branches.get(name)) is None:
            return None
        if self._objects and branch.name in self._objects.fields:
            field = self._objects.field(branch.name)
            read = {column.collection for column in field.reads if column.name == branch.name}
            if branch.collection in read | {catalogue.collections[of].origin for of in read}:
                return field
        return self.scope.compile(Formula(f"{EVENTS}.{name}", formula.place))


def _objects(formula: Formula, scope: Scope) -> Term:
    if formula.source == TRUE_TAUS and TRUE_TAUS not in scope:
        return true_taus(scope, formula.place)
    if not (objects := scope.compile(formula)).is_object:
        raise PlacedError("This must give objects, as muons does, or be 'event'.", formula.place)
    return objects


def _looked_up(
    settings: DeclaredScaleFactor,
    corrected: _Corrected,
    loaded: Loaded,
    sample: Sample,
    sides: tuple[str, ...],
) -> dict[str, Term]:
    place = corrected.place
    assert settings.file is not None
    assert settings.correction is not None
    file = for_sample(settings.file, sample, (*place, "file"))
    name = for_sample(settings.correction, sample, (*place, "correction"))
    fixed: dict[str, Any] = {
        key: for_sample(value, sample, (*place, "fixed", key))
        for key, value in settings.fixed.items()
    }
    words = {NOMINAL: settings.nominal} | {
        side: str(for_sample(getattr(settings, side) or side, sample, (*place, side)))
        for side in (UP, DOWN)
    }
    resolved = {
        "name": settings.name,
        "correction": name,
        "inputs": dict.fromkeys(settings.inputs, ""),
        "fixed": fixed,
        "switch": settings.switch,
        **words,
    }
    with blaming(place):
        order = _checked_inputs(json.dumps(resolved), loaded.text(file, name, place))
    inputs = {
        key: corrected.value(Formula(expression, (*place, "inputs", key)))
        for key, expression in settings.inputs.items()
    }
    given: dict[str, Term | float | str] = {**inputs, **fixed}
    return {
        side: looked_up(
            corrected.scope,
            (str(file), name),
            [given.get(key, words[side]) for key in order],
            place,
        )
        for side in sides
    }


@lru_cache(maxsize=256)
def _checked_inputs(settings: str, correction: str) -> list[str]:
    """Return the names of a correction's inputs. Both arguments are JSON, to be remembered by."""
    evaluator = scale_factor_from(ScaleFactor.model_construct(**json.loads(settings)), correction)
    return [variable.name for variable in evaluator.correction.inputs]
