"""Attention on packed particles for the CPU: compiled loops over the real pairs alone.

PyTorch spends far longer on padding and arranging the many small matrices than on multiplying them.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .attention_kernels import add_gradients, fill_logits, gather_values
from .dropout import Dropout
from .examples import Vector
from .packing import Packing


class RaggedPacking(Packing):
    """Gives the attention of :class:`Packing`."""

    def bias(self, embedded: Tensor) -> Tensor:
        """Return the embedded pairs as they are."""
        return embedded

    def attend(self, projected: Tensor, bias: Tensor, dropout: Dropout) -> Tensor:
        """Return what each particle gathers from those of its example."""
        counts = self.mask.numpy().sum(1)
        kept = dropout.factors(int(counts @ counts) * bias.shape[1], bias)
        attended: Tensor = _Attention.apply(projected, bias, counts, kept.numpy())  # type: ignore[no-untyped-call]
        return attended


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, bias: Tensor, counts: Vector, kept: Vector) -> Tensor:
        heads, width = bias.shape[1], projected.shape[1] // 3
        common = _flat(projected), counts, (0,) * heads, (0,) * (width // heads)
        weights, attended = np.empty_like(kept), projected.new_zeros(len(projected), width)
        fill_logits(*common, _flat(bias), weights)
        torch.from_numpy(weights).exp_()  # numba would take one at a time.
        gather_values(*common, weights, kept, _flat(attended))
        ctx.arguments, ctx.shapes = (*common, weights, kept), (projected.shape, bias.shape)
        return attended

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        projected, bias = (gradients[0].new_zeros(shape) for shape in ctx.shapes)
        add_gradients(*ctx.arguments, *map(_flat, (gradients[0], projected, bias)))
        return projected, bias, None, None


def _flat(values: Tensor) -> Vector:
    return values.numpy(force=True).astype(np.float32, casting="no", copy=False).ravel()
