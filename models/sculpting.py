"""How much a cut changes a background's shape in a protected variable."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.stats import chi2 as chi2_distribution

from .errors import TrainingError
from .examples import Vector
from .protected import MIN_EVENTS, bin_edges, columns, effective_events, passing

_MOST_BINS = 10
_REPLICAS = 1000


@dataclass(frozen=True)
class Sculpting:
    """The size of the change, and its significance."""

    divergence: float
    """Jensen-Shannon, in bits: 0 for equal shapes, 1 for no overlap. Noise can make it negative."""
    error: float
    chi2: float
    """Of the hypothesis that the efficiency is the same in all bins."""
    ndf: int
    p_value: float


def sculpting(
    protected: Vector, weight: Vector, passed: Vector, *, bins: int | None = None
) -> Sculpting | None:
    """Compare the shapes before and after a cut, or return None if under 50 effective events pass.

    The bins hold equal weight before the cut: by default up to 10, with 25 effective passing events
    each on average. Give their number to compare two cuts. The divergence's bias, which is
    subtracted, and its error come from Gaussian replicas of the passing and the failing weights.
    """
    protected, weight, passed = columns(protected=protected, weight=weight, passed=passed)
    if bins is not None and bins < 2:
        raise TrainingError(f"A shape needs 2 or more bins, not {bins}.")
    kept = passing(weight, passed)
    supported = int(effective_events(kept) / MIN_EVENTS)
    if supported < 2:
        return None
    edges = bin_edges(protected, weight, bins or min(supported, _MOST_BINS))
    if not len(edges):
        raise TrainingError("The protected variable takes too few values to have a shape.")
    place = np.searchsorted(edges, protected)
    parts = kept, weight - kept
    sums = np.array([np.bincount(place, each) for each in parts])
    variances = np.array([np.bincount(place, each**2) for each in parts])
    noise = np.random.default_rng(0).normal(size=(_REPLICAS, *sums.shape)) * np.sqrt(variances)
    replicas = _divergence(np.concatenate([sums + noise, sums - noise]))
    chi2 = _chi2_of_flat_efficiency(sums, variances.sum(0))
    return Sculpting(
        divergence=float(2 * _divergence(sums) - replicas.mean()),
        error=float(replicas.std()),
        chi2=chi2,
        ndf=len(edges),
        p_value=float(chi2_distribution.sf(chi2, len(edges))),
    )


def _divergence(sums: Vector) -> Vector:
    """Take the passing and the failing weight by bin, on the last two axes."""
    sums = np.maximum(sums, 0)
    return np.asarray(jensenshannon(sums[..., 0, :], sums.sum(-2), base=2, axis=-1) ** 2)


def _chi2_of_flat_efficiency(sums: Vector, squares: Vector) -> float:
    kept, total = sums[0], sums.sum(0)
    efficiency = kept.sum() / total.sum()
    if not 0 < efficiency < 1:
        return 0.0
    best = np.sum(kept * total / squares) / np.sum(total**2 / squares)
    return float(np.sum((kept - best * total) ** 2 / squares) / (efficiency * (1 - efficiency)))
