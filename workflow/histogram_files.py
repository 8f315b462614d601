"""histograms.root and variations.root, whose bins hold their sums of squared weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import hist
import numpy as np
import uproot
from numpy.typing import ArrayLike

from ..stats.variations import Side

HISTOGRAMS, VARIED_HISTOGRAMS = "histograms.root", "variations.root"


class Bins(NamedTuple):
    """The sums of the weights and of their squares, by bin."""

    events: ArrayLike
    variance: ArrayLike


def write_histograms(folder: Path, histograms: Mapping[str, tuple[Bins, ArrayLike]]) -> None:
    """Write a TH1 under each key, from its bins and their edges."""
    with uproot.recreate(folder / HISTOGRAMS) as file:
        for key, (bins, edges) in histograms.items():
            file[key] = _weighted(bins, hist.axis.Variable(np.asarray(edges, float)))


def write_varied(
    folder: Path, edges: ArrayLike, spectra: Mapping[str, Mapping[Side, Bins]]
) -> None:
    """Write a TH2 of variation and mass under each name, if the run has any variation."""
    if all(len(by_side) == 1 for by_side in spectra.values()):
        return
    mass = hist.axis.Variable(np.asarray(edges, float), name="mass")
    with uproot.recreate(folder / VARIED_HISTOGRAMS) as file:
        for name, by_side in spectra.items():
            labels = ["_".join(filter(None, side)) for side in by_side]
            stacked = Bins(*map(np.array, zip(*by_side.values(), strict=True)))
            file[name] = _weighted(stacked, hist.axis.StrCategory(labels, name="variation"), mass)


def _weighted(bins: Bins, *axes: hist.axis.Variable | hist.axis.StrCategory) -> "hist.Hist[Any]":
    histogram = hist.Hist(*axes, storage=hist.storage.Weight())
    histogram[...] = np.stack([np.asarray(sums, float) for sums in bins], axis=-1)
    return histogram
