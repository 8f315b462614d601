"""A mass regressor that has the symmetries of a decay to one or two taus built in.

It sees only quantities that do not change under rotations about the beam, reflections, and a common
scale of all momenta, sums over the order of the taus, and multiplies by the scale at the end. So it
cannot learn where the training masses lie, and holds at masses that it has not seen.
"""

import torch
from torch import Tensor, nn

from .base import Network
from .examples import Examples
from .perceptron import perceptron
from .scaling import FeatureScaling
from .specs import QUANTILES, ModelSpec

_PER_TAU = 4
_INVARIANTS = {1: 6, 2: 15}
_TINY = 1e-6


class SymmetricRegressor(Network):
    """Gives the :data:`.QUANTILES` of the mass from each tau's (E, px, py, pz) and MET's (x, y)."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        invariants = _INVARIANTS[len(spec.features) // _PER_TAU]
        self.scaling = FeatureScaling(invariants)
        self.each_order = perceptron((invariants, *spec.hidden), nn.SiLU)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(spec.hidden[-1], len(QUANTILES)))

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:  # noqa: ARG002
        """Scale the invariants."""
        self.scaling.fit(_invariants(torch.tensor(sample.features))[0].flatten(0, 1))

    def forward(self, features: Tensor) -> Tensor:
        """Return the masses at the three quantiles, which cannot cross."""
        invariants, scale = _invariants(features)
        below, median, above = self.head(self.each_order(self.scaling(invariants)).mean(1)).T
        gaps = nn.functional.softplus(torch.stack([below, above]) - 2)
        return scale * torch.stack([median - gaps[0], median, median + gaps[1]], dim=1).exp()

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the pinball loss in the logarithm of the mass, which is least at the quantiles."""
        miss = torch.log(target[:, None] / outputs)
        return (miss * (outputs.new_tensor(QUANTILES) - (miss < 0).float())).sum(1)


def _invariants(features: Tensor) -> tuple[Tensor, Tensor]:
    """Return the invariants with each tau first in turn, and the summed pT of taus and MET."""
    taus = torch.stack(torch.split(features[:, :-2], _PER_TAU, dim=1), dim=1)
    transverse, met = taus[..., 1:3], features[:, None, -2:]
    pt = transverse.norm(dim=-1)
    scale = pt.sum(1, keepdim=True) + met.norm(dim=-1)
    axis, met = transverse / pt[..., None], met / scale[..., None]
    share, eta = pt / scale, torch.asinh(taus[..., 3] / pt)
    along, across = (met * axis).sum(-1), _cross(axis, met)
    own = [share.log(), eta.abs(), along, across.abs(), along + share, along - share]
    if taus.shape[1] == 1:
        return torch.stack(own, dim=-1), scale

    other_axis, other_share, other_eta = axis.flip(1), share.flip(1), eta.flip(1)
    cosine, sine = (axis * other_axis).sum(-1), _cross(axis, other_axis)
    visible = 2 * share * other_share * (torch.cosh(eta - other_eta) - cosine)
    # The neutrino's pT over the tau's, if both neutrinos follow their taus.
    collinear = -across.flip(1) * sine / (share * (sine.square() + _TINY))
    pair = [
        *(other_share.log(), other_eta.abs(), (eta - other_eta).abs(), (eta + other_eta).abs()),
        *(1 + cosine, sine.abs(), (visible.clamp(min=0) + _TINY).log()),
        *(collinear, collinear.flip(1)),
    ]
    return torch.stack([*own, *pair], dim=-1), scale


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
