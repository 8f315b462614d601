"""The chapter of a bump hunt in the report."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...figures import Drawing
from ...page import Picture, Section, Table
from ...stages import Run
from ...wording import ABSENT
from ..declaration import Declaration
from ..declaration.bump import Bump
from ..fitting.showing.limits import MASS_UNIT, limits_chapter
from ..reporting.binning import Binning
from ..reporting.chapter import Chapter
from ..reporting.names import distinct, file_stem
from ..stages import FIT
from .figures import fitted_spectrum
from .results import BumpResult, FittedFunction

_AXES = {
    "events": "Signal events",
    "cross-section": "Cross-section [pb]",
    "cross-section times acceptance": "σ × acceptance [pb]",
}


def bump_chapter(stage: Run[Any], declaration: Declaration) -> Chapter:
    """Return the limits and the fitted functions, with ``limits``, ``fit`` and ``bump``."""
    assert declaration.fit is not None
    assert declaration.fit.bump is not None
    bump, result = declaration.fit.bump, BumpResult.model_validate(stage.load(FIT))
    [name] = declaration.fit.variables.values()
    variable = declaration.variables[name]
    # A peak's mass, like that around which a window lies, is a value of the variable.
    mass_unit = variable.unit if bump.peaks or bump.window else MASS_UNIT
    paragraphs = list(_paragraphs(bump, result))
    limits = limits_chapter(result.fit, _AXES[result.quantity], paragraphs, mass_unit)
    binning = Binning.of(np.zeros(0), name, variable)
    stems = dict(
        zip(distinct(f"fit-{file_stem(n)}" for n in result.spectra), result.spectra, strict=True)
    )
    data_label = str(result.fitted_to).capitalize()
    drawings: dict[str, Drawing] = {
        stem: partial(fitted_spectrum, result.spectra[point], binning, point, data_label)
        for stem, point in stems.items()
    }

    def sections(paths: Mapping[str, Path]) -> list[Section]:
        pictures = [Picture(_caption(point, result), paths[stem]) for stem, point in stems.items()]
        functions = Section("Background function", [_method(bump)], [_table(result)], pictures)
        return [*limits.sections(paths), *[functions] * bool(result.functions)]

    content = result.model_dump(mode="json", exclude={"fit", "spectra"})
    results = {**limits.results, "bump": content}
    return Chapter(sections, {**limits.drawings, **drawings}, limits.summary, results)


def _paragraphs(bump: Bump, result: BumpResult) -> Iterator[str]:
    if bump.width:
        shape = "Crystal Ball" if bump.tail else "Gaussian"
        yield (
            f"The signal is a {shape} peak whose width is {100 * bump.width:g}% of its mass. Each "
            f"limit is on its {result.quantity} in the region, tails outside the fit included."
        )
    else:
        yield "Each limit is on the cross-section that the dataset's xsec gives."
    if result.fitted_to == "simulation":
        yield (
            "No collision data are used. The limits are those expected if the data followed the "
            "function as it is fitted to the simulation."
        )


def _method(bump: Bump) -> str:
    order = (
        "Likelihood-ratio tests choose its order" if bump.order is None else "Its order is given"
    )
    spurious = {
        "functions": "the largest signal that it finds in the other functions that fit as well",
        "simulation": "the signal that it finds in the simulated background, noise included",
    }.get(str(bump.spurious_signal), "given")
    added = f" The simulation of {', '.join(bump.peaking)} is added." * bool(bump.peaking)
    return (
        f"The background is the {bump.function} function, whose parameters are free in every fit."
        f"{added} {order}. The spurious signal is {spurious}."
    )


def _caption(point: str, result: BumpResult) -> str:
    function = result.functions[point]
    caption = (
        f"The fit of {point}, with the {function.function} function of order {function.order}."
    )
    if function.goodness_of_fit is None:
        return caption
    is_worst = len(result.functions) > 1 and function.goodness_of_fit == result.fit.goodness_of_fit
    return f"{caption} Its p-value is {_p_value(function)}{', the least of all points' * is_worst}."


def _p_value(function: FittedFunction) -> str:
    return ABSENT if function.goodness_of_fit is None else f"{function.goodness_of_fit:.2g}"


def _table(result: BumpResult) -> Table:
    rows = [
        [
            name,
            "{:.5g} to {:.5g}".format(*function.range),
            str(function.order),
            f"{function.signal_events:,.1f}",
            f"{function.spurious_signal:,.1f}",
            _p_value(function),
        ]
        for name, function in result.functions.items()
    ]
    header = ["Signal", "Range", "Order", "Fitted signal", "Spurious signal", "p-value of the fit"]
    return Table("The fit of each point; signals are in events", header, rows)
