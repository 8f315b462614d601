"""pyhf's expected yields for many parameter vectors at once, with their derivatives.

A sample's yield is (nominal + its additive modifiers) x its multiplicative ones, and in each bin a
modifier depends on one parameter. So shifting all parameters together gives the slope and the
curvature of every modifier from two more calls of pyhf, and the chain rule does the rest.

Axes are t: parameter vector, m: modifier, s: sample, b: bin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyhf

from .errors import StatsError
from .jackknife import Vector
from .workspaces import Spec, build_model

_ADDITIVE = ("histosys",)
_CURVED = (*_ADDITIVE, "normsys")
_SHARED = (*_CURVED, "normfactor", "lumi")
_PER_BIN = ("staterror", "shapesys", "shapefactor")
_STEP = 1e-4
_NEARLY_ZERO = 1e-100
"""Stands in for a factor of 0, so that dividing by it leaves the product of the others."""
_NUMBERS_PER_BATCH = 100_000


@dataclass(frozen=True)
class Slopes:
    """The derivatives of the yields by each modifier's parameter."""

    first: Vector
    """tmsb: the derivative of each sample's yield by the modifier's parameter."""
    second: Vector
    """tmb: the second derivative of the total yield."""
    relative: Vector
    """tmsb: the slope of a multiplicative modifier over its value; 0 for an additive one."""


