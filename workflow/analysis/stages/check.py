"""The stage ``check``: opens every file, and compiles every expression against it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ....processors.errors import InputError, UnreadableFileError
from ....processors.expressions.catalogue import Catalogue, Field
from ....processors.expressions.formula import PlacedError
from ....processors.files import Chunk, EventFile
from ....processors.inputs import bytes_per_event, check_objects_agree, chunk_source, open_input
from ....processors.tasks import as_finished
from ....processors.trees import blaming
from ...datasets import Dataset
from ...detectors import record_detectors
from ...processing import FEW_FILES, Source, or_unreadable, skip_or_raise
from ...progress import track
from ...stages import Run
from ...totals import check_files
from ..corrections import Corrections, refuse_idle_scales
from ..dataset_checks import check_opened
from ..declaration import Declaration
from ..filled import NOMINAL
from ..learning import Scorers, check_inputs
from ..passes.opened import Opened, OpenedFile, layout_of
from ..passes.steps import Packed
from ..sample import Sample, looks_simulated
from ..selection.names import scope_of_inputs
from ..selection.plan import Plan
from . import declaration_of


@dataclass(frozen=True)
class _Findings:
    """What the expressions have shown of one kind of file."""

    reads: frozenset[Field]
    triggers: frozenset[str]
    lists: frozenset[str]
    """The variables with an entry for each object."""
    unusable: dict[str, InputError]
    """The names of ``[define]`` that nothing uses, and that these files could not give."""
    looks_simulated: bool
    normalised_by: str


@dataclass
class _Checker:
    declaration: Declaration
    corrections: Corrections
    has_data: bool
    findings: dict[tuple[Catalogue, Sample], _Findings] = field(default_factory=dict)

    def check(self, sample: Sample, source: Source) -> tuple[OpenedFile, _Findings]:
        file = open_input(*source, layout_of(sample, self.declaration.files))
        with blaming(file.path):
            catalogue = chunk_source(Chunk(file, 0, 0)).catalogue
            key = catalogue, replace(sample, name="")
            if key not in self.findings:
                self.findings[key] = self._compile(catalogue, sample)
            size = bytes_per_event(file, self.findings[key].reads)
        return OpenedFile(file, size, catalogue.has_event_numbers), self.findings[key]

    def _compile(self, catalogue: Catalogue, sample: Sample) -> _Findings:
        plan = Plan.of(self.declaration, self.corrections, catalogue, sample, Scorers())
        nominal, unusable = plan.selections[NOMINAL], {}
        terms = {label: selection.terms for label, selection in plan.selections.items()}
        refuse_idle_scales(self.declaration, terms)
        if self.declaration.models:
            scope = scope_of_inputs(plan.defined, self.declaration)
            check_inputs(self.declaration, scope, sample, has_data=self.has_data)
        for name in self.declaration.define:
            try:
                plan.defined.term(name)
            except InputError as error:
                unusable[name] = error
        lists = frozenset(name for name, term in nominal.variables.items() if term.is_list)
        triggers = frozenset(plan.acceptance.triggers)
        is_simulated, summed = looks_simulated(catalogue), plan.weightings[NOMINAL].description
        return _Findings(plan.reads, triggers, lists, unusable, is_simulated, summed)


def run(stage: Run[Any]) -> None:
    """Raise for the first mistake, or store what the later stages must know of the files."""
    declaration, datasets = declaration_of(stage), [*stage.datasets, *stage.varied_datasets]
    files: dict[str, list[OpenedFile]] = {dataset.name: [] for dataset in datasets}
    triggers: dict[str, set[frozenset[str]]] = defaultdict(set)
    normalised_by: dict[str, dict[str, None]] = defaultdict(dict)
    skipped, kinds, reads = {}, [], set[Field]()
    for dataset, path, outcome in _outcomes(stage, datasets):
        if isinstance(outcome, UnreadableFileError):
            skip_or_raise(outcome, is_data=dataset.is_data, may_skip=declaration.skip_bad_files)
            skipped[path] = str(outcome)
            continue
        opened, findings = outcome
        _refuse_unmarked_collisions(declaration, dataset, findings)
        files[dataset.name].append(opened)
        triggers[dataset.name].add(findings.triggers)
        reads |= findings.reads
        if not dataset.is_data:
            normalised_by[findings.normalised_by][dataset.name] = None
        kinds.append(replace(findings, reads=frozenset()))
    _refuse_unusable(kinds)
    _refuse_fitted_lists(stage.settings.fitted_variables, kinds)
    for dataset in datasets:
        check_files(dataset, [opened.file for opened in files[dataset.name]])
    event_files = [opened.file for listed in files.values() for opened in listed]
    record_detectors(stage, declaration.files, event_files)
    check_objects_agree(event_files, reads)
    check_opened(declaration, datasets, triggers, partial(_some_branches, files))
    notes = [f"{', '.join(names)}: normalised by {sums}." for sums, names in normalised_by.items()]
    Opened(files, skipped, [*_unidentified(event_files, reads), *notes]).save(stage)


def _unidentified(files: Sequence[EventFile], reads: Collection[Field]) -> list[str]:
    """Say which of the objects in use lack a part of their usual identification."""
    used = {column.collection for column in reads}
    omitted = {item for file in files for item in file.unidentified.items() if item[0] in used}
    return [
        f"The {name} are taken without {' and '.join(steps)}, whose branches the files lack."
        for name, steps in sorted(omitted)
    ]


def _some_branches(files: Mapping[str, Sequence[OpenedFile]]) -> Iterable[str]:
    first = next(opened.file for of_dataset in files.values() for opened in of_dataset)
    return chunk_source(Chunk(first, 0, 0)).catalogue.branches


def _outcomes(
    stage: Run[Any], datasets: Sequence[Dataset]
) -> Iterator[tuple[Dataset, str, tuple[OpenedFile, _Findings] | UnreadableFileError]]:
    """Yield each file's outcome, in the order of the listing."""
    declaration = declaration_of(stage)
    has_data = any(dataset.is_data for dataset in datasets)
    checker = Packed.of(_Checker(declaration, Corrections.load(declaration), has_data))
    listed = {(Sample.of(dataset), file): dataset for dataset in datasets for file in dataset.files}
    pool = stage.pool.for_job(is_small=len(listed) <= FEW_FILES)
    task, outcomes = partial(or_unreadable, partial(_check, checker)), {}
    with track("checking files", len(listed)) as advance:
        for item, outcome in as_finished(pool.executor, task, listed, pool.in_flight):
            outcomes[item] = outcome
            advance(1)
    for (sample, source), dataset in listed.items():
        pool.check_unchanged(source[0])
        yield dataset, source[0], outcomes[sample, source]


