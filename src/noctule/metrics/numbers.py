"""Numbers for people to read: one unit for a row, and three significant digits."""

from collections.abc import Iterable, Sequence
from math import floor, isfinite, isnan, log10
from numbers import Real

from noctule.model.units import DAY, HOUR, MINUTE

DIGITS = 3
_MOST_DIGITS = 6
_MINUS = "\N{MINUS SIGN}"


def common_unit(values: Iterable[float], unit: str) -> tuple[float, str]:
    """What to divide these values by, and the name of the unit that they are then in.

    >>> common_unit([315532, 283896], "s"), common_unit([2e6, 4e5], "J")
    ((86400.0, 'd'), (1000.0, 'kJ'))
    """
    sizes = [abs(value) for value in values if value and isfinite(value)] or [0.0]
    small = max(min(sizes), max(sizes) / 100)  # one tiny value must not make the others huge
    if unit == "s":
        units = ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"))
        suits = ((float(size), name) for size, name in units if size <= min(small, max(sizes) / 2))
        return next(suits, (1.0, "s"))
    if unit in ("J", "W"):
        power = sum(small >= 1000**k for k in range(1, 7))
        return 1000.0**power, " kMGTPE"[power].strip() + unit
    fixed = {"share": (0.01, "%"), "node-s": (HOUR, "node-h"), "count": (1.0, "")}
    return fixed.get(unit, (1.0, unit))


def format_values(values: Sequence[object], unit: str = "") -> list[str]:
    """Figures to set side by side. They get more digits only if they would all look the same.

    >>> format_values([315532.8, 283896, None], "s")
    ['3.65 d', '3.29 d', 'no value']
    >>> format_values([3770.56, 338.666]), format_values([0.68581, 0.68612], "share")
    (['3,770', '339'], ['68.58%', '68.61%'])
    """
    texts = [
        "no value" if v is None or (isinstance(v, Real) and isnan(v)) else str(v) for v in values
    ]
    numbers = {
        at: float(value)
        for at, value in enumerate(values)
        if isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
    }
    size, name = common_unit(numbers.values(), unit)
    scaled = [number / size for number in numbers.values()]
    if unit == "count" or (size == 1 and all(n.is_integer() and abs(n) < 1e15 for n in scaled)):
        shown = [format_count(number) for number in scaled]
    else:
        # Nor may a share that falls short of the whole read as 100%.
        short = [n for n in scaled if name == "%" and n < 100]
        for digits in (*range(DIGITS, _MOST_DIGITS + 1), DIGITS):
            shown = [_significant(number, digits) for number in scaled]
            apart = len(set(shown)) > 1 or len(set(scaled)) < 2
            if apart and not any(_significant(n, digits).startswith("100") for n in short):
                break
    for at, text in zip(numbers, shown, strict=True):
        texts[at] = text + " " * (name not in ("", "%")) + name
    return texts


def format_value(value: object, unit: str = "") -> str:
    """A figure for people to read. Files keep every digit.

    >>> format_value(0.6858, "share"), format_value(28481), format_value(None, "s")
    ('68.6%', '28,481', 'no value')
    """
    return format_values([value], unit)[0]


def format_count(mean: float) -> str:
    """Exact, if it is whole. In a mean over runs, a single job is not rounded away."""
    return f"{mean:.3g}" if abs(mean) < 100 else f"{mean:,.1f}".removesuffix(".0")


def with_interval(value: float, half: float = 0.0, *, sign: bool = False) -> str:
    """A value and the half-width of its interval, which keeps one or two digits.

    >>> with_interval(17298.79, 1785.5), with_interval(52.281, 0.0123)
    ('17,300 ± 1,800', '52.28 ± 0.01')
    """
    if not isfinite(value):
        return ""
    if not half > 0:
        text = _significant(value, DIGITS)
    else:
        decimals = max(
            _decimals(half, 1), min(_decimals(half, 2), _decimals(value or half, DIGITS))
        )
        text = f"{_fixed(value, decimals)} ± {_fixed(half, decimals)}"
    return "+" * (sign and value > 0) + text.replace("-", _MINUS)


def _significant(number: float, digits: int) -> str:
    if not 1e-4 <= abs(number) < 1e15:
        return f"{number + 0.0:.{digits}g}"
    return _fixed(number, _decimals(number, digits))


def _decimals(number: float, digits: int) -> int:
    """Negative where tens or hundreds are rounded. 9.996 counts as the 10.0 that it becomes."""
    return digits - 1 - floor(log10(abs(float(f"{number:.{digits}g}"))))


def _fixed(number: float, decimals: int) -> str:
    return f"{round(number, decimals):,.{max(decimals, 0)}f}"
