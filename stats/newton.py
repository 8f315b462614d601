"""Newton steps within bounds, for many problems at once."""

import numpy as np
from scipy.linalg.lapack import dposv

from .jackknife import Vector

_SADDLE_GAIN = 1e-5
"""Enough for a fit to try the step, and too little to call it failed if the step does not pay."""


def newton_step(
    gradient: Vector, hessian: Vector, down: Vector, up: Vector
) -> tuple[Vector, Vector]:
    """Return a step that respects the room ``down`` and ``up``, and the gain of a free one."""
    pinned = ((down >= 0) & (gradient >= 0)) | ((up <= 0) & (gradient <= 0))
    step, on_saddle = _solve(hessian, -gradient, pinned)
    gain = np.maximum(-np.sum(gradient * step, axis=1) / 2, _SADDLE_GAIN * on_saddle)

    # Send the parameters that would leave their bounds to them, and solve for the others again.
    crossing = (step < down) | (step > up)
    if len(rows := np.flatnonzero(crossing.any(axis=1))):
        # A little too far, so that rounding leaves them on the bound when the step is clipped.
        forced = np.where(crossing, np.clip(step, down, up), 0)[rows] * (1 + 1e-12)
        pull = -gradient[rows] - (hessian[rows] @ forced[..., None])[..., 0]
        bounded = forced + _solve(hessian[rows], pull, (pinned | crossing)[rows])[0]
        descends = np.sum(gradient[rows] * bounded, axis=1) < -1e-3 * np.minimum(gain[rows], 1e-3)
        step[rows[descends]] = bounded[descends]
    return step, gain


def _solve(hessian: Vector, pull: Vector, pinned: Vector) -> tuple[Vector, Vector]:
    """Solve for the unpinned parameters, and say which rows have negative curvature.

    Along such a direction the step goes downhill, and is never zero: a one-sided systematic has
    no slope at its nominal value.
    """
    diagonal = np.abs(np.diagonal(hessian, axis1=1, axis2=2))
    scale = np.where(pinned | (diagonal == 0), 0, np.where(diagonal > 0, diagonal, 1) ** -0.5)
    matrix = hessian * scale[:, :, None]
    matrix *= scale[:, None, :]
    np.nan_to_num(matrix, copy=False)
    each = np.arange(pull.shape[1])
    matrix[:, each, each] += np.where(scale == 0, 1, 1e-12)
    right = pull * scale
    solution, indefinite = np.empty_like(right), []
    for row, (own_matrix, own_right) in enumerate(zip(matrix, right, strict=True)):
        _, solution[row], failed = dposv(own_matrix.T, own_right)
        if failed:
            indefinite.append(row)
    on_saddle = np.zeros(len(pull), bool)
    if indefinite:
        values, axes = np.linalg.eigh(matrix[indefinite])
        along = (right[indefinite, None] @ axes)[:, 0] / np.maximum(np.abs(values), 1e-8)
        concave = values < -1e-6
        along = np.where(concave, np.copysign(np.maximum(np.abs(along), 0.3), along), along)
        on_saddle[indefinite] = concave.any(axis=1)
        solution[indefinite] = (axes @ along[..., None])[..., 0]
    return solution * scale, on_saddle
