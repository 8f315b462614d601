"""The Umiss fit as a binned pyhf workspace, for the limit by CLs and the goodness of fit."""

from copy import deepcopy
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...stats.counting import modifier, normsys
from ...stats.goodness import Goodness, goodness_of_fit
from .spectra import Spectrum
from .yield_fit import YieldFit

POI = "branching_fraction"
_BINS = 20
_STEPS = 20


def workspace(fit: YieldFit, data: Spectrum, signal: float, uncertainty: float) -> dict[str, Any]:
    """Return the model of ``signal`` events for each unit of the POI, over free backgrounds.

    What the data's Poisson errors leave out, the shapes' statistics and any weights of
    pseudo-data, is one Gaussian excess with the signal's shape.
    """
    values = fit.expectation | {fit.wanted: 1.0}
    x = np.linspace(*fit.span, 2 * _BINS * _STEPS + 1)[1::2]
    width = np.diff(fit.span) / _BINS
    peak, *rest = (
        each.reshape(_BINS, -1).mean(axis=1) * width for each in fit.densities(values, x).values()
    )
    own, of_shapes, at_best = fit.variances(data, fit.best_values(data))
    excess = peak * np.sqrt(of_shapes + data.is_weighted * max(own - at_best, 0))
    scaling = [modifier(POI, "normfactor"), *normsys("efficiency", uncertainty)]
    samples = [_sample(fit.wanted, signal * peak, scaling)]
    for name, events in zip(list(fit.shapes)[1:], rest, strict=True):
        samples.append(_sample(name, events, [modifier(f"{name}_scale", "normfactor")]))
    ends = {"hi_data": excess.tolist(), "lo_data": (-excess).tolist()}
    samples.append(_sample("excess", 0 * excess, [modifier("simulation", "histosys", ends)]))
    return {
        "version": "1.0.0",
        "channels": [{"name": "umiss", "samples": samples}],
        "observations": [{"name": "umiss", "data": data.histogram(fit.span, _BINS)["events"]}],
        "measurements": [{"name": "umiss", "config": {"poi": POI, "parameters": []}}],
    }


def goodness(fit: YieldFit, model: dict[str, Any], seed: int) -> Goodness:
    """Test the fit's workspace, with the templates' statistical errors in every bin.

    A limit feels only their part with the signal's shape, but a test feels all.
    """
    model = deepcopy(model)
    for sample in model["channels"][0]["samples"]:
        if sample["name"] != fit.wanted and (simulated := fit.simulated.get(sample["name"])):
            typical_weight = simulated.variances.sum() / simulated.weights.sum()
            errors = np.sqrt(typical_weight * np.array(sample["data"])).tolist()
            sample["modifiers"].append(modifier("templates", "staterror", errors))
    return goodness_of_fit(model, seed=seed)


def _sample(name: str, events: Vector, modifiers: list[dict[str, Any]]) -> dict[str, Any]:
    return {"name": name, "data": events.tolist(), "modifiers": modifiers}
