"""A worker's share of training and scoring a network. Weights come and go as safetensors bytes."""

import math
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch

from .base import Network, split
from .dropout import Dropout
from .errors import TrainingError
from .examples import Examples, Inputs, Vector
from .networks import build, initialise
from .specs import Device, Job, ModelSpec

_WARM_UP = 0.05


@dataclass(frozen=True)
class State:
    """A network's weights and its optimiser's moments."""

    weights: bytes
    moments: bytes = safetensors.torch.save({})


def resolve_device(device: Device) -> torch.device:
    """Return the device to use on this machine."""
    if device == "cuda" and not torch.cuda.is_available():
        raise TrainingError("The device is 'cuda', but PyTorch finds no GPU. Use --device cpu.")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def first_state(job: Job, sample: Examples) -> State:
    """Return seeded weights, with the input scaling fitted to the sample."""
    torch.set_num_threads(job.training.threads)
    network = build(job.spec)
    initialise(network, sample, job.seed)
    return State(_weights(network))


def fit_shard(
    job: Job, state: State, shard: Examples, visit: int, visits: int
) -> tuple[State, float]:
    """Return the state and the summed loss after the ``visit``-th of all passes over a shard."""
    network = restore(job.spec, state.weights, job.device, job.training.threads)
    optimiser = _optimiser(network, state.moments, job.training.weight_decay)
    device = network.device
    target = torch.tensor(shard.target, dtype=torch.float32, device=device)
    weight = torch.tensor(shard.training_weight, device=device)
    rng = np.random.default_rng([job.seed, visit])
    for module in network.modules():
        if isinstance(module, Dropout):
            module.reseed(rng)
    batches = split(rng.permutation(len(shard)), job.training.batch_size)
    total = torch.zeros((), device=device)
    for step, batch in enumerate(batches):
        done = (visit + (step + 0.5) / len(batches)) / visits
        optimiser.param_groups[0]["lr"] = job.training.learning_rate * _schedule(done)
        optimiser.zero_grad()
        for rows in network.pieces(shard, batch):  # Their gradients add up.
            outputs = network.outputs(shard, rows, rng if job.training.augments else None)
            loss = network.loss(outputs, target[rows]) @ weight[rows]
            torch.autograd.backward(loss / len(batch))
            total += loss.detach()
        optimiser.step()
    return State(_weights(network), _moments(optimiser)), float(total)


def network_outputs(spec: ModelSpec, weights: bytes, inputs: Inputs, device: Device) -> Vector:
    """Return a network's outputs for each example."""
    return _evaluate(restore(spec, weights, device, 1), inputs).cpu().numpy()


def summed_loss(job: Job, weights: bytes, shard: Examples) -> float:
    """Return the weighted loss of a shard."""
    network = restore(job.spec, weights, job.device, job.training.threads)
    outputs = _evaluate(network, shard)
    target, weight = (outputs.new_tensor(each) for each in (shard.target, shard.training_weight))
    with torch.inference_mode():
        return float(network.loss(outputs, target) @ weight)


@torch.inference_mode()
def _evaluate(network: Network, inputs: Inputs) -> torch.Tensor:
    pieces = network.eval().pieces(inputs, np.arange(len(inputs)))
    outputs = torch.cat([network.outputs(inputs, rows) for rows in pieces])
    return outputs[np.argsort(np.concatenate(pieces))]


def _schedule(done: float) -> float:
    return min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)


def restore(spec: ModelSpec, weights: bytes, device: Device, threads: int) -> Network:
    """Return the network that has these weights."""
    # Sums depend on the number of threads, so it is a setting and not the executor's choice.
    torch.set_num_threads(threads)
    torch.backends.cudnn.deterministic = True
    network = build(spec)
    try:
        network.load_state_dict(safetensors.torch.load(weights))
    except (safetensors.SafetensorError, RuntimeError):
        raise TrainingError(f"The {spec.kind} model's weights are damaged. Train again.") from None
    return network.to(resolve_device(device))


def _weights(network: Network) -> bytes:
    return safetensors.torch.save({name: each.cpu() for name, each in network.state_dict().items()})


def _optimiser(network: Network, moments: bytes, decay: float) -> torch.optim.AdamW:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=decay, fused=True)
    stored = optimiser.state_dict()
    for key, tensor in safetensors.torch.load(moments).items():
        parameter, name = key.split("/")
        stored["state"].setdefault(int(parameter), {})[name] = tensor
    optimiser.load_state_dict(stored)
    return optimiser


def _moments(optimiser: torch.optim.AdamW) -> bytes:
    state = optimiser.state_dict()["state"]
    return safetensors.torch.save(
        {f"{index}/{name}": each.cpu() for index in state for name, each in state[index].items()}
    )
