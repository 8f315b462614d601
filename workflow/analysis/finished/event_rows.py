"""A worker's share of ``apply``: the variables, scores and regions of the passing events."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import awkward as ak
import numpy as np

from ....processors.expressions import Frame, Term, Values
from ....processors.expressions.catalogue import Catalogue, Field
from ....processors.jagged import Vector
from ...totals import ChunkSums
from ..corrections import Acceptance, Corrections, Weighting
from ..declaration import Declaration
from ..filled import NOMINAL
from ..learning import Scorers
from ..learning.folds import fold_of
from ..learning.names import name_at, scores_of
from ..passes.steps import Step, sums_of
from ..sample import Sample
from ..selection.plan import Selection, reads_of


class _Plan(NamedTuple):
    acceptance: Acceptance
    selection: Selection
    weighting: Weighting
    columns: dict[str, Term]


@dataclass(frozen=True)
class EventRows:
    """Lists the nominal events that pass all cuts, but no collision of a blind region."""

    declaration: Declaration
    corrections: Corrections
    scorers: Scorers
    lists: frozenset[str] = frozenset()
    """The variables with an entry for each object, which get no column."""
    _plans: dict[tuple[Catalogue, Sample], _Plan] = field(default_factory=dict, init=False)

    def suited_to(self, catalogue: Catalogue, sample: Sample) -> Self:
        """Raise unless every expression suits a file, and note which variables are lists in it."""
        columns = self._plan(catalogue, sample).columns
        lists = {name for name, term in columns.items() if term.is_list}
        return replace(self, lists=self.lists | lists) if lists else self

    @property
    def needs_identity(self) -> bool:
        """Whether it reads the events' identity, which chooses a model's fold."""
        return bool(self.declaration.models)

    def reads(self, catalogue: Catalogue, sample: Sample) -> frozenset[Field]:
        """Return the columns that it may read of such a file."""
        plan = self._plan(catalogue, sample)
        terms = [*plan.selection.terms, *plan.columns.values()]
        return reads_of(terms) | plan.acceptance.reads | plan.weighting.reads

    def run(self, step: Step) -> tuple[list[ak.Array], ChunkSums]:
        """Return the rows of some events."""
        plan, events = self._plan(step.source.catalogue, step.sample), Frame(step.source)
        passing = plan.selection.passing(plan.acceptance.accepted(events))
        if step.sample.is_data:
            passing = passing.where(~plan.selection.blinded(passing))
        weight = plan.weighting.nominal(passing)
        first = {
            "event": passing.entries.astype(np.int64) + step.start,
            "weight": np.ones(len(passing)) if weight is None else weight.astype(np.float64),
        }
        regions = zip(plan.selection.regions, plan.selection.membership(passing), strict=True)
        last = {
            f"{name}_fold": fold_of(step.source.identity()[passing.entries], model.folds)
            for name, model in self.declaration.models.items()
        } | {f"in_{region}": inside for region, inside in regions}
        taken = {"file", *first, *last}
        values = zip(plan.columns, passing.evaluate_all([*plan.columns.values()]), strict=True)
        shown = {f"{name}_" if name in taken else name: _floats(column) for name, column in values}
        return [ak.Array(first | shown | last)], sums_of(step, None)

    def _plan(self, catalogue: Catalogue, sample: Sample) -> _Plan:
        key = catalogue, replace(sample, name="")
        if key not in self._plans:
            defined = self.corrections.scopes(catalogue, sample)[NOMINAL]
            selection = Selection.of(defined, self.declaration, self.scorers)
            columns = {name: selection.variables[name] for name in self.declaration.variables}
            for name, model in self.declaration.models.items():
                for label, score in scores_of(name, model).items():
                    is_repeat = label == f"{name_at(name, score.point)}_{model.use}"
                    if not (is_repeat or label in columns):
                        columns[label] = selection.scope.term(label)
            self._plans[key] = _Plan(
                self.corrections.acceptance(defined, sample),
                selection,
                self.corrections.weighting(defined, sample, varied=False),
                {name: term for name, term in columns.items() if name not in self.lists},
            )
        return self._plans[key]


def _floats(column: Values) -> Vector:
    """Return the values with NaN for the missing ones."""
    numbers = column.values.astype(np.float64)
    return numbers if column.valid is None else np.where(column.valid, numbers, np.nan)
