"""Whether a workspace's model describes its data, without which an observed limit means nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from .errors import StatsError
from .likelihood import Likelihood, as_likelihood
from .minimise import fit
from .poisson import poisson_terms
from .profile import Profile

LEAST_P_VALUE = 1e-3
"""A correct model is refused this often."""
_BEYOND_DOUBT = 1e-15
"""No error of the chi-squared approximation lifts such a p-value to the threshold."""
_BLOCK, _MOST_TOYS, _ENOUGH_IN_TAIL = 250, 10_000, 25
_TIE = 1e-6
_Model = Likelihood | Mapping[str, Any]


@dataclass(frozen=True)
class Goodness:
    """The p-value of the best fit, and if that is too small, sentences that say what is amiss."""

    p_value: float
    reason: str | None = None

    @property
    def acceptable(self) -> bool:
        """Whether an observed limit may be given."""
        return self.reason is None


def goodness_of_fit(model: _Model, *other_signals: _Model, seed: int = 0) -> Goodness:
    """Test the fit of background plus a free signal against the saturated model.

    The signal is free so that a discovery is no failure. For the same reason ``other_signals``
    takes the same data and backgrounds with other hypotheses, such as other masses, and the one
    that fits best is tested. The p-value comes from toys, and so holds at any count; it is at
    least 1e-4, unless the chi-squared formula puts it below 1e-15.

    >>> from rarefind.stats.counting import counting_workspace
    >>> goodness_of_fit(counting_workspace(signal=10, background=100, observed=180)).acceptable
    True
    >>> goodness_of_fit(counting_workspace(signal=10, background=100, observed=50)).acceptable
    False
    """
    profiles, failures = [], []
    for likelihood in [as_likelihood(signal) for signal in (model, *other_signals)]:
        try:
            profiles.append(Profile(likelihood))
        except StatsError as error:
            failures.append(str(error))
    if not profiles:
        return Goodness(0.0, f"The model does not describe the data. {failures[0]}")
    best = min(profiles, key=lambda profile: profile.least_deviance)
    p_value = float(chdtrc(best.likelihood.bins, max(best.least_deviance, 0)))
    if p_value > _BEYOND_DOUBT:
        p_value = _toy_p_value(best, np.random.default_rng(seed))
    return Goodness(p_value, None if p_value >= LEAST_P_VALUE else _reason(best, p_value))


def _toy_p_value(profile: Profile, rng: np.random.Generator) -> float:
    """Return the share of toys that fit no better than the data, drawing until it is clear."""
    likelihood, drawn, worse = profile.likelihood, 0, 0
    while drawn < _MOST_TOYS and worse < _ENOUGH_IN_TAIL:
        toys = likelihood.draw(profile.best, _BLOCK, rng)
        deviance = fit(likelihood, toys, profile.best).deviance
        drawn += _BLOCK
        worse += int(np.sum(deviance >= profile.least_deviance - _TIE))
    return (worse + 1) / (drawn + 1)


def _reason(profile: Profile, p_value: float) -> str:
    likelihood = profile.likelihood
    counts, fitted = profile.data[: likelihood.bins], likelihood.yields(profile.best[None])[0]
    size = f"p = {p_value:.1g}" if p_value > 2 / _MOST_TOYS else f"p < {_power_above(p_value)}"
    sentences = [
        f"The model does not describe the data, with or without a signal ({size}).",
        f"The data hold {_events(counts.sum())} events, and the background before the fit "
        f"{_events(likelihood.background.sum())}.",
    ]
    if likelihood.bins > 1:
        worst = int(poisson_terms(counts, fitted, likelihood.background)[0].argmax())
        sentences.append(
            f"{likelihood.bin_name(worst)} fits worst, with {_events(counts[worst])} events "
            f"against {_events(fitted[worst])}."
        )
    return " ".join(sentences)


def _power_above(p_value: float) -> str:
    return f"{10 ** np.ceil(np.log10(max(p_value, 1e-300)) + 1e-3):g}"


def _events(count: float) -> str:
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
