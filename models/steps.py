"""A worker's share of training and scoring networks. Weights come and go as safetensors bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from .base import split
from .devices import resolve_device, trains_in_bfloat16
from .examples import Examples, Inputs, Vector
from .networks import build, initialise, restore
from .optimiser import AdamW
from .resident import Resident
from .specs import Device, Job, ModelSpec
from .stack import Stack


@dataclass(frozen=True)
class State:
    """The weights of each network that takes part in a training, and the optimiser's moments."""

    weights: tuple[bytes, ...]
    moments: bytes = b""


def first_weights(job: Job, sample: Examples) -> bytes:
    """Return seeded weights, with the input scaling fitted to the sample."""
    resolve_device("cpu", job.training.threads)
    network = build(job.spec)
    initialise(network, sample, job.seed)
    return safetensors.torch.save(network.state_dict())


def fit_shards(
    job: Job, state: State, shards: Sequence[Examples], first_visit: int, visits: int
) -> tuple[State, Vector]:
    """Return the state and each member's summed loss, after some of all ``visits`` to shards."""
    fitting = _Fitting(job, state, visits)
    losses = [fitting.visit(shard, visit) for visit, shard in enumerate(shards, first_visit)]
    total = torch.stack(losses).cpu().double().sum(0).numpy()
    return State(fitting.stack.weights(), fitting.optimiser.moments()), total


@torch.inference_mode()
def summed_losses(job: Job, weights: Sequence[bytes], shards: Sequence[Examples]) -> Vector:
    """Return each member's weighted loss."""
    device = resolve_device(job.device, job.training.threads)
    stack, total = Stack(job.spec, weights, device), np.zeros(len(weights))
    stack.network.eval()
    for shard in filter(len, shards):
        losses = _Losses(stack, shard)
        pieces = stack.network.pieces(losses.data, np.arange(len(shard)))
        total += torch.stack([losses(rows) for rows in pieces]).sum(0).cpu().numpy()
    return total


@torch.inference_mode()
def network_outputs(spec: ModelSpec, weights: bytes, inputs: Inputs, device: Device) -> Vector:
    """Return a network's outputs for each example."""
    data = Resident(inputs, resolve_device(device))
    network = Stack(spec, [weights], data.device).network.eval()
    pieces = network.pieces(data, np.arange(len(inputs)))
    outputs = torch.cat([network.outputs(data, rows) for rows in pieces]).cpu().numpy()
    return outputs[np.argsort(np.concatenate(pieces))]


def network_function(spec: ModelSpec, weights: bytes) -> Callable[[Inputs], Vector]:
    """Return a network as a function on the CPU, in double precision unless it is a user's."""
    precision = torch.float32 if spec.kind == "module" else torch.float64
    network = restore(spec, weights).to(precision).eval()

    def forward(inputs: Inputs, rows: Vector) -> Tensor:
        arrays = network.arguments(inputs, rows).items()
        tensors = {
            name: torch.tensor(array, dtype=torch.bool if array.dtype == bool else precision)
            for name, array in arrays
        }
        outputs: Tensor = network(**tensors)
        return outputs

    @torch.inference_mode()
    def all_outputs(inputs: Inputs) -> Vector:
        pieces = network.pieces(Resident(inputs, resolve_device("cpu")), np.arange(len(inputs)))
        outputs = torch.cat([forward(inputs, rows) for rows in pieces]).numpy()
        return outputs[np.argsort(np.concatenate(pieces))]

    return all_outputs


class _Losses:
    """Gives each member's weighted loss on some rows of a shard."""

    def __init__(self, stack: Stack, shard: Examples, *, bfloat16: bool = False) -> None:
        self._stack, self._bfloat16, self.data = stack, bfloat16, Resident(shard, stack.device)
        self._labels = self.data.upload(np.column_stack([shard.target, shard.training_weight]))

    def __call__(self, rows: Vector, augment: np.random.Generator | None = None) -> Tensor:
        network = self._stack.network
        target, weight = self.data.take(self._labels, rows).unbind(1)
        losses = self._stack.each(
            lambda: network.loss(network.outputs(self.data, rows, augment), target),
            bfloat16=self._bfloat16,
        )
        return (losses * weight).sum(1)


class _Fitting:
    """The training loop's inner part. The job's seed decides the batches and the dropout."""

    def __init__(self, job: Job, state: State, visits: int) -> None:
        self._job, self._visits = job, visits
        device = resolve_device(job.device, job.training.threads)
        self.stack = Stack(job.spec, state.weights, device)
        parameters = [free for free in self.stack.parameters.values() if free.requires_grad]
        self.optimiser = AdamW(parameters, state.moments, job.training.weight_decay)
        self._bfloat16 = trains_in_bfloat16(job.spec, device)

    def visit(self, shard: Examples, visit: int) -> Tensor:
        """Take a step for each batch of the shard, and return each member's summed loss."""
        network, training = self.stack.network, self._job.training
        rng = np.random.default_rng([self._job.seed, visit])
        network.reseed(rng)
        losses = _Losses(self.stack, shard, bfloat16=self._bfloat16)
        batches = split(rng.permutation(len(shard)), training.batch_size) if len(shard) else []
        total = torch.zeros(network.members, device=self.stack.device)
        for step, batch in enumerate(batches):
            share = torch.full_like(total, 1 / len(batch))
            for rows in network.pieces(losses.data, batch):  # Their gradients add up.
                loss = losses(rows, rng if training.augments else None)
                torch.autograd.backward(loss, share)
                total += loss.detach()
            self.optimiser.step(training.rate((visit + (step + 0.5) / len(batches)) / self._visits))
        return total
