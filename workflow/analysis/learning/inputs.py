"""A model's inputs: from its expressions to a table of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....models.examples import Inputs
from ....models.particles import Particles, take_lists
from ....processors.expressions import Formula, Scope, Term, Values
from ....processors.expressions.formula import Place, PlacedError
from ....processors.jagged import Vector
from ..declaration import DeclaredModel
from ..declaration.expression import Expression

KINEMATICS = ("pt", "eta", "phi", "mass")
"""The first inputs of every object."""
LEADING_OBJECTS = 4
"""XGBoost reads so many objects of a collection."""


@dataclass(frozen=True)
class Table:
    """The inputs of some events, in single precision. NaN stands for a missing value."""

    values: Vector
    """A row for each event."""
    starts: Vector
    """Where each event's objects start, and where the last end."""
    objects: Vector
    """A row for each object, by falling pT. Without a collection it has no columns."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Vector) -> "Table":
        """Return some events, given by their indices or by a mask."""
        starts, items = take_lists(self.starts, rows)
        return Table(self.values[rows], starts, self.objects[items])

    def inputs(self, parameters: Vector) -> Inputs:
        """Return what both learners read, given each event's row of signal ``parameters``."""
        values = np.hstack([self.values, parameters], dtype=np.float32)
        if not self.objects.shape[1]:
            return Inputs.without_images(_with_flags(values))
        counts = np.diff(self.starts)
        # An empty list gets one object that lacks everything, to carry the event's own inputs.
        objects = np.insert(self.objects, self.starts[:-1][counts == 0], np.nan, axis=0)
        sizes = np.maximum(counts, 1)
        of_objects = np.hstack([objects, np.repeat(values, sizes, axis=0)])
        particles = Particles.from_counts(sizes, _with_flags(of_objects), _momenta(objects))
        padded = np.vstack([self.objects, np.full((1, self.objects.shape[1]), np.nan)])
        leading = [
            padded[np.where(rank < counts, self.starts[:-1] + rank, -1)]
            for rank in range(LEADING_OBJECTS)
        ]
        of_events = np.hstack([values, counts[:, None], *leading], dtype=np.float32)
        return Inputs.of_particles(particles, _with_flags(of_events))


@dataclass(frozen=True)
class InputTerms:
    """What a model reads of every event that it scores."""

    by_place: Mapping[Place, Term]
    """The inputs, then those of the objects, then ``flat_in``."""

    @classmethod
    def of(cls, name: str, model: DeclaredModel, scope: Scope) -> Self:
        """Compile the expressions, or raise for one of the wrong shape."""
        terms: dict[Place, Term] = {}
        for number, source in enumerate(model.inputs):
            place: Place = ("models", name, "inputs", number)
            terms[place] = _for_each_event(scope, source, place)
        if model.collection is not None:
            terms |= _object_terms(name, model, model.collection, scope)
        if model.flat_in is not None:
            place = ("models", name, "flat_in")
            terms[place] = _for_each_event(scope, model.flat_in, place)
        return cls(terms)


@dataclass(frozen=True)
class TrainingTerms:
    """What only the training reads, which may be truth."""

    cut: Term | None
    target: Term | None

    @classmethod
    def of(cls, name: str, model: DeclaredModel, scope: Scope) -> Self:
        """Compile the expressions, or raise for one of the wrong shape."""
        cut, target = (
            None if source is None else _for_each_event(scope, source, ("models", name, key))
            for key, source in {"cut": model.cut, "target": model.target}.items()
        )
        if cut is not None and cut.kind == "float":
            raise PlacedError(
                "This is a number, but a cut must be true or false. Compare it.",
                ("models", name, "cut"),
            )
        return cls(cut, target)


