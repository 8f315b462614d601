"""The coffea processor of a declared search."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import awkward as ak
from coffea.processor import ProcessorABC, accumulate

from ....processors.expressions import Frame
from ....processors.expressions.catalogue import Catalogue, Field, Source
from ....processors.inputs import events_source, lazy_branches
from ....processors.lazy import is_lazy
from ...totals import ChunkSums
from ..corrections import Corrections
from ..declaration import Declaration
from ..filled import NOMINAL, Filled
from ..learning import Scorers
from ..passes.steps import Step, sums_of
from ..sample import Sample
from .binning import Binning
from .filling import Filler
from .generated import generated_weights
from .plan import Plan, all_variables

_MOST_PLANS = 64
_PARTS = ("histograms", "cutflow", "cutflow_events", "regions")


class SearchProcessor(ProcessorABC):  # type: ignore[misc]
    """Fills the histograms and the cutflow of a declared search.

    Args:
        declaration: The search. It is blind unless its ``unblind`` is set.
        scorers: Its trained models, if it has any.
        tracks_overlaps: Also fill the simulation that a shown region shares with a blind one.

    """

    def __init__(
        self,
        declaration: Declaration,
        scorers: Scorers | None = None,
        *,
        tracks_overlaps: bool = False,
    ) -> None:
        self.declaration, self.scorers = declaration, scorers or Scorers()
        self.corrections = Corrections.load(declaration)
        self._tracks_overlaps = tracks_overlaps
        self._fillers: dict[tuple[Catalogue, Sample], Filler] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fillers": {}}  # Compiled code does not travel.

    def process(self, events: ak.Array) -> dict[str, Any]:
        """Return ``{dataset: sums}``, which are not normalised.

        The sums are ``histograms`` by variable, with the axes process, region, variation and value;
        ``cutflow``, ``cutflow_events`` and ``regions``; and the simulation's ``sum_weights``,
        which is that before any skim, or NaN if that cannot be known.
        """
        metadata, layout = dict(events.metadata), self.declaration.files
        name = metadata.get("dataset", "")
        if not is_lazy(events):
            return {name: self._fill_alone(metadata, partial(events_source, layout=layout), events)}
        from dask.delayed import delayed  # noqa: PLC0415 - Importing Dask takes a second.

        branches, to_source = lazy_branches(
            events,
            layout,
            lambda catalogue: self.reads(catalogue, Sample.of_metadata(metadata, catalogue)),
            identity=self.needs_identity,
        )
        fill = delayed(partial(self._fill_alone, metadata, to_source), name="fill")
        sums = [fill(partition) for partition in branches.to_delayed()]
        while len(sums) > 1:
            sums = [delayed(accumulate)(sums[at : at + 8]) for at in range(0, len(sums), 8)]
        return {name: sums[0]}

    def postprocess(self, accumulator: Any) -> Any:
        """Return the sums as they are."""
        return accumulator

    @property
    def needs_identity(self) -> bool:
        """Whether it reads the events' identity, which chooses a model's fold."""
        return bool(self.declaration.models)

    def reads(self, catalogue: Catalogue, sample: Sample) -> frozenset[Field]:
        """Return the columns that it may read of such a file."""
        return self._filler(catalogue, sample).plan.reads

    def run(self, step: Step) -> tuple[Filled, ChunkSums]:
        """Return the histograms of some events, and the sums that normalise them."""
        filler = self._filler(step.source.catalogue, step.sample)
        events = Frame(step.source)
        if step.is_kept is not None:
            events = events.where(step.is_kept)
        accepted = filler.plan.acceptance.accepted(events)
        filled = filler.fill(events, accepted, step.start)
        weighting = filler.plan.weightings[NOMINAL]
        sums = sums_of(step, weighting.generated(events), filler.plan.reads)
        sums = sums._replace(is_files_own=weighting.is_files_own)
        return filled, sums._replace(rows=len(step.source) - len(events) + len(accepted))

    def _filler(self, catalogue: Catalogue, sample: Sample) -> Filler:
        key = catalogue, replace(sample, name="")  # The datasets of a process share their plan.
        if (filler := self._fillers.get(key)) is None:
            declaration, events = self.declaration, self.declaration.events
            filler = Filler(
                Plan.of(declaration, self.corrections, catalogue, sample, self.scorers),
                sample,
                {name: Binning(variable) for name, variable in all_variables(declaration).items()},
                has_acceptance=bool(events.luminosity_mask or events.triggers or events.flags),
                tracks_overlaps=self._tracks_overlaps and not sample.is_data,
            )
            kept = self._fillers if len(self._fillers) < _MOST_PLANS else {}
            self._fillers = kept | {key: filler}
        return filler

    def _fill_alone(
        self, metadata: Mapping[str, Any], to_source: Callable[[ak.Array], Source], events: ak.Array
    ) -> dict[str, Any]:
        """Fill a chunk under coffea's own runners, whose output is plain dictionaries."""
        source = to_source(events)
        step = Step(
            source, Sample.of_metadata(metadata, source.catalogue), metadata.get("entrystart", 0)
        )
        filled, sums = self.run(step)
        shown = {part: getattr(filled, part) for part in _PARTS}
        if step.sample.is_data:
            return shown
        total = generated_weights(sums.weights, metadata, source.catalogue, self.declaration.files)
        return shown | {"sum_weights": total}
