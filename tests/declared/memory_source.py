"""Events from lists in memory, for tests of expressions and of what evaluates them."""

import itertools

import awkward as ak
import numpy as np

from rarefind.processors.expressions import Catalogue, Collection, Field, Formula, Frame, Scope

KINDS = {"b": "bool", "i": "int", "u": "int", "f": "float"}


class MemorySource:
    """A Source of ``{collection: {field: values by event}}``, where a value may be a list.

    The collections go by their names in expressions: ``jets``, ``met``, ``events.Jet``, and
    ``events`` for single branches. ``asked`` has the columns that were read.
    """

    def __init__(self, collections, *, weight=None, identity=None, **catalogue):
        self._offsets, self._columns, described, branches = {}, {}, {}, {}
        for name, fields in collections.items():
            for field, values in fields.items():
                array = ak.Array(values)
                self._length = len(array)
                if array.ndim > 1:
                    self._offsets[name] = np.append(0, np.cumsum(ak.num(array).to_numpy()))
                self._columns[Field(name, field)] = ak.ravel(array).to_numpy()
                if name.startswith("events"):
                    branch = f"{name}_{field}".removeprefix("events")[1:]
                    branches[branch] = Field(name, field)
            kinds = {field: KINDS[self._columns[name, field].dtype.kind] for field in fields}
            described[name] = Collection(kinds, is_list=name in self._offsets)
        self.catalogue = Catalogue("memory", described, branches, **catalogue)
        self._weight, self._identity, self.asked = weight, identity, set()

    def __len__(self):
        return self._length

    def offsets(self, collection):
        self.asked.add(Field(collection, ""))
        return self._offsets[collection]

    def column(self, column):
        self.asked.add(column)
        return self._columns[column]

    def accept_only(self, entries):
        self.accepted = entries

    def weight(self):
        return np.ones(len(self)) if self._weight is None else np.asarray(self._weight, float)

    def identity(self):
        return np.asarray(range(len(self)) if self._identity is None else self._identity, np.uint64)


def defining(scope, **definitions):
    """Return the scope with these names bound in order, as [define] binds them."""
    for name, text in definitions.items():
        formula = Formula(text, ("define", name))
        scope = scope.with_names({name: lambda s=scope, f=formula: s.compile(f)})
    return scope


def as_python(result):
    """Return Values as a list with an entry for each event, and None for what is missing."""
    items = result.values.tolist()
    if result.valid is not None:
        items = [item if valid else None for item, valid in zip(items, result.valid, strict=True)]
    if result.offsets is None:
        return items
    return [items[start:stop] for start, stop in itertools.pairwise(result.offsets)]


def evaluate(source, text, **definitions):
    """Return an expression's value in each event."""
    term = defining(Scope(source.catalogue), **definitions).compile(Formula(text))
    return as_python(Frame(source).evaluate(term))
