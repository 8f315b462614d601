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
_NARROW, _WIDE = 7, 25
"""This many bins hold most of a resonance's peak. The pole must lie within that window."""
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
    pole = dataset.mass or 0
    narrow, wide = (_peak(spectrum, width) for width in (_NARROW, _WIDE))
    is_narrow = narrow and (not wide or _is_within(narrow, wide, _WIDE))
    peak, width = (narrow, _NARROW) if is_narrow else (wide, _WIDE)
    shares = spectrum.cumsum() / spectrum.sum()
    low, median, high = _EDGES[np.searchsorted(shares, [0.05, 0.5, 0.999]) - 1]
    # A very wide resonance has no peak, and a very heavy one is made mostly far below its pole.
    if not (_is_within(pole, peak, width) if peak else low <= pole <= 1.5 * high):
        raise InputError(
            f"Dataset {dataset.name!r} has the mass {pole:g}, but the bosons in its files "
            f"{'peak at' if peak else 'lie around'} {peak or median:.0f} GeV. Give its pole in GeV."
        )


def _is_within(mass: float, peak: float, width: int) -> bool:
    return abs(mass / peak - 1) < _BIN * (width + 1) / 2


def _peak(spectrum: Vector, width: int) -> float | None:
    """Return the mass of the fullest window that stands far above those on both sides, if any."""
    inside = np.convolve(spectrum, np.ones(width), "same")
    beside = np.maximum(np.roll(inside, width), np.roll(inside, -width))
    stands_out = (inside > 3 * beside) & (inside - beside > 4 * np.sqrt(inside + beside))
    if width == _WIDE:  # A steep fall from the generator's lower cut is no peak.
        stands_out &= np.roll(inside, width) > 0.1 * beside
        stands_out &= np.roll(inside, width + width // 2) > 0
    if not stands_out.any():
        return None
    window = np.argmax(inside * stands_out) + np.arange(width) - width // 2
    centres = _EDGES.take(window - 1, mode="clip") * np.exp(_BIN / 2)
    return float(np.average(centres, weights=spectrum.take(window, mode="clip")))
