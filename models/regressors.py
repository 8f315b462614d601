"""The mass regressors of the Z' and W' paper: the DNNs and the adversarial network."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import logsigmoid

from .base import Network
from .examples import Examples
from .perceptron import perceptron
from .scaling import Standardising, TargetScaling
from .specs import ModelSpec

_DISCRIMINATOR = (1, 256, 128, 1)
_LEAK = 0.5


class DenseRegressor(Network):
    """Tables 1 and 3: ReLU layers on standardised inputs, trained on the squared error."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.features = Standardising(len(spec.features))
        self.mass = TargetScaling()
        self.layers = perceptron((len(spec.features), *spec.hidden, 1), nn.ReLU)

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:  # noqa: ARG002
        """Standardise the inputs and the mass."""
        self.features.fit(torch.tensor(sample.features))
        self.mass.fit(torch.tensor(sample.target).float()[:, None])

    def forward(self, features: Tensor) -> Tensor:
        """Return the masses."""
        return self.mass.invert(self.layers(self.features(features)).squeeze(1))

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return half the squared error, in units of the training masses' spread."""
        return self.mass.loss(outputs, target)


class AdversarialRegressor(DenseRegressor):
    """Table 4: the same layers, beside a discriminator of true from regressed masses."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.discriminator = perceptron(_DISCRIMINATOR, lambda: nn.LeakyReLU(_LEAK))

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return Eq. 1, ``log D(x) + log(1 - D(G)) + (G - x)^2 / 2``.

        The discriminator's gradient is reversed, so one step down this loss takes it uphill.
        """
        opposed = {
            name: 2 * each.detach() - each for name, each in self.discriminator.named_parameters()
        }
        true, regressed = (
            functional_call(self.discriminator, opposed, self.mass(masses[:, None])).squeeze(1)
            for masses in (target, outputs)
        )
        return logsigmoid(true) + logsigmoid(-regressed) + super().loss(outputs, target)
