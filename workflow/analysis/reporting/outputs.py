"""All that a declared search publishes: the page, its figures, results.json and the ROOT files."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ...figures import write_figures
from ...page import Page
from ...report import dataset_results, write_report
from ...stages import Run
from ..declaration import Declaration
from ..yields import Yields
from .appendices import datasets_chapter, declaration_chapter, variations_chapter
from .binning import Binning
from .chapter import Chapter
from .counts import counts_chapter
from .distributions import distributions_chapter
from .ranges import range_warnings
from .root_files import write_root_files
from .spectra import edges_of

_FEW_FIGURES = 12
"""These are drawn in less time than workers need to start and to import matplotlib."""


def write_outputs(
    stage: Run[Any], declaration: Declaration, yields: Yields, notes: Sequence[str] = ()
) -> None:
    """Write the outputs of these yields, with the chapters of the fit and of the models."""
    fit, learning = _fit(stage, declaration, yields), _learning(stage, declaration)
    binnings = _binnings(declaration, yields)
    taken = [name for chapter in (fit, learning) if chapter for name in chapter.drawings]
    totals = {name: dataclasses.asdict(read) for name, read in yields.totals.items()}
    from_data = fit.from_data if fit else {}
    chapters = [
        Chapter(lambda _: [], summary=range_warnings(yields)),
        fit,
        counts_chapter(yields, from_data),
        distributions_chapter(declaration.title, yields, binnings, taken, from_data),
        learning,
        variations_chapter(yields),
        datasets_chapter(dataset_results(stage, totals), notes),
        declaration_chapter(declaration),
    ]
    page, results = _bound(stage, declaration.title, [chapter for chapter in chapters if chapter])
    write_report(stage, page, {"luminosity": yields.luminosity, "limits": {}, **results}, totals)
    write_root_files(stage.public, yields, binnings)


def _bound(stage: Run[Any], title: str, chapters: Sequence[Chapter]) -> tuple[Page, dict[str, Any]]:
    """Draw the figures of all chapters, and return their page and their results."""
    drawings = {name: draw for chapter in chapters for name, draw in chapter.drawings.items()}
    pool = stage.pool.for_job(is_small=len(drawings) <= _FEW_FIGURES)
    pictures = write_figures(pool, drawings, stage.public / "figures")
    page = Page(
        title,
        [line for chapter in chapters for line in chapter.summary],
        [section for chapter in chapters for section in chapter.sections(pictures)],
    )
    return page, {key: value for chapter in chapters for key, value in chapter.results.items()}


def _binnings(declaration: Declaration, yields: Yields) -> dict[str, Binning]:
    """Return the bins of each histogram, with the label that the declaration gives it today."""
    variables = dict(declaration.variables)
    if declaration.models:
        from ..learning import model_variables  # noqa: PLC0415

        variables = model_variables(declaration) | variables
    return {
        name: Binning.of(edges_of(histogram), name, variables[name])
        for name, histogram in yields.histograms.items()
    }


def _fit(stage: Run[Any], declaration: Declaration, yields: Yields) -> Chapter | None:
    if declaration.fit is None:
        return None
    if declaration.fit.bump:
        from ..bump.chapter import bump_chapter  # noqa: PLC0415

        return bump_chapter(stage, declaration)
    from ..fitting.chapter import fit_chapter  # noqa: PLC0415 - It loads pyhf.

    return fit_chapter(stage, yields)


def _learning(stage: Run[Any], declaration: Declaration) -> Chapter | None:
    if not declaration.models:
        return None
    from ..learning.chapter import learning_chapter  # noqa: PLC0415

    return learning_chapter(stage)
