"""The chapter with the cutflow and the yields of the regions."""

import math
from collections.abc import Mapping, Sequence

from ...page import Section, Table
from ...wording import ABSENT, with_error
from ..filled import DATA
from ..yields import CutYield, Yields
from .chapter import Chapter, FromData
from .spectra import (
    Spectra,
    featured_signals,
    overlapping_regions,
    processes_in,
    regions_of,
    shows_data,
)

_TOTAL = "All backgrounds"
_MOST_HEADLINES = 6


def counts_chapter(yields: Yields, from_data: FromData) -> Chapter:
    """Return the tables, a headline for each region, and ``cutflow``, ``regions`` and ``blind``."""
    counts, regions = Spectra(yields.regions), regions_of(yields)
    overlapping = overlapping_regions(yields)
    sections = [
        Section("Cutflow", _cutflow_remarks(yields), _cutflow_tables(yields)),
        Section("Yields", _region_remarks(overlapping), [_region_table(yields, counts)]),
    ]
    summary = [
        _headline(yields, counts, region, from_data, overlaps=region in overlapping)
        for region in regions[:_MOST_HEADLINES]
    ]
    if len(regions) > _MOST_HEADLINES:
        summary.append(f"The report has the yields of all {len(regions)} regions.")
    if yields.has_data and yields.blind_regions:
        summary.append(
            f"Blind: {', '.join(yields.blind_regions)}. These collision events are in no figure, "
            "table or count until you run with --unblind."
        )
    results = {
        "blind": list(yields.blind_regions),
        "cutflow": {
            process: {
                cut: {"events": int(row.events), "yield": row.expected, "error": row.error}
                for cut, row in rows.items()
            }
            for process, rows in yields.cutflow.items()
        },
        "regions": {
            region: {
                process: dict(
                    zip(("yield", "error"), _yield(counts, [process], region), strict=True)
                )
                for process in processes_in(yields, region)
            }
            for region in regions
        },
    }
    return Chapter(lambda _: sections, summary=summary, results=results)


def _yield(counts: Spectra, processes: Sequence[str], region: str) -> tuple[float, float]:
    events, squares = counts.nominal(processes, region)
    return float(events), math.sqrt(squares)


def _headline(
    yields: Yields, counts: Spectra, region: str, from_data: FromData, *, overlaps: bool
) -> str:
    parts, estimates = [], from_data.get(region, {})
    if shows_data(yields, region):
        observed = _yield(counts, [DATA], region)[0]
        noun = "collision event" + "s" * (observed != 1)
        parts.append(f"{observed:,.0f} {noun}" + " that are not blinded" * overlaps)
    simulated = [name for name in yields.backgrounds if name not in estimates]
    if simulated and not overlaps:
        expected = with_error(*_yield(counts, simulated, region))
        parts.append(f"{expected} events of simulated background")
    parts += [
        f"{with_error(*estimate)} events of {name} from data in the fitted bins"
        for name, estimate in estimates.items()
    ]
    parts = parts or [
        f"{with_error(*_yield(counts, [signal], region))} events of {signal}"
        for signal in featured_signals(yields)
    ]
    return f"Region {region}: {', '.join(parts) or 'blind'}."


def _cutflow_remarks(yields: Yields) -> list[str]:
    sentences = []
    if yields.backgrounds or yields.signals:
        sentences.append(
            f"The simulation is normalised to {yields.luminosity:,.10g} pb⁻¹."
            if yields.luminosity
            else "There is no luminosity, so the simulation has the weights of its files."
        )
        sentences.append("The errors are statistical.")
    if yields.has_data and yields.blind_regions:
        sentences.append(
            "The blinded collision events are left out of every row and of the datasets' totals, "
            "so that no subtraction within this report gives their number. The simulation's rows "
            "hold all events."
        )
    return [" ".join(sentences)] if sentences else []


def _cutflow_tables(yields: Yields) -> list[Table]:
    flows = yields.cutflow
    simulated = [*yields.backgrounds, *featured_signals(yields)]
    cuts = list(dict.fromkeys(cut for rows in flows.values() for cut in rows))
    columns = [(name, _expected([flows[name]])) for name in simulated]
    if len(backgrounds := yields.backgrounds) > 1:
        columns.insert(len(backgrounds), (_TOTAL, _expected([flows[name] for name in backgrounds])))
    if yields.has_data:
        columns.append(("Data", {cut: f"{row.expected:,.0f}" for cut, row in flows[DATA].items()}))
    unweighted = [
        (name, {cut: f"{row.events:,}" for cut, row in flows[name].items()}) for name in simulated
    ]
    captions = "Events after each cut", "Simulated events after each cut, without their weights"
    return [
        Table(
            caption,
            ["Cut", *(name for name, _ in shown)],
            [[cut, *(cells.get(cut, ABSENT) for _, cells in shown)] for cut in cuts],
        )
        for caption, shown in zip(captions, (columns, unweighted), strict=True)
        if shown
    ]


def _expected(flows: Sequence[Mapping[str, CutYield]]) -> dict[str, str]:
    """Return the summed yield of some processes after each cut that they all have."""
    return {
        cut: with_error(
            sum(flow[cut].expected for flow in flows),
            math.hypot(*(flow[cut].error for flow in flows)),
        )
        for cut in flows[0]
        if all(cut in flow for flow in flows)
    }


def _region_remarks(overlapping: Sequence[str]) -> list[str]:
    remark = (
        f"Do not compare the data of {', '.join(overlapping)} with the simulation in this table "
        "or in histograms.root: the data lack the events that also lie in a blind region. In the "
        "figures and in comparable.root, the simulation lacks them too."
    )
    return [remark] if overlapping else []


def _region_table(yields: Yields, counts: Spectra) -> Table:
    regions = regions_of(yields)

    def row(name: str, processes: Sequence[str]) -> list[str]:
        return [name, *(with_error(*_yield(counts, processes, region)) for region in regions)]

    rows = [row(name, [name]) for name in yields.backgrounds]
    if len(rows) > 1:
        rows.append(row(_TOTAL, yields.backgrounds))
    if yields.has_data:
        observed = (
            f"{_yield(counts, [DATA], region)[0]:,.0f}" if shows_data(yields, region) else "blind"
            for region in regions
        )
        rows.append(["Data", *observed])
    rows += [row(name, [name]) for name in yields.signals]
    return Table("Events in each region, before any fit", ["Process", *regions], rows)
