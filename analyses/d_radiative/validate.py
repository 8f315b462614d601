"""Stage 8: measure B(D+ -> pi0 e+ nu) with the pi0 veto reversed, and from it the domain shift."""

from math import hypot
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...stats.errors import StatsError
from ...workflow.stages import Run
from .candidates import BACKGROUNDS, Candidates, Source
from .channels import Normalisation, fit_pi0, with_pi0
from .experiment import Experiment
from .selections import BLIND, default_selection, load_selections
from .settings import Settings
from .spectra import Spectrum


def run(stage: Run[Settings]) -> None:
    """Use collision data if there are any: this channel is never blind."""
    candidates, span = Candidates.load(stage), stage.settings.reconstruction.signal.umiss
    has_pi0, rng = with_pi0(candidates, span), np.random.default_rng([stage.settings.seed, 1])
    selections, has_data = load_selections(stage), stage.load("tags")["has_data"]
    if has_data:  # The signal region overlaps with this channel, and is blind.
        is_selected = selections[default_selection(stage.settings)]
        has_pi0 &= ~is_selected | (np.abs(candidates.umiss) > BLIND)
    passed = selections["reversed"] & has_pi0
    experiment = Experiment.real(candidates) if has_data else Experiment.pseudo(candidates, rng)
    found = control = _measure(stage, experiment, passed)
    if not has_data and Source.SHIFTED in candidates.source:
        shifted = Experiment.pseudo(candidates, rng, shifted=True)
        found = found | {"shifted": (control := _measure(stage, shifted, passed))}
    elif not has_data:
        control = {}
    spectra = {
        name: experiment.overlay(each, "umiss_pi0", span)
        for name, each in (("before", has_pi0), ("after", passed))
    }
    stage.save(found | {"domain_shift": _domain_shift(control), "spectra": spectra})


def _measure(stage: Run[Settings], experiment: Experiment, passed: Vector) -> dict[str, Any]:
    span = stage.settings.reconstruction.signal.umiss
    simulated, data = experiment.simulation(passed), experiment.data(passed)
    generated = stage.settings.normalisation.pi0_branching
    try:
        fit, found = fit_pi0(simulated, data, span)
    except StatsError as problem:
        raise StatsError(f"The fit of pi0 e nu failed, so give more events. {problem}") from None
    peak = simulated.of(Source.PI0_E_NU)
    measured, error = Normalisation(stage.load("tags"), peak, generated).measure(found)
    return {
        "data": experiment.label,
        "generated": generated,
        "measured": measured,
        "error": error,
        "events": [found.events, found.error],
        "purity": peak.events / simulated.of(*BACKGROUNDS).events,
        "fit": fit.drawing(Spectrum.of(data, "umiss_pi0", span), found.values),
    }


def _domain_shift(control: dict[str, Any]) -> float | None:
    """Combine the deviation from the known value with its statistical error, as the paper does."""
    if not control:
        return None
    known: float = control["generated"]
    return hypot(control["measured"] - known, control["error"]) / known
