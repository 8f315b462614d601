"""Time the training of the paper's 20 transformers on one GPU, beside weaver-core.

weaver-core trains one member after another in bfloat16, on padded batches that are on the GPU
already, compiled or not. Our time includes sending the events, and the weights both ways.
"""

import logging
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from transformer import PAPER_PASSES, build_peer, events, peer_batches, spec_of

from rarefind.models.ensemble import member_jobs
from rarefind.models.specs import Job, Training, TransformerSizes
from rarefind.models.steps import State, first_weights, fit_shards, network_outputs, summed_losses

MEMBERS, BATCH = 20, 512
SHARDS, SHARD_EVENTS = 16, 32_768
"""About what one task gets at the paper's size."""


def first_state(job: Job, members: int) -> State:
    """Return the members' starting weights."""
    sample, jobs = events(BATCH, 0), member_jobs("part", job, members)
    return State(tuple(first_weights(each, sample) for each in jobs.values()))


def check_against_cpu(job: Job) -> None:
    """Raise unless a stack on the job's device learns and scores as single networks on the CPU."""
    spec = spec_of(job.spec.sizes.model_copy(update={"dropout": 0}))  # The CPU draws other masks.
    job = replace(job, spec=spec, training=Training(batch_size=128, learning_rate=1e-4))
    on_cpu, start, shard = replace(job, device="cpu"), first_state(job, 3), events(BATCH, 1)
    stacked, losses = fit_shards(job, start, [shard], 0, 1)
    validation = summed_losses(job, stacked.weights, [shard])
    for member, weights in enumerate(stacked.weights):
        alone, [loss] = fit_shards(on_cpu, State((start.weights[member],)), [shard], 0, 1)
        [expected] = summed_losses(on_cpu, alone.weights, [shard])
        np.testing.assert_allclose(
            [losses[member], validation[member]], [loss, expected], rtol=0.01
        )
        logits = network_outputs(spec, weights, shard, job.device)
        np.testing.assert_allclose(logits, network_outputs(spec, weights, shard, "cpu"), atol=1e-3)
        assert abs(logits - network_outputs(spec, alone.weights[0], shard, "cpu")).mean() < 0.05


def seconds(call: Callable[[], object]) -> float:
    """Return the wall time of a second call. The call must wait for its result."""
    call()
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def own_rate(job: Job) -> float:
    """Return members times events a second."""
    shards = [events(SHARD_EVENTS, seed) for seed in range(SHARDS)]
    call = partial(fit_shards, job, first_state(job, MEMBERS), shards, 0, SHARDS)
    return MEMBERS * SHARDS * SHARD_EVENTS / seconds(call)


def peer_rate(job: Job, *, compiled: bool) -> float:
    """Return events a second for one member, without the time to compile."""
    peer = build_peer(job.spec.sizes, for_compiling=compiled).to(job.device).train()
    optimiser = torch.optim.AdamW(peer.parameters(), fused=True)
    network = torch.compile(peer, dynamic=True) if compiled else peer
    batches = [
        [each.to(job.device) for each in (*inputs, target)]
        for inputs, target in peer_batches(events(2 * SHARD_EVENTS, 0), BATCH)
    ]

    def epoch() -> float:
        for *inputs, target in batches:
            optimiser.zero_grad()
            with torch.autocast(job.device, torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(network(*inputs), target)
            loss.backward()
            optimiser.step()
        return loss.item()

    return len(batches) * BATCH / seconds(epoch)


def compare(job: Job) -> None:
    """Print the rates, and the time of the paper's whole training."""
    check_against_cpu(job)
    own, plain = own_rate(job), peer_rate(job, compiled=False)
    print(f"The paper's training takes {PAPER_PASSES / own / 3600:.1f} hours without validation.")
    compiled = peer_rate(job, compiled=True)
    print(
        f"{MEMBERS} members: {own:,.0f} passes/s, weaver-core {plain:,.0f}, "
        f"compiled {compiled:,.0f}: {own / max(plain, compiled):.2f}x"
    )


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("The ensemble's benchmark is skipped: PyTorch finds no GPU.")
        sys.exit()
    logging.getLogger("weaver").setLevel(logging.WARNING)
    print(torch.cuda.get_device_name())
    compare(Job(spec_of(TransformerSizes()), Training(batch_size=BATCH), device="cuda"))
