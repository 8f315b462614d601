"""Stage 9: fit Umiss, and set the Bayesian limit and its cross-check by CLs."""

from dataclasses import replace
from math import hypot
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...stats.bayes import BayesianLimit, Uncertainties, bayesian_limit
from ...stats.errors import StatsError
from ...stats.limits import upper_limit, with_scan
from ...stats.shapes import Range
from ...stats.toys import Toys
from ...workflow.limit_files import HEPDATA, WORKSPACE, write_hepdata, write_workspace
from ...workflow.limit_results import describe
from ...workflow.stages import Run
from . import cross_check, systematics
from .candidates import BACKGROUNDS, UNIT, Candidates, Source
from .channels import Normalisation, signal_fit
from .experiment import Experiment
from .selections import BLIND, default_selection, load_selections
from .settings import Settings
from .spectra import Spectrum
from .unseen import Origins, require_leading_backgrounds
from .yield_fit import YieldFit

_QUANTITY = "B(D+ -> gamma e+ nu)"


def run(stage: Run[Settings]) -> None:
    """Take the collision data if they are unblinded, and else pseudo-data without signal."""
    settings, candidates = stage.settings, Candidates.load(stage)
    passed, span = load_selections(stage), settings.reconstruction.signal.umiss
    default = passed[default_selection(settings)]
    rng = np.random.default_rng([settings.seed, 0])
    real = Experiment.real(candidates)
    experiment = real if settings.unblind else Experiment.pseudo(candidates, rng)
    shown = {"before": np.ones(len(candidates), bool), "after": default}
    has_data = stage.load("tags")["has_data"]
    outcome: dict[str, Any] = {
        "data": experiment.label,
        "spectra": {name: experiment.overlay(each, "umiss", span) for name, each in shown.items()},
        "sidebands": _sidebands(real, default) if has_data else None,
    }
    try:
        if not experiment.is_real:
            require_leading_backgrounds(candidates)
        outcome |= _limits(stage, experiment, default, passed)
    except StatsError as error:
        outcome["unavailable"] = str(error)
    stage.save(outcome)


def _limits(
    stage: Run[Settings], experiment: Experiment, default: Vector, passed: dict[str, Vector]
) -> dict[str, Any]:
    settings, simulated = stage.settings, experiment.simulation(default)
    names = [dataset.name for dataset in stage.datasets]
    unseen = Origins.load(stage).unseen(experiment, default, names)
    nominal = signal_fit(simulated, settings.reconstruction.signal.umiss)
    nominal = replace(nominal, unseen=hypot(*unseen.values()))
    data = Spectrum.of(experiment.data(default), "umiss", nominal.span)
    scale = Normalisation(stage.load("tags"), simulated.of(Source.SIGNAL))
    table = systematics.multiplicative(
        settings.systematics,
        experiment.candidates,
        default,
        passed["members"],
        stage.load("validate")["domain_shift"],
        scale.relative_error,
    )
    fits, failed = systematics.variations(
        nominal, experiment, default, passed["earlier"], passed["members"]
    )
    uncertainty, level = systematics.total(table), settings.limit.level
    if uncertainty >= 1:
        largest = max(table, key=lambda name: table[name]["size"]).replace("_", " ")
        raise StatsError(f"The efficiency is uncertain by {uncertainty:.0%}, most of it {largest}.")
    unit = scale.per_event
    model = cross_check.workspace(nominal, data, UNIT / unit, uncertainty)
    p_value = _p_value(nominal, model, settings.seed) if experiment.is_real else None
    smearing = Uncertainties({"efficiency": uncertainty}, settings.limit.smearing)
    observed, expected = (
        bayesian_limit(
            [each.profile(own) for each in fits.values()], level=level, uncertainties=smearing
        )
        for own in (data, nominal.expected_data())
    )
    plain = bayesian_limit([nominal.profile(data, widened=False)], level=level)
    smeared = bayesian_limit([nominal.profile(data)], level=level, uncertainties=smearing)
    return {
        "limit": observed.observed * unit,
        "expected": expected.observed * unit,
        "statistical": plain.observed * unit,
        "nominal_shapes": smeared.observed * unit,
        "level": level,
        "goodness_of_fit": p_value,
        "unseen": unseen,
        "widening": _widening(nominal, data),
        "per_event": unit,
        "multiplicative": table,
        "uncertainty": uncertainty,
        "additive": {name: each * unit for name, each in zip(fits, observed.by_fit, strict=True)},
        "failed_variations": failed,
        "events": float(data.weights.sum()),
        "likelihood": _curves(plain, observed, unit),
        "perturbed": _perturbed_signal(experiment.candidates, default, nominal.span, settings.seed),
        **_best_fit(nominal, data, scale),
        **_cls(stage, model),
    }


