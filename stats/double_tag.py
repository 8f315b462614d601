"""Absolute branching fractions by the double-tag method."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class TagMode:
    """A tag mode's single-tag yield, and its single-tag and double-tag efficiencies."""

    single_tags: float
    single_efficiency: float
    double_efficiency: float


def branching_fraction(double_tags: float, modes: Iterable[TagMode]) -> float:
    """Return ``N_DT / sum(N_ST eps_DT / eps_ST)``.

    >>> branching_fraction(10, [TagMode(1e6, 0.5, 0.1)])
    5e-05
    """
    return double_tags / sum(
        mode.single_tags * mode.double_efficiency / mode.single_efficiency for mode in modes
    )
