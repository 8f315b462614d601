"""The study ``tunes``: the paper's Table 5, the trained taggers under other generator tunes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from ....stats.jackknife import GROUPS
from ....stats.roc import Estimate
from ....workflow.stages import Run
from ..events import read_shards
from ..settings import Settings
from ..study_samples import TUNES
from ..taggers import BEST, REFERENCE, load_taggers
from .variations import by_variation, score_tests, select_variation

FALSE_ALARM = 0.05
"""The most chance that any of a tagger's shifts is called significant when none is real."""
POWER = 0.8
"""A shift counts as detectable if it would be called significant with this chance."""
PAPER_SHIFTS = {
    "Var1+": -0.008,
    "Var1-": 0.003,
    "Var2+": -0.001,
    "Var2-": 0.010,
    "Var3a+": -0.002,
    "Var3a-": 0.007,
    "Var3b+": -0.011,
    "Var3b-": 0.002,
    "Var3c+": -0.007,
    "Var3c-": 0.006,
}
_STUDENT = stats.t(GROUPS - 1)
"""A shift over its error follows this, as the jackknife's error is itself an estimate."""


def run(stage: Run[Settings]) -> None:
    """Save the AUC under each variation, and its shift from that of the nominal test events."""
    models, variations = load_taggers(stage, REFERENCE, BEST), by_variation(stage)
    aucs: dict[str, dict[str, Estimate]] = {name: {} for name in models}
    test_jets = {}
    for variation in (name for name in TUNES | variations if name in variations):
        datasets = [replace(each, holdout=True) for each in variations[variation]]
        jets = score_tests(stage, models, read_shards(select_variation(stage, datasets)))
        test_jets[variation] = jets.counted()
        for name in models:
            aucs[name][variation] = jets.roc(name).auc()
    nominal = stage.load("evaluate")["taggers"]
    stage.save(
        {
            "test_jets": test_jets,
            "false_alarm": FALSE_ALARM,
            "power": POWER,
            "threshold": threshold(len(variations)),
            "taggers": {
                name: shifts(Estimate(**nominal[name]["figures"]["auc"]), aucs[name])
                for name in models
            },
            "paper_shifts": PAPER_SHIFTS if stage.settings.signal.is_papers else None,
        }
    )


def threshold(looks: int) -> float:
    """Return the standard deviations from which one of so many shifts is significant.

    This is Bonferroni's two-sided bound, which holds although the shifts share the nominal AUC.
    """
    return float(_STUDENT.isf(FALSE_ALARM / 2 / looks))


def shifts(nominal: Estimate, varied: Mapping[str, Estimate]) -> dict[str, Any]:
    """Return the shifts of independent samples' AUCs, and the chance that all are accidents."""
    aucs = [nominal, *varied.values()]
    values, errors = np.array([(each.value, each.error) for each in aucs]).T
    p_value = None
    if errors.all():  # Perfectly separated samples have no error to test with.
        pulls = (values - np.average(values, weights=errors**-2)) / errors
        p_value = float(stats.chi2.sf(np.sum(pulls**2), len(varied)))
    needed = threshold(len(varied))
    return {
        "nominal": nominal,
        "variations": {name: _shift(nominal, auc, needed) for name, auc in varied.items()},
        "p_value": p_value,
    }


def _shift(nominal: Estimate, auc: Estimate, needed: float) -> dict[str, Any]:
    shift, error = auc.value - nominal.value, math.hypot(nominal.error or 0, auc.error or 0)
    sigmas = shift / error if error else 0.0
    return {
        "auc": auc,
        "shift": Estimate(shift, error),
        "sigmas": sigmas,
        "significant": abs(sigmas) > needed,
        "detectable": (needed + float(_STUDENT.ppf(POWER))) * error,
    }
