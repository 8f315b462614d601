"""Time the training of the taggers beside a plain PyTorch loop, on one core.

The peer follows PyTorch's quickstart: a TensorDataset, a DataLoader and torch.nn's layers, with the
same sizes, batch size and optimiser. It gets its images dense and its inputs scaled beforehand. Our
times include that work, the mirroring, and reading and writing the weights after each shard.
"""

from functools import cache, partial

import awkward as ak
import numpy as np
import torch
from timing import best_times
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader, TensorDataset

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.analyses.ds_gamma.inputs import model_inputs
from rarefind.analyses.ds_gamma.taggers import paper_taggers
from rarefind.models.examples import Examples
from rarefind.models.networks import restore
from rarefind.models.specs import TAGGER_LAYERS, ImageTraining, Job, ModelSpec
from rarefind.models.steps import State, first_weights, fit_shards
from rarefind.processors.files import Chunk, inspect, process_chunk
from rarefind.processors.jet_features import JetFeatures

SAMPLES = ("ds_gamma", "qq", "gg")
CASES = ((1024, 128), (16_384, 256))
"""Jets and batch size. The second is about one shard of the standard preset."""


@cache
def embedded_jets(sample: str) -> ak.Array:
    """Return the jets of one of the embedded skims."""
    processor = JetFeatures()
    file = inspect(str(SEARCH.demo_datasets.with_name(f"{sample}.root")), processor.parts)
    return ak.flatten(process_chunk(processor, Chunk(file, 0, file.entries)))


def jets(spec: ModelSpec, count: int) -> Examples:
    """Return so many of the embedded jets, drawn with replacement."""
    samples = [embedded_jets(each) for each in SAMPLES]
    target = np.repeat([1, 0, 0], [len(each) for each in samples])
    rows = np.random.default_rng(0).integers(len(target), size=count)
    inputs = model_inputs(ak.concatenate(samples), spec).take(rows)
    return inputs.labelled(target[rows], np.ones(count))


class Peer(nn.Module):
    """The paper's Table 2."""

    def __init__(self, kind: str, features: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList()
        if kind != "cnn":
            a, b, c = TAGGER_LAYERS[kind]
            dense = nn.Linear(features, a), nn.Linear(a, b), nn.Linear(b, c)
            self.branches.append(nn.Sequential(*(x for each in dense for x in (each, nn.Tanh()))))
        if kind != "dnn":
            self.branches.append(
                nn.Sequential(
                    *(nn.Conv2d(3, 30, 3, padding=1), nn.Tanh(), nn.MaxPool2d(2)),
                    *(nn.Conv2d(30, 8, 3, padding=1), nn.Tanh()),
                    *(nn.Conv2d(8, 8, 5, padding=2), nn.Tanh(), nn.Flatten()),
                )
            )
        self.head = {
            "dnn": nn.Linear(12, 1),
            "cnn": nn.Sequential(nn.Linear(800, 10), nn.ReLU(), nn.Linear(10, 1)),
            "combined": nn.Sequential(nn.Linear(814, 8), nn.ReLU(), nn.Linear(8, 1)),
        }[kind]

    def forward(self, *inputs: Tensor) -> Tensor:
        """Return the logits."""
        parts = [branch(each) for branch, each in zip(self.branches, inputs, strict=True)]
        return self.head(torch.cat(parts, dim=1)).squeeze(1)


def peer_and_data(spec: ModelSpec, weights: bytes, shard: Examples) -> tuple[Peer, TensorDataset]:
    """Return a peer that starts from our weights, and its scaled inputs with the targets."""
    own, peer = restore(spec, weights), Peer(spec.kind, len(spec.features))
    for ours, theirs in zip(own.parameters(), peer.parameters(), strict=True):
        theirs.data.copy_(ours)
    raw = own.arguments(shard, np.arange(len(shard)))
    scaled = [own.branches[name][0](torch.from_numpy(each)) for name, each in raw.items()]
    tensors = [each.contiguous() for each in scaled]
    return peer, TensorDataset(*tensors, torch.tensor(shard.target, dtype=torch.float32))


def train_peer(peer: Peer, optimiser: torch.optim.AdamW, loader: DataLoader) -> None:
    """Train for an epoch."""
    peer.train()
    for *inputs, target in loader:
        binary_cross_entropy_with_logits(peer(*inputs), target).backward()
        optimiser.step()
        optimiser.zero_grad()


def check_training(spec: ModelSpec) -> None:
    """Raise unless ten steps on one batch end at the same logits on both sides."""
    shard, steps = jets(spec, 256), 10
    job = Job(spec, ImageTraining(mirror=False), device="cpu")
    state = State((first_weights(job, shard),))
    peer, data = peer_and_data(spec, state.weights[0], shard)
    optimiser = torch.optim.AdamW(peer.parameters(), weight_decay=job.training.weight_decay)
    for step in range(steps):
        state, _ = fit_shards(job, state, [shard], step, steps)
        optimiser.param_groups[0]["lr"] = job.training.rate((step + 0.5) / steps)
        train_peer(peer, optimiser, DataLoader(data, len(shard)))
    ours, _ = peer_and_data(spec, state.weights[0], shard)
    inputs = data.tensors[:-1]
    torch.testing.assert_close(ours(*inputs), peer(*inputs), atol=2e-3, rtol=0)


def compare(spec: ModelSpec, count: int, batch_size: int) -> None:
    """Print the best rates of three alternating epochs."""
    shard, job = jets(spec, count), Job(spec, ImageTraining(batch_size=batch_size), device="cpu")
    state = State((first_weights(job, shard),))
    peer, data = peer_and_data(spec, state.weights[0], shard)
    loader = DataLoader(data, batch_size, shuffle=True)
    times = best_times(
        partial(fit_shards, job, state, [shard], 0, 1),
        partial(train_peer, peer, torch.optim.AdamW(peer.parameters()), loader),
        repeats=3,
    )
    own, other = (count / each for each in times)
    print(f"{spec.kind}, {count:,} jets: {own:,.0f} jets/s, plain {other:,.0f}: {own / other:.2f}x")


if __name__ == "__main__":
    taggers = paper_taggers(SEARCH.preset("standard").settings)
    for name in ("dnn", "cnn", "combined"):
        check_training(taggers[name].spec)
        for case in CASES:
            compare(taggers[name].spec, *case)
