"""The fit without signal, and what its parameters predict in any channel, fitted or not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyhf
from cabinetry.fit.results_containers import FitResults

from .diagnostics import covariance_at
from .jackknife import Vector, ratio
from .likelihood import Likelihood
from .minimise import fit
from .prediction import prediction

_STEP = 1e-4
_FLATTEST = 1e-10
"""The curvature that stands in for none, relative to that with all other parameters held."""


class Predicted(NamedTuple):
    """Events by bin, their errors, and the error of their sum."""

    events: Vector
    errors: Vector
    sum_error: float


@dataclass(frozen=True)
class FittedParameters:
    """Values and their covariance, by pyhf's names. Those at a bound have no error."""

    names: tuple[str, ...]
    values: Vector
    covariance: Vector

    def of(self, name: str) -> tuple[float, float]:
        """Return a parameter's value and error."""
        index = self.names.index(name)
        return float(self.values[index]), float(self.covariance[index, index] ** 0.5)

    def predict(self, channel: Mapping[str, Any]) -> tuple[dict[str, Predicted], Predicted]:
        """Return each sample of a workspace's channel, and their sum.

        A parameter that was not fitted keeps its nominal value and its uncertainty.
        """
        unused = {"name": "", "type": "normfactor", "data": None}  # pyhf needs a parameter.
        samples = [s | {"modifiers": [*s["modifiers"], unused]} for s in channel["samples"]]
        spec = {"channels": [{**channel, "samples": samples}]}
        model = pyhf.Model(spec, poi_name=None, validate=False)
        config = model.config
        values, widths = np.array(config.suggested_init(), float), np.zeros(config.npars)
        for name in config.auxdata_order:
            widths[config.par_slice(name)] = config.param_set(name).width()
        covariance = np.diag(np.where(config.suggested_fixed(), 0, widths) ** 2)
        places = {name: index for index, name in enumerate(self.names)}
        here = [index for index, name in enumerate(config.par_names) if name in places]
        there = [places[config.par_names[index]] for index in here]
        values[here] = self.values[there]
        covariance[np.ix_(here, here)] = self.covariance[np.ix_(there, there)]

        errors = np.sqrt(np.diag(covariance))
        correlations = ratio(covariance, np.outer(errors, errors))
        result = prediction(model, FitResults(values, errors, [], correlations, 0), "")
        events = np.array(result.model_yields[0])
        rows = zip(
            [*events, events.sum(axis=0)],
            np.array(result.total_stdev_model_bins[0]),
            result.total_stdev_model_channels[0],
            strict=True,
        )
        *by_sample, total = (Predicted(*row) for row in rows)
        return dict(zip(config.samples, by_sample, strict=True)), total


UNFITTED = FittedParameters((), np.zeros(0), np.zeros((0, 0)))


def fit_background(likelihood: Likelihood) -> FittedParameters:
    """Fit the observed data with the POI at 0."""
    fits = fit(likelihood, likelihood.observed, likelihood.start, hold=likelihood.poi)
    [best] = fits.checked("The fit without signal").parameters
    inside = (best > likelihood.lower + 1e-9) & (best < likelihood.upper)
    covariance = covariance_at(likelihood, best, _nuisances(likelihood) & inside)
    return FittedParameters(tuple(likelihood.config.par_names), best, covariance)


def expected_errors(likelihood: Likelihood) -> dict[str, float]:
    """Return the errors that the nominal background would give the nuisance parameters.

    They are huge for those that the likelihood cannot tell apart.
    """
    start, varied = likelihood.start[None], np.flatnonzero(_nuisances(likelihood))
    data = likelihood.asimov(likelihood.start)[None]
    hessian = likelihood.derivatives(start, data, likelihood.yields(start), exact=False)[1][0]
    hessian = hessian[np.ix_(varied, varied)] / 2
    scale = np.sqrt(np.maximum(np.diag(hessian), 1e-30))
    inverse = np.linalg.inv(hessian / np.outer(scale, scale) + _FLATTEST * np.eye(len(varied)))
    errors = np.sqrt(np.abs(np.diag(inverse))) / scale
    names = [likelihood.config.par_names[index] for index in varied]
    return dict(zip(names, errors.tolist(), strict=True))


def linearised(likelihood: Likelihood, parameters: Vector) -> tuple[Vector, Vector, Vector]:
    """Return the events, their slopes by each nuisance parameter, and those parameters' widths."""
    varied = np.flatnonzero(_nuisances(likelihood))
    steps = _STEP * (np.arange(len(parameters)) == varied[:, None])
    yields = likelihood.yields(np.vstack([parameters, parameters + steps]))
    widths = np.full(len(parameters), np.inf)
    widths[likelihood.constrained] = likelihood.widths
    return yields[0], (yields[1:] - yields[0]) / _STEP, widths[varied]


def _nuisances(likelihood: Likelihood) -> Vector:
    return np.asarray(~likelihood.fixed & (np.arange(len(likelihood.start)) != likelihood.poi))
