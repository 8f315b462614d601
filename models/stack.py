"""Networks of one spec that take each batch together, with their weights stacked.

One network is too small to fill a GPU: the host spends longer on starting each operation than the
GPU on doing it. In a stack each operation serves all members. A stack of one is the plain network.
"""

from collections.abc import Callable, Sequence

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from .base import Network
from .networks import restore
from .specs import ModelSpec


class _Calling(nn.Module):
    """Lets ``functional_call`` reach any method of a network."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, compute: Callable[[], Tensor]) -> Tensor:
        return compute()


class Stack:
    """The members' ``parameters``, and a ``network`` that holds the scalings which they share."""

    def __init__(self, spec: ModelSpec, weights: Sequence[bytes], device: torch.device) -> None:
        self.network, self.device = restore(spec, weights[0]).to(device), device
        self.network.members = len(weights)
        self.parameters: dict[str, Tensor] = dict(self.network.named_parameters())
        if len(weights) > 1:
            members = [safetensors.torch.load(each) for each in weights]
            for name in self.parameters:
                stacked = torch.stack([each[name] for each in members])
                self.parameters[name] = stacked.to(device).requires_grad_()

    def each(self, compute: Callable[[], Tensor], *, bfloat16: bool = False) -> Tensor:
        """Return by member what ``compute`` gives when the network has that member's weights."""
        if bfloat16:
            with torch.autocast(self.device.type, torch.bfloat16):
                return self._each(compute, torch.bfloat16)
        return self._each(compute, torch.float32)

    def _each(self, compute: Callable[[], Tensor], products: torch.dtype) -> Tensor:
        if self.network.members == 1:
            return compute()[None]
        # vmap adds a bias apart from the product, where autocast would leave it in 32 bits.
        named = {
            f"network.{name}": each.to(products) if name.endswith(".bias") else each
            for name, each in self.parameters.items()
        }
        calling = _Calling(self.network)
        stacked: Tensor = vmap(lambda own: functional_call(calling, own, (compute,)))(named)
        return stacked

    def weights(self) -> tuple[bytes, ...]:
        """Return each member's weights."""
        shared = {name: each.cpu() for name, each in self.network.state_dict().items()}
        stacked = {
            name: each.detach().cpu().view(self.network.members, *shared[name].shape)
            for name, each in self.parameters.items()
        }
        return tuple(
            safetensors.torch.save(shared | {name: each[member] for name, each in stacked.items()})
            for member in range(self.network.members)
        )
