"""The functions that expressions can call."""

import ast
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ...errors import suggest
from ..graph import candidates, lists, numbers
from ..graph.nodes import Node
from ..graph.objects import PRESENT, Chosen, Objects, is_always
from ..graph.records import Changed, Scaled, record
from ..graph.shared import ExpressionError
from . import access, members, operators
from .corrections import correction
from .di_tau import svfit

if TYPE_CHECKING:
    from .checker import Checker

_REAL = (
    *("sqrt", "cbrt", "exp", "expm1", "log", "log10", "log2", "log1p", "erf", "floor", "ceil"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
)
_INVERSE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_ELSEWHERE = {
    "len": "count",
    "num": "count",
    "size": "count",
    "fabs": "abs",
    "ln": "log",
    "argmin": "best",
    "argmax": "best",
    "sorted": "sort",
    "concatenate": "concat",
    "fill_none": "default",
    "is_none": "missing",
    "cartesian": "pairs",
    "zip": "objects",
}
"""What other libraries call these functions."""
_LIBRARIES = ("ak", "awkward", "dak", "np", "numpy", "math")


def call(checker: "Checker", node: ast.Call) -> Node | Objects:
    """Check a call."""
    name = node.func.id if isinstance(node.func, ast.Name) else getattr(node.func, "attr", "")
    if not isinstance(node.func, ast.Name) or name not in FUNCTIONS:
        raise checker.parsed.error(_no_function(checker, name, node), node.func)
    keywords = {keyword.arg or "": keyword.value for keyword in node.keywords}
    if "" in keywords or len(keywords) < len(node.keywords):
        raise ExpressionError("Give each argument once, and by itself.")
    signature = inspect.signature(FUNCTIONS[name])
    try:
        signature.bind(checker, *node.args, **keywords)
    except TypeError:
        parameters = [str(p).split(":")[0] for p in list(signature.parameters.values())[1:]]
        usage = ", ".join(
            p.lstrip("*") + "=" * p.count("**") + "..." * ("*" in p) for p in parameters
        )
        raise ExpressionError(f"These arguments do not fit {name}({usage}).") from None
    return FUNCTIONS[name](checker, *node.args, **keywords)


def _no_function(checker: "Checker", name: str, node: ast.Call) -> str:
    known, called = _ELSEWHERE.get(name, name), checker.parsed.source(node.func)
    first = checker.parsed.source(node.args[0]) if node.args else "..."
    if called in checker.scope:
        return f"{called} is no function. To select from it, use [ ], as in {called}[{first}]."
    if called.partition(".")[0] in _LIBRARIES:
        mend = (
            f"Write {known}({first})." if known in FUNCTIONS else suggest(known, FUNCTIONS, most=3)
        )
        return f"An expression has only its own functions, called by their names alone. {mend}"
    if isinstance(node.func, ast.Name):
        return f"There is no function {name!r}. {suggest(known, FUNCTIONS, most=3)}"
    example = known if known in FUNCTIONS else "abs"
    return f"A function is called by its name alone, as in {example}(...), and a field has no ()."


def _real(operation: str) -> Callable[["Checker", ast.expr], Node]:
    return lambda checker, x: numbers.real(operation, checker.number(x))


def _real_of_two(operation: str) -> Callable[["Checker", ast.expr, ast.expr], Node]:
    return lambda checker, a, b: numbers.real(operation, checker.number(a), checker.number(b))


def _sign(checker: "Checker", x: ast.expr) -> Node:
    number = numbers.add(checker.number(x))
    below = numbers.where(numbers.compare("<", number, 0), -1, number)
    return numbers.where(numbers.compare(">", number, 0), 1, below)


def _clip(checker: "Checker", x: ast.expr, low: ast.expr, high: ast.expr) -> Node:
    raised = numbers.arithmetic("max", checker.number(x), checker.number(low))
    return numbers.arithmetic("min", raised, checker.number(high))


def _presence(value: Node | Objects) -> Node:
    if isinstance(value, Objects):
        return value.field(PRESENT)
    return numbers.spread(numbers.is_present(value), value.domain)


def _default(checker: "Checker", x: ast.expr, value: ast.expr) -> Node | Objects:
    given = checker.value(x)
    if isinstance(given, Node):
        return numbers.default(given, checker.number(value))
    return Chosen(_presence(given), given, checker.objects(value))


def _count(checker: "Checker", items: ast.expr) -> Node:
    if by_member := members.for_each_member(checker, items):
        if isinstance(by_member[0], Node) and by_member[0].kind == "bool":
            raise _counts_truths(checker, items)
        return members.reduced("sum", [*map(_presence, by_member)])
    value = checker.subject(items)
    if isinstance(value, Node):
        value, _ = access.listing(checker, items)
    if isinstance(value, Node) and value.kind == "bool":
        raise _counts_truths(checker, items)
    present = _presence(value)
    if not value.domain:
        return numbers.convert(present, "int")
    return lists.count(value.domain) if is_always(present) else lists.reduce("sum", present)


def _counts_truths(checker: "Checker", items: ast.expr) -> ExpressionError:
    return ExpressionError(
        "This would count the false values too. To count the true ones, write "
        f"sum({checker.parsed.source(items)})."
    )


def _reduce(operation: lists.Reduction, checker: "Checker", values: ast.expr) -> Node:
    if by_member := members.for_each_member(checker, values):
        return members.reduced(operation, [checker.as_number(one, values) for one in by_member])
    return lists.reduce(operation, checker.as_number(access.listing(checker, values)[0], values))


def _sum(checker: "Checker", values: ast.expr) -> Node | Objects:
    if members.for_each_member(checker, values):
        return _reduce("sum", checker, values)
    items, _ = access.listing(checker, values)
    return candidates.total(items) if isinstance(items, Objects) else lists.reduce("sum", items)


def _mean(checker: "Checker", values: ast.expr) -> Node:
    total = _reduce("sum", checker, values)
    if by_member := members.for_each_member(checker, values):
        length = members.reduced("sum", [*map(_presence, by_member)])
    else:
        length = lists.reduce("sum", _presence(checker.number(values)))
    return numbers.only_if(numbers.compare(">", length, 0), numbers.divide(total, length))


def _extreme(
    operation: lists.Reduction, checker: "Checker", values: ast.expr, *others: ast.expr
) -> Node:
    if not others:
        return _reduce(operation, checker, values)
    result = checker.number(values)
    for other in others:
        result = numbers.arithmetic(operation, result, checker.number(other))
    return result


def _ordered(
    order: Callable[[Node], Node], checker: "Checker", items: ast.expr, key: ast.expr
) -> Node | Objects:
    listed, domain = access.listing(checker, items)
    keys = numbers.matched(checker.keying(items, listed).number(key), domain)
    if keys.domain is not domain:
        text = checker.parsed.source(items)
        message = f"The key needs a value for each item of {text}, so compute it from that list."
        raise checker.parsed.error(message, key)
    return access.at(listed, order(keys))


def _take(checker: "Checker", items: ast.expr, index: ast.expr) -> Node | Objects:
    return access.indexed(*access.listing(checker, items), checker.number(index))


def _concat(checker: "Checker", a: ast.expr, b: ast.expr, *more: ast.expr) -> Objects:
    return candidates.concatenated([checker.objects(part) for part in (a, b, *more)])


def _combinations(checker: "Checker", items: ast.expr, n: ast.expr) -> Objects:
    objects, size = checker.collection(items), checker.integer(n)
    if not 2 <= size <= len(candidates.MEMBERS):
        message = "A combination has 2, 3 or 4 members. For more, combine candidates again."
        raise checker.parsed.error(message, n)
    return candidates.combined([objects], size=size)


def _check_comparable(checker: "Checker", one: Objects, other: Objects) -> None:
    """Refuse ``muons`` beside ``events.Muon``, in which the same muon would not be recognised."""
    for left, right in ((one, other), (other, one)):
        for name in sorted(left.collections):
            origin = checker.scope.catalogue.collections[name].origin
            if origin and {origin, f"events.{origin}"} & right.collections:
                raise ExpressionError(
                    f"{name} are taken from {origin}, but the same object cannot be recognised in "
                    "both. Use one of the two collections throughout."
                )


def _pairs(checker: "Checker", a: ast.expr, b: ast.expr) -> Objects:
    sides = [checker.objects(part) for part in (a, b)]
    _check_comparable(checker, *sides)
    return candidates.combined([s if s.domain else candidates.concatenated([s]) for s in sides])


def _without(checker: "Checker", items: ast.expr, candidate: ast.expr) -> Objects:
    objects, others = checker.collection(items), checker.objects(candidate)
    _check_comparable(checker, objects, others)
    return candidates.without(objects, others)


def _clean(checker: "Checker", items: ast.expr, others: ast.expr, dr: ast.expr) -> Objects:
    objects = checker.collection(items, "eta", "phi")
    return candidates.cleaned(objects, checker.objects(others, "eta", "phi"), checker.number(dr))


def _delta_r(checker: "Checker", a: ast.expr, b: ast.expr) -> Node:
    return candidates.delta_r(checker.objects(a, "eta", "phi"), checker.objects(b, "eta", "phi"))


def _delta_phi(checker: "Checker", a: ast.expr, b: ast.expr) -> Node:
    def angle(part: ast.expr) -> Node:
        value = checker.subject(part)
        return value if isinstance(value, Node) else checker.objects(part, "phi").field("phi")

    return candidates.delta_phi(angle(a), angle(b))


def _mt(checker: "Checker", a: ast.expr, met: ast.expr) -> Node:
    return candidates.transverse_mass(*(checker.objects(part, "pt", "phi") for part in (a, met)))


def _objects(checker: "Checker", /, **fields: ast.expr) -> Objects:
    if not fields:
        raise ExpressionError("objects() needs fields, as in objects(pt=..., phi=...).")
    return record({name: checker.number(part) for name, part in fields.items()})


def _with_fields(checker: "Checker", items: ast.expr, /, **fields: ast.expr) -> Objects:
    given = tuple((name, checker.number(part)) for name, part in fields.items())
    return Changed(checker.objects(items), given)


def _scaled(checker: "Checker", items: ast.expr, factor: ast.expr) -> Objects:
    return Scaled(checker.objects(items, "pt"), checker.number(factor))


FUNCTIONS: dict[str, Callable[..., Node | Objects]] = {
    **{name: _real(name) for name in _REAL},
    **{f"{prefix}{name}": _real(f"a{name}") for name in _INVERSE for prefix in ("a", "arc")},
    **{name: _real_of_two(name.replace("arc", "a")) for name in ("atan2", "arctan2", "hypot")},
    **{name: partial(_reduce, name) for name in ("prod", "any", "all")},
    "round": _real("rint"),
    "abs": lambda checker, x: numbers.arithmetic("abs", checker.number(x)),
    "int": lambda checker, x: numbers.truncated(checker.number(x)),
    "pow": lambda checker, x, y: numbers.power(checker.number(x), checker.number(y)),
    "radians": lambda checker, x: numbers.multiply(checker.number(x), math.pi / 180),
    "isnan": lambda checker, x: numbers.is_nan(checker.number(x)),
    "isfinite": lambda checker, x: numbers.is_finite(checker.number(x)),
    "missing": lambda checker, x: numbers.negation(_presence(checker.value(x))),
    "where": lambda checker, test, a, b: operators.choice(checker, test, a, b),  # noqa: PLW0108
    "sign": _sign,
    "clip": _clip,
    "default": _default,
    "count": _count,
    "sum": _sum,
    "mean": _mean,
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "sort": partial(_ordered, lists.sort),
    "best": partial(_ordered, lists.best),
    "take": _take,
    "concat": _concat,
    "combinations": _combinations,
    "pairs": _pairs,
    "without": _without,
    "clean": _clean,
    "delta_r": _delta_r,
    "delta_phi": _delta_phi,
    "mt": _mt,
    "objects": _objects,
    "with_fields": _with_fields,
    "scaled": _scaled,
    "svfit": svfit,
    "correction": correction,
}
