"""Features of pairs of particles, which bias the transformer's attention.

Each set takes two arrays of (E, px, py, pz), and does not change when they are swapped.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .specs import PairFeatures

_FLOOR = 1e-3
"""Keeps the logarithms finite, and well above the rounding errors at energies of a few GeV."""


def spherical(first: Tensor, second: Tensor) -> Tensor:
    """Return Eq. 7 of the D+ -> gamma e+ nu paper, for the centre of mass of an e+ e- collider.

    These are ``1 - cos(angle)``, ``min(E) (1 - cos(angle))``, ``min(E) / sum(E)`` and the pair's
    squared mass, each as ``log(x + 0.001)``.
    """
    # Half the squared chord is 1 - cos, without its rounding error at small angles.
    opening = (normalize(first[:, 1:]) - normalize(second[:, 1:])).square().sum(1) / 2
    softer, both = torch.minimum(first[:, 0], second[:, 0]), first + second
    share = softer / both[:, 0].clamp(min=1e-12)
    squared_mass = (both[:, 0].square() - both[:, 1:].square().sum(1)).clamp(min=0)
    return torch.log(torch.stack([opening, softer * opening, share, squared_mass], dim=1) + _FLOOR)


PAIR_FEATURES: dict[PairFeatures, tuple[Callable[[Tensor, Tensor], Tensor], int]] = {
    "spherical": (spherical, 4),
}
"""Each set's function and its number of features."""
