"""The chapter with a figure for each region and variable."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....stats.jackknife import Vector
from ....stats.variations import NOMINAL, paired
from ...page import Picture, Section
from ..declaration import ALL
from ..filled import DATA
from ..yields import Yields
from .binning import Binning
from .chapter import Chapter, FromData
from .names import distinct, file_stem
from .ranges import range_warning
from .spectra import (
    Spectra,
    featured_signals,
    overlapping_regions,
    processes_in,
    regions_of,
    shows_data,
    smallest_first,
)
from .stacks import Stack, draw_stack

_INSIDE = slice(1, -1)
_NOTABLE_SHARE = 0.001


class _Plot(NamedTuple):
    region: str
    variable: str
    stack: Stack
    caption: str


def distributions_chapter(
    title: str,
    yields: Yields,
    binnings: Mapping[str, Binning],
    taken: Iterable[str] = (),
    from_data: FromData | None = None,
) -> Chapter:
    """Return a section for each region. No figure gets one of the ``taken`` names."""
    plots = [
        _plot(title, yields, region, variable, binnings[variable])
        for region in regions_of(yields)
        for variable in yields.comparable
        if processes_in(yields, region)
    ]
    stems = (f"{file_stem(plot.region)}-{file_stem(plot.variable)}" for plot in plots)
    named = dict(zip(distinct(stems, taken), plots, strict=True))
    drawings = {name: partial(draw_stack, plot.stack) for name, plot in named.items()}
    return Chapter(partial(_sections, yields, named, from_data or {}), drawings)


def _plot(title: str, yields: Yields, region: str, variable: str, binning: Binning) -> _Plot:
    spectra = Spectra(yields.comparable[variable])

    def bins(process: str) -> Vector:
        return spectra.nominal([process], region)[0][_INSIDE]

    place = "" if region == ALL else f": {region}"
    is_blind = yields.has_data and not shows_data(yields, region)
    stack = Stack(
        binning,
        {name: bins(name) for name in smallest_first(yields)},
        _error(yields, spectra, region)[_INSIDE] if yields.backgrounds else None,
        bins(DATA) if shows_data(yields, region) else None,
        {name: bins(name) for name in featured_signals(yields)},
        title=title + place + " (blind)" * is_blind,
        error_label="Stat. + syst." if yields.sides else "Stat. error",
        counted="Events" if _counts_events(yields, variable) else "Entries",
        warning=range_warning(yields, variable, [region]) or "",
    )
    return _Plot(region, variable, stack, f"{variable}.{_outside(yields, spectra, region)}")


def _error(yields: Yields, spectra: Spectra, region: str) -> Vector:
    """Return the background's error: its statistics and each source's mean shift in quadrature."""
    by_side = spectra.by_side(yields.backgrounds, region, yields.sides)
    shifts = [np.abs(np.array(sides) - by_side[NOMINAL]) for sides in paired(by_side).values()]
    statistical = spectra.nominal(yields.backgrounds, region)[1]
    return np.asarray(np.sqrt(statistical + sum(shift.mean(axis=0) ** 2 for shift in shifts)))


def _counts_events(yields: Yields, variable: str) -> bool:
    """Whether no region has more entries than events, as a variable of each jet would."""
    entries, events = Spectra(yields.histograms[variable]), Spectra(yields.regions)
    return all(
        entries.nominal(processes, region)[1].sum()
        <= 1.000001 * events.nominal(processes, region)[1]
        for region in regions_of(yields)
        if (processes := processes_in(yields, region))
    )


def _outside(yields: Yields, spectra: Spectra, region: str) -> str:
    """Return a sentence on the flow bins, which a figure does not show."""
    if shows_data(yields, region):
        whose, processes = "data", [DATA]
    elif yields.backgrounds:
        whose, processes = "background", list(yields.backgrounds)
    else:
        whose, processes = "signal", featured_signals(yields)
    events, _ = spectra.nominal(processes, region)
    shares = events[[0, -1]] / events.sum() if events.sum() > 0 else (0, 0)
    parts = [
        f"{share:.1%} {side}"
        for share, side in zip(shares, ("below", "above"), strict=True)
        if share >= _NOTABLE_SHARE
    ]
    return f" Not shown of the {whose}: {' and '.join(parts)} the range." if parts else ""


def _sections(
    yields: Yields, plots: Mapping[str, _Plot], from_data: FromData, pictures: Mapping[str, Path]
) -> list[Section]:
    overlapping = overlapping_regions(yields)
    return [
        Section(
            "Distributions" if region == ALL else f"Region {region}",
            _remarks(yields, region, from_data, overlaps=region in overlapping),
            pictures=[
                Picture(plot.caption, pictures[name])
                for name, plot in plots.items()
                if plot.region == region
            ],
        )
        for region in regions_of(yields)
    ]


def _remarks(yields: Yields, region: str, from_data: FromData, *, overlaps: bool) -> list[str]:
    sentences = []
    if yields.has_data and not shows_data(yields, region):
        sentences.append("This region is blind: only a run with --unblind shows its data.")
    if overlaps:
        sentences.append(
            "Some events of this region also lie in a blind one. These figures leave them out of "
            "the data and of the simulation alike."
        )
    if yields.backgrounds:
        sources = "statistical error and its variations" if yields.sides else "statistical error"
        sentences.append(f"No fit is applied. The band holds the simulation's {sources}.")
    if estimated := from_data.get(region):
        sentences.append(f"Only the figures of the fit have {', '.join(estimated)} from data.")
    return [" ".join(sentences)] if sentences else []
