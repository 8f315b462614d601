"""Stage 5: train the ensemble again and again with the background weights of the paper's Eq. 8."""

import numpy as np

from ...models.reweighting import reweight
from ...workflow.events import Part
from ...workflow.stages import Run
from .candidates import BACKGROUNDS, Candidates
from .cut_scan import CutScan
from .learning import (
    balanced_weights,
    ensemble_name,
    load_scores,
    remove_checkpoints,
    score_transformers,
    train,
    transformer_courses,
)
from .settings import Settings


def run(stage: Run[Settings]) -> None:
    """Weight each background up where the last ensemble's cuts let it through."""
    candidates = Candidates.load(stage)
    weight, factors = balanced_weights(candidates), np.ones(len(candidates))
    for iteration in range(1, stage.settings.reweightings + 1):
        vetoes = load_scores(stage, ensemble_name(iteration - 1)).mean(axis=0)[:, 1:]
        passed = CutScan(vetoes, candidates).best()(vetoes)
        for source in BACKGROUNDS:
            own = (candidates.source == source) & (candidates.part != Part.TEST)
            factors[own] = reweight(factors[own], candidates.umiss[own], weight[own], passed[own])
        courses = transformer_courses(stage, iteration, weight * factors)
        train(stage, courses)
        score_transformers(stage, iteration)
    remove_checkpoints(stage)
