"""Convolutions of jet images, which are nearly empty.

A pooled pixel with no deposit near it has the same value in every image. So the first two
convolutions are computed for one blank image, and corrected around the deposits.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from .examples import Inputs, Vector
from .particles import take_lists
from .scaling import ImageScaling

_TAP_ROW, _TAP_COLUMN = np.divmod(np.arange(9), 3)
"""The places in a 3 x 3 filter."""


class Deposits(NamedTuple):
    """The entries of a batch of images of this ``shape``. Several may share a pixel."""

    shape: tuple[int, int, int, int]
    example: Vector
    row: Vector
    column: Vector
    channel: Vector
    value: Vector

    @classmethod
    def of(cls, inputs: Inputs, rows: Vector, shape: tuple[int, int, int]) -> Self:
        """Return the deposits of some examples."""
        starts, items = take_lists(inputs.image_starts, rows)
        example = np.repeat(np.arange(len(rows)), np.diff(starts))
        row, column, channel = np.unravel_index(inputs.image_cells[items], shape)
        return cls((len(rows), *shape), example, row, column, channel, inputs.image_values[items])

    def mirrored(self, rng: np.random.Generator) -> Self:
        """Return each image mirrored, or not, along each axis."""
        count, height, width, _ = self.shape
        flips = (rng.random((2, count)) < 0.5)[:, self.example]
        row = np.where(flips[0], height - 1 - self.row, self.row)
        column = np.where(flips[1], width - 1 - self.column, self.column)
        return self._replace(row=row, column=column)

    def dense(self) -> Vector:
        """Return the images."""
        images = np.zeros(self.shape, np.float32)
        np.add.at(images, (self.example, self.row, self.column, self.channel), self.value)
        return images


class Convolutions(nn.Sequential):
    """The three convolutions of the W -> Ds gamma paper's Table 2."""

    def __init__(
        self, channels: int, filters: tuple[int, int, int], activation: type[nn.Module]
    ) -> None:
        first, second, third = filters
        super().__init__(
            ImageScaling(),
            nn.Conv2d(channels, first, 3, padding=1),
            nn.MaxPool2d(2),  # The activation is monotonic, so pooling first only saves work.
            activation(),
            nn.Conv2d(first, second, 3, padding=1),
            activation(),
            nn.Conv2d(second, third, 5, padding=2),
            activation(),
            nn.Flatten(),
        )

    def sparse(self, deposits: Deposits) -> Tensor:
        """Return what ``forward`` makes of the dense images, on the CPU."""
        _, first, _, activation, second, *rest = self
        assert isinstance(first, nn.Conv2d)
        assert isinstance(second, nn.Conv2d)
        assert first.bias is not None
        count, height, width, _ = deposits.shape
        shape = count, height // 2, width // 2
        touched, patches = _patches(deposits)
        pooled = (torch.from_numpy(patches).log1p_() @ first.weight.flatten(1).T).amax(0)
        blank = activation(first.bias)
        maps = _convolve(activation(pooled + first.bias) - blank, touched, shape, second.weight)
        blank_maps = second(blank.expand(1, *shape[1:], -1).permute(0, 3, 1, 2))
        outputs: Tensor = nn.Sequential(*rest)(maps + blank_maps)
        return outputs


def _convolve(
    values: Tensor, pixels: Vector, shape: tuple[int, int, int], filters: Tensor
) -> Tensor:
    """Apply 3 x 3 filters to maps of this shape that are zero but for some pixels' channels."""
    example, row, column = np.unravel_index(pixels[:, None], shape)
    framed = shape[0], shape[1] + 2, shape[2] + 2  # The margin takes what falls outside.
    around = np.ravel_multi_index((example, row + 2 - _TAP_ROW, column + 2 - _TAP_COLUMN), framed)
    terms = (values @ filters.permute(1, 2, 3, 0).flatten(1)).view(-1, len(filters))
    places = torch.from_numpy(around.reshape(-1, 1)).expand_as(terms)
    maps = terms.new_zeros(math.prod(framed), len(filters)).scatter_add_(0, places, terms)
    return maps.view(*framed, len(filters))[:, 1:-1, 1:-1].permute(0, 3, 1, 2)


def _patches(deposits: Deposits) -> tuple[Vector, Vector]:
    """Return the pooled pixels near a deposit, and what the filter sees at their four places."""
    count, height, width, channels = deposits.shape
    height, width = height // 2, width // 2
    row, column = deposits.row[:, None] + 1 - _TAP_ROW, deposits.column[:, None] + 1 - _TAP_COLUMN
    inside = (row >= 0) & (row < 2 * height) & (column >= 0) & (column < 2 * width)
    pixel = ((deposits.example[:, None] * height + (row >> 1)) * width + (column >> 1))[inside]
    is_touched = np.zeros(count * height * width, bool)
    is_touched[pixel] = True
    touched = np.flatnonzero(is_touched)
    corner, tap = 2 * (row & 1) + (column & 1), 9 * deposits.channel[:, None] + np.arange(9)
    patches = np.zeros((4, len(touched), 9 * channels), np.float32)
    index = corner[inside], (np.cumsum(is_touched) - 1)[pixel], tap[inside]
    values = np.repeat(deposits.value.astype(np.float32), inside.sum(1))
    np.add.at(patches.ravel(), np.ravel_multi_index(index, patches.shape), values)
    return touched, patches
