"""Random expressions, each with a plain Python function that computes it for one event.

An object is a dict, a list is a list, and a missing value is None. Nothing here uses rarefind.
"""

import itertools
import math
import operator
import random
from collections import defaultdict

LISTS = ("jets", "muons", "electrons")
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
REAL_FIELDS = ("pt", "eta", "phi", "mass", "px", "pz", "energy")
NOTHING = defaultdict(lambda: None)


def random_events(seed, length):
    rng = random.Random(seed)

    def particle(identity):
        pt, eta, phi = 5 + rng.expovariate(1 / 30), rng.gauss(0, 1.2), rng.uniform(-3.14, 3.14)
        mass, px, py, pz = (
            rng.uniform(1, 9),
            pt * math.cos(phi),
            pt * math.sin(phi),
            pt * math.sinh(eta),
        )
        return {
            "pt": pt,
            "eta": eta,
            "phi": phi,
            "mass": mass,
            "px": px,
            "py": py,
            "pz": pz,
            "energy": math.hypot(px, py, pz, mass),
            "charge": rng.choice((-1, 1)),
            "parts": {identity},
        }

    def event(most):
        return {n: [particle((n, i)) for i in range(rng.randint(0, most))] for n in LISTS} | {
            "run": rng.randint(-9, 9)
        }

    return [event(rng.choice((0, 2, 4))) for _ in range(length)]


def candidate(members):
    if any(member is NOTHING for member in members):
        return NOTHING
    px, py, pz, energy, charge = (
        sum(member[name] for member in members) for name in ("px", "py", "pz", "energy", "charge")
    )
    pt = math.hypot(px, py)
    return {
        "px": px,
        "py": py,
        "pz": pz,
        "energy": energy,
        "charge": charge,
        "pt": pt,
        "eta": math.asinh(pz / pt),
        "phi": math.atan2(py, px),
        "members": list(members),
        "mass": math.sqrt(energy**2 - pt**2 - pz**2),
        "parts": set().union(*(member["parts"] for member in members)),
    }


def candidates(groups):
    return [
        candidate(group)
        for group in groups
        if not any(a["parts"] & b["parts"] for a, b in itertools.combinations(group, 2))
    ]


def delta_r(a, b):
    if a is NOTHING or b is NOTHING:
        return None
    return math.hypot(a["eta"] - b["eta"], math.remainder(a["phi"] - b["phi"], math.tau))


def strict(function, *parts):
    """Return a function of an event and an item that is missing where any part is."""

    def compute(event, item):
        values = [part(event, item) for part in parts]
        return None if None in values else function(*values)

    return compute


def present(values):
    return [value for value in values if value is not None]


