"""The ROOT files of a declared search, whose keys are ``REGION/VARIABLE/PROCESS``."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import hist
import numpy as np
import uproot
from uproot.writing import identify

from ....stats.jackknife import Vector
from ...histogram_files import HISTOGRAMS, VARIED_HISTOGRAMS
from ...wording import root_key
from ..filled import DATA, VARIATION, Hist
from ..yields import Yields
from .binning import Binning
from .spectra import Spectra, overlapping_regions, processes_in, regions_of

COMPARABLE = "comparable.root"


def write_root_files(folder: Path, yields: Yields, binnings: Mapping[str, Binning]) -> None:
    """Write the nominal histograms, and, if there are any, the varied and the comparable ones."""
    regions = regions_of(yields)
    files = {
        HISTOGRAMS: _nominal(yields, yields.histograms, regions, binnings),
        COMPARABLE: _nominal(yields, yields.comparable, overlapping_regions(yields), binnings),
        VARIED_HISTOGRAMS: _varied(yields, binnings),
    }
    for name, content in files.items():
        if (histograms := dict(content)) or name == HISTOGRAMS:
            # Given a path, uproot would read "::" in it as a protocol.
            with uproot.recreate((folder / name).open("w+b")) as file:
                file.update(histograms)


def _nominal(
    yields: Yields,
    histograms: Mapping[str, Hist],
    regions: Sequence[str],
    binnings: Mapping[str, Binning],
) -> Iterator[tuple[str, Any]]:
    for variable, histogram in histograms.items():
        spectra, binning = Spectra(histogram), binnings[variable]
        axis = _value_axis("xaxis", binning)
        for region in regions:
            for process in processes_in(yields, region):
                events, squares = spectra.nominal([process], region)
                sums = _sums(events, squares, binning)
                yield (
                    _key(region, variable, process),
                    identify.to_TH1x(
                        None, process, events, events.sum(), *sums, fSumw2=squares, fXaxis=axis
                    ),
                )


def _varied(yields: Yields, binnings: Mapping[str, Binning]) -> Iterator[tuple[str, Any]]:
    """Yield each TH2. uproot's own conversion drops all flow bins beside an axis of names."""
    for variable, histogram in yields.histograms.items() if yields.sides else ():
        spectra, binning = Spectra(histogram), binnings[variable]
        axes = _variation_axis(spectra.variations), _value_axis("yaxis", binning)
        for region in regions_of(yields):
            for process in (name for name in processes_in(yields, region) if name != DATA):
                padded = np.pad(spectra.varied([process], region), ((0, 0), (1, 1), (0, 0)))
                events, squares = (cells.T.ravel() for cells in padded)
                no_moments = (0.0,) * 7  # ROOT then computes them from the bins.
                yield (
                    _key(region, variable, process),
                    identify.to_TH2x(
                        None, process, events, events.sum(), *no_moments, squares, *axes
                    ),
                )


def _key(*names: str) -> str:
    return "/".join(map(root_key, names))


def _sums(events: Vector, squares: Vector, binning: Binning) -> list[float]:
    """Return the sums of w, w^2, w x and w x^2, from which ROOT takes the mean and the width."""
    inside, centres = events[1:-1], binning.centres
    terms = inside, squares[1:-1], inside * centres, inside * centres**2
    return [float(term.sum()) for term in terms]


def _value_axis(name: str, binning: Binning) -> Any:
    edges = binning.edges
    is_regular = np.all(np.isfinite(edges)) and np.allclose(
        edges, np.linspace(edges[0], edges[-1], len(edges)), rtol=1e-14, atol=0
    )
    listed = np.array([] if is_regular else edges, ">f8")
    return identify.to_TAxis(name, binning.axis_label, binning.size, edges[0], edges[-1], listed)


def _variation_axis(names: Sequence[str]) -> Any:
    named: Hist = hist.Hist(hist.axis.StrCategory(names, label=VARIATION))
    return uproot.to_writable(named).member("fXaxis")
