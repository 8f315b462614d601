"""A model's yields with their errors, by linear propagation as in cabinetry.

cabinetry's own function needs memory as the cube of the bins: 3 GB for 400 with an error each.
"""

from typing import Any

import numpy as np
from cabinetry.fit.results_containers import FitResults
from cabinetry.model_utils import ModelPrediction

from .jackknife import Vector


def prediction(model: Any, fit: FitResults, label: str) -> ModelPrediction:
    """Return the yields of a pyhf model at these parameters; the errors' last sample is the sum."""
    spans = [model.config.channel_slices[name] for name in model.config.channels]

    def yields(parameters: Vector) -> Vector:
        """Return them by sample and bin, with each channel's sum as a further bin."""
        own = np.asarray(model.main_model.expected_data(parameters, return_by_sample=True))
        own = np.vstack([own, own.sum(axis=0)])
        return np.column_stack([own, *(own[:, span].sum(axis=1) for span in spans)])

    best = fit.bestfit
    shifts = np.array(
        [(yields(best + step) - yields(best - step)) / 2 for step in np.diag(fit.uncertainty)]
    )
    variance = np.sum(shifts * np.tensordot(fit.corr_mat, shifts, 1), axis=0)
    central, errors = yields(best)[:-1], np.sqrt(np.maximum(variance, 0))
    return ModelPrediction(
        model,
        [central[:, span].tolist() for span in spans],
        [errors[:, span].tolist() for span in spans],
        errors[:, -len(spans) :].T.tolist(),
        label,
    )
