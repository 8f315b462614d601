"""What a Python function returns, as nodes and objects that later expressions can use."""

import inspect
import re
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import awkward as ak
import numpy as np

from ...errors import InputError
from ...jagged import Vector
from ..catalogue import EVENTS, Kind
from ..graph import lists, momenta, numbers
from ..graph.candidates import Candidate
from ..graph.nodes import LOOSE, Domain, Node
from ..graph.objects import PRESENT, Objects, Stored, Taken
from ..graph.shared import ExpressionError, Shared
from ..machine.arguments import DTYPES
from ..term import Call, Term, Values, called
from .arguments import COORDINATES, PLACE, Arguments, Events

if TYPE_CHECKING:
    from ..frame import Frame
    from ..scope import Scope

_KINDS: dict[str, Kind] = {"b": "bool", "i": "int", "u": "int", "f": "float"}
_GENERIC = {"x": "px", "y": "py", "z": "pz", "t": "energy", "rho": "pt", "tau": "mass"}
"""The names under which vector stores the results of its operations."""
_Path = tuple[str, ...]


class _Result(NamedTuple):
    items: ak.Array
    """One for each event, or those of all lists."""
    lengths: Vector | None


def function_content(function: Callable[..., Any], scope: "Scope") -> Node | Objects:
    """Return what a function gives, whose parameters are names of the scope."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise ExpressionError("This function does not say what its parameters are.") from None
    if any(p.kind in (p.VAR_POSITIONAL, p.POSITIONAL_ONLY) for p in parameters):
        raise ExpressionError("Name each parameter, as in lambda jets, met: ...")
    names = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    inputs = tuple((name, scope if name == EVENTS else scope.term(name).content) for name in names)
    return _Function(function, inputs).content


class _Function(Shared):
    """A function with its inputs. A trial on no events shows what it returns and what it reads."""

    def __init__(self, function: Callable[..., Any], inputs: tuple[tuple[str, Any], ...]) -> None:
        self._function, self._inputs = function, inputs
        self._name = getattr(function, "__name__", type(function).__name__)
        arguments, returned, _ = self._trial()
        self.placed, (items, lengths) = arguments.placed, _flattened(returned)
        self.domain = None if lengths is None else self._domain(arguments, returned)
        self.content = self.part(items.layout.form, ())

    def _call(self, arguments: Arguments) -> ak.Array:
        values = {
            name: Events(source, arguments) if name == EVENTS else arguments.array(source)
            for name, source in self._inputs
        }
        try:
            with np.errstate(all="ignore"):
                returned = self._function(**values)
        except (InputError, MemoryError, OSError):
            raise
        except Exception as error:
            trial = "" if arguments.length else ", when it was tried on no events to find its type"
            raise ExpressionError(
                f"The function {self._name} raised {type(error).__name__}{trial}: {error}"
            ) from error
        is_array = isinstance(returned, ak.Array | np.ndarray) and returned.ndim
        if not is_array or len(returned) != arguments.length:
            raise ExpressionError(
                f"The function {self._name} must return an array with one entry for each event. "
                "Reduce lists with axis=1, and leave the removal of events to [cuts]."
            )
        return ak.Array(returned)

    def _trial(self) -> tuple[Arguments, ak.Array, list[Node]]:
        touched = []

        def fetch(node: Node) -> Values:
            touched.append(node)
            return Values(np.empty(0, DTYPES[node.kind]), None, None)

        arguments = Arguments(0, fetch)
        return arguments, self._call(arguments), touched

    def _domain(self, arguments: Arguments, returned: ak.Array) -> Domain:
        """Return an argument's domain if the function keeps its lists, or else a new one."""
        if isinstance(returned.layout, ak.contents.ListOffsetArray):
            offsets = np.asarray(returned.layout.offsets)
            for domain, given in arguments.offsets.items():
                if np.shares_memory(offsets, given):
                    return domain
        lengths = self.node(_Reader(self, "lengths", ()), "int", None)
        return lists.ranged(lengths) if returned.fields else lists.ranged(lengths, LOOSE)

    def result(self, frame: "Frame") -> _Result:
        """Return what the function gives for a frame, for which it is called only once."""
        if self not in frame.notes:
            weak = weakref.proxy(frame)  # So that a frame's memory is freed when it is dropped.
            result = _flattened(
                self._call(Arguments(len(frame), lambda node: weak.evaluate(Term(node))))
            )
            frame.notes[self] = result
            self._check_lengths(frame, result.lengths)
        known: _Result = frame.notes[self]
        return known

    def _check_lengths(self, frame: "Frame", lengths: Vector | None) -> None:
        expected = self.domain and frame.evaluate(Term(lists.count(self.domain))).values
        if not np.array_equal(expected, lengths):  # type: ignore[arg-type]
            raise ExpressionError(
                f"The function {self._name} returns lists of other lengths than it did before. "
                "What it gives for an event must depend on that event alone."
            )

    def node(
        self, reader: "_Reader", kind: Kind, domain: Domain | None, *, may_miss: bool = False
    ) -> Node:
        """Return the numbers that a reader takes from the result."""
        _, returned, touched = self._trial()
        reader.read(_flattened(returned))
        call = Call(reader, self._name, kind, may_miss, tuple(dict.fromkeys(touched)))
        return called(call, [], domain)

    def part(self, form: Any, path: _Path, *, may_miss: bool = False) -> Node | Objects:
        """Return the result, or the field of it at ``path``, which has this form."""
        form, is_optional = _bare(form)
        may_miss |= is_optional
        if _is_number(form):
            kind = _KINDS[np.dtype(form.primitive).kind]
            return self.node(_Reader(self, "values", path), kind, self.domain, may_miss=may_miss)
        if not form.is_record:
            raise ExpressionError(
                f"The function {self._name} returns {form.type}, but it must give numbers, records "
                "or one list of either for each event."
            )
        if form.fields and all(_bare(content)[0].is_record for content in form.contents):
            members = zip(form.fields, form.contents, strict=True)
            parts = [self.part(inner, (*path, name), may_miss=may_miss) for name, inner in members]
            return Candidate(tuple(part for part in parts if isinstance(part, Objects)))
        return _Returned(self, form, path, may_miss)


