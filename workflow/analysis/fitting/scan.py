"""What the limits of all signal points say together: excluded ranges and the largest excess."""

from collections.abc import Mapping

import numpy as np

from ....stats.exclusion import excluded_ranges
from ....stats.jackknife import Vector
from ....stats.look_elsewhere import global_discovery
from .results import Exclusion, GlobalSignificance, PointLimit, Significance


def by_process(limits: Mapping[str, PointLimit]) -> dict[str, dict[str, PointLimit]]:
    """Return the points of each signal process, in the order of their parameters."""
    families: dict[str, dict[str, PointLimit]] = {p.process: {} for p in limits.values()}
    for name, point in sorted(limits.items(), key=lambda item: sorted(item[1].parameters.items())):
        families[point.process][name] = point
    return families


def scanned_parameters(points: Mapping[str, PointLimit]) -> tuple[str, ...]:
    """Return the parameters that vary, if they tell all these points apart, and else none."""
    settings = [point.parameters for point in points.values()]
    if len({frozenset(values.items()) for values in settings}) < len(settings):
        return ()
    if any(values.keys() != settings[0].keys() for values in settings):
        return ()
    return tuple(name for name in settings[0] if len({values[name] for values in settings}) > 1)


def exclusions(limits: Mapping[str, PointLimit]) -> dict[str, Exclusion]:
    """Return the excluded ranges of each process whose points differ in one parameter."""
    ranges = {}
    for process, points in by_process(limits).items():
        scanned = scanned_parameters(points)
        if len(scanned) != 1 or not any(p.strength(observed=False) for p in points.values()):
            continue
        places = [point.parameters[scanned[0]] for point in points.values()]
        expected, observed = (
            [point.strength(observed=kind) for point in points.values()] for kind in (False, True)
        )
        ranges[process] = Exclusion(
            parameter=scanned[0],
            scanned=(places[0], places[-1]),
            expected=excluded_ranges(places, expected),
            observed=excluded_ranges(places, observed) if any(observed) else None,
        )
    return ranges


def global_significance(
    local: Mapping[str, Significance], correlations: Vector | None, seed: int = 0
) -> GlobalSignificance:
    """Return that of the largest excess. Points without ``correlations`` count as independent.

    That overstates the p-value wherever neighbouring points see the same events.
    """
    name = min(local, key=lambda point: local[point].p_value)
    matrix = np.eye(len(local)) if correlations is None else correlations
    overall = Significance.of(global_discovery(local[name].p_value, matrix, seed=seed))
    return GlobalSignificance(
        p_value=overall.p_value,
        significance=overall.significance,
        is_bound=local[name].is_bound or (correlations is None and len(local) > 1),
        point=name,
        points=len(local),
    )
