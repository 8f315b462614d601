"""Where the real particles of a batch and their pairs lie, and the attention among them."""

import torch
from torch import Tensor

from .dropout import Dropout

BLOCKED = -1e9
"""An attention logit of weight zero. It is finite, so that a row of padding gives no NaN."""


class Packing:
    """Moves values between a row for each example and a row for each real particle.

    The indices are found where the mask is, so a mask on the host spares a GPU any waiting.
    """

    def __init__(self, mask: Tensor, device: torch.device) -> None:
        length = mask.shape[1]
        example, one, other = (mask[:, :, None] & mask[:, None, :]).tril().nonzero().unbind(1)
        slots = torch.stack([one, other]) + example * length
        pairs = (mask.flatten().cumsum(0) - 1)[slots]
        found = (
            mask,
            mask.flatten().nonzero()[:, 0],
            pairs,
            slots * length + torch.stack([other, one]),
        )
        self.mask, self._slots, self._pairs, self._cells = (
            each.to(device, non_blocking=True) for each in found
        )

    def pack(self, padded: Tensor) -> Tensor:
        """Return ``[particles, width]`` of ``[examples, length, width]``."""
        return padded.flatten(0, 1).index_select(0, self._slots)

    def unpack(self, packed: Tensor) -> Tensor:
        """Return ``[examples, length, width]``, padded with zeros."""
        padded = packed.new_zeros(self.mask.numel(), packed.shape[1])
        return padded.index_put_((self._slots,), packed).view(*self.mask.shape, packed.shape[1])

    def pairs(self, packed: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows of both particles of each pair: (0, 0), (1, 0), (1, 1), (2, 0), ..."""
        return packed.index_select(0, self._pairs[0]), packed.index_select(0, self._pairs[1])

    def bias(self, embedded: Tensor) -> Tensor:
        """Return ``[pairs, heads]`` in the form that :meth:`attend` takes."""
        (examples, length), heads = self.mask.shape, embedded.shape[1]
        bias = embedded.new_full((examples * length * length, heads), BLOCKED)
        bias.index_put_((self._cells[0],), embedded).index_put_((self._cells[1],), embedded)
        return bias.view(examples, length, length, heads).permute(0, 3, 1, 2).contiguous()

    def attend(self, projected: Tensor, bias: Tensor, dropout: Dropout) -> Tensor:
        """Return what each particle gathers, given its query, key and value side by side."""
        heads = bias.shape[1]
        by_head = torch.unflatten(self.unpack(projected), 2, (3, heads, -1))
        query, key, value = by_head.permute(2, 0, 3, 1, 4).flatten(1, 2)
        logits = torch.baddbmm(bias.flatten(0, 1), query, key.mT, alpha=query.shape[2] ** -0.5)
        attended = torch.bmm(dropout(logits.softmax(2)), value)
        return self.pack(torch.unflatten(attended, 0, (-1, heads)).transpose(1, 2).flatten(2))
