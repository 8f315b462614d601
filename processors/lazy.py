"""Lets a function of awkward arrays accept dask-awkward arrays too."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import awkward as ak

Options = ParamSpec("Options")
Kernel = Callable[Concatenate[ak.Array, Options], ak.Array]


def is_lazy(array: object) -> bool:
    """Return whether this is a dask collection, without importing dask."""
    return hasattr(type(array), "__dask_graph__")


def partitionwise(kernel: Kernel[Options]) -> Kernel[Options]:
    """Decorate a kernel that maps the rows of its first argument to as many rows."""

    @functools.wraps(kernel)
    def dispatch(array: ak.Array, /, *args: Options.args, **kwargs: Options.kwargs) -> ak.Array:
        if not is_lazy(array):
            return kernel(array, *args, **kwargs)
        task = functools.partial(_on_partition, dispatch, args, kwargs)
        return array.map_partitions(task, label=kernel.__name__, output_divisions=1)

    return dispatch


def _on_partition(
    kernel: Kernel[...], args: tuple[Any, ...], kwargs: dict[str, Any], array: ak.Array
) -> ak.Array:
    if ak.backend(array) != "typetracer":
        return kernel(array, *args, **kwargs)
    # dask-awkward asks for the output's type: run on no events.
    empty = kernel(ak.typetracer.length_zero_if_typetracer(array), *args, **kwargs)
    return ak.Array(empty.layout.to_typetracer(forget_length=True))
