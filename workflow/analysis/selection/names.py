"""Which names each section of a declaration may use."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

from ....processors.expressions import Formula, Scope, Term
from ....processors.expressions.formula import Place, PlacedError
from ..declaration import Declaration
from ..learning import Scorers, refused_scores

LazyTerms = Mapping[str, Callable[[], Term]]


class Names:
    """Adds the variables and the models' scores to the names of ``[define]``.

    A variable may show a score, and a model may read a variable, so they are compiled as they are
    needed, and not in the file's order.
    """

    def __init__(self, defined: Scope, declaration: Declaration, scores: LazyTerms) -> None:
        self._defined, self._declaration, self._scores = defined, declaration, dict(scores)
        self._terms: dict[str, Term] = {}
        self._open: list[str] = []
        self.variables = {name: partial(self.variable, name) for name in declaration.variables}
        self.scope = defined.with_names(self.variables | self._scores)
        """That of the regions, in which the later section wins."""

    @classmethod
    def of(cls, defined: Scope, declaration: Declaration, scorers: Scorers) -> Self:
        """Return the names with the scores of these models."""
        inputs = scope_of_inputs(defined, declaration)
        scores = {
            score: term
            for name, model in declaration.models.items()
            for score, term in scorers.names(name, model, inputs).items()
        }
        return cls(defined, declaration, scores)

    def cut(self, name: str) -> Term:
        """Return a cut, which knows only the names of ``[define]``."""
        place = ("cuts", name)
        too_early = {
            later: partial(_refuse_in_cut, later, place, is_score=later in self._scores)
            for later in self._unused(self.variables | self._scores)
        }
        formula = Formula(self._declaration.cuts[name], place)
        return _decision(self._defined.with_names(too_early).compile(formula), place)

    def region(self, name: str) -> Term:
        """Return the cut of a region."""
        place = ("regions", name, "cut")
        formula = Formula(self._declaration.all_regions[name].cut, place)
        return _decision(self.scope.compile(formula), place)

    def variable(self, name: str) -> Term:
        """Return a variable. Among the variables, one named ``met`` does not hide the object."""
        place = ("variables", name, "value")
        others = {key: term for key, term in self._unused(self.variables).items() if key != name}
        scope = self._defined.with_names(others | self._scores)
        formula = Formula(self._declaration.variables[name].value, place)
        term = self._once(name, lambda: scope.compile(formula))
        if term.is_object:
            raise PlacedError(
                "This gives objects, but a histogram needs numbers. Name a field, as in jets.pt.",
                place,
            )
        return term

    def _unused(self, names: LazyTerms) -> dict[str, Callable[[], Term]]:
        return {name: term for name, term in names.items() if name not in self._defined}

    def _once(self, name: str, compiled: Callable[[], Term]) -> Term:
        if name in self._open:
            circle = " needs ".join([*self._open[self._open.index(name) :], name])
            raise PlacedError(f"This depends on itself: {circle}.", ("variables", name, "value"))
        if name not in self._terms:
            self._open.append(name)
            try:
                self._terms[name] = compiled()
            finally:
                self._open.pop()
        return self._terms[name]


def scope_of_inputs(defined: Scope, declaration: Declaration) -> Scope:
    """Return the names that a model may read: those of ``[define]`` and ``[variables]``."""
    refused = refused_scores(declaration).items()
    scores = {name: term for name, term in refused if name not in defined}
    return defined.with_names(scores | Names(defined, declaration, scores).variables)


def _refuse_in_cut(name: str, place: Place, *, is_score: bool) -> Term:
    if is_score:
        raise PlacedError(
            f"{name!r} is a model, which trains on the events that pass all cuts. Cut on it under "
            "[regions].",
            place,
        )
    raise PlacedError(
        f"{name!r} is a variable, which only the later sections can use. Name it under [define].",
        place,
    )


def _decision(term: Term, place: Place) -> Term:
    """Refuse what is not true or false for each event. A flag may be an integer."""
    if term.is_object:
        raise PlacedError(
            "This gives objects, but a cut must be true or false, as count(muons) >= 2 is.", place
        )
    if term.is_list:
        raise PlacedError(
            "This has a value for each object, but a cut needs one for the event. Put it inside "
            "any() or all(), or take one object, as in muons[0].pt > 30.",
            place,
        )
    if term.kind == "float":
        raise PlacedError("This is a number, but a cut must be true or false. Compare it.", place)
    return term
