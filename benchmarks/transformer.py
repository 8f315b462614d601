"""Time the Particle Transformer beside weaver-core's of the same size, on one core.

weaver-core keeps its defaults (trimmed batches, pairs of real particles only) and gets its batches
padded beforehand. In training its trimming drops particles from the longest events; we drop none.
Our times include the padding, and reading and writing the weights.
"""

import logging
from functools import partial

import numpy as np
import torch
from timing import best_times
from weaver.nn.model.ParticleTransformer import ParticleTransformer

from rarefind.models.examples import Examples, Inputs
from rarefind.models.networks import restore
from rarefind.models.particles import Particles
from rarefind.models.specs import Job, ModelSpec, Training, TransformerSizes
from rarefind.models.steps import State, first_weights, fit_shards, network_outputs

FEATURES = 26
CLASSES = ("signal", "first", "second")
SCORING_BATCHES = (64, 256)
"""weaver-core scores at each of these batch sizes, and the fastest counts."""
SMALL = TransformerSizes(
    embedding=(64, 32),
    pair_embedding=(16, 16),
    heads=4,
    particle_blocks=2,
    class_blocks=1,
    expansion=2,
)
CASES = {
    "paper's transformer": (TransformerSizes(), 512, 2048),
    "small transformer": (SMALL, 256, 4096),
}
"""The sizes, the batch size and the events in a round."""
PAPER_PASSES = 2_600_000 * 50 * 20
"""Events, epochs and networks of the paper's training."""
ROUNDS = 6
"""The networks take turns, on new events in each round."""
BLOCK_NAMES = {
    "attn.out_proj": "mix",
    "post_attn_norm": "mixed_norm",
    "fc1": "widen",
    "fc2": "narrow",
}

Batch = tuple[list[torch.Tensor], torch.Tensor]


def events(count: int, seed: int) -> Examples:
    """Return events of 4 to 20 random pions, 9 on average."""
    rng = np.random.default_rng(seed)
    counts = np.minimum(4 + rng.negative_binomial(5, 0.5, count), 20)
    momentum = rng.normal(0, 0.3, (counts.sum(), 3))
    momenta = np.column_stack([np.sqrt(np.square(momentum).sum(1) + 0.14**2), momentum])
    particles = Particles.from_counts(counts, rng.normal(size=(counts.sum(), FEATURES)), momenta)
    return Inputs.of_particles(particles).labelled(rng.integers(0, 3, count), np.ones(count))


def spec_of(sizes: TransformerSizes) -> ModelSpec:
    """Return our network for those events."""
    return ModelSpec(
        kind="transformer", task="classes", classes=CLASSES, features=("x",) * FEATURES, sizes=sizes
    )


def build_peer(sizes: TransformerSizes, *, for_compiling: bool = False) -> torch.nn.Module:
    """Return weaver-core's network of these sizes, with four features for each pair."""
    rates = dict.fromkeys(("dropout", "attn_dropout", "activation_dropout"), sizes.dropout)
    return ParticleTransformer(
        FEATURES,
        len(CLASSES),
        pair_input_dim=4,
        embed_dims=sizes.embedding,
        pair_embed_dims=sizes.pair_embedding,
        num_heads=sizes.heads,
        num_layers=sizes.particle_blocks,
        num_cls_layers=sizes.class_blocks,
        block_params={"ffn_ratio": sizes.expansion, **rates},
        cls_block_params={"ffn_ratio": sizes.expansion},
        compile_model=for_compiling,
    )


def peer_batches(examples: Examples, size: int) -> list[Batch]:
    """Return batches with the channels first, (px, py, pz, E), and no needless padding."""
    batches = []
    for rows in np.arange(len(examples)).reshape(-1, size):
        padded = examples.require_particles().padded(rows)
        arrays = padded["features"], np.roll(padded["momenta"], -1, 2), padded["mask"][..., None]
        tensors = [torch.from_numpy(each).mT.contiguous() for each in arrays]
        batches.append((tensors, torch.from_numpy(examples.target[rows])))
    return batches


def train_peer(peer: torch.nn.Module, optimiser: torch.optim.AdamW, batches: list[Batch]) -> None:
    """Take a step for each batch."""
    peer.train()
    for inputs, target in batches:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(peer(*inputs), target).backward()
        optimiser.step()


