"""Writes the code that computes nodes and walks through domains, within one event."""

import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from ..graph import lists
from ..graph.nodes import Domain, Node, Table
from .arguments import Arguments, Array
from .code import TYPES, ZEROS, Code, Variable
from .instructions import instruction

MOST_COMBINATIONS = 10_000_000
"""In one event. It also keeps each member's place within its share of an integer's bits."""
_TOO_MANY = (
    f"An event has more than {MOST_COMBINATIONS:,} combinations. Select fewer objects before you "
    "combine them, as in jets[jets.pt > 30] or jets[:10]."
)


class Number(NamedTuple):
    """The names of a value and of whether it is present. An item is known by its place."""

    value: str
    valid: str = "true"
    members: tuple[str, ...] = ()
    """For the place of a tuple, those of its members, if they are at hand."""


class Writer:
    """Computes each node once for each item, unless that was in a block that has ended."""

    def __init__(self, code: Code, arguments: Arguments, event: str) -> None:
        self.code, self._arguments, self._event = code, arguments, event
        self._known: ChainMap[tuple[Node, str], Number] = ChainMap()
        self.refusals: list[str] = []
        """The messages for the results -1, -2 and so on."""

    def number(self, node: Node, item: Number | None = None) -> Number:
        """Return a node's value for an item of its domain."""
        item = item if node.domain and item else Number("")
        if (node, item.value) not in self._known:
            write = getattr(self, f"_write_{node.operation}", self._elementwise)
            self._known[node, item.value] = write(node, item)
        return self._known[node, item.value]

    def numbers(self, nodes: Sequence[Node]) -> list[Number]:
        """Return values of the event. Those of one object share their work, as px and py do."""
        if all(node.operation == "take" and node.inputs[1] is nodes[0].inputs[1] for node in nodes):
            return self._taken(nodes, Number(""))
        return [self.number(node) for node in nodes]

    @contextmanager
    def items(self, domain: Domain) -> Iterator[Number]:
        """Run the block for each item of a list."""
        with ExitStack() as blocks:
            masks = []
            while domain.operation == "filter":
                masks.append(domain.rule)
                [domain] = domain.parents
            if domain.is_streamed:
                item = self._tuples(domain, blocks)
            else:
                length = self.number(lists.count(domain)).value
                item = Number(blocks.enter_context(self.code.loop("0", length)))
            blocks.enter_context(self._block())
            for mask in reversed(masks):
                blocks.enter_context(self._when(self.number(mask, item).value))
            yield item

    def _tuples(self, domain: Domain, blocks: ExitStack) -> Number:
        code, size = self.code, len(domain.parents)
        lengths = [self.number(lists.count(parent)).value for parent in domain.parents]
        if domain.operation == "pairs":
            total, most = code.let(f"mul i64 {lengths[0]}, {lengths[1]}"), MOST_COMBINATIONS
        else:
            total, most = lengths[0], _most_items(size)
        self._refuse(code.let(f"icmp sgt i64 {total}, {most}"), _TOO_MANY)
        members: list[str] = []
        packed = "0"
        for position, length in enumerate(lengths):
            start, stop = "0", length
            if domain.operation == "combinations":
                start = code.let(f"add i64 {members[-1]}, 1") if members else "0"
                stop = code.let(f"sub i64 {length}, {size - 1 - position}")
            members.append(blocks.enter_context(code.loop(start, stop)))
            packed = code.let(
                f"or i64 {code.let(f'shl i64 {packed}, {63 // size}')}, {members[-1]}"
            )
        return Number(packed, members=tuple(members))

    @contextmanager
    def _block(self) -> Iterator[None]:
        self._known = self._known.new_child()
        yield
        self._known = self._known.parents

    @contextmanager
    def _when(self, test: str) -> Iterator[None]:
        with self.code.when(test), self._block():
            yield

    def _refuse(self, is_wrong: str, message: str) -> None:
        self.refusals.append(message)
        with self.code.when(is_wrong):
            self.code.leave(str(-len(self.refusals)))

    def _inputs(self, node: Node, item: Number) -> list[Number]:
        return [self.number(operand, item) for operand in node.inputs]

    def _offset(self, table: Table, event: str) -> str:
        if table.operation == "column" and table.domain:
            table = table.domain.rule
        return self._arguments.element(Array(table, "offsets"), event, "int")

    def _outcome(self, node: Node) -> tuple[Callable[[Number], None], Callable[[], Number]]:
        """Return functions that set and get a result of branches. It starts as missing."""
        code = self.code
        value, valid = code.variable(TYPES[node.kind]), code.variable("i1")

        def assign(number: Number) -> None:
            code.set(value, number.value)
            code.set(valid, number.valid)

        return assign, lambda: Number(code.get(value), code.get(valid) if node.may_miss else "true")

    def _mark(self, flag: Variable, *tests: str) -> None:
        self.code.set(flag, "true", test=self.code.all(*tests))

    def _elementwise(self, node: Node, item: Number) -> Number:
        inputs = self._inputs(node, item)
        values = (number.value for number in inputs)
        value = instruction(self.code, node.operation, node.inputs[0].kind, *values)
        return Number(value, self.code.all(*(number.valid for number in inputs)))

    def _write_constant(self, node: Node, _: Number) -> Number:
        return Number(self._arguments.constant(node))

    def _write_missing(self, node: Node, _: Number) -> Number:
        return Number(ZEROS[TYPES[node.kind]], "false")

    def _write_same(self, node: Node, _: Number) -> Number:
        return self.number(node.inputs[0])

    def _write_index(self, _: Node, item: Number) -> Number:
        return item

    def _write_member(self, node: Node, item: Number) -> Number:
        if item.members:
            return Number(item.members[node.detail])
        size = len(lists.domain_of(node).parents)
        shifted = self.code.let(f"lshr i64 {item.value}, {63 // size * (size - 1 - node.detail)}")
        return Number(self.code.let(f"and i64 {shifted}, {2 ** (63 // size) - 1}"))

    def _write_count(self, node: Node, _: Number) -> Number:
        stop = self._offset(node.detail, self.code.let(f"add i64 {self._event}, 1"))
        return Number(self.code.let(f"sub i64 {stop}, {self._offset(node.detail, self._event)}"))

    def _write_load(self, node: Node, item: Number) -> Number:
        (table, column), row = node.detail, self._event
        if node.domain:
            row = self.code.let(f"add i64 {self._offset(table, self._event)}, {item.value}")
        value = self._arguments.element(Array(table, "values", column), row, node.kind)
        if not node.may_miss:
            return Number(value)
        return Number(value, self._arguments.element(Array(table, "valid", column), row, "bool"))

    def _write_take(self, node: Node, item: Number) -> Number:
        return self._taken([node], item)[0]

    def _taken(self, nodes: Sequence[Node], item: Number) -> list[Number]:
        """Return values at one place, within one test of whether that is missing."""
        place = self.number(nodes[0].inputs[1], item)
        if place.valid == "true":
            return [self.number(node.inputs[0], place) for node in nodes]
        outcomes = [self._outcome(node) for node in nodes]
        with self._when(place.valid):
            for node, (assign, _) in zip(nodes, outcomes, strict=True):
                assign(self.number(node.inputs[0], place._replace(valid="true")))
        return [result() for _, result in outcomes]

    def _write_joined(self, node: Node, item: Number) -> Number:
        half, place = len(node.inputs) // 2, item.value
        assign, result = self._outcome(node)
        for count, values in zip(node.inputs[:half], node.inputs[half:], strict=True):
            length = self.number(count).value
            with self._when(instruction(self.code, "below", "int", place, length)):
                assign(self.number(values, Number(place)))
            place = self.code.let(f"sub i64 {place}, {length}")
        return result()

    def _write_rank(self, node: Node, item: Number) -> Number:
        """Find a tuple by bisection: the loops give the packed places in rising order."""
        code, [places] = self.code, node.inputs
        length = self.number(lists.count(lists.domain_of(places))).value
        low, high = code.variable("i64"), code.variable("i64", length)
        with code.repeat(lambda: code.let(f"icmp slt i64 {code.get(low)}, {code.get(high)}")):
            middle = code.let(
                f"lshr i64 {code.let(f'add i64 {code.get(low)}, {code.get(high)}')}, 1"
            )
            with self._block():
                place = self.number(places, Number(middle)).value
            after = code.let(f"add i64 {middle}, 1")
            code.set(low, after, test=code.let(f"icmp slt i64 {place}, {item.value}"))
            code.set(high, middle, test=code.let(f"icmp sge i64 {place}, {item.value}"))
        return Number(code.get(low))

    def _write_near(self, node: Node, item: Number) -> Number:
        def real(operation: str, *values: str) -> str:
            return instruction(self.code, operation, "float", *values)

        eta, phi, radius = (self.number(operand, item) for operand in node.inputs[:3])
        is_near = self.code.variable("i1")
        with self.items(lists.domain_of(node.inputs[3])) as other:
            other_eta, other_phi = (self.number(operand, other) for operand in node.inputs[3:])
            along = real("subtract", eta.value, other_eta.value)
            across = real("turn", real("subtract", phi.value, other_phi.value))
            square = real("add", real("multiply", along, along), real("multiply", across, across))
            is_within = real("<", real("sqrt", square), radius.value)
            self._mark(is_near, is_within, other_eta.valid, other_phi.valid)
        return Number(self.code.all(self.code.get(is_near), eta.valid, phi.valid, radius.valid))

    def _write_among(self, node: Node, item: Number) -> Number:
        sought, is_among = self.number(node.inputs[0], item), self.code.variable("i1")
        with self.items(lists.domain_of(node.inputs[1])) as place:
            other = self.number(node.inputs[1], place)
            is_equal = instruction(self.code, "==", "int", sought.value, other.value)
            self._mark(is_among, is_equal, sought.valid, other.valid)
        return Number(self.code.get(is_among))

    def _either(self, node: Node, test: str, chosen: Number, other: Number) -> Number:
        value = self.code.select(test, TYPES[node.kind], chosen.value, other.value)
        if not node.may_miss:
            return Number(value)
        return Number(value, self.code.select(test, "i1", chosen.valid, other.valid))

    def _write_where(self, node: Node, item: Number) -> Number:
        test, chosen, other = self._inputs(node, item)
        return self._either(node, test.value, chosen, other)

    def _write_default(self, node: Node, item: Number) -> Number:
        number, fallback = self._inputs(node, item)
        return self._either(node, number.valid, number, fallback)

    def _write_present(self, node: Node, item: Number) -> Number:
        return Number(self.number(node.inputs[0], item).valid)

    def _write_only_if(self, node: Node, item: Number) -> Number:
        test, number = self._inputs(node, item)
        return number._replace(valid=self.code.all(test.value, test.valid, number.valid))

    def _write_refuse(self, node: Node, item: Number) -> Number:
        is_wrong, number = self._inputs(node, item)
        self._refuse(is_wrong.value, node.detail)
        return number


def _most_items(size: int) -> int:
    """Return the longest list whose combinations of this size stay within the limit."""
    length = int((MOST_COMBINATIONS * math.factorial(size)) ** (1 / size))
    while math.comb(length + 1, size) <= MOST_COMBINATIONS:
        length += 1
    return length
