"""The DNN, the CNN and the combined network of the W -> Ds gamma paper's Table 2."""

import numpy as np
import torch
from torch import Tensor, nn

from .base import Classifier
from .examples import Examples, Inputs, Vector
from .images import Convolutions, Deposits
from .perceptron import dense_layers, perceptron
from .resident import Resident
from .scaling import FeatureScaling
from .specs import TAGGER_LAYERS, ModelSpec

_ACTIVATIONS: dict[str, type[nn.Module]] = {"tanh": nn.Tanh, "relu": nn.ReLU}


class Tagger(Classifier):
    """Joins the outputs of a branch for each input into one logit."""

    def __init__(self, spec: ModelSpec, branches: dict[str, nn.Module], head: nn.Module) -> None:
        super().__init__(spec)
        self.branches = nn.ModuleDict(branches)
        self.head = head
        if "images" in branches:
            self.cpu_rows = 256  # More feature maps fall out of the CPU's cache.

    def forward(self, **inputs: Tensor) -> Tensor:
        """Return the logits of raw ``features``, ``images`` or both."""
        return self._logits([branch(inputs[name]) for name, branch in self.branches.items()])

    def outputs(
        self, data: Resident, rows: Vector, augment: np.random.Generator | None = None
    ) -> Tensor:
        """Return the logits for some rows of a shard; augmenting mirrors the images at random."""
        parts = []
        for branch in self.branches.values():
            if not isinstance(branch, Convolutions):
                parts.append(branch(data.take(data.features, rows)))
                continue
            deposits = Deposits.of(data.inputs, rows, self.spec.image_shape)
            deposits = deposits.mirrored(augment) if augment else deposits
            sparse = self.runs_alone_on_cpu(data)
            parts.append(
                branch.sparse(deposits) if sparse else branch(data.upload(deposits.dense()))
            )
        return self._logits(parts)

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:  # noqa: ARG002
        """Scale the features."""
        for module in self.modules():
            if isinstance(module, FeatureScaling):
                module.fit(torch.tensor(sample.features))

    def arguments(self, inputs: Inputs, rows: Vector) -> dict[str, Vector]:
        """Return the inputs of each branch."""
        arguments = super().arguments(inputs, rows) if "features" in self.branches else {}
        if "images" in self.branches:
            arguments["images"] = Deposits.of(inputs, rows, self.spec.image_shape).dense()
        return arguments

    def _logits(self, parts: list[Tensor]) -> Tensor:
        logits: Tensor = self.head(torch.cat(parts, dim=1) if len(parts) > 1 else parts[0])
        return logits.squeeze(1)


def build_tagger(spec: ModelSpec) -> Tagger:
    """Return the network of a spec, with arbitrary weights."""
    rows, columns, _ = spec.image_shape
    maps = spec.filters[-1] * (rows // 2) * (columns // 2)
    widths = spec.hidden or TAGGER_LAYERS.get(spec.kind, ())
    match spec.kind:
        case "dnn":
            return Tagger(spec, {"features": _dense(spec, widths)}, nn.Linear(widths[-1], 1))
        case "cnn":
            return Tagger(spec, {"images": _convolutions(spec)}, perceptron((maps, 10, 1), nn.ReLU))
        case "combined":
            branches = {"features": _dense(spec, widths), "images": _convolutions(spec)}
            return Tagger(spec, branches, perceptron((widths[-1] + maps, 8, 1), nn.ReLU))
    raise ValueError(f"{spec.kind!r} is not a tagger.")


def _dense(spec: ModelSpec, widths: tuple[int, ...]) -> nn.Module:
    features = len(spec.features)
    layers = dense_layers((features, *widths), _ACTIVATIONS[spec.activation])
    return nn.Sequential(FeatureScaling(features), *layers)


def _convolutions(spec: ModelSpec) -> nn.Module:
    return Convolutions(spec.image_shape[-1], spec.filters, _ACTIVATIONS[spec.activation])
