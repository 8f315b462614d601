"""A model's yields with their errors, by linear propagation as in cabinetry.

cabinetry's own function needs memory as the cube of the bins: 3 GB for 400 with an error each.
"""

from typing import Any

import numpy as np
from cabinetry.fit.results_containers import FitResults
from cabinetry.model_utils import ModelPrediction
from scipy import sparse

from .jackknife import Vector

_NUMBERS_AT_ONCE = 2_000_000


def prediction(model: Any, fit: FitResults, label: str) -> ModelPrediction:
    """Return the yields of a pyhf model at these parameters; the errors' last sample is the sum."""
    spans = [model.config.channel_slices[name] for name in model.config.channels]

    def yields(parameters: Vector) -> Vector:
        """Return them by sample and bin, with each channel's sum as a further bin."""
        own = np.asarray(model.main_model.expected_data(parameters, return_by_sample=True))
        own = np.vstack([own, own.sum(axis=0)])
        return np.column_stack([own, *(own[:, span].sum(axis=1) for span in spans)])

    best = fit.bestfit

    def shift(index: int) -> Any:
        step = fit.uncertainty * (np.arange(len(best)) == index)
        return sparse.csr_array((yields(best + step) - yields(best - step)).reshape(1, -1) / 2)

    # A parameter of one bin moves few of the yields, so the shifts are sparse.
    shifts = sparse.vstack([shift(index) for index in range(len(best))], format="csc")
    variance, width = np.empty(shifts.shape[1]), _NUMBERS_AT_ONCE // len(best)
    for first in range(0, len(variance), width):
        block = shifts[:, first : first + width].T
        variance[first : first + width] = block.multiply(block @ fit.corr_mat).sum(axis=1)
    variance = variance.reshape(yields(best).shape)
    central, errors = yields(best)[:-1], np.sqrt(np.maximum(variance, 0))
    return ModelPrediction(
        model,
        [central[:, span].tolist() for span in spans],
        [errors[:, span].tolist() for span in spans],
        errors[:, -len(spans) :].T.tolist(),
        label,
    )
