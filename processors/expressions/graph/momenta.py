"""The components of a momentum, from whichever of them an object stores."""

from collections.abc import Callable, Collection, Iterable

from .nodes import Node
from .numbers import add, compare, divide, multiply, real, square, subtract, where

TRANSVERSE = ("pt", "phi", "px", "py")
SPATIAL = ("eta", "pz", "p")
TEMPORAL = ("mass", "energy", "rapidity", "et", "mt")
COMPONENTS = (*TRANSVERSE, *SPATIAL, *TEMPORAL)
IN_GEV = frozenset(COMPONENTS) - {"eta", "phi", "rapidity"}
_SHORT = {"m": "mass", "e": "energy"}


def standard_name(name: str) -> str | None:
    """Return the usual spelling of a component or of the charge, and None for other fields."""
    lower = _SHORT.get(name.lower(), name.lower())
    return lower if lower in (*COMPONENTS, "charge") else None


def spellings(fields: Iterable[str]) -> dict[str, str]:
    """Return the field that holds each component. Full names and lower case go first."""
    ordered = sorted(fields, key=lambda name: (len(name), name))
    return {standard: name for name in ordered if (standard := standard_name(name))}


def basis_of(stored: Collection[str]) -> tuple[str, ...]:
    """Return the components from which all others follow.

    A mass goes before an energy, whose rounding would spoil the mass of a collinear pair.
    """
    for basis in (("pt", "phi", "eta"), ("px", "py", "pz"), ("pt", "phi", "pz")):
        if all(name in stored for name in basis):
            return (*basis, *[name for name in ("mass", "energy") if name in stored][:1])
    for plane in (("pt", "phi"), ("px", "py")):
        if all(name in stored for name in plane):
            return plane
    return ()


def derivable(basis: Collection[str]) -> tuple[str, ...]:
    """Return the components that follow from a basis."""
    return {0: (), 2: TRANSVERSE, 3: (*TRANSVERSE, *SPATIAL), 4: COMPONENTS}[len(basis)]


def signed_root(node: Node) -> Node:
    """Return the root of a squared mass, which is negative if that is, as in ROOT and vector."""
    return real("copysign", real("sqrt", real("abs", node)), node)


def component(name: str, basis: Collection[str], stored: Callable[[str], Node]) -> Node:
    """Return a component, given a function that returns those of the basis."""

    def get(other: str) -> Node:
        return component(other, basis, stored)

    def pt2() -> Node:
        return square(get("pt")) if "pt" in basis else add(square(get("px")), square(get("py")))

    def p2() -> Node:
        return add(pt2(), square(get("pz")))

    def energy() -> Node:
        mass2 = multiply(get("mass"), real("abs", get("mass")))
        return real("sqrt", real("max", add(p2(), mass2), 0))

    def ratio(above: Node, below: Node) -> Node:
        return where(compare("==", above, 0), multiply(below, 0), divide(above, below))

    formulae: dict[str, Callable[[], Node]] = {
        "px": lambda: multiply(get("pt"), real("cos", get("phi"))),
        "py": lambda: multiply(get("pt"), real("sin", get("phi"))),
        "pz": lambda: multiply(get("pt"), real("sinh", get("eta"))),
        "pt": lambda: real("sqrt", pt2()),
        "phi": lambda: real("atan2", get("py"), get("px")),
        "eta": lambda: real("asinh", ratio(get("pz"), get("pt"))),
        "p": lambda: real("sqrt", p2()),
        "energy": energy,
        "mass": lambda: signed_root(subtract(square(get("energy")), p2())),
        "rapidity": lambda: real("atanh", ratio(get("pz"), get("energy"))),
        "et": lambda: multiply(get("energy"), ratio(get("pt"), get("p"))),
        "mt": lambda: signed_root(subtract(square(get("energy")), square(get("pz")))),
    }
    return stored(name) if name in basis else formulae[name]()
