"""The multiplicative uncertainties, and the alternative shapes that give the additive ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import hypot
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...stats.errors import StatsError
from ...workflow.events import Part
from .candidates import Candidates, Source
from .channels import parameterised, signal_fit
from .experiment import Experiment
from .settings import Systematics
from .yield_fit import YieldFit


def multiplicative(
    assumed: Systematics,
    candidates: Candidates,
    passed: Vector,
    members: Vector,
    domain_shift: float | None,
    simulation: float,
) -> dict[str, dict[str, Any]]:
    """Return each relative uncertainty of the efficiency, and whether it was computed here."""
    tested = candidates.part == Part.TEST
    signal, other = (
        candidates[tested & passed].of(each).events for each in (Source.SIGNAL, Source.ALTERNATIVE)
    )
    by_member = [candidates[tested & each].of(Source.SIGNAL).events for each in members]
    computed = {
        "model": abs(other / signal - 1) if Source.ALTERNATIVE in candidates.source else None,
        "ensemble": float(np.std(by_member, ddof=1) / np.mean(by_member)),
        "domain_shift": domain_shift,
        "simulation": simulation,
    }
    return {name: {"size": size, "computed": False} for name, size in assumed} | {
        name: {"size": size, "computed": True}
        for name, size in computed.items()
        if size is not None
    }


def total(table: Mapping[str, Mapping[str, Any]]) -> float:
    """Return the sum in quadrature."""
    return hypot(*(each["size"] for each in table.values()))


def variations(
    nominal: YieldFit, experiment: Experiment, default: Vector, earlier: Vector, members: Vector
) -> tuple[dict[str, YieldFit], dict[str, str]]:
    """Return the fits with other shapes by name, and why any of them could not be made."""

    def shaped_by(passed: Vector) -> YieldFit:
        return signal_fit(experiment.simulation(passed), nominal.span)

    builders: dict[str, Callable[[], YieldFit]] = {
        "Double Gaussians and a cubic": partial(parameterised, nominal),
        "Before the last decorrelation step": partial(shaped_by, earlier),
        **{f"Member {i + 1} alone": partial(shaped_by, each) for i, each in enumerate(members)},
    }
    if Source.SHIFTED in experiment.candidates.source:
        builders["π⁰ e ν from the perturbed detector"] = partial(
            _perturbed, experiment, default, nominal
        )
    fits, failed = {"Nominal": nominal}, {}
    for name, build in builders.items():
        try:
            fits[name] = replace(build(), unseen=nominal.unseen)
        except StatsError as error:
            failed[name] = str(error)
    return fits, failed


def _perturbed(experiment: Experiment, passed: Vector, nominal: YieldFit) -> YieldFit:
    shifted = experiment.candidates[passed].of(Source.SHIFTED)
    shifted = replace(shifted, source=np.full_like(shifted.source, Source.PI0_E_NU))
    rest = experiment.simulation(passed).of(Source.SIGNAL, Source.OTHER)
    return signal_fit(Candidates.joined([shifted, rest]), nominal.span)
