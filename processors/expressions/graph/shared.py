"""Objects that exist once for each set of arguments, so that equal work is recognised at once."""

import threading
from collections.abc import Hashable, Iterator
from typing import Any
from weakref import WeakValueDictionary

from ...errors import InputError
from ..catalogue import Field

_INSTANCES: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
_LOCK = threading.Lock()


class ExpressionError(InputError):
    """A mistake in an expression, from code that does not know the expression's text."""


class _Once(type):
    def __call__(cls, *arguments: Any) -> Any:
        key = (cls, _key(arguments))
        with _LOCK:
            instance = _INSTANCES.get(key)
        if instance is None:
            instance = super().__call__(*arguments)
            instance.arguments = arguments  # The key holds their addresses, so they must live on.
            with _LOCK:
                instance = _INSTANCES.setdefault(key, instance)
        return instance


class Shared(metaclass=_Once):
    """A call with equal arguments gives the same instance, so ``is`` and ``==`` mean the same."""


class Step(Shared):
    """A part of a computation, which knows what the parts below it need."""

    def __init__(self, *parts: object) -> None:
        steps = list(_steps(parts))
        self.reads: frozenset[Field] = frozenset().union(*(step.reads for step in steps))
        self.depth: int = max((step.depth for step in steps), default=0)
        """The length of the longest chain of tables that it waits for."""


def _steps(value: object) -> Iterator[Step]:
    if isinstance(value, Step):
        yield value
    elif type(value) is tuple:
        for item in value:
            yield from _steps(item)


def _key(value: object) -> Hashable:
    if type(value) is tuple:
        return tuple(map(_key, value))
    if isinstance(value, int | float):
        return repr(value), "number"  # To Python, 1 equals 1.0 and 0.0 equals -0.0.
    if isinstance(value, Shared):
        return id(value)
    try:
        hash(value)
    except TypeError:
        return id(value)
    return value
