"""Refuses a resonance whose stated pole is not that of its generated events."""

import awkward as ak
import numpy as np

from ...processors.errors import InputError
from ...processors.jagged import Vector
from ...stats.jackknife import tally
from ...workflow.datasets import Dataset
from ...workflow.events import SIMULATION
from ...workflow.regroup import shard_paths
from ...workflow.stages import Run
from .settings import Settings

_BIN = 0.01
"""In the logarithm of the mass."""
_EDGES = np.exp(np.arange(0, 16, _BIN))
_WINDOW = 7
"""This many bins hold most of a narrow resonance's peak."""
_TOLERANCE = 0.04
_FEWEST_EVENTS = 10


def check_poles(stage: Run[Settings]) -> None:
    """Raise for a signal whose bosons lie far from its mass. Files without the boson pass."""
    spectra = np.zeros((len(stage.datasets), len(_EDGES) + 1))
    for path in shard_paths(stage.folder / SIMULATION):
        rows = ak.from_parquet(path, columns=["dataset", "truth.mass"])
        mass, dataset = ak.to_numpy(rows["truth", "mass"]), ak.to_numpy(rows["dataset"])
        axes = (dataset, len(spectra)), (np.digitize(mass, _EDGES), spectra.shape[1])
        spectra += tally(mass > _EDGES[0], *axes)
    for dataset, spectrum in zip(stage.datasets, spectra, strict=True):
        if dataset.process == stage.settings.processes.signal and spectrum.sum() >= _FEWEST_EVENTS:
            _check(dataset, spectrum)


def _check(dataset: Dataset, spectrum: Vector) -> None:
    pole, peak = dataset.mass or 0, _peak(spectrum)
    shares = spectrum.cumsum() / spectrum.sum()
    low, median, high = _EDGES[np.searchsorted(shares, [0.05, 0.5, 0.999]) - 1]
    # A wide resonance has no narrow peak, and a very heavy one is made mostly far below its pole.
    if not (abs(pole / peak - 1) < _TOLERANCE if peak else low <= pole <= 1.5 * high):
        raise InputError(
            f"Dataset {dataset.name!r} has the mass {pole:g}, but the bosons in its files "
            f"{'peak at' if peak else 'lie around'} {peak or median:.0f} GeV. Give its pole in GeV."
        )


def _peak(spectrum: Vector) -> float | None:
    """Return the mass of the fullest window that stands far above those on both sides, if any."""
    inside = np.convolve(spectrum, np.ones(_WINDOW), "same")
    beside = np.maximum(np.roll(inside, _WINDOW), np.roll(inside, -_WINDOW))
    stands_out = (inside > 3 * beside) & (inside - beside > 4 * np.sqrt(inside + beside))
    if not stands_out.any():
        return None
    window = np.argmax(inside * stands_out) + np.arange(_WINDOW) - _WINDOW // 2
    centres = _EDGES.take(window - 1, mode="clip") * np.exp(_BIN / 2)
    return float(np.average(centres, weights=spectrum.take(window, mode="clip")))
