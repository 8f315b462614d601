"""The Particle Transformer's blocks (Qu, Li and Qian, arXiv:2202.03772), on packed particles.

The real particles of all examples lie end to end, so that the dense layers do no work on padding.
A normalisation that feeds a dense layer has no scale and shift, which that layer would absorb.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, pad

from .dropout import Dropout
from .specs import TransformerSizes

BLOCKED = -1e9
"""An attention logit of weight zero. It is finite, so that a row of padding gives no NaN."""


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


class Packing:
    """Moves values between a row for each example and a row for each real particle."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask
        self._slots = mask.flatten().nonzero()[:, 0]

    def pack(self, padded: Tensor) -> Tensor:
        """Return ``[particles, width]`` of ``[examples, length, width]``."""
        return padded.flatten(0, 1).index_select(0, self._slots)

    def unpack(self, packed: Tensor) -> Tensor:
        """Return ``[examples, length, width]``, padded with zeros."""
        padded = packed.new_zeros(self.mask.numel(), packed.shape[1])
        return padded.index_put_((self._slots,), packed).view(*self.mask.shape, packed.shape[1])


class _Block(nn.Module):
    """What follows the attention in both kinds of block."""

    def __init__(self, sizes: TransformerSizes, dropout: nn.Module) -> None:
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
        """Return the packed particles. ``bias`` is ``[examples * heads, length, length]``."""
        padded = packing.unpack(self.query_key_value(self.norm(particles)))
        by_head = torch.unflatten(padded, 2, (3, self.heads, self.head_width))
        query, key, value = by_head.permute(2, 0, 3, 1, 4).flatten(1, 2)
        # The bias is symmetric, so the keys can go first: a short last axis slows the softmax.
        logits = torch.baddbmm(bias, key, query.mT, alpha=self.head_width**-0.5)
        attended = torch.bmm(self.dropout(logits.softmax(1)).mT, value)
        joined = torch.unflatten(attended, 0, (-1, self.heads)).transpose(1, 2).flatten(2)
        return self.update(particles, packing.pack(joined))


class ClassBlock(_Block):
    """Lets each example's class token attend to itself and to the particles, without dropout."""

    def __init__(self, sizes: TransformerSizes) -> None:
        super().__init__(sizes, nn.Identity())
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
