"""Networks on a table of inputs that may be missing: dense layers, or a user's own module."""

import copy
from abc import abstractmethod

import cloudpickle
import numpy as np
import torch
from torch import Tensor, nn

from .base import Classifier
from .errors import TrainingError
from .examples import Examples
from .perceptron import perceptron
from .scaling import FlaggedScaling, TargetScaling
from .specs import Blueprint, ModelSpec

_TRIAL_ROWS = 3


class _Tabular(Classifier):
    """Scales the inputs, and gives a logit, or a value in the target's units."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.scaling = FlaggedScaling(len(spec.features) // 2)
        self.target = TargetScaling() if spec.task == "value" else None

    @abstractmethod
    def body(self, scaled: Tensor) -> Tensor:
        """Return one number for each row of scaled inputs and flags."""

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:  # noqa: ARG002
        """Scale the inputs and the target."""
        self.scaling.fit(torch.tensor(sample.features))
        if self.target is not None:
            self.target.fit(torch.tensor(sample.target).float()[:, None])

    def forward(self, features: Tensor) -> Tensor:
        """Return the outputs for raw inputs, which are followed by their flags."""
        outputs = self.body(self.scaling(features))
        return outputs if self.target is None else self.target.invert(outputs)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the cross-entropy, or the squared error of a regression."""
        if self.target is None:
            return super().loss(outputs, target)
        return self.target.loss(outputs, target)


class DenseNetwork(_Tabular):
    """SiLU layers of the spec's widths."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.layers = perceptron((len(spec.features), *spec.hidden, 1), nn.SiLU)

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:
        """Also start the flags without weight, so that one which training never sets has none."""
        super().prepare(sample, generator)
        self.scaling.silence_flags(self.layers[0])

    def body(self, scaled: Tensor) -> Tensor:
        """Return the last layer's output."""
        outputs: Tensor = self.layers(scaled)
        return outputs.squeeze(1)


class UsersNetwork(_Tabular):
    """A copy of a user's module, behind the scaling."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if spec.blueprint is None:
            raise TrainingError(
                "This model is a Python module, whose code a run folder does not hold. Score the "
                "files in a run from Python, or take the dense network."
            )
        self.blueprint = spec.blueprint
        self.module = self.blueprint.copy()
        self.reseed(np.random.default_rng(0))

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:
        """Also draw the weights anew, as each layer does by itself. Frozen layers keep theirs."""
        super().prepare(sample, generator)
        self.module = self.blueprint.copy()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(generator.initial_seed())
            for layer in self.module.modules():
                is_free = all(weights.requires_grad for weights in layer.parameters())
                if is_free and callable(reset := getattr(layer, "reset_parameters", None)):
                    reset()

    def reseed(self, rng: np.random.Generator) -> None:
        """Let this generator decide the module's dropout."""
        self._rng = rng

    def body(self, scaled: Tensor) -> Tensor:
        """Return the module's output."""
        columns = scaled[:, : self.blueprint.columns]
        if not self.training:
            return torch.flatten(self.module(columns))
        # A user's layers draw from the global generators, which get their state back.
        with torch.random.fork_rng(devices=[scaled.device] if scaled.is_cuda else []):
            seed = int(self._rng.integers(2**63))
            torch.default_generator.manual_seed(seed)
            if scaled.is_cuda:
                torch.cuda.manual_seed(seed)
            return torch.flatten(self.module(columns))


def blueprint_of(module: object, inputs: int) -> Blueprint:
    """Return what workers need to copy a module that takes so many inputs, or their flags too."""
    if not isinstance(module, nn.Module):
        raise TrainingError("The module must be a torch.nn.Module, which only Python can give.")
    failures = []
    for columns in (inputs, 2 * inputs):
        trial = copy.deepcopy(module).cpu().float()
        try:
            shape = tuple(trial.eval()(torch.zeros(_TRIAL_ROWS, columns)).shape)
        except (RuntimeError, ValueError, TypeError, IndexError, AttributeError) as error:
            failures.append(f"With {columns} it fails: {error}")
            continue
        if shape not in {(_TRIAL_ROWS,), (_TRIAL_ROWS, 1)}:
            raise TrainingError(
                f"The module must give one number for each event, but {_TRIAL_ROWS} events give "
                f"the shape {shape}."
            )
        layers = list(trial.modules())
        if isinstance(trial, nn.Sequential) and isinstance(layers[-1], nn.Sigmoid | nn.Softmax):
            raise TrainingError(
                f"The module must give a logit. Remove its last layer, {layers[-1]}."
            )
        if not any(weights.requires_grad for weights in trial.parameters()):
            raise TrainingError("The module has no weights to train.")
        return Blueprint(cloudpickle.dumps(trial.train()), columns)
    raise TrainingError(
        f"The module must take {inputs} columns, one for each input, or {2 * inputs} to get the "
        f"flags of the missing ones too. {failures[0]}"
    )
