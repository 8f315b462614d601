"""sin, cos and sinh without branches, for the angles and rapidities of objects.

They turn pT, η and φ into px, py and pz, where the C library's would take most of a search's time.
They agree with it to a few units in the last place, and leave large arguments to it.
"""

import math
import struct
from fractions import Fraction

from .code import Code

_HALF_PI = Fraction("1.5707963267948966192313216916397514420985846996876")
_LOG_TWO = Fraction("0.69314718055994530941723212145817656807550013436026")
_LARGEST = 100.0


def _literal(value: float) -> str:
    return f"0x{struct.pack('>d', value).hex()}"


def _pieces(value: Fraction) -> list[float]:
    """Return three numbers that add up to the value, of which small multiples are exact."""
    pieces = []
    for _ in range(3):
        fraction, exponent = math.frexp(value)
        pieces.append(math.ldexp(round(fraction * 2**40), exponent - 40))
        value -= Fraction(pieces[-1])
    return pieces


def _reduced(code: Code, x: str, period: Fraction) -> tuple[str, str]:
    """Return the nearest whole number of periods, and what is left."""
    periods = code.let(f"fmul double {x}, {_literal(1 / float(period))}")
    periods = code.call("llvm.rint.f64", "double", periods)
    for piece in _pieces(period):
        x = code.let(f"fsub double {x}, {code.let(f'fmul double {periods}, {_literal(piece)}')}")
    return code.let(f"freeze i64 {code.let(f'fptosi double {periods} to i64')}"), x


def _taylor(code: Code, x: str, sign: int, degree: int) -> tuple[str, str]:
    """Return the odd and the even series up to a degree: sin and cos, or sinh and cosh."""
    square, sums = code.let(f"fmul double {x}, {x}"), []
    for lowest in (1, 0):
        powers = range(lowest, degree + 1, 2)
        *lower, total = (_literal(sign ** (n // 2) / math.factorial(n)) for n in powers)
        for factor in reversed(lower):
            total = code.let(f"fadd double {code.let(f'fmul double {total}, {square}')}, {factor}")
        sums.append(total)
    return code.let(f"fmul double {sums[0]}, {x}"), sums[1]


def _sine(code: Code, x: str, *, quarter_turns: int) -> str:
    quarters, rest = _reduced(code, x, _HALF_PI)
    sine, cosine = _taylor(code, rest, -1, 17)
    quarters = code.let(f"add i64 {quarters}, {quarter_turns}")
    # Bits are chosen and flipped as integers, for which LLVM makes no branches.
    sine, cosine = (code.let(f"bitcast double {value} to i64") for value in (sine, cosine))
    chosen = code.select(code.let(f"trunc i64 {quarters} to i1"), "i64", cosine, sine)
    sign = code.let(f"shl i64 {code.let(f'lshr i64 {quarters}, 1')}, 63")
    return code.let(f"bitcast i64 {code.let(f'xor i64 {chosen}, {sign}')} to double")


def _hyperbolic_sine(code: Code, x: str) -> str:
    doublings, rest = _reduced(code, x, _LOG_TWO)
    sinh, cosh = _taylor(code, rest, 1, 13)
    exponents = (code.let(f"{step} i64 1022, {doublings}") for step in ("add", "sub"))
    up, down = (
        code.let(f"bitcast i64 {code.let(f'shl i64 {e}, 52')} to double") for e in exponents
    )
    even = code.let(f"fmul double {cosh}, {code.let(f'fsub double {up}, {down}')}")
    odd = code.let(f"fmul double {sinh}, {code.let(f'fadd double {up}, {down}')}")
    return code.let(f"fadd double {even}, {odd}")


def series(code: Code, function: str, x: str) -> str:
    """Return ``sin``, ``cos`` or ``sinh`` of a value."""
    if function == "sinh":
        result = code.variable("double", _hyperbolic_sine(code, x))
    else:
        result = code.variable("double", _sine(code, x, quarter_turns=int(function == "cos")))
    size = code.call("llvm.fabs.f64", "double", x)
    with code.when(code.let(f"fcmp ugt double {size}, {_LARGEST}")):
        code.set(result, code.call(function, "double", x))
    return code.get(result)
