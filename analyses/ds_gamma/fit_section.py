"""The mass fit's part of the report, from what its stage saved."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ...workflow import fit_figures
from ...workflow.figures import Drawing, plain
from ...workflow.page import Picture, Section, Table
from ...workflow.wording import ABSENT, scientific, with_error
from . import limit_figures
from .settings import Settings
from .taggers import BEST, NAMES, REFERENCE

Saved = Mapping[str, Any]
_LARGE_BIAS = 2
_SHOWN = (
    "statistical",
    "error",
    "degree",
    "variations",
    "fakes",
    "closure",
    "by_degree",
    "describes_simulation",
)


def results(saved: Saved, counting: float | None) -> dict[str, Any]:
    """Return the keys under ``limit`` in results.json; ``counting`` is the paper's tagger's."""
    shape, tagged, reference = (
        saved[key].get("expected", [None])[0] for key in ("shape", "counting", "reference_shape")
    )
    details = saved["shape"]
    if shape is not None:
        limits = details["limits"]
        details = {
            "expected": details["expected"],
            "bands": limits["expected"]["expected"],
            "method": limits["expected"]["method"],
            "observed": limits["cls"]["observed"],
            **{key: limits[key] for key in ("goodness_of_fit", "observed_unavailable")},
            **{key: details[key] for key in (*_SHOWN, "edges", "regions")},
        }
    return {
        "shape": shape,
        "shape_fit": details,
        "counting_transformer": saved["counting"],
        "shape_combined": saved["reference_shape"],
        "gains": {
            "tagger": counting / tagged if counting and tagged else None,
            "fit": tagged / shape if tagged and shape else None,
            "fit_with_combined": counting / reference if counting and reference else None,
        },
        "sculpting": saved["sculpting"],
    }


def summary(settings: Settings, found: Saved) -> Iterator[str]:
    """Yield the headline statements, from the keys under ``limit``."""
    fit, quantity = found["shape_fit"], settings.signal.quantity
    if found["shape"] is None:
        yield f"No limit from the mass fit: {fit['unavailable']}"
        return
    if fit["observed"] is not None:
        yield (
            f"Observed limit at 95% CL from the mass fit: {quantity} < "
            f"{scientific(fit['observed'])}. The fit's p-value is {fit['goodness_of_fit']:.2g}."
        )
    if reason := fit["observed_unavailable"]:
        yield (
            f"No observed limit from the mass fit. {reason} Raise fit.degree, or narrow the range "
            "with fit.below and fit.above."
        )
    yield (
        f"Expected limit at 95% CL from the mass fit with the transformer, for "
        f"{settings.limit.luminosity / 1000:g} fb⁻¹: {quantity} < {scientific(*fit['expected'])}. "
        "The fit measures its background, and the ± is from the simulated yields that it expects."
    )
    if not fit["describes_simulation"]:
        yield (
            f"Even a polynomial of degree {fit['degree']} misses the simulated shapes, as it does "
            "when few simulated events make them ragged. The spurious signal allows for that."
        )
    if (bias := max(map(abs, fit["closure"].values()))) > _LARGE_BIAS:
        yield f"A background of another shape can bias that fit by {bias:.1f}σ: see its tests."


def drawings(settings: Settings, saved: Saved) -> dict[str, Drawing]:
    """Return the figures that there are numbers for."""
    found: dict[str, Drawing] = {}
    if any(saved["sculpting"].values()):
        found["sculpting"] = partial(limit_figures.sculpting, saved["sculpting"])
    if limits := saved["shape"].get("limits"):
        label = plain(settings.signal.quantity)
        found["fit_regions"] = partial(limit_figures.regions, saved["shape"])
        found["fit_cls"] = partial(fit_figures.cls_scan, limits["cls"], label)
    return found


def section(found: Saved, pictures: Mapping[str, Path]) -> Section:
    """Return the section, from the keys under ``limit``."""
    fit = found["shape_fit"]
    captions = {
        "fit_regions": "The regions of the fit, from the control region to the tightest category.",
        "fit_cls": "CLs against the branching fraction; the limit is at 0.05.",
        "sculpting": "The tag rate of photon + jet events over its mean, by their own scores.",
    }
    figures = [
        Picture(caption, pictures[name], wide=name != "fit_cls")
        for name, caption in captions.items()
        if name in pictures
    ]
    if found["shape"] is None:
        tables = [_gains(found), _sculpting(found["sculpting"])]
        return Section("Mass fit", [f"No limit: {fit['unavailable']}"], tables, figures)
    paragraph = (
        "The background is free in every bin of the control region. In each category it is that "
        f"spectrum times a free polynomial of degree {fit['degree']}. The branching fraction has a "
        f"statistical error of {scientific(fit['statistical'])}. In each category a nuisance "
        "parameter allows for the spurious signal that another shape could fake, which raises the "
        f"error to {scientific(fit['error'])}."
    )
    tables = [_gains(found), *_tests(fit), _sculpting(found["sculpting"])]
    return Section("Mass fit", [paragraph], tables, figures)


def _gains(found: Saved) -> Table:
    def cell(outcome: Saved) -> str:
        return scientific(*outcome["expected"]) if "expected" in outcome else ABSENT

    def gain(key: str) -> str:
        return ABSENT if found["gains"][key] is None else f"{found['gains'][key]:.2f}"

    paper_like = cell(found.get("chosen", {})), cell(found["shape_combined"])
    best = cell(found["counting_transformer"]), cell(found["shape_fit"])
    rows = [
        [NAMES[REFERENCE], *paper_like, gain("fit_with_combined")],
        [NAMES[BEST], *best, gain("fit")],
        ["The tagger's gain", gain("tagger"), "", ""],
    ]
    caption = "Expected limits. Counting takes the background from simulation; the fit measures it."
    return Table(caption, ["Tagger", "Counting", "Mass fit", "The fit's gain"], rows)


def _tests(fit: Saved) -> Iterator[Table]:
    yield Table(
        "The regions. The signal is that at the expected limit.",
        ["Score from", "Background", "Signal", "Spurious branching fraction", "Simulated tags"],
        [
            [
                f"{each['cut']:.4g}",
                f"{sum(each['background']):,.0f}",
                f"{sum(each['signal']) * fit['expected'][0]:,.0f}",
                scientific(each["spurious"], digits=2) if each["spurious"] else ABSENT,
                f"{each['effective_tags']:,.0f}",
            ]
            for each in fit["regions"]
        ],
    )
    captions = {
        "fakes": "The backgrounds from which the spurious signal is taken.",
        "closure": "Pseudo-data with a signal, and with other shapes than those.",
    }
    for key, caption in captions.items():
        rows = [[name, f"{value:+.2f}"] for name, value in fit[key].items()]
        yield Table(caption, ["The categories' background", "Bias over the error"], rows)
    yield Table(
        "The branching fraction's errors by the polynomial's degree.",
        ["Degree", "Statistical", "With the spurious signal"],
        [
            [str(each["degree"]), *(scientific(each[key], digits=2) for key in _SHOWN[:2])]
            for each in fit["by_degree"]
        ],
    )


def _sculpting(by_tagger: Saved) -> Table:
    rows = [
        [
            NAMES[tagger],
            f"{cut['share']:.0%}",
            with_error(cut["divergence"], cut["error"]),
            f"{cut['chi2']:.1f} / {cut['ndf']}",
            f"{cut['p_value']:.2g}",
        ]
        for tagger, cuts in by_tagger.items()
        for cut in cuts
    ]
    header = ["Tagger", "Signal jets kept", "Jensen-Shannon, bits", "χ² / ndf if flat", "p-value"]
    caption = "How a cut changes the mass of photon + jet events, where 50 or more pass it."
    return Table(caption, header, rows)