@dataclass(frozen=True)
class _Reader:
    """Takes the lengths, some values, or whether some records are present, from a result."""

    function: _Function
    what: str
    path: _Path

    def __call__(self, frame: "Frame") -> Values:
        return self.read(self.function.result(frame))

    def read(self, result: _Result) -> Values:
        """Return the numbers in a result."""
        if self.what == "lengths" and result.lengths is not None:
            return Values(result.lengths, None, None)
        items = result.items[self.path] if self.path else result.items
        if self.what == "present":
            return Values(~ak.to_numpy(ak.is_none(items)), None, None)
        values = ak.to_numpy(items)
        is_missing = np.ma.getmaskarray(values)
        return Values(np.ma.getdata(values), None, ~is_missing if is_missing.any() else None)


class _Returned(Stored):
    """Records of a result. Those taken from an argument keep their identities and members."""

    def __init__(self, function: _Function, form: Any, path: _Path, may_miss: bool) -> None:  # noqa: FBT001
        self._function, self._form, self._path, self._may_miss = function, form, path, may_miss
        self.domain, self._parent = function.domain, None
        self._keys = _field_names(form)
        for key in form.fields:
            if key.startswith(PLACE):
                self._parent = self._taken(function.placed[int(key.removeprefix(PLACE))], key)
                self._inherit(self._parent)
        self._hold(list(self._keys))

    def _taken(self, argument: Objects, key: str) -> Objects:
        if not argument.domain:
            return argument
        return Taken(argument, lists.place(argument.domain, self._column(key)), True)  # noqa: FBT003

    def member(self, position: int) -> Objects:
        """Return a member of each candidate."""
        assert self._parent
        return self._parent.member(position)

    def _column(self, key: str) -> Node:
        path = (*self._path, key)
        node = self._function.part(self._form.content(key), path, may_miss=self._may_miss)
        assert isinstance(node, Node)
        return node

    def _stored(self, name: str) -> Node:
        return self._column(self._keys[name])

    def _hidden(self, name: str) -> Node:
        if name != PRESENT:
            return self._parent.field(name) if self._parent else super()._hidden(name)
        if not self._may_miss:
            return numbers.TRUE
        reader = _Reader(self._function, "present", self._path)
        return self._function.node(reader, "bool", self.domain)


def _field_names(form: Any) -> dict[str, str]:
    """Return the record's fields that are numbers, by the names that expressions know."""
    is_vector = re.fullmatch("(Momentum|Vector)[234]D", form.parameter("__record__") or "")
    renamed = _GENERIC | {f"{name}_": name for name in COORDINATES} if is_vector else {}
    keys = {
        renamed.get(key, key): key
        for key, content in zip(form.fields, form.contents, strict=True)
        if _is_number(_bare(content)[0]) and not key.startswith(PLACE)
    }
    # A second spelling of a component is stale if the function has changed the first.
    chosen = momenta.spellings(keys).values()
    return {n: key for n, key in keys.items() if n in chosen or not momenta.standard_name(n)}


def _bare(form: Any) -> tuple[Any, bool]:
    """Return a form without indices and masks, and whether it had any mask."""
    is_optional = False
    while form.is_option or form.is_indexed:
        form, is_optional = form.content, is_optional or form.is_option
    return form, is_optional


def _is_number(form: Any) -> bool:
    return bool(form.is_numpy and not form.inner_shape and np.dtype(form.primitive).kind in _KINDS)


def _flattened(returned: ak.Array) -> _Result:
    """Join the lists. A missing list counts as an empty one."""
    if returned.ndim == 1:
        return _Result(returned, None)
    lengths = ak.to_numpy(ak.fill_none(ak.num(returned, axis=1), 0))
    return _Result(ak.flatten(returned, axis=1), lengths)
