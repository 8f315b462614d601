"""The background that a dataset could leave although none of its simulated events passes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...processors.jagged import Vector
from ...stats.errors import StatsError
from ...stats.jackknife import ratio, tally
from .candidates import BACKGROUNDS, Candidates, Gathered, Source
from .experiment import Experiment
from .labels import ORIGINS

_LEADING = ("kl_e_nu", "ks_e_nu", "other")


def require_leading_backgrounds(candidates: Candidates) -> None:
    """Raise if a kind of decay is absent that any complete simulation of double tags holds."""
    by_origin = candidates.of(*BACKGROUNDS).by_origin()
    if absent := [ORIGINS[name][0] for name in _LEADING if not len(by_origin[name])]:
        raise StatsError(
            f"The simulation has no double tag from these backgrounds: {', '.join(absent)}. "
            "Pseudo-data without them would give too strong a limit, so add their datasets."
        )


@dataclass(frozen=True)
class Origins(Gathered):
    """Which dataset each candidate comes from, and what one generated event of each weighs."""

    dataset: Vector
    event_weight: Vector
    """By dataset: the events in the data that one test event stands for, or 0 if unknown."""
    is_background: Vector
    """By dataset: whether it is one of the backgrounds with a cross-section."""

    def unseen(
        self, experiment: Experiment, passed: Vector, names: Sequence[str]
    ) -> dict[str, float]:
        """Return the events that each background dataset without a passing one could leave.

        These are its double tags, or one event's weight if that is more, times the share of the
        other background that passes; and at most one event's weight, since none was seen.
        """
        source, by_dataset = experiment.candidates.source, (self.dataset, len(names))
        weight = experiment.candidates.weight * experiment.as_simulation
        weight *= np.isin(source, BACKGROUNDS)
        other = weight * (source == Source.OTHER)
        one_event = self.event_weight * experiment.as_simulation.max()
        events = np.maximum(tally(weight, by_dataset), one_event) * ratio(
            other @ passed, other.sum()
        )
        is_unseen = self.is_background & (tally(passed & (weight != 0), by_dataset) == 0)
        if (is_unbounded := is_unseen & (one_event == 0)).any():
            raise StatsError(
                f"Dataset {names[is_unbounded.argmax()]!r} holds no event, so nothing bounds its "
                "background. Loosen its preselection, or remove it if it is negligible."
            )
        return {
            names[index]: float(min(events[index], one_event[index]))
            for index in np.flatnonzero(is_unseen).tolist()
        }
