"""The DNN, the CNN and the combined network of the W -> Ds gamma paper's Table 2."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from .examples import Inputs, Vector
from .scaling import FeatureScaling, ImageScaling
from .specs import ModelSpec

_LAST_FILTERS = 8


class Tagger(nn.Module):
    """Joins the outputs of a branch for each input into one logit."""

    def __init__(self, spec: ModelSpec, branches: dict[str, nn.Module], head: nn.Module) -> None:
        super().__init__()
        self.spec = spec
        self.branches = nn.ModuleDict(branches)
        self.head = head

    def forward(self, **inputs: Tensor) -> Tensor:
        """Return the logits of raw ``features``, ``images`` or both."""
        joined = torch.cat([branch(inputs[name]) for name, branch in self.branches.items()], dim=1)
        logits: Tensor = self.head(joined).squeeze(1)
        return logits

    def logits(self, inputs: Inputs, rows: Vector, mirrored: tuple[int, ...] = ()) -> Tensor:
        """Return the logits of some rows of a shard, with the images mirrored along these axes."""
        batch = {}
        if "features" in self.branches:
            batch["features"] = inputs.features[rows]
        if "images" in self.branches:
            batch["images"] = np.flip(inputs.images(rows, self.spec.image_shape), mirrored).copy()
        device = next(self.parameters()).device
        return self.forward(**{name: torch.from_numpy(batch[name]).to(device) for name in batch})


def build(spec: ModelSpec) -> Tagger:
    """Return the network of a spec, with arbitrary weights."""
    rows, columns, channels = spec.image_shape
    maps = _LAST_FILTERS * (rows // 2) * (columns // 2)
    features = len(spec.features)
    match spec.kind:
        case "dnn":
            return Tagger(spec, {"features": _dense(features, 35, 20, 12)}, nn.Linear(12, 1))
        case "cnn":
            return Tagger(spec, {"images": _convolutions(channels)}, _relu_head(maps, 10))
        case "combined":
            branches = {"features": _dense(features, 33, 20, 14), "images": _convolutions(channels)}
            return Tagger(spec, branches, _relu_head(14 + maps, 8))
    raise ValueError(f"{spec.kind!r} is not a network.")


def initialise(network: Tagger, sample: Inputs, seed: int) -> None:
    """Draw Glorot weights and fit the input scaling, without touching the global generator."""
    generator = torch.Generator().manual_seed(seed)
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv2d) and module.bias is not None:
            nn.init.xavier_uniform_(module.weight, generator=generator)
            nn.init.zeros_(module.bias)
        elif isinstance(module, FeatureScaling):
            module.fit(torch.from_numpy(sample.features))


def _dense(*widths: int) -> nn.Module:
    layers = [each for sizes in pairwise(widths) for each in (nn.Linear(*sizes), nn.Tanh())]
    return nn.Sequential(FeatureScaling(widths[0]), *layers)


def _convolutions(channels: int) -> nn.Module:
    return nn.Sequential(
        ImageScaling(),
        nn.Conv2d(channels, 30, 3, padding=1),
        nn.MaxPool2d(2),  # tanh is monotonic, so pooling first gives the same for less work.
        nn.Tanh(),
        nn.Conv2d(30, 8, 3, padding=1),
        nn.Tanh(),
        nn.Conv2d(8, _LAST_FILTERS, 5, padding=2),
        nn.Tanh(),
        nn.Flatten(),
    )


def _relu_head(inputs: int, hidden: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, 1))
