"""Numbers as people write them: either decimal mark, grouped thousands, currencies, truth and missing values."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

Mark = Literal[".", ","]
MARKS: tuple[Mark, ...] = (".", ",")

# A lone dash is not among them: in Excel's accounting format it stands for zero.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "?", ".")
_WORDS: dict[str, float] = {
    **{mark.lower(): math.nan for mark in MISSING},
    **{sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")},
    "true": 1,
    "false": 0,
}
TRUTH_LETTERS = "t/f"
"""The notation of PostgreSQL's booleans, and in capitals of R's."""
_LETTERS = {"t": "true", "f": "false"}
# Valid for both `re` and Arrow.
_CURRENCY = "[A-Z]{0,3}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0\uffe5]|USD|EUR|GBP|CHF|kr|zł|Kč|円|元"
_WRITTEN_WITH_A_DECIMAL_POINT = ("$", "US$", "£", "¥", "₹")
_LONGEST_AMOUNT = 100
_SPACES = " '\u2019\u00a0\u202f"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: Mark) -> str:
    """Valid for both `re` and Arrow."""
    whole = f"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACES}][0-9]{{3}})+|[0-9]+"
    return f"^[-+\u2212]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


_NUMERAL = {mark: re.compile(_pattern(mark)) for mark in MARKS}
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "\u2212": "-", **dict.fromkeys(_OTHER[mark] + _SPACES)}) for mark in MARKS
}


def respelled(text: str, mark: Mark) -> str | None:
    """The number as Python writes it, or None if the text is not a numeral with that decimal mark."""
    text = text.strip()
    return text.translate(_TO_PYTHON[mark]) if _NUMERAL[mark].match(text) else None


def is_numeral(text: str) -> bool:
    return any(respelled(text, mark) for mark in MARKS)


def all_numbers(texts: Iterable[str]) -> bool:
    """Like `are_numbers`, for the few cells of a sample."""
    for text in texts:
        try:
            float(text)
        except ValueError:
            if text.strip().lower() not in _WORDS and not is_numeral(text):
                return False
    return True


def are_numbers(text: pa.Array) -> bool:
    """Whether every cell is a numeral, a truth value or a missing value."""
    number = "|".join([*map(_pattern, MARKS), *(f"^{re.escape(word)}$" for word in _WORDS)])
    return not pc.match_substring_regex(pc.utf8_trim_whitespace(text), number, ignore_case=True).false_count


def notation_of(sample: Iterable[object]) -> str:
    """What a column's first cells all have that plain numbers lack: one currency sign, or `TRUTH_LETTERS`."""
    filled = {cell.strip() for cell in sample if isinstance(cell, str)}.difference(MISSING)
    # A column of nothing but F is as likely to mean female.
    if filled and (filled <= {"t", "f"} or filled in ({"T"}, {"T", "F"})):
        return TRUTH_LETTERS
    signs = {"".join(re.findall(_CURRENCY, cell)) for cell in filled - {"0"}}
    return signs.pop() if len(signs) == 1 and any(is_numeral(without_currency(cell)) for cell in filled) else ""


def without_currency(text: str, sign: str = _CURRENCY) -> str:
    """`sign` is a pattern. Accountants write a negative amount in brackets, and zero as a dash."""
    if len(text) > _LONGEST_AMOUNT:
        return text
    match = re.fullmatch(rf"([-+\u2212(]?)\s*(?:(?:{sign})\s*(.+?)|(.+?)\s*(?:{sign}))\s*(\)?)", text.strip())
    if match is None:
        return text
    amount = "".join(filter(None, match.groups()))
    if amount.startswith("(") and amount.endswith(")"):
        return f"-{amount[1:-1].strip()}"
    return "0" if amount == "-" else amount


def parse(text: str, mark: Mark | None, points_may_group: bool, notation: str = "") -> float:
    """An `int` if it is written as one. The `ValueError` says why the text is no number."""
    if notation == TRUTH_LETTERS:
        text = _LETTERS.get(text.strip().lower(), text)
    elif notation:
        text = without_currency(text, re.escape(notation))
        if notation in _WRITTEN_WITH_A_DECIMAL_POINT and "," in text:
            mark = mark or ("." if respelled(text, ".") else None)
    if (word := _WORDS.get(text.strip().lower())) is not None:
        return word
    by_mark = {each: plain for each in MARKS if (plain := respelled(_narrowed(text), each))}
    if not by_mark and notation and is_numeral(without_currency(text)):
        raise ValueError("has another currency sign than the first rows")
    if not by_mark:
        raise ValueError("is not a number")
    if mark is None and len(set(by_mark.values())) > 1 and ("," in text or points_may_group):
        raise ValueError(f"could be {by_mark['.']} or {by_mark[',']}, and no other number in the file tells which")
    if mark is not None and mark not in by_mark:
        raise ValueError(f"is not a number in a file whose decimal mark is {mark!r}")
    plain = by_mark[mark or next(iter(by_mark))]
    if math.isinf(float(plain)):
        raise ValueError("is too large for any number type")
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)


def _narrowed(text: str) -> str:
    """Full-width digits as ASCII. Normalising everything would also turn 10² into 102."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFKC", char) if "\uff01" <= char <= "\uff5e" else char for char in text)


def settled_mark(columns: Sequence[pa.Array]) -> Mark | None:
    """The mark that most cells allow and the other does not: 1,5 and 1.234,5 count, 1,234 does not."""
    if not columns:
        return None
    cells = pc.utf8_trim_whitespace(pa.chunked_array(columns))
    cells = cells.filter(pc.or_(*(pc.match_substring(cells, mark) for mark in MARKS)))
    cells = pc.replace_substring_regex(cells, f"[{_SPACES}]*(?:{_CURRENCY})[{_SPACES}]*", "")
    points, commas = (pc.sum(pc.match_substring_regex(cells, _pattern(mark)), min_count=0).as_py() for mark in MARKS)
    if points == commas:
        return None
    return "." if points > commas else ","


def thousands_separator(columns: Iterable[pa.Array], mark: Mark | None) -> str | None:
    """The point or comma that groups digits in any of these numbers."""
    separator = _OTHER[mark or "."]
    return separator if any(pc.match_substring(cells, separator).true_count for cells in columns) else None
