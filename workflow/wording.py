"""Numbers and names as a report states them."""

import math
from urllib.parse import quote

ABSENT = "–"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def with_error(value: float, error: float | None, *, percent: bool = False) -> str:
    """Round to two digits of the error; without an error the value is a lower bound.

    >>> with_error(0.95613, 0.00123), with_error(931234, 51000)
    ('0.9561 ± 0.0012', '931,000 ± 51,000')
    >>> with_error(0.318, None, percent=True)
    '≥ 31%'
    """
    scale, unit = (100, "%") if percent else (1, "")
    if error is None:
        return f"≥ {math.floor(value * scale):,}{unit}"
    if error == 0:
        return f"{value * scale:,.4g}{unit}"
    digits = 1 - math.floor(math.log10(error * scale))
    shown = (f"{round(each * scale, digits):,.{max(digits, 0)}f}" for each in (value, error))
    return " ± ".join(shown) + unit


def root_key(name: str) -> str:
    """Return a user's name as one key of a ROOT file, where ``/``, ``;`` and ``:`` have a meaning.

    >>> root_key("z_ee"), root_key("../a;1")
    ('z_ee', '..%2Fa%3B1')
    """
    return quote(name, safe=" +")


def power_of_ten(exponent: int) -> str:
    """Return ten to this power.

    >>> power_of_ten(2), power_of_ten(-4)
    ('100', '10⁻⁴')
    """
    return (
        f"{10.0**exponent:g}"
        if abs(exponent) < 4
        else "10" + str(exponent).translate(_SUPERSCRIPTS)
    )


def scientific(value: float, error: float | None = None, *, digits: int = 3) -> str:
    """Return a number with its power of ten.

    >>> scientific(0.000287), scientific(0.000287, 0.000022)
    ('2.87 × 10⁻⁴', '(2.87 ± 0.22) × 10⁻⁴')
    """
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if error is not None:
        mantissa = f"({mantissa} ± {error / 10 ** int(exponent):.{digits - 1}f})"
    return f"{mantissa} × 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
