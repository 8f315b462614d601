"""The report's section on the projection to more data."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ....workflow.figures import Drawing
from ....workflow.page import Picture, Section, Table
from ....workflow.wording import scientific
from . import projection_figure
from .projection_figure import SOURCES, percent

_PILEUP = ("without_pileup", "with_pileup")
_READINGS = {
    "as_stated": "As stated: the trigger scales signal and background",
    "trigger_on_background": "The trigger scales only the background",
    "shrinking_uncertainty": "The uncertainty falls as 1 / √(recorded luminosity)",
    "no_uncertainty": "The background is known exactly",
}


def drawings(saved: Mapping[str, Any]) -> dict[str, Drawing]:
    """Return the figure, if there is any limit to show."""
    return {"projection": partial(projection_figure.draw, saved)} if saved["limits"] else {}


def section(saved: Mapping[str, Any], pictures: Mapping[str, Path]) -> Section:
    """Return the section."""
    paragraphs, tables, shown = [], [], []
    if saved["unavailable"]:
        paragraphs.append(f"This run has no yields of its own to project. {saved['unavailable']}")
    if saved["limits"]:
        paragraphs.append(_method(saved))
        tables.append(_limits(saved))
        caption = (
            "The expected limit against the luminosity, and against the background's uncertainty. "
            "Bands are the simulation's statistical error."
        )
        shown.append(Picture(caption, pictures["projection"], wide=True))
    if published := saved["paper"]:
        paragraphs.append(_explanation(published))
        tables.append(_readings(published))
    return Section(f"Projection to {_inverse_fb(saved['luminosity'])}", paragraphs, tables, shown)


def _method(saved: Mapping[str, Any]) -> str:
    limits = "; ".join(
        f"{SOURCES[name]}, {scientific(**each)}" for name, each in saved["projected"].items()
    )
    return (
        f"With a trigger that keeps {percent(saved['trigger_efficiency'])} of signal and "
        f"background, and a background known to {percent(saved['uncertainty'])}, the expected "
        f"counting limits are: {limits}. Only a measurement in data could know the background so "
        "well: unlike the run's own limit, these leave the simulation's error out of the "
        "likelihood. The yields are only scaled: they have no pileup, and no "
        "cut is chosen anew. For a relative uncertainty u, the limit goes as √(B + u²B²) / S, so "
        "more data stop helping once B exceeds 1 / u²."
    )


def _explanation(published: Mapping[str, Any]) -> str:
    plain, piled = (published[each] for each in _PILEUP)
    return (
        f"The paper projects {scientific(published['limit'], digits=2)}, but with its "
        f"{percent(published['uncertainty'])} uncertainty its own yields give "
        f"{scientific(plain['limits']['as_stated'])}, and pileup can only raise that. Its figure "
        f"follows from a background known to {plain['needed_uncertainty']:.2%}, or to "
        f"{piled['needed_uncertainty']:.3%} with pileup. The paper states neither, nor its yields "
        "with pileup, so which assumption it made cannot be told. Pileup is estimated here as "
        f"{published['pileup_factor']:.1f} times the background at the same signal, from the "
        "paper's two AUCs with Gaussian scores."
    )


def _limits(saved: Mapping[str, Any]) -> Table:
    rows = [
        [SOURCES[name], _inverse_fb(luminosity), *(scientific(**each) for each in limits)]
        for name, table in saved["limits"].items()
        for luminosity, limits in zip(saved["luminosities"], table, strict=True)
    ]
    header = ["Yields", "Luminosity", *(f"u = {percent(each)}" for each in saved["uncertainties"])]
    caption = "The expected limit with the trigger, and the simulation's statistical error"
    return Table(caption, header, rows)


def _readings(published: Mapping[str, Any]) -> Table:
    rows = [
        [title, *(scientific(published[each]["limits"][name]) for each in _PILEUP)]
        for name, title in _READINGS.items()
    ]
    caption = (
        f"The paper's yields at {_inverse_fb(published['luminosity'])} with a trigger efficiency "
        f"of {percent(published['trigger_efficiency'])}, for which it gives "
        f"{scientific(published['limit'], digits=2)}"
    )
    return Table(caption, ["Reading", "Without pileup", "With pileup, estimated"], rows)


def _inverse_fb(luminosity: float) -> str:
    return f"{luminosity / 1000:,g} fb⁻¹"
