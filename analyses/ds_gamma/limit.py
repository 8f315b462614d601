"""Stage 5: choose the score cut on validation events, and set the limit with the test events."""

from functools import partial
from typing import Any

from ...processors.tasks import write_atomically
from ...stats import hepdata
from ...stats.errors import StatsError
from ...stats.jackknife import total
from ...stats.limits import upper_limit, with_scan
from ...stats.toys import Toys
from ...workflow.events import COLLISIONS, SIMULATION, shard_count
from ...workflow.limit_results import describe
from ...workflow.progress import track
from ...workflow.stages import Run
from .checks import check_weighting
from .counting import UNIT, choose_cut, paper_like_cut
from .events import read_scored_shards
from .measurement import SIDEBANDS, Measurement
from .settings import Settings
from .tallies import (
    Sums,
    Tallier,
)
from .yields import Yields


def run(stage: Run[Settings]) -> None:
    """Save the yields and limits, or the reason why there is no limit."""
    has_data = shard_count(stage, COLLISIONS) > 0
    by_group, test, spectra = _tally(stage, sidebands=has_data)
    tuning = Yields(total(by_group), stage.settings.limit)
    measurement = Measurement(stage.settings, test, has_data=has_data)
    toys = Toys(stage.settings.limit.toys, stage.settings.seed, stage.pool.executor)
    cut = loose = paper_like_cut(tuning)
    try:
        measurement.check({dataset.process for dataset in stage.datasets if not dataset.is_data})
        cut = choose_cut(tuning)
        outcome = {
            "chosen": measurement.working_point(cut, toys),
            "paper_cut": measurement.working_point(loose, toys),
            "checks": check_weighting(measurement, cut, loose),
            "sidebands": measurement.sidebands(cut) if has_data else None,
            "mass": measurement.mass_spectra(spectra, cut),
            **_limits(stage, measurement, cut, toys),
        }
    except StatsError as error:
        outcome = {"unavailable": str(error)}
    stage.save({**outcome, "cutflow": measurement.cutflow(cut)})


def _limits(stage: Run[Settings], measurement: Measurement, cut: int, toys: Toys) -> dict[str, Any]:
    """Return the expected limit and the final one, and write the latter's files."""
    set_limit = partial(upper_limit, method=stage.settings.limit.method, toys=toys)
    model, unblinded = measurement.workspace(cut), measurement.is_unblinded
    expected = final = set_limit(model)
    if unblinded:
        model = measurement.workspace_with_data(cut)
        final = set_limit(model)
    final = with_scan(final, model)
    exported = hepdata.submission(
        final, model, quantity="B(W -> Ds gamma)", unit=UNIT, observed=unblinded
    )
    write_atomically(stage.public / "workspace.json", exported["workspace.json"])
    for name, text in exported.items():
        write_atomically(stage.public / "hepdata" / name, text)
    return {
        "expected": describe(expected, unit=UNIT, observed=False),
        "cls": describe(final, unit=UNIT, observed=unblinded),
        "workspace": model,
    }


def _tally(stage: Run[Settings], *, sidebands: bool) -> tuple[Sums, Sums, Sums]:
    """Return the sums of the tuning events and of the test events, and the latter's spectra."""
    tuning: Sums = {}
    test: Sums = {}
    spectra: Sums = {}

    def add(totals: Sums, more: Sums, prefix: str = "") -> None:
        for name, sums in more.items():
            totals[prefix + name] = totals.get(prefix + name, 0) + sums

    with track("weighting events", shard_count(stage)) as advance:
        for kind, count in ((SIMULATION, Tallier.simulation), (COLLISIONS, Tallier.collisions)):
            for events, scores in read_scored_shards(stage, kind):
                tallier = partial(Tallier, events, scores, stage.settings)
                add(tuning, count(tallier(test=False))[0])
                for totals, more in zip((test, spectra), count(tallier(test=True)), strict=True):
                    add(totals, more)
                if sidebands:
                    add(test, count(tallier(test=True, sidebands=True))[0], SIDEBANDS)
                advance(1)
    return tuning, test, spectra
