"""A declaration, compiled for one kind of file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....processors.expressions import Frame, Scope, Term, Values
from ....processors.expressions.catalogue import Catalogue, Field
from ....processors.jagged import Vector
from ..corrections import Acceptance, Corrections, Weighting
from ..declaration import Declaration, Variable
from ..filled import NOMINAL
from ..learning import Scorers, model_variables
from ..sample import Sample
from .names import Names


@dataclass(frozen=True)
class Selection:
    """The cuts, variables and regions in one energy variation, or in none."""

    scope: Scope
    """With the names of ``[define]``, ``[variables]`` and ``[models]``."""
    cuts: dict[str, Term]
    variables: dict[str, Term]
    regions: dict[str, Term]
    blind_regions: tuple[str, ...]

    @classmethod
    def of(cls, defined: Scope, declaration: Declaration, scorers: Scorers) -> Self:
        """Compile a declaration in a scope that has the names of ``[define]``."""
        names = Names.of(defined, declaration, scorers)
        cuts = {name: names.cut(name) for name in declaration.cuts}
        variables = {
            name: names.variable(name) if name in declaration.variables else names.scope.term(name)
            for name in all_variables(declaration)
        }
        regions = {name: names.region(name) for name in declaration.all_regions}
        return cls(names.scope, cuts, variables, regions, declaration.blind_regions)

    @property
    def terms(self) -> list[Term]:
        """All that it computes."""
        return [*self.cuts.values(), *self.variables.values(), *self.regions.values()]

    def passing(self, frame: Frame) -> Frame:
        """Return the events that pass all cuts."""
        for cut in self.cuts.values():
            frame = frame.where(is_true(frame.evaluate(cut)))
        return frame

    def membership(self, passing: Frame) -> Vector:
        """Return whether each event lies in each region, with the shape (regions, events)."""
        return np.array([*map(is_true, passing.evaluate_all([*self.regions.values()]))])

    @property
    def is_blind(self) -> Vector:
        """For each region, whether its collision data are hidden."""
        return np.array([name in self.blind_regions for name in self.regions])

    def blinded(self, passing: Frame) -> Vector:
        """Return which events lie in a blind region."""
        return np.asarray(self.membership(passing)[self.is_blind].any(axis=0))


@dataclass(frozen=True)
class Plan:
    """All that is computed of a dataset's files with one catalogue."""

    defined: Scope
    acceptance: Acceptance
    selections: Mapping[str, Selection]
    """By variation, the nominal one first."""
    weightings: Mapping[str, Weighting]

    @classmethod
    def of(
        cls,
        declaration: Declaration,
        corrections: Corrections,
        catalogue: Catalogue,
        sample: Sample,
        scorers: Scorers,
    ) -> Self:
        """Compile every expression, or raise for the first that does not suit the catalogue."""
        scopes = corrections.scopes(catalogue, sample)
        selections = {
            label: Selection.of(scope, declaration, scorers) for label, scope in scopes.items()
        }
        weightings = {
            label: corrections.weighting(scope, sample, varied=label == NOMINAL)
            for label, scope in scopes.items()
        }
        acceptance = corrections.acceptance(scopes[NOMINAL], sample)
        return cls(scopes[NOMINAL], acceptance, selections, weightings)

    @property
    def variations(self) -> list[str]:
        """The labels of the histograms' axis."""
        return [NOMINAL, *self.weightings[NOMINAL].labels, *list(self.selections)[1:]]

    @property
    def reads(self) -> frozenset[Field]:
        """The columns that it may read."""
        terms = (term for selection in self.selections.values() for term in selection.terms)
        weights = (weighting.reads for weighting in self.weightings.values())
        return reads_of(terms).union(self.acceptance.reads, *weights)


def all_variables(declaration: Declaration) -> dict[str, Variable]:
    """Return the declared variables, and one for each score that is not among them."""
    scores = model_variables(declaration).items()
    return declaration.variables | {
        name: variable for name, variable in scores if name not in declaration.variables
    }


def reads_of(terms: Iterable[Term]) -> frozenset[Field]:
    """Return the columns that any of these terms may read."""
    return frozenset[Field]().union(*(term.reads for term in terms))


def is_true(decisions: Values) -> Vector:
    """Return which events pass a cut. One whose value is missing does not."""
    passed = decisions.values.astype(bool, copy=False)
    return passed if decisions.valid is None else passed & decisions.valid
