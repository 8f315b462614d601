"""The fit's chapter of the report."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...page import Section
from ...stages import Run
from ..declaration.fit import Fit
from ..learning import model_variables
from ..reporting.chapter import Chapter, FromData
from ..reporting.spectra import smallest_first
from ..stages import FIT, declaration_of
from ..yields import Yields
from .results import FitResult
from .showing.limits import limits_chapter
from .showing.postfit import postfit_chapter


def fit_chapter(stage: Run[Any], yields: Yields) -> Chapter | None:
    """Return the limits and the fit, with the keys ``limits`` and ``fit`` of results.json."""
    declaration = declaration_of(stage)
    if declaration.fit is None:
        return None
    result = FitResult.model_validate(stage.load(FIT))
    paragraphs = list(_paragraphs(stage, yields, result))
    limits = limits_chapter(result, "Cross-section [pb]", paragraphs)
    variables = model_variables(declaration) | declaration.variables
    postfit = postfit_chapter(result, variables, smallest_first(yields))

    def sections(pictures: Mapping[str, Path]) -> list[Section]:
        return [*limits.sections(pictures), *postfit.sections(pictures)]

    drawings = {**limits.drawings, **postfit.drawings}
    from_data = _from_data(declaration.fit, result) if result.fitted_to else {}
    return Chapter(sections, drawings, limits.summary, limits.results, from_data)


def _from_data(fit: Fit, result: FitResult) -> FromData:
    return {
        region.region: {
            name: (region.after[name].value, region.after[name].error)
            for name, estimate in fit.from_data.items()
            if region.region in (*estimate.targets, *estimate.sources)
        }
        for region in result.regions
    }


def _paragraphs(stage: Run[Any], yields: Yields, result: FitResult) -> Iterator[str]:
    processes = {point.process for point in result.limits.values()}
    has_factor = any(d.xsec_factor != 1 for d in stage.datasets if d.process in processes)
    factors = ", times its K-factor and branching fraction" * has_factor
    yield f"Each limit is on the cross-section that the dataset's xsec gives{factors}."
    if any(point.observed is not None for point in result.limits.values()):
        yield "The expected limits are for the background as it is fitted to all these data."
    elif yields.has_data:
        yield (
            "There are only expected limits. They are for the background as it is fitted to the "
            "data of the fitted control regions, if there are any, and else as it is simulated."
        )
    else:
        yield "There are no collision data, so the limits are those expected from the simulation."
