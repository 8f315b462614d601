"""The study ``pileup``: taggers retrained without pileup, with it, and with it mitigated."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import awkward as ak
import numpy as np

from ....processors.errors import InputError
from ....processors.images import jet_deposits
from ....processors.observables import jet_observables
from ....processors.pileup import Mitigation, from_vertex, mitigate
from ....stats.jackknife import GROUPS, Sums, jackknife
from ....stats.roc import Estimate
from ....workflow.events import Events
from ....workflow.stages import Run
from ..events import read_shards
from ..scoring import ScoredJets, headline
from ..settings import Settings
from ..study_samples import MEAN_PILEUP, NO_PILEUP, PILEUP
from ..taggers import REFERENCE, new_taggers, paper_taggers
from .variations import (
    by_variation,
    retrain,
    score_tests,
    select_variation,
    with_jets,
)

MITIGATED = "mitigated"
PAPER_LOSS = 0.076
_TAGGERS = (REFERENCE, "bdt", "bdt_impact")


def run(stage: Run[Settings]) -> None:
    """Save each case's figures, its loss of AUC, and what the mitigation wins back."""
    settings, variations = stage.settings, by_variation(stage)
    if variations.keys() != MEAN_PILEUP.keys():
        raise InputError(
            f"The study 'pileup' takes the variations {NO_PILEUP!r} and {PILEUP!r}, but its "
            f"datasets have {', '.join(map(repr, variations))}."
        )
    own = {name: select_variation(stage, variations[name], any_dz=True) for name in MEAN_PILEUP}
    has_impact, mitigation = settings.inputs.impact_parameters, Mitigation()
    centre = _from_vertex if has_impact else lambda events: events
    cases = {name: _retrained(own[name], name, centre) for name in own}
    if has_impact:
        clean = partial(mitigated, mitigation=mitigation, radius=settings.jets.radius)
        cases[MITIGATED] = _retrained(own[PILEUP], MITIGATED, clean)
    stage.save(
        {
            "mean": MEAN_PILEUP[PILEUP],
            "mitigation": mitigation if has_impact else None,
            "test_jets": {name: cases[name].counted() for name in own},
            "taggers": {name: _compare(cases, name) for name in cases[PILEUP].scores},
            "paper_loss": PAPER_LOSS if settings.signal.is_papers else None,
        }
    )


def mitigated(events: Events, mitigation: Mitigation, radius: float) -> Events:
    """Return the same jets without pileup, and with the observables and images of what stays."""
    jets = mitigate(events.rows["jets"], mitigation)
    observables = jet_observables(ak.with_field(jets, jets["observables", "btag"], "btag"), radius)
    jets = ak.with_field(jets, observables, "observables")
    return with_jets(events, ak.with_field(jets, jet_deposits(jets), "deposits"))


def auc_gain(before: ScoredJets, after: ScoredJets, tagger: str) -> Estimate:
    """Return the change in AUC between two scorings of the same jets, whose errors correlate."""

    def auc(jets: ScoredJets, sums: Sums) -> float:
        return jets.auc(jets.scores[tagger], sums["kept"])

    # Summed over the groups that a replica keeps, the unit matrix gives each group's weight.
    gain = jackknife(lambda sums: auc(after, sums) - auc(before, sums), {"kept": np.eye(GROUPS)})
    return Estimate(*map(float, gain))


def _from_vertex(events: Events) -> Events:
    return with_jets(events, from_vertex(events.rows["jets"]))


def _retrained(own: Run[Settings], case: str, prepare: Callable[[Events], Events]) -> ScoredJets:
    offered = paper_taggers(own.settings) | new_taggers(own.settings)
    taggers = {name: offered[name] for name in _TAGGERS if name in offered}
    models = retrain(own, taggers, map(prepare, read_shards(own)), f"pileup_{case}")
    return score_tests(own, models, map(prepare, read_shards(own)))


def _compare(cases: dict[str, ScoredJets], tagger: str) -> dict[str, Any]:
    figures = {case: headline(jets.roc(tagger)) for case, jets in cases.items()}
    clean = figures[NO_PILEUP]["auc"]
    aucs = {case: figures[case]["auc"] for case in cases if case != NO_PILEUP}
    return {
        "figures": figures,
        "loss": {
            case: Estimate(clean.value - auc.value, math.hypot(clean.error or 0, auc.error or 0))
            for case, auc in aucs.items()
        },
        "regained": auc_gain(cases[PILEUP], cases[MITIGATED], tagger)
        if MITIGATED in cases
        else None,
    }
