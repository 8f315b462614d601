"""What a fit did to a workspace: pulls, correlations, impacts, yields and goodness of fit.

The results are cabinetry's containers, so its plots and tables take them. The fits are ours, since
cabinetry's keep the POI within the workspace's bounds and switch pyhf's optimiser for the process.
"""

from dataclasses import dataclass

import numpy as np
import pyhf
from cabinetry.fit.results_containers import FitResults, RankingResults
from cabinetry.model_utils import ModelPrediction
from scipy.special import chdtrc

from .errors import StatsError
from .jackknife import Vector, ratio
from .likelihood import Likelihood
from .minimise import fit
from .prediction import prediction
from .profile import Profile

RANKED = 20


@dataclass(frozen=True)
class Diagnostics:
    """The free fit of signal plus background. ``pulls`` holds (value - centre) / prior width."""

    fit: FitResults
    at_bound: list[str]
    """These are held for the covariance, and have no error; a POI at 0 has its upper one."""
    degrees_of_freedom: int
    pulls: dict[str, tuple[float, float]]
    ranking: RankingResults
    prefit: ModelPrediction
    postfit: ModelPrediction
    data: dict[str, list[float]]


def diagnose(likelihood: Likelihood) -> Diagnostics:
    """Fit the observed data, and refit with each leading nuisance parameter shifted."""
    profile = Profile(likelihood)
    best, deviance, at_zero = _best_fit(profile)
    at_bound = ~likelihood.fixed & ((best <= likelihood.lower + 1e-9) | (best >= likelihood.upper))
    at_bound[likelihood.poi] = at_zero and best[likelihood.poi] == 0
    covariance = covariance_at(likelihood, best, ~likelihood.fixed & ~at_bound)
    if at_bound[likelihood.poi]:
        covariance[likelihood.poi, likelihood.poi] = _one_sigma_above_zero(profile) ** 2
    errors = np.sqrt(np.diag(covariance))
    model = pyhf.Workspace(likelihood.workspace, validate=False).model(validate=False)
    centre, width = likelihood.start.copy(), np.zeros(len(best))
    centre[likelihood.constrained], width[likelihood.constrained] = (
        likelihood.centres,
        likelihood.widths,
    )
    width[likelihood.fixed] = 0

    freedom = likelihood.bins - int(np.sum(~likelihood.fixed & (width == 0)))
    results = FitResults(
        bestfit=best,
        uncertainty=errors,
        labels=list(model.config.par_names),
        corr_mat=ratio(covariance, np.outer(errors, errors)),
        best_twice_nll=deviance,
        goodness_of_fit=float(chdtrc(freedom, max(deviance, 0))) if freedom > 0 else np.nan,
    )
    unit = np.where(width > 0, width, 1)
    pulls = np.column_stack([(best - centre) / unit, errors / unit])
    nominal = FitResults(
        np.array(model.config.suggested_init()), width, results.labels, np.eye(len(best)), 0
    )
    return Diagnostics(
        fit=results,
        at_bound=[results.labels[index] for index in np.flatnonzero(at_bound)],
        degrees_of_freedom=freedom,
        pulls={results.labels[i]: tuple(pulls[i].tolist()) for i in np.flatnonzero(width)},
        ranking=_ranking(likelihood, results, width, pulls, negative_poi=not at_zero),
        prefit=prediction(model, nominal, "pre-fit"),
        postfit=prediction(model, results, "post-fit"),
        data={
            name: likelihood.observed[span].tolist()
            for name, span in model.config.channel_slices.items()
        },
    )


def _best_fit(profile: Profile) -> tuple[Vector, float, bool]:
    """Let the POI go negative, without which a deficit would hide every impact."""
    likelihood = profile.likelihood
    signed = fit(likelihood, likelihood.observed, profile.best, negative_poi=True)
    before, after = likelihood.yields(np.stack([profile.best, signed.parameters[0]]))
    if signed.converged[0] and not np.any((before >= 0) & (after < 0)):
        return signed.parameters[0], float(signed.deviance[0]), False
    return profile.best, profile.least_deviance, True


def covariance_at(likelihood: Likelihood, best: Vector, varied: Vector) -> Vector:
    """Invert the Hessian; where empty bins leave it flat, that of the data that the fit expects."""
    block, covariance = np.ix_(varied, varied), np.zeros((len(best), len(best)))
    yields = likelihood.yields(best[None])
    for data in (likelihood.observed, likelihood.asimov(best)):
        hessian = likelihood.derivatives(best[None], data[None], yields)[1][0][block] / 2
        scale = np.sqrt(np.abs(np.outer(np.diag(hessian), np.diag(hessian))))
        if scale.all() and np.all(np.linalg.eigvalsh(hessian / scale) > 1e-12):
            covariance[block] = np.linalg.inv(hessian / scale) / scale
            return covariance
    raise StatsError("The data do not fix every free parameter, so the fit has no covariance.")


def _one_sigma_above_zero(profile: Profile) -> float:
    """Return the POI at which the profiled deviance has risen by one."""
    scale = profile.likelihood.scale
    values = scale * np.geomspace(1e-3, 1e3, 61)
    rise = np.maximum.accumulate(profile.q_tilde(values))
    return float(np.interp(1, rise, values))


def _ranking(
    likelihood: Likelihood, results: FitResults, width: Vector, pulls: Vector, *, negative_poi: bool
) -> RankingResults:
    poi, best = likelihood.poi, results.bestfit
    order = np.argsort(-np.abs(results.corr_mat[poi]), kind="stable")
    ranked = order[(order != poi) & ~likelihood.fixed[order]][:RANKED]
    shifts = np.array([width, -width, results.uncertainty, -results.uncertainty])[:, ranked]
    held = np.tile(ranked, len(shifts))
    starts = np.tile(best, (len(held), 1))
    starts[np.arange(len(held)), held] = np.clip(
        best[held] + shifts.ravel(), likelihood.lower[held], likelihood.upper[held]
    )
    impacts = np.zeros(shifts.shape)
    if len(held):
        fits = fit(likelihood, likelihood.observed, starts, hold=held, negative_poi=negative_poi)
        impacts = (
            fits.checked("A fit for the impacts").parameters[:, poi].reshape(shifts.shape)
            - best[poi]
        )
    return RankingResults(
        pulls[ranked, 0], pulls[ranked, 1], [results.labels[i] for i in ranked], *impacts
    )