def _p_value(fit: YieldFit, model: dict[str, Any], seed: int) -> float:
    """Return the goodness of fit, or raise if it allows no limit."""
    goodness = cross_check.goodness(fit, model, seed)
    if not goodness.acceptable:
        raise StatsError(
            f"{goodness.reason} Compare the data with the simulation in the figure of Umiss after "
            "the classifier, and add the background that is missing."
        )
    return goodness.p_value


def _widening(fit: YieldFit, data: Spectrum) -> float:
    """Return the signal's error over what it would be with an endless simulation."""
    own, of_shapes, at_best = fit.variances(data, fit.best_values(data))
    return float(np.sqrt(((own if data.is_weighted else at_best) + of_shapes) / at_best))


def _perturbed_signal(
    candidates: Candidates, passed: Vector, span: Range, seed: int
) -> list[float] | None:
    """Return the false signal, with its error, when pi0 e nu comes from the perturbed detector."""
    if Source.SHIFTED not in candidates.source:
        return None
    shifted = Experiment.pseudo(candidates, np.random.default_rng([seed, 5]), shifted=True)
    data = Spectrum.of(shifted.data(passed), "umiss", span)
    try:
        found = signal_fit(shifted.simulation(passed), span).fit(data, signed=True)
    except StatsError:
        return None
    return [found.events, float(np.hypot(found.error, found.shape_error))]


def _best_fit(fit: YieldFit, data: Spectrum, scale: Normalisation) -> dict[str, Any]:
    """Let the signal go below zero, unless too little background lies under it for that."""
    try:
        found = fit.fit(data, signed=True)
    except StatsError:
        values = fit.best_values(data)
        return {"signal": None, "branching": None, "fit": fit.drawing(data, values)}
    return {
        "signal": [found.events, found.error],
        "branching": list(scale.measure(found)),
        "fit": fit.drawing(data, found.values),
    }


def _cls(stage: Run[Settings], model: dict[str, Any]) -> dict[str, Any]:
    """Write the workspace and the HEPData files, which show an observed limit only for data."""
    write_workspace(stage.public / WORKSPACE, model, observed=stage.settings.unblind)
    settings = stage.settings.limit
    toys = Toys(settings.toys, stage.settings.seed, stage.pool.executor)
    try:
        limit = upper_limit(model, level=settings.level, method=settings.cls_method, toys=toys)
        limit = with_scan(limit, model)
    except StatsError as error:
        return {"cls": {"unavailable": str(error)}, "workspace": model}
    folder, observed = stage.public / HEPDATA, stage.settings.unblind
    write_hepdata(folder, limit, model, quantity=_QUANTITY, unit=UNIT, observed=observed)
    described = describe(limit, unit=UNIT, observed=observed)
    described["pseudo_data"] = None if observed else limit.observed * UNIT
    return {"cls": described, "workspace": model}


def _curves(plain: BayesianLimit, final: BayesianLimit, unit: float) -> dict[str, list[float]]:
    events = np.linspace(0, 1.8 * final.observed, 200)
    heights = {"statistical": plain.curve.at(events), "final": final.final_curve.at(events)}
    curves = {name: (each / each.max()).tolist() for name, each in heights.items()}
    return {"branching": (events * unit).tolist(), **curves}


def _sidebands(real: Experiment, passed: Vector) -> dict[str, Any]:
    outside = passed & (np.abs(real.candidates.umiss) > BLIND)
    expected = real.simulation(outside).of(*BACKGROUNDS)
    return {
        "beyond": BLIND,
        "observed": real.data(outside).events,
        "expected": [expected.events, expected.events * expected.relative_error],
    }
