"""Terms as awkward arrays with vector's behaviours, whose fields are computed when touched."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import awkward as ak
import numpy as np

from ...jagged import Vector, offsets_from
from ..catalogue import EVENTS
from ..graph import lists, momenta
from ..graph.candidates import MEMBERS
from ..graph.nodes import Domain, Node, constant
from ..graph.objects import PRESENT, Objects, is_always
from ..machine.arguments import DTYPES
from ..term import Values

if TYPE_CHECKING:
    from ..scope import Scope

PLACE = "_place_"
"""With a number, a field that tells which objects of an argument a function has returned."""
COORDINATES = ("x", "y", "z", "t", "rho", "theta", "tau")
"""vector would take fields of these names for the momentum, so they get an underscore."""
_VECTOR_KNOWS = (*momenta.COMPONENTS, "E", "e", "M", "m", "Et", "Mt")
_Form = dict[str, Any]


class Arguments:
    """Builds the arguments of one call, from a function that gives the values of a node."""

    def __init__(self, length: int, fetch: Callable[[Node], Values]) -> None:
        self.length, self._fetch = length, fetch
        self._buffers: dict[str, Callable[[], Vector]] = {}
        self.offsets: dict[Domain, Vector] = {}
        self.placed: list[Objects] = []
        """The objects that have been given out, by the number in their field of places."""

    def array(self, content: Node | Objects) -> ak.Array:
        """Return a value or an object for each event, or a list of them."""
        from vector.backends.awkward import behavior  # noqa: PLC0415

        if isinstance(content, Node):
            form = self._number(content)
        else:
            self.placed.append(content)
            form = self._record(content, {f"{PLACE}{len(self.placed) - 1}": _places(content)})
        if domain := content.domain:
            if domain not in self.offsets:
                self.offsets[domain] = offsets_from(self._fetch(lists.count(domain)).values)
            key = self._key("offsets", lambda: self.offsets[domain])
            form = {"class": "ListOffsetArray", "offsets": "i64", "content": form, "form_key": key}
        return ak.from_buffers(form, self.length, self._buffers, behavior=behavior)

    def _key(self, role: str, buffer: Callable[[], Vector]) -> str:
        key = f"node{len(self._buffers)}"
        self._buffers[f"{key}-{role}"] = buffer
        return key

    def _values(self, node: Node) -> Vector:
        return self._fetch(node).values.astype(DTYPES[node.kind])  # A copy that may be changed.

    def _valid(self, node: Node) -> Vector:
        values, _, valid = self._fetch(node)
        return np.ones(len(values), np.int8) if valid is None else valid.astype(np.int8)

    def _optional(self, form: _Form, mask: Callable[[], Vector]) -> _Form:
        option = {"class": "ByteMaskedArray", "mask": "i8", "valid_when": True}
        return option | {"content": form, "form_key": self._key("mask", mask)}

    def _number(self, node: Node) -> _Form:
        key = self._key("data", partial(self._values, node))
        form = {"class": "NumpyArray", "primitive": DTYPES[node.kind].name, "form_key": key}
        return self._optional(form, partial(self._valid, node)) if node.may_miss else form

    def _record(self, objects: Objects, extra: dict[str, Node]) -> _Form:
        basis = momenta.basis_of(objects.names)
        names = [name for name in objects.names if not basis or name not in _VECTOR_KNOWS]
        nodes = {
            name + "_" * (bool(basis) and name in COORDINATES): objects.field(name)
            for name in (*basis, *names)
        }
        contents = {name: self._number(node) for name, node in (nodes | extra).items()}
        for position, name in enumerate(MEMBERS[: objects.size]):
            contents[name] = self._record(objects.member(position), {})
        parameters = {"__record__": f"Momentum{len(basis)}D"} if basis else {}
        form = {"class": "RecordArray", "contents": contents, "parameters": parameters}
        if is_always(present := objects.field(PRESENT)):
            return form
        return self._optional(form, lambda: self._values(present).astype(np.int8))


def _places(objects: Objects) -> Node:
    return lists.position(objects.domain) if objects.domain else constant(0)


class Events:
    """The file's branches and collections, as attributes or by name in brackets."""

    def __init__(self, scope: "Scope", arguments: Arguments) -> None:
        self._scope, self._arguments = scope, arguments
        self._arrays: dict[str, ak.Array] = {}

    def __len__(self) -> int:
        return self._arguments.length

    def __getitem__(self, name: str) -> ak.Array:
        if not isinstance(name, str):
            raise TypeError("events takes only the name of a branch, as in events['Jet'][mask]")
        if name not in self._arrays:
            self._arrays[name] = self._arguments.array(self._scope.term(f"{EVENTS}.{name}").content)
        return self._arrays[name]

    def __getattr__(self, name: str) -> ak.Array:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]
