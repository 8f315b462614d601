"""Builds the network of a spec."""

import safetensors.torch
import torch
from torch import nn

from .base import Network
from .errors import TrainingError
from .examples import Examples
from .regressors import AdversarialRegressor, DenseRegressor
from .specs import ModelSpec
from .symmetric import SymmetricRegressor
from .tabular import DenseNetwork, UsersNetwork
from .taggers import build_tagger
from .transformer import ParticleTransformer, TransformerRegressor


def build(spec: ModelSpec) -> Network:
    """Return the network of a spec, with arbitrary weights."""
    match spec.task, spec.kind:
        case "binary", "dnn" | "cnn" | "combined":
            return build_tagger(spec)
        case "binary" | "classes" | "value", "transformer":
            return TransformerRegressor(spec) if spec.regresses else ParticleTransformer(spec)
        case "mass", "dnn":
            return DenseRegressor(spec)
        case "mass", "adversarial":
            return AdversarialRegressor(spec)
        case "mass", "symmetric":
            return SymmetricRegressor(spec)
        case "binary" | "value", "dense" | "module":
            return DenseNetwork(spec) if spec.kind == "dense" else UsersNetwork(spec)
    raise TrainingError(f"There is no {spec.kind!r} network for the task {spec.task!r}.")


def restore(spec: ModelSpec, weights: bytes) -> Network:
    """Return the network that has these weights, on the CPU."""
    network = build(spec)
    try:
        network.load_state_dict(safetensors.torch.load(weights))
    except (safetensors.SafetensorError, RuntimeError):
        raise TrainingError(f"The {spec.kind} model's weights are damaged. Train again.") from None
    return network


def initialise(network: Network, sample: Examples, seed: int) -> None:
    """Draw Glorot weights and fit the scaling, without touching the global generator."""
    generator = torch.Generator().manual_seed(seed)
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv2d):
            nn.init.xavier_uniform_(module.weight, generator=generator)
            if module.bias is not None:
                nn.init.zeros_(module.bias)
    network.prepare(sample, generator)
