"""Attention and its derivatives as loops over the real pairs of each example.

The arrays are flat and of single precision. ``projected`` has each particle's query, key and value
by head, and ``bias`` each pair once by head. Weights are ordered by particle i, head and
particle j. The numbers of ``heads`` and of a ``head``'s columns come as the lengths of tuples,
which numba compiles in.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from .examples import Vector

Size = tuple[int, ...]
_FLOAT = ir.FloatType()
_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
_at = numba.uint64
"""An unsigned index spares the test for a negative one."""


@_kernel
def fill_logits(
    projected: Vector, counts: Vector, heads: Size, head: Size, bias: Vector, logits: Vector
) -> None:
    """Fill in ``q_i k_j / sqrt(d) + bias_ij`` by i, head and j, less the largest over j."""
    width, scale = len(heads) * len(head), np.float32(len(head) ** -0.5)
    first = pairs = row = 0
    for count in counts:
        for i in range(count):
            for h in range(len(heads)):
                start, largest = 3 * width * first + h * len(head), np.float32(-np.inf)
                for j in range(count):
                    query, key = start + 3 * width * i, start + 3 * width * j + width
                    logit = scale * _dot(head, projected, query, projected, key)
                    logit += bias[_at((pairs + _pair(i, j)) * len(heads) + h)]
                    logits[_at(row + j)], largest = logit, max(largest, logit)
                for j in range(count):
                    logits[_at(row + j)] -= largest
                row += count
        first, pairs = first + count, pairs + _pair(count, 0)


@_kernel
def gather_values(
    projected: Vector,
    counts: Vector,
    heads: Size,
    head: Size,
    weights: Vector,
    kept: Vector,
    attended: Vector,
) -> None:
    """Normalise the weights in place, and add up the values with them."""
    width = len(heads) * len(head)
    first = row = 0
    for count in counts:
        for i in range(first, first + count):
            for h in range(len(heads)):
                total = np.float32(0)
                for j in range(count):
                    total += weights[_at(row + j)]
                share = np.float32(1) / total
                for j in range(count):
                    at, value = _at(row + j), (3 * (first + j) + 2) * width + h * len(head)
                    weights[at] *= share
                    factor = weights[at] * kept[at]
                    _add_scaled(head, attended, i * width + h * len(head), factor, projected, value)
                row += count
        first += count


@_kernel
def add_gradients(
    projected: Vector,
    counts: Vector,
    heads: Size,
    head: Size,
    weights: Vector,
    kept: Vector,
    by_attended: Vector,
    by_projected: Vector,
    by_bias: Vector,
) -> None:
    """Add up the loss's derivatives by the projections and the bias."""
    width, scale = len(heads) * len(head), np.float32(len(head) ** -0.5)
    by_weight = np.empty(counts.max(), np.float32)
    first = pairs = row = 0
    for count in counts:
        for i in range(count):
            for h in range(len(heads)):
                start, mean = 3 * width * first + h * len(head), np.float32(0)
                output = (first + i) * width + h * len(head)
                for j in range(count):
                    at, value = _at(row + j), start + (3 * j + 2) * width
                    by_weight[j] = kept[at] * _dot(head, by_attended, output, projected, value)
                    mean += weights[at] * by_weight[j]
                    factor = weights[at] * kept[at]
                    _add_scaled(head, by_projected, value, factor, by_attended, output)
                for j in range(count):
                    query, key = start + 3 * width * i, start + 3 * width * j + width
                    by_logit = weights[_at(row + j)] * (by_weight[j] - mean)
                    by_bias[_at((pairs + _pair(i, j)) * len(heads) + h)] += by_logit
                    _add_scaled(head, by_projected, query, scale * by_logit, projected, key)
                    _add_scaled(head, by_projected, key, scale * by_logit, projected, query)
                row += count
        first, pairs = first + count, pairs + _pair(count, 0)


@numba.njit(cache=True, inline="always")
def _pair(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


def _vector_dot(_: Any, head: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
    """Return ``a[i : i + n] @ b[j : j + n]``, where n is the length of ``head``."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        slices = (_slice(context, builder, head, *values[at : at + 2]) for at in (1, 3))
        product = builder.fmul(*(builder.load(each, align=4) for each in slices))
        form = ir.FunctionType(_FLOAT, [_FLOAT, product.type])
        name = f"llvm.vector.reduce.fadd.v{len(head)}f32"
        total = get_or_insert_function(builder.module, form, name)  # type: ignore[no-untyped-call]
        return builder.call(total, [_FLOAT(-0.0), product], fastmath=("reassoc",))

    return numba.float32(head, a, i, b, j), emit


def _vector_add_scaled(_: Any, head: Any, a: Any, i: Any, factor: Any, b: Any, j: Any) -> Any:
    """Add ``factor * b[j : j + n]`` to ``a[i : i + n]``."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        target, source = (_slice(context, builder, head, *values[at : at + 2]) for at in (1, 4))
        factors = ir.VectorType(_FLOAT, len(head))(None)
        for lane in range(len(head)):
            factors = builder.insert_element(factors, values[3], ir.IntType(32)(lane))
        scaled = builder.fmul(factors, builder.load(source, align=4))
        builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)

    return numba.void(head, a, i, factor, b, j), emit


def _slice(context: Any, builder: Any, head: Any, array: Any, start: Any) -> Any:
    data = context.make_array(numba.float32[::1])(context, builder, array).data
    return builder.bitcast(
        builder.gep(data, [start]), ir.VectorType(_FLOAT, len(head)).as_pointer()
    )


# numba leaves loops as short as a head in scalar code, which takes twice as long as these two.
_dot: Any = intrinsic(_vector_dot)
_add_scaled: Any = intrinsic(_vector_add_scaled)
