"""Stage 10: pseudo-experiments, which show whether the fits return what was put in.

Each divides the test events anew into simulation and pseudo-data. With one fixed division, all
would share the chance difference between its two halves, and that would pass for a bias.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...processors.tasks import as_finished
from ...stats.errors import StatsError
from ...stats.shapes import Range
from ...workflow.events import Part
from ...workflow.progress import track
from ...workflow.stages import Run
from .candidates import CLASSES, Candidates, Source
from .channels import Normalisation, fit_pi0, signal_fit, with_pi0
from .experiment import Experiment
from .selections import default_selection, load_selections
from .settings import Settings
from .spectra import Spectrum

_BLOCK = 5
TESTS = ("background_only", "injected", "pi0_e_nu")


@dataclass(frozen=True)
class _Setup:
    """The test events that pass in either channel, and the branching fractions put in."""

    signal_channel: Candidates
    pi0_channel: Candidates
    tags: Any
    span: Range
    injected: float
    pi0_branching: float
    seed: int

    @property
    def generated(self) -> tuple[float, float, float]:
        return 0, self.injected, self.pi0_branching


def run(stage: Run[Settings]) -> None:
    """Save the pulls without signal, with signal, and of B(pi0 e nu)."""
    settings, candidates = stage.settings, Candidates.load(stage)
    passed, span = load_selections(stage), settings.reconstruction.signal.umiss
    tested = (candidates.part == Part.TEST) & np.isin(candidates.source, CLASSES)
    setup = _Setup(
        candidates[tested & passed[default_selection(settings)]],
        candidates[tested & passed["reversed"] & with_pi0(candidates, span)],
        {key: stage.load("tags")[key] for key in ("yields", "efficiency")} | {"has_data": False},
        span,
        settings.closure.injected,
        settings.normalisation.pi0_branching,
        settings.seed,
    )
    count = settings.closure.experiments
    blocks = [range(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK)]
    found = np.empty((count, len(TESTS), 2))
    with track("pseudo-experiments", count) as advance:
        task, pool = partial(_block, setup), stage.pool
        for block, results in as_finished(pool.executor, task, blocks, pool.in_flight):
            found[block] = results
            advance(len(block))
    summaries = map(_summary, found.transpose(1, 2, 0), setup.generated)
    stage.save(dict(zip(TESTS, summaries, strict=True)))


def _block(setup: _Setup, numbers: range) -> Vector:
    """Return each experiment's branching fractions and errors; NaN where a fit failed."""
    found = np.full((len(numbers), len(TESTS), 2), np.nan)
    for row, number in zip(found, numbers, strict=True):
        for test, generated in enumerate(setup.generated):
            measure = _measure_pi0 if TESTS[test] == "pi0_e_nu" else _measure_signal
            rng = np.random.default_rng([setup.seed, 2 + test, number])
            with suppress(StatsError):
                row[test] = measure(setup, generated, rng)
    return found


def _divided(
    candidates: Candidates, signal: float, rng: np.random.Generator
) -> tuple[Candidates, Candidates]:
    in_pool, everything = rng.random(len(candidates)) < 0.5, np.ones(len(candidates), bool)
    experiment = Experiment.pseudo(candidates, rng, signal=signal, in_pool=in_pool)
    return experiment.simulation(everything), experiment.data(everything)


def _measure_signal(setup: _Setup, signal: float, rng: np.random.Generator) -> tuple[float, float]:
    simulated, data = _divided(setup.signal_channel, signal, rng)
    fit = signal_fit(simulated, setup.span)
    found = fit.fit(Spectrum.of(data, "umiss", setup.span), signed=True)
    return Normalisation(setup.tags, simulated.of(Source.SIGNAL)).measure(found)


def _measure_pi0(setup: _Setup, known: float, rng: np.random.Generator) -> tuple[float, float]:
    simulated, data = _divided(setup.pi0_channel, 0, rng)
    _, found = fit_pi0(simulated, data, setup.span)
    return Normalisation(setup.tags, simulated.of(Source.PI0_E_NU), known).measure(found)


def _summary(found: Vector, generated: float) -> dict[str, Any]:
    fitted = np.isfinite(found).all(axis=0)
    measured, error = found[:, fitted]
    pulls = (measured - generated) / error
    summary = {"generated": generated, "failed": int((~fitted).sum()), "pulls": pulls.tolist()}
    if len(pulls) < 2:
        return summary
    return summary | {
        "measured": float(measured.mean()),
        "mean_pull": float(pulls.mean()),
        "mean_pull_error": float(pulls.std(ddof=1) / np.sqrt(len(pulls))),
        "pull_width": float(pulls.std(ddof=1)),
        "above_3_sigma": int((pulls > 3).sum()),
    }