@torch.inference_mode()
def peer_outputs(peer: torch.nn.Module, batches: list[Batch]) -> torch.Tensor:
    """Return the logits."""
    peer.eval()
    return torch.cat([peer(*inputs) for inputs, _ in batches])


@torch.no_grad()
def peer_with_weights(spec: ModelSpec, weights: bytes) -> torch.nn.Module:
    """Return a peer with our weights, scalings and pair features, for comparing the outputs."""
    own, peer = restore(spec, weights), build_peer(spec.sizes)
    peer.embed = torch.nn.Sequential(Swapped(), own.scaling, own.embedding)
    peer.pair_embed.embed = torch.nn.Sequential(
        Swapped(), own.pair_scaling, own.pair_embedding, Swapped()
    )
    peer.pair_embed.pairwise_lv_fts = partial(pairs_for_peer, own)
    peer.cls_token.copy_(own.class_token)
    peer.fc = own.head
    blocks = [*own.particle_blocks, *own.class_blocks], [*peer.blocks, *peer.cls_blocks]
    for ours, theirs in zip(*blocks, strict=True):
        layers = dict(ours.named_children())
        for name, own_name in BLOCK_NAMES.items():
            theirs.set_submodule(name, layers[own_name])
        theirs.w_resid.copy_(ours.residual_scale)
        projections = [
            layers[name] for name in layers if name.startswith(("query", "key", "value"))
        ]
        theirs.attn.in_proj.weight.copy_(torch.cat([each.weight for each in projections]))
        biases = [0 * each.weight[:, 0] if each.bias is None else each.bias for each in projections]
        theirs.attn.in_proj.bias.copy_(torch.cat(biases))
    return peer


class Swapped(torch.nn.Module):
    """Moves the channels between weaver-core's place and ours."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """Swap the last two axes."""
        return values.mT


def pairs_for_peer(own: torch.nn.Module, *momenta: torch.Tensor) -> torch.Tensor:
    """Return our pair features in weaver-core's layout."""
    first, second = (each.roll(1, 1).movedim(1, 3) for each in torch.broadcast_tensors(*momenta))
    features = own.pair_features(first.flatten(0, 2), second.flatten(0, 2))
    return features.view(first.shape).movedim(3, 1)


def check_outputs(job: Job, examples: Examples) -> None:
    """Raise unless both networks give the same logits with the same trained weights."""
    [weights] = fit_shards(job, State((first_weights(job, examples),)), [examples], 0, 1)[0].weights
    np.testing.assert_allclose(
        network_outputs(job.spec, weights, examples, "cpu"),
        peer_outputs(peer_with_weights(job.spec, weights), peer_batches(examples, 64)),
        atol=1e-4,
    )


def compare(name: str, sizes: TransformerSizes, batch_size: int, count: int) -> None:
    """Print the mean rates of training and of scoring, after a round to warm up.

    A least time would pick the round in which weaver-core happened to trim the most.
    """
    spec = spec_of(sizes)
    job = Job(spec, Training(batch_size=batch_size), device="cpu")
    check_outputs(job, events(512, 0))
    state, peer = State((first_weights(job, events(count, 0)),)), build_peer(sizes)
    optimiser = torch.optim.AdamW(peer.parameters(), fused=True)
    times = []
    for seed in range(1 + ROUNDS):
        shard = events(count, seed)
        calls = (
            partial(fit_shards, job, state, [shard], seed, 1 + ROUNDS),
            partial(network_outputs, spec, state.weights[0], shard, "cpu"),
            *(partial(peer_outputs, peer, peer_batches(shard, size)) for size in SCORING_BATCHES),
            partial(train_peer, peer, optimiser, peer_batches(shard, batch_size)),
        )
        times.append(best_times(*calls, repeats=1))
    training, scoring, *peer_scoring, peer_training = count / np.mean(times[1:], axis=0)
    rates = {"training": (training, peer_training), "scoring": (scoring, max(peer_scoring))}
    for work, (own, other) in rates.items():
        print(f"{name}, {work}: {own:,.0f} events/s, weaver-core {other:,.0f}: {own / other:.2f}x")
    if sizes == TransformerSizes():
        print(f"The paper's training takes {PAPER_PASSES / training / 86400:.0f} days of one core.")


if __name__ == "__main__":
    logging.getLogger("weaver").setLevel(logging.WARNING)
    torch.manual_seed(0)
    for case, settings in CASES.items():
        compare(case, *settings)
