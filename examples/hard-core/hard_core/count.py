"""Stage 2: count the events in the signal region, and set the expected limit."""

import awkward as ak
import numpy as np

from rarefind.stats.counting import counting_workspace
from rarefind.stats.jackknife import GROUPS, Vector, jackknife, ratio, tally
from rarefind.stats.limits import upper_limit
from rarefind.workflow.events import Events, read_shards
from rarefind.workflow.stages import Run

from .settings import BACKGROUND, SIGNAL, Counting, Settings

UNIT = 1e-4
"""The branching fraction at which the workspace's POI is one."""


def run(stage: Run[Settings]) -> None:
    """Save the efficiency and the background with their statistical errors, and the limit."""
    counting = stage.settings.counting
    # Nothing is trained or tuned, so every event is a test event.
    shards = [_sums(events, counting) for events in read_shards(stage, lambda _: (0, 0, 1))]
    by_group = {name: np.sum([each[name] for each in shards], axis=0) for name in shards[0]}
    efficiency = jackknife(lambda sums: ratio(sums["passed"], sums["generated"]), by_group)
    background = jackknife(lambda sums: counting.luminosity * sums["background"], by_group)
    workspace = counting_workspace(
        signal=float(efficiency[0]) * counting.xsec_w * counting.luminosity * UNIT,
        background=float(background[0]),
        background_uncertainty=counting.background_uncertainty,
    )
    stage.save(
        {
            "efficiency": list(map(float, efficiency)),
            "background": list(map(float, background)),
            "limit": upper_limit(workspace, method="auto").expected[2] * UNIT,
        }
    )


def _sums(events: Events, counting: Counting) -> dict[str, Vector]:
    """Return a shard's sums of weights for each jackknife group."""
    pair, (low, high) = events.rows["pair"], counting.window
    inside = (pair["mass"] > low) & (pair["mass"] < high) & (pair["core"] > counting.min_core)
    passed = ak.to_numpy(ak.any(inside, axis=1))
    is_signal = events.of_process(SIGNAL)
    weights = {
        "generated": events.generated_weight * is_signal,
        "passed": events.passing_weight * is_signal * passed,
        "background": events.xsec * events.of_process(BACKGROUND) * passed,
    }
    return {name: tally(weight, (events.group, GROUPS)) for name, weight in weights.items()}
