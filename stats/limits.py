"""Frequentist tests on a HistFactory workspace: CLs, upper limits and the discovery p-value.

Each function takes the workspace's JSON, a :class:`Likelihood` or a :class:`Profile`. The default
method, ``"auto"``, takes toys where the counts are too low for the asymptotic formulae.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import asymptotic, toy_cls
from .errors import StatsError
from .likelihood import Likelihood, as_likelihood
from .poisson import is_fractional, poisson_terms
from .profile import Profile
from .results import BANDS, Discovery, Scan, UpperLimit, missing_bands
from .toys import Toys, default_count

Model = Likelihood | Mapping[str, Any]
Choice = Literal["asymptotic", "toys", "auto"]

MIN_ASYMPTOTIC_EVENTS = 25
"""With this much background in one bin the asymptotic 95% limit is 4% too strong."""
NOT_COUNTS = "The data are not whole numbers, as toys are: quote the expected limit."


def upper_limit(
    model: Model | Profile,
    *,
    level: float = 0.95,
    method: Choice = "auto",
    toys: Toys | None = None,
) -> UpperLimit:
    """Return the values of the POI at which CLs falls to ``1 - level``.

    >>> from rarefind.stats.counting import counting_workspace
    >>> limit = upper_limit(counting_workspace(signal=10, background=100))
    >>> round(limit.observed, 3), limit.method
    (2.09, 'asymptotic')
    """
    check_level(level)
    profile = _as_profile(model)
    if needs_toys(profile, method):
        limit = toy_cls.upper_limit(profile, level, toys or Toys(default_count(profile.likelihood)))
    else:
        limit = asymptotic.upper_limit(profile, level)
    return dataclasses.replace(limit, notes=(*profile.likelihood.notes, *_caveats(profile, limit)))


def cls_scan(
    model: Model | Profile, values: ArrayLike, *, method: Choice = "auto", toys: Toys | None = None
) -> Scan:
    """Return the observed and expected CLs at these positive values of the POI."""
    points = np.atleast_1d(np.asarray(values, float))
    if not np.all(np.isfinite(points) & (points > 0)):
        raise StatsError("CLs is defined for positive values of the POI.")
    profile = _as_profile(model)
    if needs_toys(profile, method):
        return toy_cls.scan(profile, points, toys or Toys(default_count(profile.likelihood)))
    return asymptotic.scan(profile, points)


def discovery(
    model: Model | Profile, *, method: Choice = "auto", toys: Toys | None = None
) -> Discovery:
    """Return the p-value of the background-only hypothesis."""
    profile = _as_profile(model)
    if needs_toys(profile, method):
        return toy_cls.discovery(profile, toys or Toys(default_count(profile.likelihood)))
    return asymptotic.discovery(profile)


def with_scan(limit: UpperLimit, model: Model | Profile) -> UpperLimit:
    """Return the limit with a CLs curve to draw; one from toys has it already."""
    if limit.scan:
        return limit
    points = np.linspace(0, 1.2 * max(filter(np.isfinite, (limit.observed, *limit.expected))), 41)[
        1:
    ]
    return dataclasses.replace(limit, scan=cls_scan(model, points, method="asymptotic"))


def effective_background(profile: Profile) -> float:
    """Return the background events of a single bin that is as Gaussian as this test.

    That is the inverse squared skewness of the log-likelihood ratio, for a signal near the limit.
    It is the lower of two estimates: one with the nuisance parameters held, and one with them free.
    """
    return min(_with_nuisances_held(profile), _with_nuisances_free(profile))


def needs_toys(profile: Profile, method: Choice = "auto") -> bool:
    """Whether this method takes toys for these data."""
    if method not in {"asymptotic", "toys", "auto"}:
        raise StatsError(f"The method is {method!r}; it must be asymptotic, toys or auto.")
    return method == "toys" or (
        method == "auto" and effective_background(profile) < MIN_ASYMPTOTIC_EVENTS
    )


def check_level(level: float) -> None:
    """Raise unless this is a confidence level."""
    if not 0 < level < 1:
        raise StatsError(
            f"The confidence level is {level:g}; it must lie between 0 and 1, as 0.95."
        )


def _as_profile(model: Model | Profile) -> Profile:
    return model if isinstance(model, Profile) else Profile(as_likelihood(model))


def _with_nuisances_held(profile: Profile) -> float:
    """Return ``(sum w^2 b)^3 / (sum w^3 b)^2`` with ``w = ln(1 + s / b)``."""
    likelihood = profile.likelihood
    with_signal = likelihood.at_poi(profile.null, 2 * likelihood.scale)
    background, total = np.maximum(likelihood.yields(np.stack([profile.null, with_signal])), 1e-9)
    weight = np.abs(np.log(total / background))
    return float(np.sum(weight**2 * background) ** 3 / np.sum(weight**3 * background) ** 2)


def _with_nuisances_free(profile: Profile) -> float:
    """Return ``(sum f^1.5 / sqrt(b))^-2``, where f is a bin's share of the Asimov statistic.

    So a full bin does not count if an uncertainty hides its signal, and an empty one does.
    """
    likelihood, asimov = profile.likelihood, profile.asimov
    median = asymptotic.first_guess(profile, 0.95)[[BANDS.index(0)]]
    [fitted], [deviance] = asimov.conditional(median, explore=False)
    background = asimov.data[: likelihood.bins]
    yields = likelihood.yields(np.stack([fitted, likelihood.at_poi(asimov.null, median[0])]))
    free, held = np.maximum(poisson_terms(background, yields, likelihood.background)[0], 0)
    # A bin also answers for the pulls that its signal causes, which the geometric mean adds.
    part = np.sqrt(free * np.maximum(free, held))
    share = np.minimum(part / max(min(part.sum(), deviance - asimov.least_deviance), 1e-3), 1)
    skewness = np.sum(share**1.5 / np.sqrt(np.maximum(np.maximum(background, part), 1e-9)))
    return float(max(skewness, 1e-9) ** -2)


def _caveats(profile: Profile, limit: UpperLimit) -> Iterator[str]:
    yield from missing_bands(limit)
    if limit.failed_fits:
        yield f"{limit.failed_fits} toy fits failed, and count against the limit."
    if limit.method == "toys" and is_fractional(profile.data[: profile.likelihood.bins]).any():
        yield NOT_COUNTS
    if limit.method != "toys" and (events := effective_background(profile)) < MIN_ASYMPTOTIC_EVENTS:
        yield (
            f"The limit rests on about {events:.2g} background events, too few for the asymptotic "
            "formulae, which then give too strong a limit. Use toys (--method toys)."
        )
