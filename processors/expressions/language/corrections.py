"""``correction(file, name, inputs...)``: a correctionlib value for each event or object."""

import ast
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ...category_keys import unknown_key
from ...errors import suggest
from ...jagged import Vector
from ..formula import Formula
from ..graph import numbers
from ..graph.nodes import Node
from ..graph.shared import ExpressionError
from ..term import Call, Values, called
from .syntax import Parsed, parse

if TYPE_CHECKING:
    from ..frame import Frame
    from .checker import Checker

CorrectionFiles = Mapping[tuple[str, str], str]
"""The JSON of a set that holds the correction, by its file as written and its name."""


def named_corrections(formula: Formula) -> set[tuple[str, str]]:
    """Return the file and the name in each of an expression's calls of ``correction``."""
    if not isinstance(formula.source, str):
        return set()
    parsed = parse(formula.source, formula.place)
    return {
        (_text(parsed, node.args[0]), _text(parsed, node.args[1]))
        for node in ast.walk(parsed.tree)
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", None) == "correction"
        and len(node.args) >= 2
    }


def _text(parsed: Parsed, node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    raise parsed.error("This must be text in quotes.", node)


@dataclass(frozen=True, eq=False)
class _Loaded:
    name: str
    evaluator: Any
    data: tuple[object, ...]
    """Its tree, or those of all corrections of which it is the product."""


@lru_cache(maxsize=256)
def _load(content: str, name: str) -> _Loaded:
    import correctionlib  # noqa: PLC0415

    document = json.loads(content)
    trees = {entry["name"]: entry["data"] for entry in document["corrections"]}
    stacks = {entry["name"]: entry["stack"] for entry in document.get("compound_corrections") or []}
    if name not in trees and name not in stacks:
        known = suggest(name, [*trees, *stacks], most=3)
        raise ExpressionError(f"The file has no correction {name!r}. {known}")
    try:
        corrections = correctionlib.CorrectionSet.from_string(content)
    except RuntimeError as error:
        raise ExpressionError(f"correctionlib cannot read the file: {error}.") from None
    if name in trees:
        return _Loaded(name, corrections[name], (trees[name],))
    return _Loaded(name, corrections.compound[name], tuple(trees[part] for part in stacks[name]))


def correction(checker: "Checker", file: ast.expr, name: ast.expr, /, *inputs: ast.expr) -> Node:
    """Check a call. The value is missing where an input is."""
    key = _text(checker.parsed, file), _text(checker.parsed, name)
    if key not in checker.scope.corrections:
        raise ExpressionError(f"The correction {key[1]!r} of {key[0]} has not been loaded.")
    loaded = _load(checker.scope.corrections[key], key[1])
    wanted = loaded.evaluator.inputs
    if len(inputs) != len(wanted):
        listed = ", ".join(f"{variable.name} ({variable.type})" for variable in wanted)
        raise ExpressionError(f"{key[1]} takes {len(wanted)} inputs, in this order: {listed}.")
    given = [_input(checker, part, variable) for part, variable in zip(inputs, wanted, strict=True)]
    words = tuple(value if isinstance(value, str) else None for value in given)
    fixed = {
        variable.name: value if isinstance(value, str) else value.detail
        for variable, value in zip(wanted, given, strict=True)
        if isinstance(value, str) or value.operation == "constant"
    }
    for part, variable, word in zip(inputs, wanted, words, strict=True):
        if word is not None and (known := unknown_key(loaded.data, variable.name, fixed)):
            message = f"{key[1]} has no value {word!r} for its input {variable.name!r}."
            raise checker.parsed.error(f"{message} {suggest(word, known, most=3)}", part)
    columns = [value for value in given if isinstance(value, Node)]
    domain = numbers.common_domain(column.domain for column in columns)
    call = Call(_Lookup(loaded, words), key[1], "float", may_miss=True)
    return called(call, [numbers.spread(column, domain) for column in columns], domain)


def _input(checker: "Checker", part: ast.expr, variable: Any) -> Node | str:
    is_text = isinstance(part, ast.Constant) and isinstance(part.value, str)
    if is_text != (variable.type == "string"):
        wanted = "a number" if is_text else "text in quotes"
        raise checker.parsed.error(f"The input {variable.name!r} must be {wanted}.", part)
    if is_text:
        return _text(checker.parsed, part)
    number = checker.number(part)
    if variable.type == "int" and number.kind == "float":
        message = f"The input {variable.name!r} must be an integer. Convert it with int(x)."
        raise checker.parsed.error(message, part)
    return number


@dataclass(frozen=True)
class _Lookup:
    """A correction with its inputs of text filled in."""

    loaded: _Loaded
    words: tuple[str | None, ...]

    def __call__(self, frame: "Frame", *columns: Values) -> Values:
        length = len(columns[0].values) if columns else len(frame)
        valid, is_number = np.ones(length, bool), np.ones(length, bool)
        for column in columns:
            valid &= True if column.valid is None else column.valid
            is_number &= ~np.isnan(column.values)  # correctionlib takes NaN for an overflow.
        result = np.full(length, np.nan)
        pending = [np.flatnonzero(valid & is_number)]
        while pending:
            rows = pending.pop()
            try:
                result[rows] = self._evaluate(
                    [column.values[rows] for column in columns], len(rows)
                )
            except (IndexError, RuntimeError, ValueError) as error:
                if not frame.is_tolerant:
                    raise ExpressionError(
                        f"The correction {self.loaded.name!r} has no value for an object or an "
                        f"event: {error}. Select the objects that it covers first, or keep the "
                        "input in its range with clip(x, low, high)."
                    ) from None
                frame.tolerated.add(self.loaded.name)
                if len(rows) == 1:
                    valid[rows] = False
                else:
                    pending.extend(np.array_split(rows, min(len(rows), 8)))
        return Values(result, None, valid)

    def _evaluate(self, columns: list[Vector], length: int) -> Any:
        if not length:
            return 0.0
        remaining = iter(columns)
        arguments = [
            next(remaining).astype(int if variable.type == "int" else float)
            if word is None
            else word
            for word, variable in zip(self.words, self.loaded.evaluator.inputs, strict=True)
        ]
        return self.loaded.evaluator.evaluate(*arguments)
