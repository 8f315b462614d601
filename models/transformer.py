"""The Particle Transformer, which classifies an unordered list of particles."""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from .attention import ClassBlock, Normalising, ParticleBlock
from .base import Classifier
from .dropout import Dropout
from .examples import Examples, Inputs, Vector
from .packing import Packing
from .pairs import PAIR_FEATURES
from .perceptron import perceptron
from .ragged import RaggedPacking
from .resident import Resident
from .scaling import FeatureScaling, FlaggedScaling, Standardising, TargetScaling
from .specs import ModelSpec

_SCALING_PAIRS = 2**22
"""The scaling is fitted to as many examples as fill this many padded pairs."""
_CPU_VALUES, _GPU_VALUES = 2**20, 2**26
"""The size of a piece's widest layer, which has to fit a CPU's cache or a GPU's memory."""


class ParticleTransformer(Classifier):
    """Section 4 of the D+ -> gamma e+ nu paper.

    Fixed scalings stand where the original has batch normalisation, so no example affects another.
    """

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        sizes = spec.sizes
        self.pair_features, pair_columns = PAIR_FEATURES[spec.pair_features]
        columns = len(spec.features)
        self.scaling = FlaggedScaling(columns // 2) if spec.has_flags else FeatureScaling(columns)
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
        packing = Packing(mask, mask.device)
        return self._logits(packing.pack(features), packing.pack(momenta), packing)

    def outputs(
        self,
        data: Resident,
        rows: Vector,
        augment: np.random.Generator | None = None,  # noqa: ARG002
    ) -> Tensor:
        """Return the logits for some rows of a shard."""
        return self._logits(*self._packed(data, rows))

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:
        """Draw the class token, and scale the particles' and the pairs' features."""
        # Normalisation turns a small token's changes into large ones, so it starts at full size.
        nn.init.normal_(self.class_token, generator=generator)
        particles = sample.require_particles()
        count = min(len(sample), 1 + _SCALING_PAIRS // particles.counts.max(initial=1) ** 2)
        rows = np.linspace(0, len(sample) - 1, count).astype(int)
        features, momenta, packing = self._packed(Resident(sample, torch.device("cpu")), rows)
        self.scaling.fit(features)
        if isinstance(self.scaling, FlaggedScaling):
            self.scaling.silence_flags(self.embedding[0])
        self.pair_scaling.fit(self.pair_features(*packing.pairs(momenta)))

    def arguments(self, inputs: Inputs, rows: Vector) -> dict[str, Vector]:
        """Return the particles of some rows, padded to the longest list."""
        return inputs.require_particles().padded(rows)

    def pieces(self, data: Resident, rows: Vector) -> list[Vector]:
        """Group lists of like length, so that the attention too sees little padding."""
        starts, sizes = data.inputs.require_particles().starts, self.spec.sizes
        counts = starts[rows + 1] - starts[rows]
        order = np.argsort(counts, kind="stable")
        per_pair = max((sizes.heads, *sizes.pair_embedding))
        values = counts * np.maximum(sizes.expansion * sizes.width, counts * per_pair // 2) + 1
        most = _CPU_VALUES if data.device.type == "cpu" else _GPU_VALUES
        count = math.ceil(self.members * values.sum() / most)
        piece = (np.cumsum(values[order]) - 1) * count // max(values.sum(), 1)
        return np.split(rows[order], np.flatnonzero(np.diff(piece)) + 1)

    def _packed(self, data: Resident, rows: Vector) -> tuple[Tensor, Tensor, Packing]:
        items, mask = data.inputs.require_particles().layout(rows)
        features, momenta = (data.take(each, items) for each in data.particles)
        packing = RaggedPacking if self.runs_alone_on_cpu(data) else Packing
        return features, momenta, packing(torch.from_numpy(mask), data.device)

    def _logits(self, features: Tensor, momenta: Tensor, packing: Packing) -> Tensor:
        pairs = self.pair_scaling(self.pair_features(*packing.pairs(momenta)))
        bias = packing.bias(self.pair_embedding(pairs))
        particles = self.embedding(self.scaling(features))
        for block in self.particle_blocks:
            particles = block(particles, packing, bias)
        particles = packing.unpack(self.norm(particles))
        token = self.class_token.expand(particles.shape[0], -1)
        for block in self.class_blocks:
            token = block(token, particles, packing.mask)
        logits: Tensor = self.head(self.norm(token))
        return logits if self.spec.classes else logits.squeeze(1)


class TransformerRegressor(ParticleTransformer):
    """The same network, whose one output is a value in the target's units."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.target = TargetScaling()

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:
        """Also standardise the target."""
        super().prepare(sample, generator)
        self.target.fit(torch.tensor(sample.target).float()[:, None])

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return half the squared error, in units of the targets' spread."""
        return self.target.loss(outputs, target)

    def _logits(self, features: Tensor, momenta: Tensor, packing: Packing) -> Tensor:
        return self.target.invert(super()._logits(features, momenta, packing))


def _embedding(widths: tuple[int, ...]) -> nn.Sequential:
    layers = [
        each
        for inputs, outputs in pairwise(widths)
        for each in (Normalising(inputs), nn.Linear(inputs, outputs), nn.GELU())
    ]
    # The features are scaled already, and normalising them together would lose two of them.
    return nn.Sequential(*layers[1:])
