"""What the fit stage stores, and the report shows."""

import math
from typing import Self

from pydantic import BaseModel, Field

from ....stats.exclusion import Excluded
from ....stats.results import BANDS, Discovery, Method, UpperLimit
from ...limit_results import numbers

MEDIAN = BANDS.index(0)
NOTABLE_TREATMENT = 1.02
"""Smoothing and pruning that strengthen a limit by more are reported with it."""


class Significance(BaseModel):
    """The p-value without signal, and the same in standard deviations."""

    p_value: float
    significance: float | None
    """None stands for infinity."""
    is_bound: bool = False
    """Whether the p-value is only an upper bound."""

    @classmethod
    def of(cls, test: Discovery) -> Self:
        """Return that of a test."""
        [significance] = numbers([test.significance])
        return cls(p_value=test.p_value, significance=significance, is_bound=test.is_bound)


class ToyErrors(BaseModel):
    """The Monte Carlo errors of limits from toys, in the limits' unit."""

    observed: float | None
    expected: list[float | None]
    toys: int


class PointLimit(BaseModel):
    """The limit on one signal point, in ``unit``, or why there is none."""

    process: str
    """The points of one process make one curve or map."""
    mass: float | None
    parameters: dict[str, float]
    xsec: float | None
    """The theory's value."""
    unit: str = "pb"
    observed: float | None = None
    expected: list[float | None] = Field(default_factory=lambda: numbers([math.nan] * len(BANDS)))
    """From -2σ to +2σ; None where no signal is excluded."""
    method: Method | None = None
    toy_errors: ToyErrors | None = None
    local_significance: Significance | None = None
    expected_significance: float | None = None
    """The median one, if the signal were there at the theory's value."""
    signal_outside: float = 0
    """The share of the signal in the fitted regions that lies outside the fitted bins."""
    untreated_ratio: float | None = None
    """The expected limit without smoothing and pruning, over that with them."""
    workspace: str | None = None
    """Its place in the run folder."""
    notes: list[str] = Field(default_factory=list)
    unavailable: str | None = None

    def with_limit(self, limit: UpperLimit, factor: float, *, observed: bool) -> Self:
        """Return it with this limit on a POI, of which 1 stands for ``factor`` of the unit."""
        errors = None
        if limit.toys and limit.expected_error and limit.observed_error is not None:
            errors = ToyErrors(
                observed=limit.observed_error * factor if observed else None,
                expected=numbers(limit.expected_error, factor),
                toys=limit.toys,
            )
        update = {
            "observed": limit.observed * factor if observed else None,
            "expected": numbers(limit.expected, factor),
            "method": limit.method,
            "toy_errors": errors,
            "notes": [*self.notes, *limit.notes],
        }
        return self.model_copy(update=update)

    def strength(self, *, observed: bool) -> float | None:
        """Return the observed or the median expected limit over the theory."""
        limit = self.observed if observed else self.expected[MEDIAN]
        return limit / self.xsec if limit and self.xsec and math.isfinite(limit) else None


class Exclusion(BaseModel):
    """The excluded ranges of a process with one parameter."""

    parameter: str
    scanned: tuple[float, float]
    expected: list[Excluded]
    observed: list[Excluded] | None


class GlobalSignificance(Significance):
    """The probability of the largest local excess at any point."""

    point: str
    points: int


class Estimate(BaseModel):
    """A number and its error."""

    value: float
    error: float


class RegionYields(BaseModel):
    """The events of a region, with the parameters of the fit without signal."""

    region: str
    variable: str
    edges: list[float]
    is_fitted: bool
    backgrounds: dict[str, list[float]]
    error: list[float]
    """Of the sum of the backgrounds."""
    data: list[float] | None
    signal: list[float]
    """Of the shown point, at the theory's cross-section."""
    before: dict[str, float]
    """Each background's sum before the fit."""
    after: dict[str, Estimate]
    total: Estimate


class Treated(BaseModel):
    """What was done to one variation of one process in one region."""

    source: str
    process: str
    region: str
    smoothed: bool = False
    size_pruned: bool = False
    shape_pruned: bool = False


class Impact(BaseModel):
    """A parameter's pull, and the changes of the POI when it moves by its errors."""

    pull: Estimate
    prefit_up: float
    prefit_down: float
    postfit_up: float
    postfit_down: float


class Ranking(BaseModel):
    """The free fit of one signal point."""

    strength: Estimate
    pulls: dict[str, Estimate]
    impacts: dict[str, Impact]


class FitResult(BaseModel):
    """The limits of all points, and the fit of the one that is shown."""

    limits: dict[str, PointLimit]
    level: float
    excluded: dict[str, Exclusion] = Field(default_factory=dict)
    """By signal process."""
    global_significance: GlobalSignificance | None = None
    goodness_of_fit: float | None = None
    no_observed_limit: str | None = None
    """Why data that are not blind give none."""
    shown: str | None = None
    fitted_to: list[str] = Field(default_factory=list)
    """The regions whose collision data gave the parameters of ``regions``."""
    normalisations: dict[str, Estimate] = Field(default_factory=dict)
    regions: list[RegionYields] = Field(default_factory=list)
    ranking: Ranking | None = None
    treated: list[Treated] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    """The notes that belong among the headlines."""
