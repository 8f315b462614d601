"""Input scaling, kept inside the networks so that a stored model takes raw inputs."""

import torch
from torch import Tensor, nn


class Standardising(nn.Module):
    """Subtracts each column's mean and divides by its spread."""

    mean: Tensor
    spread: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))

    def fit(self, values: Tensor) -> None:
        """Take both from a sample; a constant column keeps its size."""
        spread, self.mean = torch.std_mean(values, dim=0, correction=0)
        self.spread = spread.where(spread > 1e-6, 1.0)

    def forward(self, values: Tensor) -> Tensor:
        """Return the standardised values."""
        return (values - self.mean) / self.spread

    def invert(self, standardised: Tensor) -> Tensor:
        """Return the original values."""
        return standardised * self.spread + self.mean


class FeatureScaling(Standardising):
    """Standardises ``asinh(x / knee)``, which is linear near zero and tames long tails."""

    knee: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__(columns)
        self.register_buffer("knee", torch.ones(columns))

    def fit(self, values: Tensor) -> None:
        """Set each knee to the lower quartile of the non-zero sizes, then standardise."""
        sizes = values.abs().where(values != 0, torch.nan)
        self.knee = sizes.nanquantile(0.25, dim=0).nan_to_num(1.0)
        super().fit(_asinh(values / self.knee))

    def forward(self, values: Tensor) -> Tensor:
        """Return the scaled features."""
        return super().forward(_asinh(values / self.knee))

    def invert(self, standardised: Tensor) -> Tensor:
        """Return the raw features."""
        return torch.sinh(super().invert(standardised)) * self.knee


def _asinh(values: Tensor) -> Tensor:
    """Return asinh, which levels off at 1e19, several times as fast as PyTorch's on a CPU."""
    size = values.abs().clamp_(max=1e19)
    return (size * size).add_(1).sqrt_().add_(size).log_().mul_(values.sign())


class FlaggedScaling(FeatureScaling):
    """Scales inputs that are followed by their flags. A missing one takes the others' mean."""

    def fit(self, values: Tensor) -> None:
        """Fit to the values that are not missing.

        An input with both signs has no scale near zero, so only its tails lie beyond the knee.
        """
        inputs, flags = self._halves(values)
        sizes = inputs.abs().where((inputs != 0) & (flags == 0), torch.nan)
        is_signed = (inputs < 0).any(0) & (inputs > 0).any(0)
        lower, upper = (sizes.nanquantile(share, dim=0) for share in (0.25, 0.75))
        self.knee = torch.where(is_signed, 2 * upper, lower).nan_to_num(1.0)
        present = _asinh(inputs / self.knee).where(flags == 0, torch.nan)
        self.mean = present.nanmean(0).nan_to_num(0.0)
        spread = (present - self.mean).square().nanmean(0).sqrt()
        self.spread = spread.where(spread > 1e-6, 1.0)

    def forward(self, values: Tensor) -> Tensor:
        """Return the scaled inputs, and the flags as they are."""
        inputs, flags = self._halves(values)
        return torch.cat([super().forward(inputs) * (1 - flags), flags], dim=1)

    def invert(self, standardised: Tensor) -> Tensor:
        """Return raw inputs and flags. A flag is set where its column is above 1."""
        inputs, flags = self._halves(standardised)
        return torch.cat([super().invert(inputs), (flags > 1).to(flags.dtype)], dim=1)

    def silence_flags(self, layer: nn.Module) -> None:
        """Set the flags' weights in the dense layer that follows to zero."""
        nn.init.zeros_(self._halves(layer.get_parameter("weight"))[1])

    def _halves(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return values[:, : len(self.knee)], values[:, len(self.knee) :]


class TargetScaling(Standardising):
    """The mean and the spread of a regression's target."""

    def __init__(self) -> None:
        super().__init__(1)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return half the squared error, in units of the spread."""
        return ((outputs - target) / self.spread).square() / 2


class ImageScaling(nn.Module):
    """Takes ``log(1 + x)`` of images in GeV, and puts the channels first."""

    def forward(self, images: Tensor) -> Tensor:
        """Return the scaled images."""
        return torch.log1p(images).permute(0, 3, 1, 2)
