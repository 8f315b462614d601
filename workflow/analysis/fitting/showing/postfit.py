"""The fit itself in the report: regions and yields after it, pulls, ranking and variations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from cabinetry.fit.results_containers import RankingResults

from .... import fit_figures
from ....figures import Drawing
from ....page import Picture, Section, Table
from ....wording import ABSENT, with_error
from ...declaration import Variable
from ...reporting.binning import Binning
from ...reporting.chapter import Chapter
from ...reporting.names import distinct, file_stem
from ...reporting.stacks import Stack, draw_stack
from ..results import Estimate, FitResult, Ranking, RegionYields, Treated

_MOST_PULLS = 40
_NOTABLE_PULL = 1.5
"""The parameters of single bins are drawn only beyond it."""
_NAMES = (
    "simulation_REGION[i] is the statistical error of the simulated background in bin i, and "
    "signal_simulation that of the signal. A free factor is drawn as its value less 1."
)
_Captioned = dict[str, tuple[str, Drawing]]


def postfit_chapter(
    result: FitResult, variables: Mapping[str, Variable], order: Sequence[str]
) -> Chapter:
    """Return what the fit of the shown point did.

    The simulated backgrounds take their colours in ``order``, as in the other figures.
    """
    captioned = _region_drawings(result, variables, order)
    if result.ranking:
        captioned |= _parameter_drawings(result.ranking, result.shown)
    tables = [_yield_table(region, result) for region in result.regions]
    if result.normalisations:
        rows = [[name, _estimate(factor)] for name, factor in result.normalisations.items()]
        tables.insert(0, Table("Free backgrounds", ["Process", "Fitted / simulated"], rows))
    if result.treated:
        tables.append(_treatment_table(result.treated))

    def sections(paths: Mapping[str, Path]) -> list[Section]:
        pictures = [Picture(caption, paths[name]) for name, (caption, _) in captioned.items()]
        return [Section("Fit", list(_paragraphs(result)), tables, pictures)] if tables else []

    return Chapter(sections, {name: drawing for name, (_, drawing) in captioned.items()})


def _paragraphs(result: FitResult) -> Iterator[str]:
    if result.fitted_to:
        yield (
            "The backgrounds are shown with the parameters of a fit without signal to the data in "
            f"{', '.join(result.fitted_to)}. The band holds all uncertainties after that fit."
        )
    else:
        yield "No collision data were fitted, so the backgrounds are shown before the fit."
    if result.goodness_of_fit is not None:
        yield (
            "Against the saturated model, the background with the best-fitting signal has "
            f"p = {result.goodness_of_fit:.2g}."
        )
    if result.ranking and result.shown and result.limits[result.shown].observed is not None:
        yield f"The fit of {result.shown} gives {_estimate(result.ranking.strength)} × its theory."
    yield from result.notes


def _region_drawings(
    result: FitResult, variables: Mapping[str, Variable], order: Sequence[str]
) -> _Captioned:
    stems = distinct(f"fit-{file_stem(r.region)}-{file_stem(r.variable)}" for r in result.regions)
    drawings: _Captioned = {}
    for region, stem in zip(result.regions, stems, strict=True):
        state = "post-fit" if result.fitted_to else "pre-fit"
        role = "" if region.is_fitted else " (validation)"
        role += " (blind)" * (region.data is None and bool(result.fitted_to))
        stack = Stack(
            Binning.of(np.array(region.edges), region.variable, variables[region.variable]),
            {name: np.array(region.backgrounds[name]) for name in (*order, *region.backgrounds)},
            np.array(region.error),
            None if region.data is None else np.array(region.data),
            {result.shown or "": np.array(region.signal)} if any(region.signal) else {},
            f"{region.region}{role}, {state}",
        )
        drawings[stem] = f"{region.region}{role}, {state}.", partial(draw_stack, stack)
    return drawings


def _parameter_drawings(ranking: Ranking, shown: str | None) -> _Captioned:
    drawings: _Captioned = {}
    notable = [n for n, p in ranking.pulls.items() if "[" not in n or abs(p.value) > _NOTABLE_PULL]
    largest = sorted(notable, key=lambda name: -abs(ranking.pulls[name].value))[:_MOST_PULLS]
    pulls = {n: (p.value, p.error) for n, p in ranking.pulls.items() if n in largest}
    if pulls:
        caption = f"{len(pulls)} of the {len(ranking.pulls)} pulls in the fit of {shown}."
        drawings["fit-pulls"] = caption, partial(fit_figures.pulls, pulls)
    rows = [
        (i.pull.value, i.pull.error, i.prefit_up, i.prefit_down, i.postfit_up, i.postfit_down)
        for i in ranking.impacts.values()
    ]
    if np.any([row[2:] for row in rows]):
        values, errors, *impacts = np.array(rows).T
        results = RankingResults(values, errors, list(ranking.impacts), *impacts)
        caption = f"The strength of {shown}, refitted with each parameter moved by ±1σ. {_NAMES}"
        drawings["fit-ranking"] = caption, partial(fit_figures.impacts, results)
    return drawings


def _yield_table(region: RegionYields, result: FitResult) -> Table:
    rows = [
        [name, _events(region.before.get(name, 0)), _estimate(after)]
        for name, after in region.after.items()
    ]
    rows.append(["Background", _events(sum(region.before.values())), _estimate(region.total)])
    rows.append([result.shown or "", _events(sum(region.signal)), ABSENT])
    if region.data is not None:
        rows.append(["Data", ABSENT, f"{sum(region.data):,.0f}"])
    caption = f"Events in {region.region}{'' if region.is_fitted else ' (validation)'}"
    last = "Post-fit" if result.fitted_to else "With uncertainties"
    return Table(f"{caption}, in the bins of {region.variable}", ["Process", "Pre-fit", last], rows)


def _treatment_table(treated: Sequence[Treated]) -> Table:
    kinds = {"smoothed": "Smoothed", "size_pruned": "Size dropped", "shape_pruned": "Shape dropped"}
    by_source: dict[tuple[str, str], list[Treated]] = defaultdict(list)
    for entry in treated:
        by_source[entry.source, entry.region].append(entry)
    rows = [
        [*key, *(", ".join(e.process for e in entries if getattr(e, k)) or ABSENT for k in kinds)]
        for key, entries in sorted(by_source.items())
    ]
    return Table("Smoothing and pruning", ["Variation", "Region", *kinds.values()], rows)


def _estimate(estimate: Estimate) -> str:
    return with_error(estimate.value, estimate.error)


def _events(count: float) -> str:
    return f"{count:,.0f}" if count >= 1000 else f"{count:.3g}"
