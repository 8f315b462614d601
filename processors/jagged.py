"""Jagged awkward arrays as the flat numpy arrays that compiled kernels take."""

from collections.abc import Mapping
from typing import Any, Final

import awkward as ak
import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector = NDArray[Any]
_ONE_KIND: Final = ("C_CONTIGUOUS", "WRITEABLE")
"""numba would compile a kernel again for each mix of read-only and writable arrays."""


def flat(lists: ak.Array, dtype: DTypeLike | None = None) -> Vector:
    """Return the items of all lists, joined."""
    layout = _by_offsets(lists)
    items = layout.content.to_backend_array(allow_missing=False)
    return np.require(items[: layout.offsets[-1]], dtype, _ONE_KIND)


def counts(lists: ak.Array) -> Vector:
    """Return the length of each list."""
    return np.diff(offsets(lists))


def offsets(lists: ak.Array) -> Vector:
    """Return where each list starts in ``flat(lists)``, and where the last one ends."""
    starts: Vector = _by_offsets(lists).offsets.data
    return np.require(starts, None, _ONE_KIND)


def offsets_from(lengths: Vector) -> Vector:
    """Return the offsets of lists with these lengths."""
    list_offsets = np.empty(len(lengths) + 1, np.int64)
    list_offsets[0], list_offsets[1:] = 0, lengths
    return np.cumsum(list_offsets, out=list_offsets)


def rows_from(firsts: Vector, lengths: Vector) -> Vector:
    """Return runs of consecutive rows, with these first rows and lengths, joined."""
    starts = offsets_from(lengths)
    return np.asarray(np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths))


def as_lists(items: Vector | ak.Array, list_offsets: Vector) -> ak.Array:
    """Cut ``items`` into lists: the inverse of :func:`flat` and :func:`offsets`."""
    return ak.Array(
        ak.contents.ListOffsetArray(ak.index.Index64(list_offsets), ak.to_layout(items))
    )


def as_records(fields: Mapping[str, Vector], list_offsets: Vector) -> ak.Array:
    """Return lists of records with these flat fields."""
    columns = [ak.contents.NumpyArray(values) for values in fields.values()]
    return as_lists(ak.Array(ak.contents.RecordArray(columns, list(fields))), list_offsets)


def _by_offsets(lists: ak.Array) -> ak.contents.ListOffsetArray:
    """Return the layout, which is several times faster than ``ak.flatten`` and ``ak.num``."""
    layout = lists.layout.project() if lists.layout.is_indexed else lists.layout
    return layout.to_ListOffsetArray64(True)  # noqa: FBT003
