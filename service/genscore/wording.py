"""Numbers as people read them, in messages and on pages."""

import math
import re
from collections.abc import Sequence

_MISSING = "\N{EN DASH}"


def percent(share: float | None, decimals: int = 1) -> str:
    """A share in percent, with more decimals where fewer would round it to none or all."""
    if share is None:
        return _MISSING
    if abs(share) >= 1e6:  # as a MAPE is where a label is 0
        return f"{100 * share:.3g}%"
    while 0 < abs(share) < 1 and round(abs(share) * 100, decimals) in (0, 100) and decimals < 15:
        decimals += 1
    return f"{_trimmed(share * 100, decimals)}%"


def number(value: float | None, digits: int = 3) -> str:
    """At least that many significant digits, and never an exponent for a size that a report can hold."""
    if value is None:
        return _MISSING
    if not 1e-9 < abs(value) < 1e16:
        return f"{value:.{digits}g}"
    return _trimmed(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))))


def points(difference: float) -> str:
    """The size of a difference between two shares, in percentage points."""
    size = number(abs(difference) * 100, 2)
    return "1 point" if size == "1" else f"{size} points"


def counted(amount: int, noun: str, plural: str | None = None) -> str:
    return f"{amount:,} {noun if amount == 1 else plural or plural_of(noun)}"


def plural_of(noun: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"


def joined(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capitalized(text: str) -> str:
    """Start with a capital. Unlike `str.capitalize`, leave the other letters as they are, and all of "mAP"."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def _trimmed(value: float, decimals: int) -> str:
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
