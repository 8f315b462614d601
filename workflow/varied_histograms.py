"""Writes spectra with an axis of systematic variations."""

from collections.abc import Mapping
from pathlib import Path

import hist
import numpy as np
import uproot

from ..processors.jagged import Vector
from ..stats.variations import Side

VARIED_HISTOGRAMS = "variations.root"


def write_varied(folder: Path, edges: Vector, spectra: Mapping[str, Mapping[Side, Vector]]) -> None:
    """Write a TH2 of variation and mass under each name, if the run has any variation."""
    if all(len(by_side) == 1 for by_side in spectra.values()):
        return
    with uproot.recreate(folder / VARIED_HISTOGRAMS) as file:
        for name, by_side in spectra.items():
            labels = ["_".join(filter(None, side)) for side in by_side]
            variation = hist.axis.StrCategory(labels, name="variation")
            events = np.array(list(by_side.values()))
            file[name] = hist.Hist(variation, hist.axis.Variable(edges, name="mass"), data=events)
