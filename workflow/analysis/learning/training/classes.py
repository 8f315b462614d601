"""The classes of a model's rows, and the weights that make them equal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .....models.balancing import balance
from .....models.protected import MIN_EVENTS
from .....processors.identity import Purpose
from .....processors.jagged import Vector
from ....stages import Run
from ...normalisation import weight_scale
from ...processes import Roles
from ...stages import SELECT, declaration_of
from ..names import point_of_signal, points_of
from ..roles import training_datasets
from .rows import Rows, StoredRows, rows_folder, uniform

BACKGROUND = 0
"""The group of all backgrounds. The signal points follow."""


@dataclass(frozen=True)
class Classes:
    """A model's rows, and what each of its datasets is."""

    stored: StoredRows
    scales: Vector
    """By dataset, from weights to expected events."""
    groups: Vector
    """By dataset, the background or a signal point. The eras of a point are one group."""
    labels: tuple[str, ...]
    """By group."""
    points: Vector
    """By group, the place among the points of a parameterised model, and else 0."""

    @classmethod
    def of(cls, stage: Run[Any], name: str) -> Self:
        """Return those of a model, for a stage that comes after ``select``."""
        declaration = declaration_of(stage)
        model = declaration.models[name]
        stored = StoredRows.open(rows_folder(stage.inputs[SELECT], name))
        roles = training_datasets(declaration, model, stage.datasets)
        signals = Roles.of(declaration, stage.datasets).signals
        point_of = {part.name: signal for signal, parts in signals.items() for part in parts}
        group_of = {
            dataset.name: point_of.get(dataset.name, dataset.process)
            for dataset, role in roles.items()
            if role == "signal"
        }
        labels = [
            label
            for label in dict.fromkeys([*signals, *group_of.values()])
            if label in group_of.values()
        ]
        groups = [
            1 + labels.index(group_of[dataset.name]) if dataset.name in group_of else BACKGROUND
            for dataset in roles
        ]
        places = [points_of(model).index(point_of_signal(model, label)) for label in labels]
        scales = [
            weight_scale(declaration, dataset, totals)
            for dataset, totals in zip(roles, stored.index.totals, strict=True)
        ]
        return cls(
            stored,
            np.array(scales),
            np.array(groups),
            ("background", *labels),
            np.array([0, *places]),
        )

    def sample(self) -> Rows:
        """Return as many rows as fit the memory, weighted as expected events."""
        return self.stored.sample(self.scales)

    def is_signal(self, rows: Rows) -> Vector:
        """Return which rows are."""
        return np.asarray(self.groups[rows.dataset] != BACKGROUND)

    def mixture(self, sample: Rows) -> "Mixture":
        """Return the mixture in which these rows' classes weigh the same, as do the signal points.

        A point with fewer than 25 rows counts less, so that no single event decides the training.
        """
        group, size = self.groups[sample.dataset], len(self.labels)
        shares = np.minimum(np.bincount(group, minlength=size) / MIN_EVENTS, 1)
        shares[BACKGROUND] = shares[BACKGROUND] > 0
        shares[1:] /= shares[1:].sum() or 1
        sums = np.bincount(group, np.abs(sample.weight), size)
        return Mixture(self, shares, shares / np.where(sums > 0, sums, 1))


@dataclass(frozen=True)
class Mixture:
    """The share of each group in its class, and the factor that gives it that weight."""

    classes: Classes
    shares: Vector
    factors: Vector

    def weights(self, rows: Rows) -> Vector:
        """Return weights that keep their sign."""
        return np.asarray(rows.weight * self.factors[self.classes.groups[rows.dataset]])

    def points(self, rows: Rows) -> Vector:
        """Return each row's signal point. The backgrounds draw theirs as the signal is mixed."""
        group = self.classes.groups[rows.dataset]
        drawn = np.searchsorted(
            np.cumsum(self.shares[1:])[:-1], uniform(rows.identity, Purpose.SIGNAL_POINT), "right"
        )
        drawn = np.minimum(drawn + 1, len(self.shares) - 1)
        return np.asarray(self.classes.points[np.where(group == BACKGROUND, drawn, group)])

    def training_weights(
        self, sample: Rows, events: int, *, flat: bool
    ) -> Callable[[Rows], Vector]:
        """Return the function that gives positive weights, whose mean over so many events is 1.

        With ``flat``, both classes also get the same spectrum of the protected variable.
        """
        is_signal = self.classes.is_signal
        factor = flat and balance(
            sample.protected, is_signal(sample), self.weights(sample), per_bin=MIN_EVENTS
        )

        def unscaled(rows: Rows) -> Vector:
            weights = np.abs(self.weights(rows))
            return (
                weights * factor(rows.protected, is_signal(rows).astype(int)) if factor else weights
            )

        total = unscaled(sample).sum()
        if not total > 0:  # Classes that do not overlap cannot be balanced.
            return self.training_weights(sample, events, flat=False)
        return lambda rows: unscaled(rows) * (events / total)
