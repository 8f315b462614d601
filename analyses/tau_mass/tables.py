"""The tables of the report, from the content of results.json."""

import math
from collections.abc import Mapping
from typing import Any

from ...workflow.page import Table
from ...workflow.wording import ABSENT, with_error
from .calibrate import TAIL_PULL
from .candidates import RATE_BINS
from .estimators import FEATURED, MEDIAN
from .labels import ESTIMATORS, FITS, PROCESSES, tev
from .spectra import FB_PER_PB

Results = Mapping[str, Any]
_FIGURES = {
    "response": "Response: the median of estimate / generated mass",
    "width68": "68% width of that ratio, over its median",
    "resolution": "rms / mean of that ratio",
}


def pole_names(results: Results) -> list[str]:
    """Return the resonances."""
    return list(results["estimators"][FEATURED])


def figure_text(figures: Results, key: str) -> str:
    """Return a figure with its error."""
    return with_error(figures[key], figures[f"{key}_error"])


def limit_text(found: Results) -> str:
    """Return an expected limit in fb, with its error."""
    if found["limit"] is None:
        return ABSENT
    return with_error(FB_PER_PB * found["limit"], FB_PER_PB * found["limit_error"])


def observed_text(figures: Results) -> str:
    """Return an observed limit in fb."""
    return ABSENT if figures["observed"] is None else f"{FB_PER_PB * figures['observed']:.3g}"


def gain_texts(results: Results, name: str) -> list[str]:
    """Return by pole a limit over the best classical variable's."""
    return [with_error(*each[name]) if each[name] else ABSENT for each in results["gain"].values()]


def reach_text(reach: Results | None) -> str:
    """Return a mass reach or its bound."""
    if reach is None:
        return ABSENT
    return f"{reach['relation'].strip('=')} {reach['mass'] / 1000:.2f} TeV".strip()


def limits(results: Results) -> Table:
    """Return the expected limits and the mass reach."""
    poles = pole_names(results)
    rows = [
        [
            FITS[name] + " †" * (name in results["coarse"]),
            *(limit_text(by_pole[pole]) for pole in poles),
            reach_text(results["reach"][name]["expected"]),
            str(len(results["fit_bins"][name] or ())),
        ]
        for name, by_pole in results["estimators"].items()
    ]
    theory = [f"{FB_PER_PB * results['yields'][pole]['xsec']:.3g}" for pole in poles]
    rows += [
        ["Signal samples", *theory, "", ""],
        ["16% quantile / best classical", *gain_texts(results, FEATURED), "", ""],
        ["Median / best classical", *gain_texts(results, MEDIAN), "", ""],
    ]
    header = ["Estimator", *map(tev, poles), "Mass reach", "Bins"]
    return Table(
        "Expected limits on σ × B at 95% CL, in fb. Errors are those of the simulation and of the "
        "toys at fixed bins; where the bins are few, their edges matter more",
        header,
        rows,
    )


def resolutions(results: Results) -> list[Table]:
    """Return a table for each figure of the estimators."""
    header = ["Estimator", *map(tev, pole_names(results))]
    return [
        Table(
            caption,
            header,
            [
                [ESTIMATORS[name], *(figure_text(each, key) for each in by_pole.values())]
                for name, by_pole in results["estimators"].items()
                if name in ESTIMATORS
            ],
        )
        for key, caption in _FIGURES.items()
    ]


def kappas(results: Results) -> Table:
    """Return SVfit's widths by its penalty."""
    rows = [
        [
            f"{'Mode' if each['reading'] == 'mass' else 'Median'}, κ = {each['kappa']}",
            *(figure_text(figures, "width68") for figures in each["figures"].values()),
        ]
        for each in results["svfit"]["scan"]
    ]
    failed = [with_error(*each, percent=True) for each in results["svfit"]["failed"].values()]
    header = ["Reading", *map(tev, pole_names(results))]
    return Table("SVfit's 68% width", header, [*rows, ["Events without a solution", *failed]])


def pulls(results: Results) -> Table:
    """Return the MET's pulls."""
    rows = [
        [
            f"{direction.capitalize()}, {label}",
            *(f"{each[key]:.2f}" for key in ("median", "width68")),
            f"{each['tails']:.1%}",
        ]
        for direction, found in results["met"]["pulls"].items()
        for label, each in found["figures"].items()
        if each
    ]
    header = ["Direction and pT of the leading τ", "Median", "68% width", f"Beyond {TAIL_PULL}σ"]
    return Table("MET pulls on test events of the continuum", header, rows)


def yields(results: Results) -> Table:
    """Return the events before and after the selection, and the check of the weighting."""
    poles = pole_names(results)
    rows = [
        [
            tev(name) if name in poles else PROCESSES.get(name, name),
            *(
                f"{float(f'{each[key]:.3g}'):,.10g}"
                for key in ("produced", "true_taus", "fake_taus", "in_region")
            ),
            with_error(each["predicted_tags"], math.sqrt(each["tag_variance"])),
            f"{each['counted_tags']:,.0f}",
        ]
        for name, each in results["yields"].items()
    ]
    header = [
        *("Sample", "Produced", "Selected, true taus", "Selected, with a fake", "Signal region"),
        *("Simulated events that the rates predict", "Counted by their tags"),
    ]
    return Table("Events at the run's luminosity, and the check of the tag rates", header, rows)


def tag_rates(results: Results) -> Table:
    """Return the measured rates."""
    tags = results["tags"]
    rows = [
        [
            label,
            *(
                f"{rate:.2%} ({tagged:,.0f})"
                for rate, tagged in zip(tags["rates"][row], tags["tagged"][row], strict=True)
            ),
        ]
        for row, label in ((1, "True taus"), (0, "Other jets"))
    ]
    return Table("Tag rates by pT, with the number of tagged jets", ["Jets", *RATE_BINS], rows)
