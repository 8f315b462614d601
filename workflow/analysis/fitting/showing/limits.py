"""The limits of a search in its report: headlines, a table and figures for each signal process."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from .....stats.exclusion import Excluded
from ....figures import Drawing
from ....limit_results import METHODS
from ....page import Picture, Section, Table
from ....wording import ABSENT
from ...reporting.chapter import Chapter
from ...reporting.names import distinct, file_stem
from ..results import (
    MEDIAN,
    NOTABLE_TREATMENT,
    Exclusion,
    FitResult,
    GlobalSignificance,
    PointLimit,
    Significance,
)
from ..scan import by_process, scanned_parameters
from . import figures

_MOST_HEADLINES, _MOST_NAMED = 3, 6
_NOTABLE_LOSS = 0.1
_COMMON = 0.3
"""A global p-value above this is given as a probability, and not as about 0σ."""
MASS_UNIT = "GeV"
"""That of a dataset's mass."""


def limits_chapter(
    result: FitResult, quantity: str, paragraphs: Sequence[str] = (), mass_unit: str = MASS_UNIT
) -> Chapter:
    """Return the limits on a ``quantity``, such as "Cross-section [pb]", with these paragraphs."""
    captioned = _drawings(result, quantity, mass_unit)
    families = by_process(result.limits)

    def sections(paths: Mapping[str, Path]) -> list[Section]:
        tables = [_table(process, points, result.level) for process, points in families.items()]
        pictures = [Picture(caption, paths[name]) for name, (caption, _) in captioned.items()]
        return [Section("Limits", [*paragraphs, *_caveats(result.limits)], tables, pictures)]

    content = result.model_dump(mode="json")
    limits = content.pop("limits")
    drawings = {name: drawing for name, (_, drawing) in captioned.items()}
    summary = list(_summary(result, mass_unit))
    return Chapter(sections, drawings, summary, {"limits": limits, "fit": content})


def _drawings(result: FitResult, quantity: str, mass_unit: str) -> dict[str, tuple[str, Drawing]]:
    families, drawings = by_process(result.limits), dict[str, tuple[str, Drawing]]()
    for (process, named), stem in zip(
        families.items(), distinct(map(file_stem, families)), strict=True
    ):
        suffix, points = f"-{stem}" * (len(families) > 1), list(named.values())
        scanned, title = scanned_parameters(named), f"{process}, {_level(result.level)}"
        if len(scanned) == 1 and any(point.expected[MEDIAN] for point in points):
            drawing = partial(figures.limit_curve, points, scanned[0], title, quantity, mass_unit)
            drawings[f"limits{suffix}"] = f"Upper limits on {process}.", drawing
            if any(point.local_significance for point in points):
                drawing = partial(figures.p_values, points, scanned[0], process, mass_unit)
                caption = "The local p-values without signal."
                if not all(point.local_significance for point in points):
                    caption += " Points without an observed limit have none."
                drawings[f"p-values{suffix}"] = caption, drawing
        elif len(scanned) == 2 and any(point.strength(observed=False) for point in points):
            drawing = partial(figures.limit_map, points, scanned, title, mass_unit)
            drawings[f"limits{suffix}"] = f"The limits on {process}, over the theory.", drawing
    return drawings


def _summary(result: FitResult, mass_unit: str) -> Iterator[str]:
    if result.no_observed_limit:
        yield f"There is no observed limit. {result.no_observed_limit}"
    yield from result.warnings
    limits, level = result.limits, _level(result.level)
    named = list(limits) if len(limits) <= _MOST_HEADLINES else [result.shown or ""]
    for name, point in ((name, limits[name]) for name in named if name in limits):
        if point.method:
            observed = f"{point.observed:.3g} {point.unit} observed, " if point.observed else ""
            expected = f"{_number(point.expected[MEDIAN])} {point.unit} expected"
            yield f"Upper limit on {name} at {level}: {observed}{expected}."
    for process, exclusion in result.excluded.items():
        yield _exclusion(process, exclusion, level, mass_unit)
    if overall := result.global_significance:
        local = limits[overall.point].local_significance
        if local and local.significance != 0:
            elsewhere = _look_elsewhere(overall) * (overall.points > 1)
            yield f"The largest excess is at {overall.point}: {_sigmas(local)} local.{elsewhere}"
        else:
            yield "No point has an excess."
    yield from _grouped({name: [p.unavailable] for name, p in limits.items() if p.unavailable})
    if lost := [name for name, point in limits.items() if point.signal_outside > _NOTABLE_LOSS]:
        yield f"Over {_NOTABLE_LOSS:.0%} of the signal lies outside the fit for {_names(lost)}."
    ratios = {name: point.untreated_ratio or 1 for name, point in limits.items()}
    if helped := [name for name, ratio in ratios.items() if ratio > NOTABLE_TREATMENT]:
        size = "up to " * (len(helped) > 1) + f"{max(ratios.values()) - 1:.0%}"
        yield (
            f"Without smoothing and pruning of the variations, the expected limit of "
            f"{_names(helped)} is {size} weaker. smooth = false and prune = 0 in [fit] turn "
            "them off."
        )


