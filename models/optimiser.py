"""AdamW, with moments that travel as bytes."""

from collections.abc import Sequence

import safetensors.torch
import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """Calls PyTorch's fused update. Its own class would cost each worker seconds of imports."""

    def __init__(self, parameters: Sequence[Tensor], moments: bytes, decay: float) -> None:
        self._parameters, self._decay = list(parameters), decay
        sizes, device = [each.numel() for each in parameters], parameters[0].device
        fresh = {"moments": torch.zeros(2, sum(sizes)), "steps": torch.zeros(len(sizes))}
        stored = safetensors.torch.load(moments) if moments else fresh
        self._state = {name: each.to(device) for name, each in stored.items()}
        self._steps = list(self._state["steps"])
        self._means, self._squares = (
            [part.view_as(each) for part, each in zip(row.split(sizes), parameters, strict=True)]
            for row in self._state["moments"]
        )

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move the parameters along their gradients, and clear those."""
        adamw(
            self._parameters,
            [
                torch.zeros_like(free) if free.grad is None else free.grad
                for free in self._parameters
            ],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        for each in self._parameters:
            each.grad = None

    def moments(self) -> bytes:
        """Return all that a later optimiser needs to go on."""
        return safetensors.torch.save({name: each.cpu() for name, each in self._state.items()})