class Writer:
    """Each method gives a text and its function. ``of`` is the list whose items it may use."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, depth, simple, *others):
        return (self.rng.choice([simple, *others, *others]) if depth > 0 else simple)()

    def collection(self, depth, *, may_combine=True):  # noqa: C901
        def whole():
            name = self.rng.choice(LISTS)
            return name, lambda e: e[name]

        def inner():
            return self.collection(depth - 1, may_combine=may_combine)

        def masked():
            text, items = inner()
            mask, passes = self.truth(depth - 1, text)
            return f"{text}[{mask}]", lambda e: [o for o in items(e) if passes(e, o)]

        def sliced():
            (text, items), ends = (
                inner(),
                self.rng.choice([(None, 2), (1, None), (-2, None), (1, -1)]),
            )
            start, stop = ("" if end is None else end for end in ends)
            return f"{text}[{start}:{stop}]", lambda e: items(e)[slice(*ends)]

        def ordered():
            (text, items), name = inner(), self.rng.choice(("pt", "eta", "charge"))
            return f"sort({text}, -{text}.{name})", lambda e: sorted(
                items(e), key=lambda o: -o[name]
            )

        def joined():
            (a, first), (b, second) = inner(), inner()
            return f"concat({a}, {b})", lambda e: first(e) + second(e)

        def cleaned():
            (a, items), (b, others) = inner(), inner()
            return f"clean({a}, {b}, 1.5)", lambda e: [
                o for o in items(e) if all(delta_r(o, other) >= 1.5 for other in others(e))
            ]

        def rest():
            text, items = inner()
            pair = self.chosen(0, *self.combined(text, items, 2))
            return f"without({text}, {pair[0]})", lambda e: [
                o for o in items(e) if not o["parts"] & (pair[1](e)["parts"] or set())
            ]

        def members():
            text, one = self.chosen(depth - 1, *combinations())
            return f"{text}.members", lambda e: one(e)["members"] or []

        def combinations():
            items = self.collection(depth - 1, may_combine=False)
            return self.combined(*items, self.rng.choice((2, 2, 3, 4)))

        def pairs():
            (a, first), (b, second) = inner(), self.collection(depth - 2, may_combine=False)
            return f"pairs({a}, {b})", lambda e: candidates(itertools.product(first(e), second(e)))

        plain = (masked, masked, sliced, ordered, joined, cleaned)
        return self.pick(depth, whole, *plain, *(rest, members, combinations, pairs) * may_combine)

    def combined(self, text, items, size):
        return f"combinations({text}, {size})", lambda e: candidates(
            itertools.combinations(items(e), size)
        )

    def chosen(self, depth, text, items):
        if self.rng.random() < 0.4:
            index = self.rng.choice((0, 1, -1, -2))
            return (
                f"{text}[{index}]",
                lambda e: (
                    (items(e)[index:] or [NOTHING])[0] if len(items(e)) >= -index else NOTHING
                ),
            )
        key, value = self.real(depth, text)
        return f"best({text}, {text}.pt + {key})", lambda e: min(
            (o for o in items(e) if value(e, o) is not None),
            key=lambda o: o["pt"] + value(e, o),
            default=NOTHING,
        )

    def single(self, depth):
        first, one = self.chosen(depth - 1, *self.collection(depth - 1))
        if self.rng.random() < 0.7:
            return first, one
        second, other = self.chosen(0, *self.collection(depth - 2))
        return f"({first} + {second})", lambda e: candidate([one(e), other(e)])

    def field(self, depth, of, name):
        if of and self.rng.random() < 0.8:
            return f"{of}.{name}", lambda _, o: o[name]
        text, one = self.single(depth)
        return f"{text}.{name}", lambda e, _: one(e)[name]

    def reduced(self, depth, kind, reductions):
        text, items = self.collection(depth - 1)
        inner, value = kind(depth - 1, text)
        name, reduce = self.rng.choice(list(reductions.items()))
        # The mask makes a list of a value that happens not to depend on the items.
        inner = f"where({text}.pt > 0, {inner}, {inner})"
        return f"{name}({inner})", lambda e, _: reduce(present(value(e, o) for o in items(e)))

    def real(self, depth, of=None):
        def field():
            return self.field(depth, of, self.rng.choice(REAL_FIELDS))

        def arithmetic():
            (a, left), (b, right) = self.real(depth - 1, of), self.integer(depth - 1, of)
            (c, third) = self.real(depth - 1, of)
            text, function = self.rng.choice(
                [
                    (f"({a} * {b} - {c})", lambda x, n, y: x * n - y),
                    (f"({a} / (abs({c}) + 1) + {b})", lambda x, n, y: x / (abs(y) + 1) + n),
                    (f"max({a}, {b}, cos({c}))", lambda x, n, y: max(x, n, math.cos(y))),
                    (f"({a} % -7 + {c} // 3 + {b} ** 2)", lambda x, n, y: x % -7 + y // 3 + n**2),
                ]
            )
            return text, strict(function, left, right, third)

        def choice():
            (test, holds), (a, left) = self.truth(depth - 1, of), self.real(depth - 1, of)
            b, right = self.real(depth - 1, of)
            return f"({a} if {test} else {b})", lambda e, o: (left if holds(e, o) else right)(e, o)

        def filled():
            text, value = self.real(depth - 1, of)
            return f"default({text}, -1.5)", lambda e, o: [*present([value(e, o)]), -1.5][0]

        def distance():
            text, one = self.single(depth - 1)
            if of:
                return f"delta_r({of}, {text})", lambda e, o: delta_r(o, one(e))
            return f"delta_r(jets[0], {text})", lambda e, _: delta_r(
                [*e["jets"], NOTHING][0], one(e)
            )

        def reduction():
            extremes = {f.__name__: lambda v, f=f: f(v, default=None) for f in (min, max)}
            return self.reduced(depth, self.real, {"sum": sum, **extremes})

        return self.pick(depth, field, arithmetic, choice, filled, distance, reduction)

    def integer(self, depth, of=None):
        def simple():
            if self.rng.random() < 0.5:
                return self.field(0, of, "charge")
            return "events.run", lambda e, _: e["run"]

        def counted():
            text, items = self.collection(depth - 1)
            return f"count({text})", lambda e, _: len(items(e))

        def arithmetic():
            (a, left), (b, right) = self.integer(depth - 1, of), self.integer(depth - 1, of)
            symbol, function = self.rng.choice(
                [
                    *(("-", operator.sub), ("&", operator.and_), ("|", operator.or_)),
                    ("//", lambda x, y: x // y if y else None),
                    ("%", lambda x, y: x % y if y else None),
                    (">>", lambda x, y: x >> y if 0 <= y < 64 else None),
                ]
            )
            return f"({a} {symbol} {b})", strict(function, left, right)

        def summed():
            return self.reduced(depth, self.truth, {"sum": sum})

        return self.pick(depth, simple, counted, arithmetic, summed)

    def truth(self, depth, of=None):
        def compared():
            text, value = self.rng.choice((self.real, self.integer))(depth - 1, of)
            symbol, limit = self.rng.choice(list(COMPARISONS)), self.rng.choice((0, 1, 20))
            if "." in text.replace("events.", "").replace(".charge", ""):
                symbol, limit = self.rng.choice("<>"), limit + 0.123  # Rounding must not decide.
            test = strict(lambda x: COMPARISONS[symbol](x, limit), value)
            return f"({text} {symbol} {limit})", lambda e, o: bool(test(e, o))

        def logic():
            (a, left), (b, right) = self.truth(depth - 1, of), self.truth(depth - 1, of)
            text, function = self.rng.choice(
                [
                    (f"({a} & ~{b})", lambda x, y: x and not y),
                    (f"({a} or {b})", operator.or_),
                    (f"({a} ^ {b})", operator.xor),
                    (f"(not {a} and {b})", lambda x, y: not x and y),
                ]
            )
            return text, strict(function, left, right)

        def flag():
            text, value = self.integer(depth - 1, of)
            return f"(not {text})", lambda e, o: not value(e, o)

        def reduction():
            return self.reduced(depth, self.truth, {"any": any, "all": all})

        return self.pick(depth, compared, compared, logic, flag, reduction)

    def expression(self, depth):
        """Return a text, and a function that gives its value or its list in an event."""
        kind = self.rng.choice((self.real, self.real, self.integer, self.truth))
        if self.rng.random() < 0.5:
            text, value = kind(depth)
            return text, lambda e: value(e, None)
        of, items = self.collection(depth)
        text, value = kind(depth - 2, of)
        return f"where({of}.pt > 0, {text}, {text})", lambda e: [value(e, o) for o in items(e)]