class Rates:
    """The main model of a prepared workspace."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._models = {1: build_model(spec, 1)}
        self.config = config = self._models[1].config
        names = {
            kind: [name for name, own in config.modifiers if own == kind]
            for kind in _SHARED + _PER_BIN
        }
        self._curved = sum(len(names[kind]) for kind in _CURVED)
        self._additive = sum(len(names[kind]) for kind in _ADDITIVE)
        self._shared = np.array(
            [config.par_slice(name).start for kind in _SHARED for name in names[kind]], int
        )
        # The other modifiers equal their parameter where they apply, and 1 elsewhere. Numbering the
        # parameters from 2 reveals both.
        numbers = np.arange(config.npars)[None] + 2.0
        with np.errstate(over="ignore"):
            numbered = _modifiers(self._models[1], numbers, _SHARED + _PER_BIN)
        self._applies = numbered != 1
        self._per_bin = np.maximum(numbered[0, len(self._shared) :].max(axis=1) - 2, 0).astype(int)
        self._nominal = np.asarray(self._models[1].nominal_rates)[0, :, 0]
        self._cells = self._hessian_cells()
        self.batch_size = int(np.clip(_NUMBERS_PER_BATCH // numbered.size, 1, 1024))

    def expected(self, parameters: Vector) -> Vector:
        """Return the yield in each bin, straight from pyhf."""
        return np.concatenate(
            [
                np.asarray(model.expected_actualdata(padded))[: rows.stop - rows.start]
                for model, rows, padded in self._batches(parameters)
            ]
        )

    def chain(
        self, parameters: Vector, slope: Vector, curvature: Vector, *, exact: bool
    ) -> tuple[Vector, Vector]:
        """Return the gradient and Hessian of a sum over bins, from its derivatives by yield.

        Unless ``exact``, the Hessian takes the yields as linear in the parameters.
        """
        pieces = [
            self._chain(
                self._slopes(model, padded, rows.stop - rows.start),
                slope[rows],
                curvature[rows],
                exact=exact,
            )
            for model, rows, padded in self._batches(parameters)
        ]
        gradients, hessians = zip(*pieces, strict=True)
        return np.concatenate(gradients), np.concatenate(hessians)

    def _batches(self, parameters: Vector) -> Iterator[tuple[Any, slice, Vector]]:
        """Yield pyhf models, whose batch sizes are fixed, with the rows that they take, padded."""
        if pyhf.tensorlib.precision != "64b":
            raise StatsError("pyhf's back end must have 64-bit precision.")
        for start in range(0, len(parameters), self.batch_size):
            rows = slice(start, min(start + self.batch_size, len(parameters)))
            size = next(
                (n for n in (1, 8, 64) if rows.stop - start <= n < self.batch_size), self.batch_size
            )
            if size not in self._models:
                self._models[size] = build_model(self._spec, size)
            yield self._models[size], rows, np.resize(parameters[rows], (size, self.config.npars))

    def _slopes(self, model: Any, parameters: Vector, count: int) -> Slopes:
        value = _modifiers(model, parameters, _SHARED + _PER_BIN)[:count]
        slope, curvature = np.empty_like(value), np.zeros_like(value)
        slope[:] = self._applies
        if curved := self._curved:
            up, down = (_modifiers(model, parameters + h, _CURVED)[:count] for h in (_STEP, -_STEP))
            slope[:, :curved] = (up - down) / (2 * _STEP)
            curvature[:, :curved] = (up + down - 2 * value[:, :curved]) / _STEP**2

        added, factors = value[:, : self._additive], value[:, self._additive :]
        factors[factors == 0] = _NEARLY_ZERO
        product = factors.prod(axis=1, keepdims=True)
        yields = (self._nominal + added.sum(axis=1, keepdims=True)) * product
        by_modifier = np.concatenate(
            [np.broadcast_to(product, added.shape), yields / factors], axis=1
        )
        relative = np.concatenate(
            [np.zeros_like(added), slope[:, self._additive :] / factors], axis=1
        )
        return Slopes(
            by_modifier * slope, np.einsum("tmsb,tmsb->tmb", by_modifier, curvature), relative
        )

    def _chain(
        self, slopes: Slopes, slope: Vector, curvature: Vector, *, exact: bool
    ) -> tuple[Vector, Vector]:
        count, shared, size = len(slope), len(self._shared), self.config.npars
        slope, curvature = slope[:, None], curvature[:, None]
        bending = slope * exact
        jacobian = slopes.first.sum(axis=2)
        diagonal = curvature * jacobian**2 + bending * slopes.second
        # Summed over s, left[m] * right[k] is the Hessian's term for k multiplicative and not m.
        left = np.concatenate(
            [slopes.first * bending[:, None], (curvature * jacobian)[:, :, None]], axis=2
        )
        right = np.concatenate([slopes.relative, jacobian[:, :, None]], axis=2)

        flat = (count, shared, -1)
        block = left[:, :shared].reshape(flat) @ right[:, :shared].reshape(flat).mT
        block[:, :, : self._additive] = block[:, : self._additive].mT
        block[:, range(shared), range(shared)] = diagonal[:, :shared].sum(axis=2)
        by_bin = np.einsum("tmsb,tksb->tmkb", left, right[:, shared:])
        own = np.arange(len(self._per_bin))
        by_bin[:, shared + own, own] = diagonal[:, shared:]

        terms = jacobian * slope
        indices = np.concatenate([self._shared, self._per_bin.ravel()])
        gradient = _scatter([terms[:, :shared].sum(axis=2), terms[:, shared:]], indices, size)
        hessian = _scatter([block, by_bin, by_bin[:, :shared]], self._cells, size**2)
        return gradient, hessian.reshape(count, size, size)

    def _hessian_cells(self) -> Vector:
        """Return where the shared block, the per-bin columns and their mirror image belong."""
        size, shared, per_bin = self.config.npars, self._shared, self._per_bin
        rows = np.concatenate([np.repeat(shared[:, None], per_bin.shape[1], axis=1), per_bin])[
            :, None
        ]
        blocks = (
            shared[:, None] * size + shared,
            rows * size + per_bin,
            per_bin * size + rows[: len(shared)],
        )
        return np.concatenate([each.ravel() for each in blocks])


def _modifiers(model: Any, parameters: Vector, kinds: tuple[str, ...]) -> Vector:
    appliers, tensor = model.main_model.modifiers_appliers, pyhf.tensorlib.astensor(parameters)
    values = (appliers[kind].apply(tensor) for kind in kinds)
    return np.concatenate(
        [np.asarray(each).transpose(2, 0, 1, 3) for each in values if each is not None], axis=1
    )


def _scatter(terms: list[Vector], cells: Vector, size: int) -> Vector:
    count = len(terms[0])
    values = np.concatenate([each.reshape(count, -1) for each in terms], axis=1)
    places = cells + size * np.arange(count)[:, None]
    sums = np.bincount(places.ravel(), values.ravel(), count * size).reshape(count, size)
    sums[np.abs(sums) < _NEARLY_ZERO**0.5] = 0  # What a factor of 0 has switched off.
    return sums
