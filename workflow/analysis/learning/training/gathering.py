"""The pass over the nominal simulation that stores each model's rows. It reads no collisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import awkward as ak
import numpy as np

from .....processors.expressions import Frame, Term
from .....processors.expressions.catalogue import Catalogue, Field
from .....processors.expressions.formula import Place
from ....regroup import encode_rows, read_rows, regroup
from ....stages import Run
from ....totals import ChunkSums
from ...corrections import Acceptance, Corrections, Weighting
from ...declaration import Declaration
from ...filled import NOMINAL
from ...passes.steps import Step, sums_of
from ...passes.stored import stored_pass
from ...sample import Sample
from ...selection.names import Names, scope_of_inputs
from ...selection.plan import is_true, reads_of
from ...stages import declaration_of
from ..inputs import InputTerms, TrainingTerms, numbers_of, table_of
from ..roles import training_datasets
from .jobs import object_labels
from .rows import Index, Rows, in_order, rows_folder


def gather(stage: Run[Any]) -> None:
    """Store the rows of each model."""
    declaration = declaration_of(stage)
    corrections = Corrections.load(declaration)
    for name, model in declaration.models.items():
        datasets = list(training_datasets(declaration, model, stage.datasets))
        numbers = {dataset.name: number for number, dataset in enumerate(datasets)}
        task = _Gathering(declaration, corrections, name, numbers)
        stored = stored_pass(stage, f"reading the inputs of {name}", datasets, task)
        counts, values = dict.fromkeys(numbers, 0), 0
        for dataset in numbers:
            for piece in stored[dataset].pieces:
                records = read_rows(piece.path)
                counts[dataset] += len(records)
                values += int(ak.count(records["values"]) + ak.count(records["objects"]))
        folder = rows_folder(stage.folder, name)
        paths = [piece.path for dataset in numbers for piece in stored[dataset].pieces]
        regroup(paths, sum(counts.values()), folder, in_order)
        Index(
            datasets=list(numbers),
            counts=list(counts.values()),
            totals=[stored[dataset].totals for dataset in numbers],
            inputs=len(model.inputs),
            object_inputs=len(object_labels(model)),
            values=values,
        ).save(folder)


@dataclass(frozen=True)
class _Plan:
    acceptance: Acceptance
    weighting: Weighting
    cuts: list[Term]
    inputs: Mapping[Place, Term]
    required: Mapping[str, Term]
    """The target and ``flat_in``. An event that lacks one is of no use."""

    @property
    def reads(self) -> frozenset[Field]:
        terms = [*self.cuts, *self.inputs.values(), *self.required.values()]
        return reads_of(terms) | self.acceptance.reads | self.weighting.reads


@dataclass(frozen=True)
class _Gathering:
    declaration: Declaration
    corrections: Corrections
    name: str
    numbers: Mapping[str, int]
    """Of the datasets, by name."""
    needs_identity: bool = True
    _plans: dict[tuple[Catalogue, Sample], _Plan] = field(default_factory=dict)

    def reads(self, catalogue: Catalogue, sample: Sample) -> frozenset[Field]:
        return self._compiled(catalogue, sample).reads

    def run(self, step: Step) -> tuple[list[bytes], ChunkSums]:
        key = step.source.catalogue, step.sample
        if key not in self._plans:
            self._plans[key] = self._compiled(*key)
        plan, everything = self._plans[key], Frame(step.source)
        frame = plan.acceptance.accepted(everything)
        for cut in plan.cuts:
            frame = frame.where(is_true(frame.evaluate(cut)))
        for term in plan.required.values():
            if (is_present := frame.evaluate(term).valid) is not None:
                frame = frame.where(is_present)
        rows = self._rows(plan, frame, self.numbers[step.sample.name])
        sums = sums_of(step, plan.weighting.generated(everything))
        sums = sums._replace(is_files_own=plan.weighting.is_files_own)
        return [encode_rows(rows.take(rows.weight != 0).records())], sums

    def _rows(self, plan: _Plan, frame: Frame, dataset: int) -> Rows:
        values = dict(zip(plan.inputs, frame.evaluate_all([*plan.inputs.values()]), strict=True))
        most = self.declaration.models[self.name].transformer.max_particles
        table, protected = table_of(values, len(frame), most)
        target, weight = np.zeros(len(frame)), plan.weighting.nominal(frame)
        if "target" in plan.required:
            place = ("models", self.name, "target")
            target = numbers_of(frame.evaluate(plan.required["target"]), place)
        return Rows(
            identity=frame.source.identity()[frame.entries],
            dataset=np.full(len(frame), dataset, np.int32),
            weight=np.ones(len(frame)) if weight is None else weight.astype(np.float64),
            target=target,
            protected=np.zeros(len(frame)) if protected is None else protected,
            table=table,
        )

    def _compiled(self, catalogue: Catalogue, sample: Sample) -> _Plan:
        defined = self.corrections.scopes(catalogue, sample)[NOMINAL]
        model, scope = (
            self.declaration.models[self.name],
            scope_of_inputs(defined, self.declaration),
        )
        inputs = InputTerms.of(self.name, model, scope).by_place
        training = TrainingTerms.of(self.name, model, scope)
        cuts = [*map(Names(defined, self.declaration, {}).cut, self.declaration.cuts), training.cut]
        required = {
            "target": training.target,
            "flat_in": inputs.get(("models", self.name, "flat_in")),
        }
        return _Plan(
            self.corrections.acceptance(defined, sample),
            self.corrections.weighting(defined, sample, varied=False),
            [cut for cut in cuts if cut is not None],
            inputs,
            {key: term for key, term in required.items() if term is not None},
        )
