"""Finds the mistakes of ``[fit]``: before any work where it can, and else before the first fit."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations, product

import numpy as np

from ....processors.errors import suggest
from ....processors.expressions.formula import Place, PlacedError
from ....stats.jackknife import Vector
from ....stats.sizes import MAX_PARAMETERS
from ...datasets import Dataset
from ..declaration import Declaration, Fit, Variable
from ..declaration.fit import Abcd, Transfer
from ..learning import model_variables, variable_at
from ..processes import Roles
from ..yields import Yields
from .model.binning import edge_indices


def check_fit(declaration: Declaration, datasets: Sequence[Dataset]) -> None:
    """Raise if ``[fit]`` names what does not exist, or asks for what these datasets cannot give."""
    if (fit := declaration.fit) is None:
        return
    _check_regions(declaration, fit)
    simulated = [d for d in datasets if d.is_nominal and not d.is_data]
    signals = [d for d in simulated if d.process in declaration.processes.signal]
    if signals or not fit.bump:
        _check_signals(declaration, fit, signals)
    backgrounds = declaration.processes.backgrounds
    if backgrounds is None:
        backgrounds = tuple(dict.fromkeys(d.process for d in simulated if d not in signals))
    has_data = any(dataset.is_data for dataset in datasets)
    if fit.bump:
        from ..bump.checks import check_bump  # noqa: PLC0415 - It loads SciPy.

        name = next(iter(fit.variables.values()))
        _check_names([name], declaration.variables, "entry of [variables]", ("fit", "variables"))
        edges = _edges(declaration.variables[name])
        check_bump(fit, edges, signals, backgrounds, has_data=has_data)
    elif not backgrounds and not fit.from_data:
        raise PlacedError("The fit has no background. List its datasets.", ("fit",))
    _check_names(fit.free, backgrounds, "simulated background", ("fit", "free"))
    points = Roles.of(declaration, datasets).signal_processes
    signal_names = [*points, *points.values()]
    eras = {dataset.era for dataset in simulated if dataset.era}
    for name, uncertainty in fit.uncertainties.items():
        place = ("fit", "uncertainties", name)
        _check_names(uncertainty.processes, [*backgrounds, *signal_names], "simulation", place)
        _check_names(uncertainty.eras, eras, "era", place)
        _check_names(uncertainty.regions, declaration.all_regions, "region", place)
        if estimated := set(uncertainty.processes or ()) & fit.from_data.keys():
            raise PlacedError(f"{min(estimated)!r} is from data. Give it a nonclosure.", place)
        if () in (uncertainty.processes, uncertainty.eras, uncertainty.regions):
            raise PlacedError("An empty list leaves it nothing to act on. Remove it.", place)
    _check_estimates(declaration, fit, backgrounds, signal_names, has_data=has_data)


def _check_estimates(
    declaration: Declaration,
    fit: Fit,
    backgrounds: Collection[str],
    signal_names: Collection[str],
    *,
    has_data: bool,
) -> None:
    for name, estimate in fit.from_data.items():
        place = ("fit", "abcd" if isinstance(estimate, Abcd) else "transfer", name)
        _check_estimate_regions(declaration, fit, estimate, place)
        if name in (*signal_names, *fit.free, "data"):
            raise PlacedError(f"{name!r} is a signal, the data or free. Use another name.", place)
        is_simulated = isinstance(estimate, Transfer) and "simulation" in estimate.factors.values()
        if name not in backgrounds and (is_simulated or not has_data):
            need = "Its factor is to come from" if is_simulated else "Without data, it needs"
            raise PlacedError(
                f"{need} a simulated background named {name!r}. {_valid(name, backgrounds)}", place
            )


def check_yields(fit: Fit, yields: Yields) -> None:
    """Raise if regions share events that must not, or a variation to be smoothed is not there."""
    for pair in combinations(fit.disjoint_regions, 2):
        if {pair, pair[::-1]} & yields.shared_regions:
            raise PlacedError(
                f"The regions {pair[0]!r} and {pair[1]!r} share events, which the fit would count "
                "twice. Make their cuts exclude each other, or fit only one of them.",
                ("fit", "variables"),
            )
    _refuse_blinded_sources(fit, yields)
    if not isinstance(fit.smooth, bool):
        sources = {source for source, _ in yields.sides.values()}
        _check_names(fit.smooth, sources, "variation", ("fit", "smooth"))


def _refuse_blinded_sources(fit: Fit, yields: Yields) -> None:
    """Raise if blinding takes collisions from a region that measures a background."""
    for name, estimate in fit.from_data.items() if yields.has_data else ():
        for pair in product(estimate.sources, yields.blind_regions):
            if {pair, pair[::-1]} & yields.shared_regions:
                raise PlacedError(
                    f"The region {pair[0]!r} shares events with the blind region {pair[1]!r}. Its "
                    f"data lack them, so the estimate of {name!r} would be wrong. Make their cuts "
                    "exclude each other.",
                    ("regions", pair[1]),
                )


def _check_regions(declaration: Declaration, fit: Fit) -> None:
    variables = {**model_variables(declaration), **declaration.variables}
    for name, model in declaration.models.items():
        if model.parameterised and model.points:
            variables[name] = variables[variable_at(declaration, name, next(iter(model.points)))]
    bins = 0
    for region, variable in fit.variables.items():
        place = ("fit", "variables", region)
        _check_names([region], declaration.all_regions, "region", place)
        _check_names([variable], variables, "variable", place)
        edges, asked = _edges(variables[variable]), fit.bins_of(region)
        if isinstance(asked, tuple):
            edge_indices(edges, asked, ("fit", "binning", region))
        bins += 1 if isinstance(asked, str) else len(asked or edges) - 1
    if not isinstance(fit.binning, str):
        _check_names(fit.binning, fit.variables, "region under fit.variables", ("fit", "binning"))
    if bins > MAX_PARAMETERS:
        raise PlacedError(
            f"The fit has {bins:,} bins, and the limit is {MAX_PARAMETERS:,}. Use fit.binning.",
            ("fit", "variables"),
        )


def _check_signals(declaration: Declaration, fit: Fit, signals: Sequence[Dataset]) -> None:
    if not signals:
        raise PlacedError(
            'A fit needs a signal. Name its process under [processes], as in signal = "zprime".',
            ("fit",),
        )
    if declaration.luminosity is None:
        raise PlacedError("A limit in pb needs the luminosity, in pb⁻¹, at the top.", ("fit",))
    if lacking := [dataset.name for dataset in signals if not dataset.xsec]:
        raise PlacedError(
            f"The signal {lacking[0]!r} has no xsec, of which its limit is a multiple. Give one "
            "in its metadata; without a theory, any will do.",
            ("processes", "signal"),
        )
    if fit.show is not None:
        _check_names(
            [fit.show], Roles.of(declaration, signals).signals, "signal point", ("fit", "show")
        )


def _check_estimate_regions(
    declaration: Declaration, fit: Fit, estimate: Abcd | Transfer, place: Place
) -> None:
    regions = [*estimate.targets, *estimate.sources]
    _check_names(regions, declaration.all_regions, "region", place)
    fitted = [region for region in estimate.targets if region in fit.variables]
    if not fitted:
        raise PlacedError(f"Put the region {estimate.targets[0]!r} under fit.variables.", place)
    others = [other for other in fit.from_data.values() if other is not estimate]
    taken = {region for other in others for region in (*other.targets, *other.sources)}
    for region in regions:
        is_source = region in estimate.sources
        if regions.count(region) > 1 or (is_source and region in taken):
            problem = "has two parts to play. A source of a background must have no other"
        elif region not in fitted and not declaration.all_regions[region].control:
            problem = "needs control = true, since its data must be seen"
        elif fit.bins_of(region) == "auto":
            problem = 'cannot have binning = "auto", which rests on the simulation. Give edges'
        elif is_source and fit.bins_of(region) is not None:
            problem = f"takes the bins of {fitted[0]!r}. Remove its binning"
        elif fit.variables.get(region) not in (None, fit.variables[fitted[0]]):
            problem = f"must be fitted in the same variable as {fitted[0]!r}"
        elif region in fitted and fit.bins_of(region) != fit.bins_of(fitted[0]):
            problem = f"must have the same binning as {fitted[0]!r}"
        else:
            continue
        raise PlacedError(f"The region {region!r} {problem}.", place)


def _edges(variable: Variable) -> Vector:
    if variable.bins is None:
        return np.array(variable.edges)
    count, low, high = variable.bins
    return (np.geomspace if variable.log else np.linspace)(low, high, count + 1)


def _check_names(names: Iterable[str] | None, valid: Collection[str], kind: str, at: Place) -> None:
    if unknown := [name for name in names or () if name not in valid]:
        raise PlacedError(f"There is no {kind} {unknown[0]!r}. {_valid(unknown[0], valid)}", at)


def _valid(name: str, valid: Collection[str]) -> str:
    return suggest(name, sorted(valid)) if valid else "There is none at all."
