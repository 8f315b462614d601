"""The folder that ``rarefind limit --out`` writes."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from ..stats.bayes import BayesianLimit
from ..stats.limits import with_scan
from ..stats.posterior import Smeared
from . import fit_figures
from .executors import Pool
from .figures import Drawing, plain, write_figures
from .fit_report import report_fit
from .limit_files import HEPDATA, WORKSPACE, write_hepdata, write_workspace
from .limit_results import Outcome, describe
from .page import Page, Picture, Section, render
from .run_folder import REPORT, RESULTS, exclusive, files_below, publish


def write_report(pool: Pool, outcome: Outcome, out: Path) -> None:
    """Write the page, its figures, the results, the patched workspace and the HEPData files."""
    likelihood, limit, poi = outcome.likelihood, outcome.limit, outcome.content["poi"]
    observed = outcome.is_observed
    drawing: Drawing
    if outcome.bayesian:
        caption = f"The profile likelihood{'' if observed else ' of the expected data'}."
        drawing = _posterior(outcome.bayesian, plain(poi), None if observed else limit.expected[2])
    else:
        limit = with_scan(limit, likelihood)
        caption, drawing = (
            "The CLs scan.",
            partial(fit_figures.cls_scan, describe(limit, observed=observed), plain(poi)),
        )
    with exclusive(out), tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch) / "figures"
        picture = Picture(caption, write_figures(pool, {"limit": drawing}, figures)["limit"])
        fit_section, fit = report_fit(
            pool, likelihood, figures, "Data" if observed else "Expected data"
        )
        sections = [Section("Limit", limit.notes, pictures=[picture]), fit_section]
        write_workspace(Path(scratch) / WORKSPACE, likelihood.workspace, observed=observed)
        write_hepdata(
            Path(scratch) / HEPDATA, limit, likelihood.workspace, quantity=poi, observed=observed
        )
        texts = {
            REPORT: render(Page(f"Limit on {poi}", outcome.lines, sections)),
            RESULTS: json.dumps(
                outcome.content | describe(limit, observed=observed) | {"fit": fit}, indent=1
            ),
        }
        publish(out, {**files_below(Path(scratch)), **texts}, "limit")


def _posterior(limit: BayesianLimit, label: str, expected: float | None) -> Drawing:
    """Mark the observed limit, or the ``expected`` one of a blind workspace."""
    signal = np.linspace(0, 1.7 * limit.observed, 200)
    curves = {"Profile": limit.curve.at(signal)}
    if isinstance(limit.final_curve, Smeared):
        curves["Smeared"] = limit.final_curve.at(signal)
    line = ("Limit", limit.observed) if expected is None else ("Expected limit", expected)
    return partial(fit_figures.posterior, signal, curves, line, label)