def table_of(
    values: Mapping[Place, Values], events: int, max_objects: int
) -> tuple[Table, Vector | None]:
    """Return the table and the values of ``flat_in``, from those of :class:`InputTerms`."""
    columns = {place: numbers_of(given, place) for place, given in values.items()}
    of_events = [column for place, column in columns.items() if place[2] == "inputs"]
    protected = next((column for place, column in columns.items() if place[2] == "flat_in"), None)
    matrix = np.array(of_events, np.float32).reshape(len(of_events), events).T
    lists = {place: given.offsets for place, given in values.items() if given.offsets is not None}
    if not lists:
        return Table(
            matrix, np.zeros(events + 1, np.int64), np.empty((0, 0), np.float32)
        ), protected
    starts = next(iter(lists.values()))
    if strays := [place for place, offsets in lists.items() if not np.array_equal(offsets, starts)]:
        raise PlacedError("This must have one value for each object of the collection.", strays[0])
    objects = np.array([columns[place] for place in lists], np.float32).T
    return Table(matrix, *_hardest(starts, objects, max_objects)), protected


def numbers_of(values: Values, place: Place) -> Vector:
    """Return the values as floats with NaN for the missing ones, or raise if one is not finite."""
    numbers = values.values.astype(np.float64)
    is_wrong = ~(np.abs(numbers) <= np.finfo(np.float32).max)
    if values.valid is not None:
        is_wrong &= values.valid
        numbers[~values.valid] = np.nan
    if is_wrong.any():
        raise PlacedError(
            "This is NaN or infinite in some events, as after a division by zero. Cut those "
            "events, or give them a value with where(test, a, b).",
            place,
        )
    return numbers


def label_of(source: Expression) -> str:
    """Return an expression's text, or the name of the function that stands for it."""
    return source if isinstance(source, str) else getattr(source, "__name__", "function")


def flagged_labels(labels: Sequence[str]) -> tuple[str, ...]:
    """Return the names of some inputs, followed by those of their flags."""
    return (*labels, *(f"{label} is missing" for label in labels))


def _momenta(objects: Vector) -> Vector:
    pt, eta, phi, mass = np.nan_to_num(objects[:, : len(KINEMATICS)]).astype(np.float64).T
    energy = np.hypot(pt * np.cosh(eta), mass)
    return np.column_stack([energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)])


def _with_flags(values: Vector) -> Vector:
    return np.hstack([np.nan_to_num(values), np.isnan(values)], dtype=np.float32)


def _hardest(starts: Vector, objects: Vector, most: int) -> tuple[Vector, Vector]:
    """Return the lists by falling transverse momentum, cut to so many objects."""
    counts = np.diff(starts)
    event = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort([-objects[:, 0], event])
    is_kept = np.arange(len(event)) - starts[event] < most
    return np.concatenate([[0], np.cumsum(np.minimum(counts, most))]), objects[order[is_kept]]


def _for_each_event(scope: Scope, source: Expression, place: Place) -> Term:
    term = scope.compile(Formula(source, place))
    if term.is_object:
        raise PlacedError(
            "This gives objects, but a number is needed. Name a field, as in jets[0].pt.", place
        )
    if term.is_list:
        raise PlacedError(
            "This has a value for each object, but one for the event is needed. Take one object, "
            "as in jets[0].pt, or use max() or sum(). For a whole list, give the model a "
            "collection and object_inputs.",
            place,
        )
    return term


def _object_terms(
    name: str, model: DeclaredModel, collection: Expression, scope: Scope
) -> dict[Place, Term]:
    place: Place = ("models", name, "collection")
    objects = scope.compile(Formula(collection, place))
    if not (objects.is_object and objects.is_list):
        raise PlacedError('This must be a list of objects, as in collection = "jets".', place)
    bound = scope.with_names({"collection": lambda: objects})
    try:
        terms: dict[Place, Term] = {
            (*place, field): bound.compile(Formula(f"collection.{field}", place))
            for field in KINEMATICS
        }
    except PlacedError:
        raise PlacedError(
            "The transformer needs four-vectors. Build them with objects(pt=..., eta=..., phi=..., "
            "mass=...).",
            place,
        ) from None
    for number, source in enumerate(model.object_inputs):
        place = ("models", name, "object_inputs", number)
        terms[place] = scope.compile(Formula(source, place))
        if terms[place].is_object or not terms[place].is_list:
            raise PlacedError(
                "This must have a number for each object of the collection, as jets.btag has. One "
                "number for the event belongs under inputs.",
                place,
            )
    return terms
