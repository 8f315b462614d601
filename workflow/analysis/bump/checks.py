"""Finds the mistakes of ``[fit.bump]`` before any work."""

from collections.abc import Collection, Sequence

import numpy as np

from ....processors.errors import suggest
from ....processors.expressions.formula import PlacedError
from ....stats.errors import StatsError
from ....stats.jackknife import Vector
from ...datasets import Dataset
from ..declaration import Fit
from ..declaration.bump import Bump
from ..fitting.model.binning import Binning, edge_indices
from .bins import fitted_bins

_PLACE = ("fit", "bump")
_NOT_FOR_A_FUNCTION = ("abcd", "transfer", "underflow", "overflow", "smooth", "prune")


def check_bump(
    fit: Fit,
    edges: Vector,
    signals: Sequence[Dataset],
    backgrounds: Collection[str],
    *,
    has_data: bool,
) -> None:
    """Raise unless the hunt can be made in the fitted variable, which has these ``edges``."""
    assert fit.bump is not None
    _check_settings(fit)
    _check_signals(fit, fit.bump, signals)
    _check_backgrounds(fit, fit.bump, backgrounds, has_data=has_data)
    [region] = fit.variables
    if isinstance(asked := fit.bins_of(region), tuple):
        edges = edges[edge_indices(edges, asked, ("fit", "binning", region))]
    _check_range(fit.bump, Binning(edges, np.arange(len(edges))), signals)


def _check_settings(fit: Fit) -> None:
    if len(fit.variables) > 1:
        raise PlacedError("A bump hunt fits one region. Keep one.", ("fit", "variables"))
    if isinstance(fit.bins_of(next(iter(fit.variables))), str):
        raise PlacedError("A bump hunt needs its bins. Give edges, or none.", ("fit", "binning"))
    defaults = Fit(variables=fit.variables)
    idle = (key for key in _NOT_FOR_A_FUNCTION if getattr(fit, key))
    if changed := [key for key in idle if getattr(fit, key) != getattr(defaults, key)]:
        raise PlacedError(f"{changed[0]} does not act in a bump hunt.", ("fit", changed[0]))


def _check_signals(fit: Fit, bump: Bump, signals: Sequence[Dataset]) -> None:
    if signals and bump.peaks:
        raise PlacedError(
            "There are both signal datasets and a peak of a given width. Keep one of them.",
            (*_PLACE, "width"),
        )
    if not signals and not bump.peaks:
        raise PlacedError(
            "A bump hunt needs a signal: a peak, as width = 0.02 with scan = [20, 60], or a "
            "process under [processes].",
            _PLACE,
        )
    if bump.peaks and fit.show is not None and fit.show not in bump.peaks:
        hint = suggest(fit.show, list(bump.peaks))
        raise PlacedError(f"There is no peak {fit.show!r}. {hint}", ("fit", "show"))
    if bump.window and (lacking := [dataset.name for dataset in signals if not dataset.mass]):
        raise PlacedError(
            f"The window lies around each signal's mass, but {lacking[0]!r} has none.",
            (*_PLACE, "window"),
        )


def _check_backgrounds(
    fit: Fit, bump: Bump, backgrounds: Collection[str], *, has_data: bool
) -> None:
    if unknown := [name for name in bump.peaking if name not in backgrounds]:
        hint = suggest(unknown[0], sorted(backgrounds)) if backgrounds else "There is none at all."
        raise PlacedError(
            f"There is no simulated background {unknown[0]!r}. {hint}", (*_PLACE, "peaking")
        )
    smooth = {name for name in backgrounds if name not in bump.peaking}
    if not smooth and bump.spurious_signal == "simulation":
        raise PlacedError(
            "There is no simulated smooth background in which to measure it.",
            (*_PLACE, "spurious_signal"),
        )
    if not smooth and not has_data:
        raise PlacedError("The function needs collision data or a simulated background.", _PLACE)
    named = {("fit", "free"): fit.free} | {
        ("fit", "uncertainties", name): uncertainty.processes or ()
        for name, uncertainty in fit.uncertainties.items()
    }
    for place, processes in named.items():
        if replaced := smooth.intersection(processes):
            raise PlacedError(
                f"The function stands for {min(replaced)!r}, so this would do nothing. Remove it, "
                "or list that process under fit.bump.peaking.",
                place,
            )


def _check_range(bump: Bump, whole: Binning, signals: Sequence[Dataset]) -> None:
    try:
        low, high = fitted_bins(bump, whole, None).edges[[0, -1]]
    except StatsError as error:
        raise PlacedError(str(error), _PLACE) from None
    masses = [*bump.peaks.values(), *(dataset.mass for dataset in signals if bump.window)]
    if outside := [mass for mass in masses if mass and not low < mass < high]:
        raise PlacedError(
            f"The mass {outside[0]:g} is not inside the fitted range, {low:g} to {high:g}.", _PLACE
        )
    if bump.function in {"power", "dijet"} and low <= 0 and not bump.window:
        raise PlacedError(
            f"The {bump.function} function needs a range above 0. Set range, or take "
            'function = "exponential".',
            _PLACE,
        )
    if bump.sqrt_s and bump.sqrt_s < high:
        raise PlacedError(f"sqrt_s lies below the range's end, {high:g}.", (*_PLACE, "sqrt_s"))
    for mass in masses if bump.window else ():
        try:
            fitted_bins(bump, whole, mass)
        except StatsError as error:
            raise PlacedError(f"At the mass {mass:g}: {error}", (*_PLACE, "window")) from None
