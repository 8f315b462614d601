"""The Particle Transformer, which classifies an unordered list of particles."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .attention import BLOCKED, ClassBlock, Normalising, Packing, ParticleBlock
from .base import Classifier
from .dropout import Dropout
from .examples import Examples, Inputs, Vector
from .pairs import PAIR_FEATURES
from .regressors import perceptron
from .scaling import FeatureScaling, Standardising
from .specs import ModelSpec

_SCALING_PAIRS = 2**22
"""The scaling is fitted to as many examples as fill this many padded pairs."""
_PIECE_VALUES = {"cpu": 2**19, "cuda": 2**26}
"""The size of a piece's widest layer, which has to fit a CPU's cache or a GPU's memory."""


class ParticleTransformer(Classifier):
    """Section 4 of the D+ -> gamma e+ nu paper.

    Fixed scalings stand where the original has batch normalisation, so no example affects another.
    """

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        sizes = spec.sizes
        self.pair_features, pair_columns = PAIR_FEATURES[spec.pair_features]
        self.scaling = FeatureScaling(len(spec.features))
        self.pair_scaling = Standardising(pair_columns)
        self.embedding = _embedding((len(spec.features), *sizes.embedding))
        self.pair_embedding = perceptron(
            (pair_columns, *sizes.pair_embedding, sizes.heads), nn.GELU
        )
        dropout = Dropout(sizes.dropout)
        self.particle_blocks = nn.ModuleList(
            ParticleBlock(sizes, dropout) for _ in range(sizes.particle_blocks)
        )
        self.class_token = nn.Parameter(torch.zeros(1, sizes.width))
        self.class_blocks = nn.ModuleList(ClassBlock(sizes) for _ in range(sizes.class_blocks))
        self.norm = Normalising(sizes.width)
        self.head = nn.Linear(sizes.width, len(spec.classes) or 1)

    def forward(self, features: Tensor, momenta: Tensor, mask: Tensor) -> Tensor:
        """Return the logits of raw ``[examples, length, ...]`` arrays, real where ``mask`` is."""
        packing, bias = Packing(mask), self._attention_bias(momenta, mask)
        particles = self.embedding(self.scaling(packing.pack(features)))
        for block in self.particle_blocks:
            particles = block(particles, packing, bias)
        particles = packing.unpack(self.norm(particles))
        token = self.class_token.expand(mask.shape[0], -1)
        for block in self.class_blocks:
            token = block(token, particles, mask)
        logits: Tensor = self.head(self.norm(token))
        return logits if self.spec.classes else logits.squeeze(1)

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:
        """Draw the class token, and scale the particles' and the pairs' features."""
        # Normalisation turns a small token's changes into large ones, so it starts at full size.
        nn.init.normal_(self.class_token, generator=generator)
        particles = sample.require_particles()
        count = min(len(sample), 1 + _SCALING_PAIRS // particles.counts.max(initial=1) ** 2)
        padded = particles.padded(np.linspace(0, len(sample) - 1, count).astype(int))
        features, momenta, mask = (
            torch.from_numpy(padded[name]) for name in ("features", "momenta", "mask")
        )
        self.adapt(features[mask], torch.empty(0))
        self.pair_scaling.fit(self._pairs(momenta, _each_pair_once(mask)))

    def adapt(self, features: Tensor, target: Tensor) -> None:  # noqa: ARG002
        """Scale the particles' features."""
        self.scaling.fit(features)

    def batch(
        self,
        inputs: Inputs,
        rows: Vector,
        augment: np.random.Generator | None,  # noqa: ARG002
    ) -> dict[str, Vector]:
        """Return the particles of some rows, padded to the longest list."""
        return inputs.require_particles().padded(rows)

    def pieces(self, inputs: Inputs, rows: Vector) -> list[Vector]:
        """Group lists of like length, so that the attention too sees little padding."""
        starts, sizes = inputs.require_particles().starts, self.spec.sizes
        counts = starts[rows + 1] - starts[rows]
        order = np.argsort(counts, kind="stable")
        per_pair = max((sizes.heads, *sizes.pair_embedding))
        values = counts * np.maximum(sizes.expansion * sizes.width, counts * per_pair // 2) + 1
        count = math.ceil(values.sum() / _PIECE_VALUES[self.device.type])
        piece = (np.cumsum(values[order]) - 1) * count // max(values.sum(), 1)
        return np.split(rows[order], np.flatnonzero(np.diff(piece)) + 1)

    def _pairs(self, momenta: Tensor, chosen: Tensor) -> Tensor:
        example, first, second = chosen.nonzero().unbind(1)
        flat, start = momenta.flatten(0, 1), example * momenta.shape[1]
        return self.pair_features(*(flat.index_select(0, start + each) for each in (first, second)))

    def _attention_bias(self, momenta: Tensor, mask: Tensor) -> Tensor:
        """Embed each real pair once, and look it up by its number; 0 stands for padding."""
        chosen = _each_pair_once(mask)
        embedded = self.pair_embedding(self.pair_scaling(self._pairs(momenta, chosen)))
        number = chosen.flatten().cumsum(0).view_as(chosen) * chosen
        both_ways = torch.maximum(number, number.mT).flatten().expand(embedded.shape[1], -1)
        bias = pad(embedded.T, (1, 0), value=BLOCKED).gather(1, both_ways)
        return torch.unflatten(bias, 1, chosen.shape).transpose(0, 1).flatten(0, 1)


def _each_pair_once(mask: Tensor) -> Tensor:
    return (mask[:, :, None] & mask[:, None, :]).tril()


def _embedding(widths: tuple[int, ...]) -> nn.Sequential:
    layers = [
        each
        for inputs, outputs in pairwise(widths)
        for each in (Normalising(inputs), nn.Linear(inputs, outputs), nn.GELU())
    ]
    # The features are scaled already, and normalising them together would lose two of them.
    return nn.Sequential(*layers[1:])
