"""A limit as JSON and in words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..stats.bayes import BayesianLimit
from ..stats.likelihood import Likelihood
from ..stats.results import BANDS, UpperLimit

METHODS = {"asymptotic": "asymptotic CLs", "toys": "CLs with toys", "bayes": "Bayesian, flat prior"}


@dataclass(frozen=True)
class Outcome:
    """A limit, the likelihood that gave it, and all figures as JSON."""

    likelihood: Likelihood
    limit: UpperLimit
    content: dict[str, Any]
    bayesian: BayesianLimit | None = None

    @property
    def is_observed(self) -> bool:
        """Whether the workspace holds observed data."""
        return self.content["observed"] is not None

    @property
    def lines(self) -> list[str]:
        """The result in words."""
        limit, poi = self.limit, self.content["poi"]
        errors = limit.expected_error or [None] * len(BANDS)
        observed = _with_toy_error(limit.observed, limit.observed_error)
        lines = [
            f"Upper limit on {poi} at {100 * limit.level:g}% CL ({METHODS[limit.method]})",
            f"observed: {observed}" if self.is_observed else "blind: there is no observed limit",
            f"expected (-2σ to +2σ): {', '.join(map(_with_toy_error, limit.expected, errors))}",
        ]
        if found := self.content.get("discovery"):
            lines.append(
                f"background-only p-value: {'< ' * found['is_bound']}{found['p_value']:.3g}"
            )
        if self.is_observed and self.bayesian and self.bayesian.unsmeared != limit.observed:
            lines.append(f"observed before smearing: {self.bayesian.unsmeared:.4g}")
        return lines


def describe(limit: UpperLimit, *, unit: float = 1.0, observed: bool = True) -> dict[str, Any]:
    """Return the limit in this unit of the POI, without the observed values if they are blind."""
    content: dict[str, Any] = {
        "observed": limit.observed * unit if observed else None,
        "expected": numbers(limit.expected, unit),
        "level": limit.level,
        "method": limit.method,
        "notes": list(limit.notes),
    }
    if limit.observed_error is not None and limit.expected_error is not None:
        content["toy_errors"] = {
            "observed": limit.observed_error * unit if observed else None,
            "expected": numbers(limit.expected_error, unit),
            "toys": limit.toys,
            "failed_fits": limit.failed_fits,
        }
    if scan := limit.scan:
        content["scan"] = {
            "poi": numbers(scan.poi, unit),
            "observed": numbers(scan.observed) if observed else None,
            "expected": [numbers(band) for band in scan.expected],
        }
    return content


def numbers(values: Iterable[float], unit: float = 1.0) -> list[float | None]:
    """Return numbers for JSON, which has null in place of NaN and infinity."""
    return [float(each * unit) if math.isfinite(each) else None for each in values]


def _with_toy_error(value: float, error: float | None) -> str:
    if not math.isfinite(value):
        return "not computed" if math.isnan(value) else "unbounded"
    return f"{value:.4g}" if error is None else f"{value:.4g} ± {error:.2g}"
