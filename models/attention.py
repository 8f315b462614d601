"""The Particle Transformer's blocks (Qu, Li and Qian, arXiv:2202.03772), on packed particles.

The real particles of all examples lie end to end, so that the dense layers do no work on padding.
A normalisation that feeds a dense layer has no scale and shift, which that layer would absorb.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, pad

from .dropout import Dropout
from .packing import BLOCKED, Packing
from .specs import TransformerSizes


class Normalising(nn.Module):
    """Gives each row a mean of 0 and a variance of 1."""

    scale: Tensor
    shift: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        # PyTorch's CPU kernel takes half the time with these than without.
        self.register_buffer("scale", torch.ones(width), persistent=False)
        self.register_buffer("shift", torch.zeros(width), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        """Return the normalised rows."""
        return layer_norm(values, self.scale.shape, self.scale, self.shift)


class _Block(nn.Module):
    """What follows the attention in both kinds of block."""

    def __init__(self, sizes: TransformerSizes, dropout: Dropout) -> None:
        super().__init__()
        width = sizes.width
        self.heads, self.head_width = sizes.heads, width // sizes.heads
        self.dropout = dropout
        self.norm, self.hidden_norm = Normalising(width), Normalising(sizes.expansion * width)
        self.mix = nn.Linear(width, width)
        self.mixed_norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, sizes.expansion * width)
        self.narrow = nn.Linear(sizes.expansion * width, width)
        self.residual_scale = nn.Parameter(torch.ones(width))

    def update(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + self.dropout(self.mixed_norm(self.mix(attended)))
        hidden = self.hidden_norm(self.dropout(gelu(self.widen(self.norm(tokens)))))
        return torch.addcmul(self.dropout(self.narrow(hidden)), tokens, self.residual_scale)


class ParticleBlock(_Block):
    """Lets each particle attend to those of its example, with a bias for each pair."""

    def __init__(self, sizes: TransformerSizes, dropout: Dropout) -> None:
        super().__init__(sizes, dropout)
        self.query_key_value = nn.Linear(sizes.width, 3 * sizes.width)

    def forward(self, particles: Tensor, packing: Packing, bias: Tensor) -> Tensor:
        """Return the packed particles."""
        projected = self.query_key_value(self.norm(particles))
        return self.update(particles, packing.attend(projected, bias, self.dropout))


class ClassBlock(_Block):
    """Lets each example's class token attend to itself and to the particles, without dropout."""

    def __init__(self, sizes: TransformerSizes) -> None:
        super().__init__(sizes, Dropout(0))
        self.query = nn.Linear(sizes.width, sizes.width)
        self.key = nn.Linear(sizes.width, sizes.width, bias=False)
        self.value = nn.Linear(sizes.width, sizes.width)

    def forward(self, token: Tensor, particles: Tensor, mask: Tensor) -> Tensor:
        """Return the tokens. The ``particles`` are normalised and padded.

        With one query an example, no particle needs a key or a value: the keys' matrix is applied
        to the query, and the values' to the weighted mean of the particles. The keys have no bias,
        which would shift all logits alike.
        """
        keys, values = (
            each.weight.view(self.heads, self.head_width, -1) for each in (self.key, self.value)
        )
        seen = torch.cat([self.norm(token)[:, None], particles], dim=1)
        query = self.query(token).view(-1, self.heads, self.head_width) * self.head_width**-0.5
        probe = torch.einsum("bhd,hdw->bhw", query, keys)
        bias = pad(torch.where(mask, 0.0, BLOCKED), (1, 0)).to(token.dtype)[:, None]
        mean = torch.bmm(torch.baddbmm(bias, probe, seen.mT).softmax(2), seen)
        attended = torch.einsum("bhw,hdw->bhd", mean, values)
        return self.update(token, attended.flatten(1) + self.value.bias)