def _check(checker: Packed[_Checker], item: tuple[Sample, Source]) -> tuple[OpenedFile, _Findings]:
    return checker.unpacked().check(*item)


def _refuse_unmarked_collisions(
    declaration: Declaration, dataset: Dataset, findings: _Findings
) -> None:
    """Raise for what may be collisions without "isMC": false, which would pass for simulation."""
    is_known = dataset.is_data or dataset.is_known_simulation or findings.looks_simulated
    needs = {
        "be blinded": declaration.blind_regions,
        "pass the luminosity mask": declaration.events.luminosity_mask,
        "take their own jet corrections": declaration.events.jet_corrections,
    }
    if not is_known and (need := next((need for need in needs if needs[need]), None)):
        raise InputError(
            f"Nothing shows whether dataset {dataset.name!r} is simulation or collision data, "
            f'which must {need}. Set "isMC" to true or false in its metadata.'
        )


def _refuse_unusable(kinds: Sequence[_Findings]) -> None:
    """Raise for a name that no file can give. One that needs truth is no mistake."""
    for name, error in kinds[0].unusable.items() if kinds else ():
        if all(name in kind.unusable for kind in kinds):
            raise error


def _refuse_fitted_lists(fitted: Sequence[str], kinds: Sequence[_Findings]) -> None:
    if lists := [name for name in fitted if any(name in kind.lists for kind in kinds)]:
        raise PlacedError(
            "This has an entry for each object, so its bins are not independent and cannot be "
            "fitted. Take one value for each event, as in jets[0].pt or max(jets.pt).",
            ("variables", lists[0], "value"),
        )
