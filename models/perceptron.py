"""Dense layers, which all networks have."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import nn


def dense_layers(widths: Sequence[int], activation: Callable[[], nn.Module]) -> list[nn.Module]:
    """Return layers of these widths, each followed by the activation."""
    return [each for sizes in pairwise(widths) for each in (nn.Linear(*sizes), activation())]


def perceptron(widths: Sequence[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    """Return dense layers of these widths, with a linear output."""
    return nn.Sequential(*dense_layers(widths, activation)[:-1])
