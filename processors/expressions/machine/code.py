"""Writes one function in LLVM's language, with loops, branches and variables.

Only this package's own words and numbers get into the text. Names and constants of an expression
do not: columns and constants are the function's arguments.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

FUNCTION = "KERNEL"
"""Stands for the function's name, which is derived from the finished text."""
TYPES = {"bool": "i1", "int": "i64", "float": "double"}
ZEROS = {"i1": "false", "i64": "0", "double": "0.0"}


class Variable(NamedTuple):
    """A place for a value that changes. LLVM turns it into a register."""

    address: str
    type: str


class Code:
    """A function that takes an array of 64-bit arguments and returns an integer."""

    def __init__(self) -> None:
        self._arguments: list[str] = []
        self._variables: list[str] = []
        self._lines: list[str] = []
        self._declarations: dict[str, None] = {}
        self._names = 0

    def _name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def argument(self, type_: str) -> str:
        """Add an argument: ``ptr``, ``i64`` or ``double``."""
        self._arguments.append(type_)
        return f"%a{len(self._arguments) - 1}"

    def do(self, instruction: str) -> None:
        """Add an instruction that has no result."""
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        """Add an instruction, and return the name of its result."""
        name = f"%{self._name()}"
        self.do(f"{name} = {instruction}")
        return name

    def call(self, function: str, type_: str, *values: str) -> str:
        """Call a function without side effects, whose arguments and result are of one type."""
        types = ", ".join([type_] * len(values))
        self._declarations[f"declare {type_} @{function}({types}) nounwind memory(none)"] = None
        return self.let(f"call {type_} @{function}({', '.join(f'{type_} {v}' for v in values)})")

    def select(self, test: str, type_: str, chosen: str, other: str) -> str:
        """Return one of two values."""
        return self.let(f"select i1 {test}, {type_} {chosen}, {type_} {other}")

    def all(self, *tests: str) -> str:
        """Return whether all tests hold."""
        result = "true"
        for test in dict.fromkeys(tests):
            if test != "true":
                result = test if result == "true" else self.let(f"and i1 {result}, {test}")
        return result

    def load(self, type_: str, array: str, place: str) -> str:
        """Return an element of an array."""
        address = self.let(f"getelementptr {type_}, ptr {array}, i64 {place}")
        return self.let(f"load {type_}, ptr {address}, align 1")

    def store(self, type_: str, array: str, place: str, value: str) -> None:
        """Set an element of an array. A truth value takes a byte."""
        if type_ == "i1":
            type_, value = "i8", self.let(f"zext i1 {value} to i8")
        address = self.let(f"getelementptr {type_}, ptr {array}, i64 {place}")
        self.do(f"store {type_} {value}, ptr {address}")

    def variable(self, type_: str, value: str | None = None) -> Variable:
        """Return a new variable, which is set here to the value or to zero."""
        variable = Variable(f"%{self._name()}", type_)
        self._variables.append(f"{variable.address} = alloca {type_}")
        self.set(variable, value or ZEROS[type_])
        return variable

    def get(self, variable: Variable) -> str:
        """Return a variable's value."""
        return self.let(f"load {variable.type}, ptr {variable.address}")

    def set(self, variable: Variable, value: str, *, test: str = "true") -> None:
        """Change a variable if the test holds, without a branch."""
        if test != "true":
            value = self.select(test, variable.type, value, self.get(variable))
        self.do(f"store {variable.type} {value}, ptr {variable.address}")

    @contextmanager
    def when(self, test: str) -> Iterator[None]:
        """Run the block only if the test holds."""
        inside, after = self._name(), self._name()
        self.do(f"br i1 {test}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.do(f"br label %{after}\n{after}:")

    @contextmanager
    def repeat(self, test: Callable[[], str]) -> Iterator[None]:
        """Run the block for as long as the test holds."""
        start, inside, after = self._name(), self._name(), self._name()
        self.do(f"br label %{start}\n{start}:")
        self.do(f"br i1 {test()}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.do(f"br label %{start}\n{after}:")

    @contextmanager
    def loop(self, start: str, stop: str) -> Iterator[str]:
        """Run the block for each integer from ``start`` up to ``stop``."""
        counter = self.variable("i64", start)
        with self.repeat(lambda: self.let(f"icmp slt i64 {self.get(counter)}, {stop}")):
            current = self.get(counter)
            yield current
            self.set(counter, self.let(f"add nsw i64 {current}, 1"))

    def leave(self, result: str) -> None:
        """Return from the function."""
        self.do(f"ret i64 {result}\n{self._name()}:")

    def text(self) -> str:
        """Return the module. An inner function tells LLVM that no output overlaps an input."""
        typed = [f"{type_} %a{place}" for place, type_ in enumerate(self._arguments)]
        unpacking = [
            f"%p{place} = getelementptr i64, ptr %all, i64 {place}\n"
            f"%a{place} = load {type_}, ptr %p{place}"
            for place, type_ in enumerate(self._arguments)
        ]
        parameters = ", ".join(typed).replace("ptr", "ptr noalias")
        return "\n".join(
            [
                *self._declarations,
                f"define internal i64 @body({parameters}) nounwind {{",
                *(*self._variables, *self._lines, "unreachable", "}"),
                f"define i64 @{FUNCTION}(ptr %all) nounwind {{",
                *unpacking,
                f"%result = call i64 @body({', '.join(typed)})",
                *("ret i64 %result", "}"),
            ]
        )