def _look_elsewhere(overall: GlobalSignificance) -> str:
    if overall.p_value > _COMMON:
        return (
            f" Without signal, so large an excess at one of the {overall.points} points is common: "
            f"its probability is {'up to ' * overall.is_bound}{overall.p_value:.0%}."
        )
    return f" Its global significance over the {overall.points} points is {_sigmas(overall)}."


def _exclusion(process: str, exclusion: Exclusion, level: str, mass_unit: str) -> str:
    unit = f" {mass_unit}".rstrip() * (exclusion.parameter == "mass")

    def spelt(ranges: Sequence[Excluded]) -> str:
        return ", ".join(map(_span, ranges)) + unit if ranges else "none"

    observed = "" if exclusion.observed is None else f"{spelt(exclusion.observed)} observed, "
    text = f"{observed}{spelt(exclusion.expected)} expected"
    ranges = [*exclusion.expected, *(exclusion.observed or ())]
    ends = {(r.low, "below") for r in ranges if r.low_is_open}
    ends |= {(r.high, "above") for r in ranges if r.high_is_open}
    open_ends = " or ".join(f"{side} {end:g}" for end, side in sorted(ends))
    beyond = f" The scan has no limit just {open_ends}{unit}, so the range may go on there."
    return f"Excluded {exclusion.parameter} of {process} at {level}: {text}.{beyond * bool(ends)}"


def _span(excluded: Excluded) -> str:
    """Round the interpolated ends to three digits."""
    ends = (excluded.low, excluded.low_is_open), (excluded.high, excluded.high_is_open)
    numbers = (end if is_open else float(f"{end:.3g}") for end, is_open in ends)
    return " to ".join(dict.fromkeys(f"{number:g}" for number in numbers))


def _caveats(limits: Mapping[str, PointLimit]) -> Iterator[str]:
    return _grouped({name: point.notes for name, point in limits.items()}, "For")


def _grouped(texts: Mapping[str, Sequence[str]], start: str = "No limit for") -> Iterator[str]:
    """Say each text once, with the points to which it applies."""
    points = defaultdict(list)
    for name, notes in texts.items():
        for note in notes:
            points[note].append(name)
    return (f"{start} {_names(names)}: {note}" for note, names in points.items())


def _table(process: str, points: Mapping[str, PointLimit], level: float) -> Table:
    rows = list(points.values())
    scanned = scanned_parameters(points)
    columns = {
        **{name: [f"{row.parameters[name]:g}" for row in rows] for name in scanned},
        "Theory": [_number(row.xsec) for row in rows],
        "Observed": [_number(row.observed) for row in rows],
        **{
            name: [_number(row.expected[band]) for row in rows]
            for band, name in enumerate(("−2σ", "−1σ", "Expected", "+1σ", "+2σ"))
        },
        "Excess": [_sigmas(row.local_significance) for row in rows],
        "Excess with signal": [_sigmas(row.expected_significance) for row in rows],
        "Outside the fit": [
            f"{r.signal_outside:.1%}" if r.signal_outside else ABSENT for r in rows
        ],
        "Method": [METHODS[row.method] if row.method else ABSENT for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {ABSENT}}
    caption = f"Upper limits on {process} at {_level(level)}, in {rows[0].unit}"
    if len(set(columns.get("Method", ()))) == 1:  # The table is too wide for a page as it is.
        caption += f" ({columns.pop('Method')[0]})"
    return Table(caption, ["Signal", *columns], list(zip(points, *columns.values(), strict=True)))


def _level(level: float) -> str:
    return f"{100 * level:g}% CL"


def _number(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.3g}"


def _sigmas(test: Significance | float | None) -> str:
    if not isinstance(test, Significance):
        return ABSENT if test is None else f"{test:.1f}σ"
    return "∞" if test.significance is None else "≥ " * test.is_bound + _sigmas(test.significance)


def _names(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
