"""Decorrelation in one pass: a quantile map for each background of a multi-class model."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from .errors import TrainingError
from .examples import Vector
from .protected import columns
from .quantile_map import QuantileMap

_ROUNDS = 4


class Decorrelation(BaseModel):
    """Maps the scores of a signal, class 0, and of its backgrounds to one veto a background.

    Veto ``k - 1`` is the share of background ``k`` that has a larger ``log(p_0 / p_k)`` at the same
    protected variable. It is small for signal. All that an ideal model learns from the protected
    variable alone is an offset to that ratio, so the map removes it and keeps the rest.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    maps: list[QuantileMap]

    @classmethod
    def fit(cls, scores: Vector, protected: Vector, target: Vector, weight: Vector) -> Self:
        """Fit to events on which the model was not trained, with their physical weights."""
        ratios = _log_ratios(scores)
        _, protected, target, weight = columns(
            scores=ratios[0], protected=protected, target=target, weight=weight
        )
        return cls(
            maps=[
                QuantileMap.fit(*(each[target == index] for each in (ratio, protected, weight)))
                for index, ratio in enumerate(ratios, start=1)
            ]
        )

    def __call__(self, scores: Vector, protected: Vector) -> Vector:
        """Return ``[events, backgrounds]`` vetoes below 1, which must all be below their cuts."""
        ratios = _log_ratios(scores)
        if len(ratios) != len(self.maps):
            raise TrainingError(f"The maps are for {len(self.maps) + 1} classes.")
        return np.column_stack(
            [each(ratio, protected) for each, ratio in zip(self.maps, ratios, strict=True)]
        )

    def flattened(
        self,
        cuts: Sequence[float] | Vector,
        scores: Vector,
        protected: Vector,
        target: Vector,
        weight: Vector,
    ) -> Self:
        """Return maps under which all ``cuts`` together keep each background's shape.

        Each cut is flat for its own background, but it acts on the others too. The maps are bent in
        turn to make up for that, and each background keeps its overall efficiency. This needs each
        background to be rejected mainly by its own cut; otherwise some sculpting stays. A cut of 1
        rejects nothing and is not bent.
        """
        if np.shape(cuts) != (len(self.maps),) or not np.all(np.greater(cuts, 0)):
            raise TrainingError(f"Give {len(self.maps)} cuts above zero, one for each background.")
        protected, target, weight = columns(protected=protected, target=target, weight=weight)
        passed = np.asarray((self(scores, protected) < cuts).all(1))
        ratios, bent = _log_ratios(scores), self.model_copy(deep=True)
        for index in np.tile(np.flatnonzero(np.less(cuts, 1)), _ROUNDS):
            own = target == index + 1
            share = np.average(passed[own], weights=weight[own])
            others = np.delete(bent(scores[own], protected[own]) < cuts, index, axis=1).all(1)
            if 0 < share < 1:
                score = np.where(others, ratios[index, own], -np.inf)
                bent.maps[index] = self.maps[index].bent(
                    cuts[index], share, score, protected[own], weight[own]
                )
        return bent


def _log_ratios(scores: Vector) -> Vector:
    if np.ndim(scores) != 2 or scores.shape[1] < 2 or not np.all((scores >= 0) & (scores <= 1)):
        raise TrainingError("The scores must be probabilities, in a column for each class.")
    logs = np.log(np.maximum(scores.astype(np.float64), np.finfo(np.float64).tiny)).T
    return np.asarray(logs[0] - logs[1:])
