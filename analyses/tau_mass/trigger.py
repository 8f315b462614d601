"""Whether the trigger depends on the tags, and if so, how often tagged fakes pass it."""

import numpy as np

from ...processors.jagged import Vector
from ...stats.jackknife import ratio, tally
from .candidates import Candidates

_EDGES = np.geomspace(100, 1000, 11)
"""Of the cells in the softer leg's pT and in the MET, GeV."""
_SHAPE = (len(_EDGES) + 1,) * 2
_SIGNIFICANT = 3
"""In standard deviations."""
_FAR_FEWER = 0.5


def trigger_cell(candidates: Candidates) -> Vector:
    """Return each one's cell in pT and MET, within which the trigger's efficiency is one number."""
    table = candidates.table
    pt, met = table.get("pt2", table["pt1"]), np.hypot(table["met_x"], table["met_y"])
    return np.asarray(np.ravel_multi_index(tuple(np.digitize([pt, met], _EDGES)), _SHAPE))


def trigger_counts(candidates: Candidates, datasets: int) -> Vector:
    """Count by [untagged or tagged, failing or passing, with a fake or all real, dataset, cell]."""
    passing = candidates.events.correction[candidates.event] != 0
    return tally(
        np.ones(len(candidates)),
        *((answer, 2) for answer in (candidates.table["tagged"], passing, candidates.real)),
        (candidates.column("dataset"), datasets),
        (trigger_cell(candidates), int(np.prod(_SHAPE))),
    )


def depends_on_tags(counts: Vector) -> bool:
    """Return whether untagged candidates pass less or more often than tagged ones like them."""
    untagged, tagged = counts
    for real in (0, 1):
        excess, error = _excess(untagged[:, real], tagged[:, real])
        if abs(excess) > _SIGNIFICANT * error:
            return True
    # Hardly any pair of fakes is tagged, so true taus must show what a tagged pair would do.
    fakes, any_tagged = untagged[:, 0].sum(axis=1), tagged.sum(axis=(1, 2))
    excess, error = _excess(fakes, any_tagged)
    if_tagged = fakes.sum(axis=0) @ ratio(any_tagged[1], any_tagged.sum(axis=0))
    return bool(-excess > _SIGNIFICANT * error and fakes[1].sum() < _FAR_FEWER * if_tagged)


def fake_efficiency(counts: Vector, process: Vector) -> tuple[Vector, Vector]:
    """Return the share of tagged fakes that pass by [dataset, cell], and its relative error.

    Those are few, so all tagged candidates give the turn-on, and a process's fakes only its height.
    """
    tagged = counts[1].sum(axis=2)
    passing, total = tagged[1].sum(axis=0), tagged.sum(axis=(0, 1))
    turn_on = np.where(total > 0, ratio(passing, total), ratio(passing.sum(), total.sum()))
    fakes = (process[:, None] == process) @ counts[1, :, 0]
    passed, trials = fakes[1].sum(axis=-1), fakes.sum(axis=(0, 2))
    # One more fake, which is like those of all processes, steadies a process that has hardly any.
    pooled = (tagged[1, 0].sum() + 1) / (tagged[:, 0].sum(axis=0) @ turn_on + 1)
    height = (passed + pooled) / (fakes.sum(axis=0) @ turn_on + 1)
    error = np.sqrt((trials - passed + 1) / ((passed + 1) * (trials + 3)))  # Of a beta posterior.
    return np.minimum(np.outer(height, turn_on), 1), error


def _excess(first: Vector, second: Vector) -> tuple[float, float]:
    """Return how many more of the first group pass than chance would have it, with the error.

    Both are counts by [failing or passing, strata]: this is the Cochran-Mantel-Haenszel test.
    """
    failing, passing = first + second
    size, total = first.sum(axis=0), failing + passing
    variance = ratio(size * (total - size) * passing * failing, total**2 * (total - 1))
    return float(np.sum(first[1] - ratio(size * passing, total))), float(np.sqrt(variance.sum()))
