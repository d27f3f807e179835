"""Numbers as people read them, and users' text made harmless."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os.path import commonprefix

from genscore.report.headline import MetricResult, metric_of
from genscore.wording import number, percent
from genscore_schemas.gate import Check
from genscore_schemas.interpretation import Source

VERDICTS = {"pass": "Gate passed", "fail": "Gate failed", "inconclusive": "Gate inconclusive"}
SOURCES: dict[Source, tuple[str, str]] = {
    "line": ("Line", "the line in the file, as an editor shows it"),
    "sheet_row": ("Sheet row", "the row in the sheet, as a spreadsheet shows it"),
    "row": ("Place", "the row's place in the file, counted from 1"),
    "index": ("Index", "the index in the arrays, counted from 0"),
    "picture": ("Picture", "the picture's path or id, or without one its place in the file"),
}
"""The heading of each kind of source, and what it is."""

# Control characters, the overrides that reorder text, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_RANGE = re.compile(r"(\S+) to < (\S+)")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#<>&]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def printable(text: str) -> str:
    """`text` on one line, with each character that a terminal or a parser would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def markdown_text(text: str) -> str:
    """`text` as Markdown that shows it literally: no emphasis, link, table cell, HTML or mention."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))
    # GitHub finds mentions after it has removed backslashes, so only a character in between stops one.
    return escaped.replace("@", "@&#8288;")


def clip(text: str, most: int = 48) -> str:
    """Cut from the middle, because the names of layers and files differ at their ends."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def shortened(names: Iterable[str], most: int = 48) -> dict[str, str]:
    """A short form of each name. Names that differ never get the same one."""
    short = {name: clip(name, most) for name in names}
    look_alike = defaultdict(list)
    for name, clipped in short.items():
        look_alike[clipped].append(name)
    for group in look_alike.values():
        if len(group) > 1:
            shared = len(commonprefix(group))  # noqa: RUF071 - these are names, not paths
            short |= {name: _around(name, shared, most) for name in group}
    seen: Counter[str] = Counter()
    for name, clipped in short.items():
        seen[clipped] += 1
        if seen[clipped] > 1:
            short[name] = f"{clipped} ({seen[clipped]})"
    return short


def _around(name: str, place: int, most: int) -> str:
    """The start of a name, and then the part from just before `place`."""
    head = most // 4
    rest = name[max(head, place - head) :]
    room = most - head - 2
    return f"{name[:head]}…{rest[:room]}{'…' if rest[room:] else ''}"


def range_of(result: MetricResult) -> str:
    """Its two ends, such as "18% to 22%"; empty if it has neither."""
    low, high, spell = result.low, result.high, result.metric.spell
    if low is None:
        return "" if high is None else f"up to {spell(high)}"
    if high is None:
        return f"{spell(low)} or more"
    if not result.metric.is_share:
        return f"{spell(low)} to {spell(high)}"
    # With enough decimals to show how wide it is, however many rows made it narrow.
    decimals = next((places for places in range(1, 7) if high - low >= 10 ** -(places + 1)), 7)
    return f"{percent(low, decimals)} to {percent(high, decimals)}"


def deciding_range(result: MetricResult) -> str:
    """The bound that a check holds against its limit. Without one, the range."""
    check, bound = result.check, result.deciding_bound
    if check is None or bound is None:
        return range_of(result)
    # A check can be inconclusive although its bound clears the limit, so the verdict does not tell.
    clears = result.metric.worse * (bound - check.limit) <= 0
    words = "at best" if check.verdict == "fail" else "at worst" if clears else "could be"
    return f"{words} {result.metric.spell(bound)}"


def limit_of(check: Check) -> str:
    is_share = check.metric and metric_of(check.metric).is_share
    return f"limit {given_percent(check.limit) if is_share else number(check.limit, 8)}"


def signed(key: str, change: float) -> str:
    """A change in a metric, with its sign. That of a share is in percentage points."""
    metric, sign = metric_of(key), "+" if change > 0 else ""
    return f"{sign}{number(100 * change)} pp" if metric.is_share else f"{sign}{metric.spell(change)}"


def slice_name(column: str, value: str | None) -> str:
    """A range of numbers has its own signs."""
    if value and (between := _RANGE.fullmatch(value)):
        return f"{between[1]} <= {column} < {between[2]}"
    return f"{column} {value}" if value and value.startswith(("< ", ">= ")) else f"{column} = {value or '(empty)'}"


def settings(options: Mapping[str, object]) -> list[str]:
    """Each option as a form would send it."""
    return [
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in options.items()
    ]


def short_digest(digest: str) -> str:
    return digest.removeprefix("sha256:")[:8]


def more_in_json(left_out: int, clause: str = "") -> str:
    return f"The JSON report has {left_out:,} more{clause}." if left_out > 0 else ""


def given_percent(share: float) -> str:
    """A share that someone chose, such as a limit, with the digits that they gave it."""
    return percent(share, decimals=8)


def compact(rows: int) -> str:
    """A count in at most four characters."""
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if rows >= max(size, 10_000):
            return f"{rows * 10 // size / 10 if rows < 10 * size else rows // size}{suffix}"
    return str(rows)


def series(names: list[str], most: int) -> str:
    """The first names, and a count of the rest."""
    short = shortened(names[:most], 40)
    shown = ", ".join(short[name] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
