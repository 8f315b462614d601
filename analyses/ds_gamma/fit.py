"""Stage 7: the limit from a fit of the mass, and what the tagger and the fit each gain."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ...stats.errors import StatsError
from ...stats.jackknife import Sums, jackknife, total
from ...stats.limits import upper_limit
from ...stats.toys import Toys
from ...stats.variations import relative_changes
from ...workflow.events import COLLISIONS, shard_count
from ...workflow.stages import Run
from .categories import Regions, region_cuts
from .counting import UNIT, choose_cut
from .final_limit import publish_limit
from .mass_fit import DEGREES, MassFit, adequate_fit
from .measurement import Measurement, check_normalisation
from .sculpting import check_sculpting
from .settings import Settings
from .sums import Tallies, add_tallies
from .taggers import BEST, REFERENCE
from .tallies import CUTS
from .yields import Yields


def run(stage: Run[Settings]) -> None:
    """Save the transformer's limits, and the fit with the paper's tagger for comparison."""
    best, reference = (
        _Analysis(stage, add_tallies(stage, name, sidebands=False)) for name in (BEST, REFERENCE)
    )
    stage.save(
        {
            "shape": _attempt(best.whole_fit),
            "counting": _attempt(best.counting),
            "reference_shape": _attempt(reference.expected),
            "sculpting": {
                BEST: check_sculpting(stage, BEST, best.tuning),
                REFERENCE: check_sculpting(stage, REFERENCE, reference.tuning),
            },
        }
    )


def _attempt(result: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return result()
    except StatsError as error:
        return {"unavailable": str(error)}


class _Analysis:
    """The limits with one tagger."""

    def __init__(self, stage: Run[Settings], tallies: Tallies) -> None:
        self._stage, self._tallies, self._settings = stage, tallies, stage.settings
        self.tuning = Yields(total(tallies.tuning), stage.settings)
        has_data = shard_count(stage, COLLISIONS) > 0
        self._measurement = Measurement(
            stage.settings, tallies.test, tallies.varied, has_data=has_data
        )
        self._toys = Toys(stage.settings.limit.toys, stage.settings.seed, stage.pool.executor)

    def counting(self) -> dict[str, Any]:
        self._measurement.check(self._stage.datasets)
        return self._measurement.working_point(choose_cut(self.tuning), self._toys)

    def expected(self) -> dict[str, Any]:
        """Return the median limit with the simulation's error, from a jackknife of the fit's."""
        fit = self._fit
        limit = partial(upper_limit, method=self._settings.limit.method, toys=self._toys)
        median = limit(fit.workspace(fit.background)).expected[2] * UNIT

        def fit_error(sums: Sums) -> float:
            regions = replace(fit.regions, yields=Yields(sums, self._settings))
            return replace(fit, regions=regions).error

        error, spread = jackknife(fit_error, self._tallies.test)
        return {"expected": [median, float(median * spread / error)]}

    def whole_fit(self) -> dict[str, Any]:
        fit = self._fit
        regions, unblinded = fit.regions, self._measurement.is_unblinded
        models = [fit.workspace(fit.background)]
        if unblinded:
            check_normalisation("The fitted regions", regions.data.sum(), fit.background.sum())
            models.append(fit.workspace(regions.data))
        return {
            **self.expected(),
            "limits": publish_limit(self._stage, self._stage.public / "fit", self._toys, *models),
            **_errors(fit),
            "describes_simulation": fit.describes_simulation,
            "variations": relative_changes(
                {side: each.signal[1:] for side, each in fit.varied.items()}
            ),
            "fakes": fit.fakes(),
            "closure": fit.closure(),
            "by_degree": [_errors(MassFit(regions, degree)) for degree in DEGREES],
            "edges": regions.edges.tolist(),
            "regions": [
                {
                    "cut": float(CUTS[cut]),
                    "effective_tags": float(regions.yields.effective_tags[cut]),
                    "spurious": (0, *fit.model.spurious)[row] * UNIT,
                    "signal": regions.signal[row].tolist(),
                    "peaking": regions.peaking[row].tolist(),
                    "background": fit.background[row].tolist(),
                    "data": regions.data[row].tolist() if unblinded else None,
                }
                for row, cut in enumerate(regions.cuts)
            ],
        }

    @cached_property
    def _fit(self) -> MassFit:
        self._measurement.check(self._stage.datasets)
        yields = self._measurement.yields
        regions = Regions(yields, self._tallies.spectra, region_cuts(self.tuning, yields))
        return replace(adequate_fit(regions), varied=self._tallies.varied.regions(regions.cuts))


def _errors(fit: MassFit) -> dict[str, float]:
    errors = {"statistical": fit.statistical * UNIT, "error": fit.error * UNIT}
    return {"degree": fit.degree, **errors}
