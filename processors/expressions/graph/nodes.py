"""The three parts of a computation.

A :class:`Domain` says which items a list has in each event. A :class:`Node` is one number for each
event or for each item of a domain, and is computed inside the loop that needs it. A :class:`Table`
is what one loop leaves in memory, for all later loops to share.
"""

from functools import cached_property
from typing import Any, Literal

from ..catalogue import Field, Kind
from .shared import ExpressionError, Step

MOST_TABLES = 150
"""The longest chain of selections and reductions that build on each other."""
LOOSE = "loose"
_MOST_HEIGHT = 160
_KEPT_HEIGHT = 40
_KEPT_COST = 300
_CHEAP = 12
"""The cost up to which computing a number again is as fast as loading it."""

TableOperation = Literal[
    "lengths", "column", "call", "collect", "sort",
    "sum", "prod", "min", "max", "any", "all", "best",
]  # fmt: skip


class Domain(Step):
    """The items of a list. Lists can be combined item by item only if they share their domain.

    ``rows``: the rows of a table, which for a selection hold the places in its parent.
    ``range``: as many items as a node says.
    ``combinations``, ``pairs``: tuples of the parents' items. They are streamed: they exist only
    as loops, and an item is known by its members' places, packed into one integer.
    ``filter``: the items of a streamed parent for which a node is true.
    """

    def __init__(
        self,
        operation: Literal["rows", "range", "combinations", "pairs", "filter"],
        rule: Any,
        parents: tuple["Domain", ...],
    ) -> None:
        super().__init__(rule, parents)
        self.operation, self.rule, self.parents = operation, rule, parents
        self.is_streamed = operation not in ("rows", "range")
        self.is_loose = operation == "range" and LOOSE in rule[1]
        """Whether only the events can show which list its numbers belong to."""

    def index(self) -> "Node":
        """Return each item's own place."""
        return make("index", "int", self)

    def length(self) -> "Node":
        """Return the number of items in each event, if the domain is not streamed."""
        if self.operation == "range":
            length: Node = self.rule[0]
            return length
        return make("count", "int", None, detail=self.rule)


class Node(Step):
    """An operation on numbers. With no domain, it has one value in each event."""

    def __init__(
        self,
        operation: str,
        kind: Kind,
        domain: Domain | None,
        inputs: tuple["Node", ...],
        detail: Any,
        may_miss: bool,  # noqa: FBT001
    ) -> None:
        super().__init__(domain, inputs, detail)
        self.operation, self.kind, self.domain = operation, kind, domain
        self.inputs, self.detail, self.may_miss = inputs, detail, may_miss
        self.cost: int = 1 + sum(node.cost for node in inputs)
        self.height: int = 1 + max((node.height for node in inputs), default=0)
        if self.height > _MOST_HEIGHT:
            raise ExpressionError(
                f"This takes more than {_MOST_HEIGHT} steps in a row for each combination, with "
                "those of the names in it. Simplify it."
            )

    @cached_property
    def table(self) -> "Table":
        """The table of this node's values alone."""
        return Table("collect", self.domain, (self,), None)


class Table(Step):
    """Columns in memory, with a row for each event or for each of some items.

    ``lengths`` and ``column`` come from the file, and ``call`` from a Python function. ``collect``
    holds ``values`` for the items that pass the mask ``detail``, and ``sort`` orders them by the
    last value. The others reduce a list to one row for each event.
    """

    def __init__(
        self,
        operation: TableOperation,
        domain: Domain | None,
        values: tuple[Node, ...],
        detail: Any,
    ) -> None:
        super().__init__(domain, values, detail)
        self.operation, self.domain, self.values, self.detail = operation, domain, values, detail
        if isinstance(detail, Field):
            self.reads |= {detail}
        self.depth += 1
        if self.depth > MOST_TABLES:
            raise ExpressionError(
                f"This builds on more than {MOST_TABLES} selections and reductions in a row, with "
                "those of the names in it. Simplify it."
            )
        self.kernels: list[Any] = []
        """Its compiled loops, one for each mix of the columns' types that has been met."""


def make(
    operation: str,
    kind: Kind,
    domain: Domain | None,
    *inputs: Node,
    detail: Any = None,
    may_miss: bool = False,
) -> Node:
    """Return a node. One that has grown large is kept in a table, so that no loop grows large."""
    node = Node(operation, kind, domain, inputs, detail, may_miss)
    return kept(node)[0] if node.cost > _KEPT_COST or node.height > _KEPT_HEIGHT else node


def load(
    table: Table, column: int, kind: Kind, domain: Domain | None, *, may_miss: bool = False
) -> Node:
    """Return a column of a table whose rows are the items of ``domain``, or else the events."""
    return Node("load", kind, domain, (), (table, column), may_miss)


def kept(*nodes: Node) -> tuple[Node, ...]:
    """Return nodes of one domain as the columns of one table, unless the domain is streamed."""
    domain = nodes[0].domain
    if (domain and domain.is_streamed) or all(node.operation == "load" for node in nodes):
        return nodes
    table = Table("collect", domain, nodes, None)
    return tuple(
        load(table, column, node.kind, domain, may_miss=node.may_miss)
        for column, node in enumerate(nodes)
    )


def reusable(node: Node) -> Node:
    """Return a node that a loop may ask for many times."""
    return node if node.cost <= _CHEAP else kept(node)[0]


def constant(value: float) -> Node:
    """Return a truth value, an integer or a real number."""
    kind: Kind = "bool" if isinstance(value, bool) else "int" if isinstance(value, int) else "float"
    if kind == "int" and not -(2**63) <= value < 2**63:
        raise ExpressionError("This integer does not fit into 64 bits. Write it as in 1e20.")
    return make("constant", kind, None, detail=value)


def missing(kind: Kind) -> Node:
    """Return a number that is always missing."""
    return make("missing", kind, None, may_miss=True)


def file_domain(collection: str) -> Domain:
    """Return the objects of one of the file's lists."""
    return Domain("rows", Table("lengths", None, (), Field(collection, "")), ())


def file_column(field: Field, kind: Kind, domain: Domain | None) -> Node:
    """Return a column of the file."""
    return load(Table("column", domain, (), field), 0, kind, domain)
