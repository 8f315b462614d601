"""Stage 5: choose the score cut on validation events, and set the limit with the test events."""

import json
from typing import Any

import numpy as np

from ...processors.tasks import write_atomically
from ...stats import hepdata
from ...stats.errors import StatsError
from ...stats.jackknife import total
from ...stats.limits import upper_limit, with_scan
from ...stats.toys import Toys
from ...workflow.limit_results import describe
from ...workflow.progress import track
from ...workflow.stages import Run
from . import paper
from .counting import UNIT, choose_cut
from .events import COLLISIONS, read_scored_shards, shard_count
from .measurement import Measurement
from .settings import Settings
from .tallies import (
    CUTS,
    Sums,
    Tallier,
)
from .yields import Yields

_PAPER_CUT = int(np.searchsorted(CUTS, paper.SCORE_CUT))


def run(stage: Run[Settings]) -> None:
    """Save the yields and limits, or the reason why there is no limit."""
    tuning, test, spectra = _tally(stage)
    measurement = Measurement(stage.settings, test, has_data=shard_count(stage, COLLISIONS) > 0)
    toys = Toys(stage.settings.limit.toys, stage.settings.seed, stage.pool.executor)
    cut, outcome = _PAPER_CUT, dict[str, Any]()
    try:
        measurement.check({dataset.process for dataset in stage.datasets if not dataset.is_data})
        cut = choose_cut(Yields(total(tuning), stage.settings.limit))
        outcome |= {
            "chosen": measurement.working_point(cut, toys),
            "paper_cut": measurement.working_point(_PAPER_CUT, toys),
            "checks": measurement.checks(cut),
            "mass": measurement.mass_spectra(spectra, cut),
        }
        model = measurement.workspace(cut)
        limit = with_scan(upper_limit(model, method=stage.settings.limit.method, toys=toys), model)
        shown: dict[str, Any] = {"unit": UNIT, "observed": measurement.is_unblinded}
        outcome |= {"cls": describe(limit, **shown), "workspace": model}
        write_atomically(stage.public / "workspace.json", json.dumps(model, indent=1))
        for name, text in hepdata.submission(
            limit, model, quantity="B(W -> Ds gamma)", **shown
        ).items():
            write_atomically(stage.public / "hepdata" / name, text)
    except StatsError as error:
        outcome = {"unavailable": str(error)}
    stage.save({**outcome, "cutflow": measurement.cutflow(cut), "has_data": measurement.has_data})


def _tally(stage: Run[Settings]) -> tuple[Sums, Sums, Sums]:
    tuning: Sums = {}
    test: Sums = {}
    spectra: Sums = {}

    def add(totals: Sums, more: Sums) -> None:
        totals.update({name: totals.get(name, 0) + sums for name, sums in more.items()})

    with track("weighting events", shard_count(stage)) as advance:
        for events, scores in read_scored_shards(stage):
            add(tuning, Tallier(events, scores, stage.settings, test=False).simulation()[0])
            sums, masses = Tallier(events, scores, stage.settings, test=True).simulation()
            add(test, sums)
            add(spectra, masses)
            advance(1)
    for events, scores in read_scored_shards(stage, COLLISIONS):
        sums, masses = Tallier(events, scores, stage.settings, test=True).collisions()
        add(test, sums)
        add(spectra, masses)
    return tuning, test, spectra
