"""numba kernels for modules that every reader imports. Loading numba takes a small run's time."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(
    *helpers: Callable[..., Any],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Decorate a function that numba compiles, or loads from its cache, at its first call.

    The ``helpers`` are the plain functions of its own module that it calls.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            result: Result = compiled(function, helpers)(*args, **kwargs)
            return result

        return call

    return decorate


@functools.cache
def compiled(function: Callable[..., Any], helpers: tuple[Callable[..., Any], ...]) -> Any:
    """Return numba's form of a function."""
    import numba  # noqa: PLC0415

    for helper in helpers:
        _make_callable(helper)
    return numba.njit(cache=True)(function)


@functools.cache
def _make_callable(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable  # noqa: PLC0415

    register_jitable(helper)
