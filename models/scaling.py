"""Input scaling, kept inside the networks so that a stored model takes raw inputs."""

import torch
from torch import Tensor, nn


class FeatureScaling(nn.Module):
    """Standardises ``asinh(x / knee)``, which is linear near zero and tames long tails."""

    knee: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        for name in ("knee", "mean", "spread"):
            self.register_buffer(name, torch.ones(features))

    def fit(self, features: Tensor) -> None:
        """Set each knee to the lower quartile of the non-zero sizes, then standardise."""
        sizes = features.abs().where(features != 0, torch.nan)
        self.knee = sizes.nanquantile(0.25, dim=0).nan_to_num(1.0)
        spread, self.mean = torch.std_mean(torch.asinh(features / self.knee), dim=0, correction=0)
        self.spread = spread.where(spread > 1e-6, 1.0)

    def forward(self, features: Tensor) -> Tensor:
        """Return the scaled features."""
        return (torch.asinh(features / self.knee) - self.mean) / self.spread


class ImageScaling(nn.Module):
    """Takes ``log(1 + x)`` of images in GeV, and puts the channels first."""

    def forward(self, images: Tensor) -> Tensor:
        """Return the scaled images."""
        return torch.log1p(images).permute(0, 3, 1, 2)
