"""What only the rows can show about how they were fed: missing values, unknown categories, truncated text.

Each block is counted alone. The counts add up over blocks and shards, and the notes and findings come from their sums.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.categories import Matched
from genscore.child.graph.companions import PREPROCESSOR_CONFIG
from genscore.contract.feeds import CodedColumn, Feed, Feeding
from genscore.errors import listed, private, quoted
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding

TRUNCATED = '["truncated", "", ""]'

_MANY_UNKNOWN = 0.1
"""The share of a column's cells. A few categories that training never saw are ordinary."""
_MOST_EXAMPLES = 3
_NO_TEXT = np.array(["", "nan"], object)
"""An empty cell, as it is or as an encoder's category spells it."""
_MOST_CODES = 1000
_ROWS_TO_SEE_A_CODE = 50
_ABOVE_PREPARED_PIXELS = 20


def _key(what: str, column: str = "", detail: object = "") -> str:
    return json.dumps([what, column, detail])


def count_categories(column: str, matched: Matched, counts: Counter[str]) -> None:
    counts[_key("unknown", column)] += matched.unknown.total()
    for text, cells in matched.unknown.most_common(_MOST_EXAMPLES):
        counts[_key("unknown text", column, text[:100])] += cells
    for text in sorted(matched.misspelt)[:_MOST_EXAMPLES]:
        counts[_key("misspelt", column, text[:100])] = 1
    for text, category in sorted(matched.respelled.items())[:_MOST_EXAMPLES]:
        counts[_key("respelled", column, f"{quoted(text)} as {quoted(category)}")] += 1


def count_numbers(feeding: Feeding, inputs: Sequence[NDArray[Any]], answered: NDArray[np.bool_]) -> Counter[str]:
    counts: Counter[str] = Counter()
    hides_nan, misroutes_nan = np.zeros((2, len(answered)), bool)
    for feed, rows in zip(feeding.feeds, inputs, strict=True):
        counts.update(_empty_texts(feed, rows))
        if rows.dtype.kind == "O" or feed.pixels or feeding.is_padded_here(feed):
            continue
        cells = rows.reshape(len(rows), -1)
        _count_codes(feed, cells, counts)
        if rows.dtype.kind != "f":
            continue
        if cells.shape[1] == len(feed.columns) and not feed.fit.axes:
            for position in np.flatnonzero(np.isnan(cells[0])):  # the first row usually clears every column
                counts[_key("empty", feed.columns[position])] = int(np.isnan(cells[:, position]).sum())
        if (feeding.may_hide_nan or feed.unrouted) and (nan := np.isnan(cells)).any():
            hides_nan |= nan.any(axis=1) & feeding.may_hide_nan
            misroutes_nan |= nan[:, feed.unrouted].any(axis=1)
            for position in np.compress(nan[:, feed.unrouted].any(axis=0), feed.unrouted):
                counts[_key("unrouted", feed.column_at(position))] = 1
        if feeding.expects_prepared_pixels and cells.max() > _ABOVE_PREPARED_PIXELS:
            counts[_key("raw pixels")] = 1
    counts[_key("hidden NaN")] = int(np.count_nonzero(hides_nan & answered))
    counts[_key("unrouted rows")] = int(np.count_nonzero(misroutes_nan))
    return counts


def _empty_texts(feed: Feed, rows: NDArray[Any]) -> dict[str, int]:
    if rows.dtype.kind != "O" or feed.width != len(feed.columns) or feed.token_role:
        return {}
    texts = rows.reshape(len(rows), -1)
    positions = np.flatnonzero(np.isin(texts[0], _NO_TEXT))
    return {_key("empty", feed.columns[at]): int(np.isin(texts[:, at], _NO_TEXT).sum()) for at in positions}


def _count_codes(feed: Feed, cells: NDArray[Any], counts: Counter[str]) -> None:
    for position in feed.coded:
        values = cells[:, position].astype(np.float64)
        for value in np.unique(values[np.isfinite(values)].round().clip(-1, _MOST_CODES)):
            counts[_key("value", feed.column_at(position), int(value))] = 1


class _Sums:
    def __init__(self, counts: Counter[str]) -> None:
        self._details: dict[str, dict[str, Counter[Any]]] = defaultdict(lambda: defaultdict(Counter))
        for key, count in sorted((+counts).items()):
            what, column, detail = json.loads(key)
            self._details[what][column][detail] = count

    def columns(self, what: str) -> list[str]:
        return list(self._details[what])

    def details(self, what: str, column: str) -> list[Any]:
        """The most frequent first."""
        return [detail for detail, _ in self._details[what].get(column, Counter()).most_common()]

    def total(self, what: str, column: str = "") -> int:
        return self._details[what].get(column, Counter()).total()


def unknown_texts(counts: Counter[str]) -> list[str]:
    """Some cells that match no category, each with its column, for a refusal."""
    sums = _Sums(counts)
    columns = sums.columns("unknown text")[:_MOST_EXAMPLES]
    return [f"{private(listed(sums.details('unknown text', column)))} in {quoted(column)}" for column in columns]


def feeding_notes(feeding: Feeding, counts: Counter[str], rows: int) -> list[str]:
    sums, notes = _Sums(counts), list(feeding.notes)
    if feeding.tokens and counts[TRUNCATED]:
        notes.append(f"{counts[TRUNCATED]:,} of {rows:,} rows were truncated to {feeding.tokens.max_length:,} tokens.")
    for column in sums.columns("respelled"):
        examples = ", ".join(sums.details("respelled", column)[:_MOST_EXAMPLES])
        notes.append(f"Cells of {quoted(column)} were read as the model's categories spell them: {examples}.")
    few = [column for column in sums.columns("unknown") if sums.total("unknown", column) < _MANY_UNKNOWN * rows]
    if few:
        notes.append(f"A few cells of {listed(few)} are none of the model's categories.")
    if feeding.expects_prepared_pixels:
        notes.append(f"The arrays were taken to be prepared already, so {PREPROCESSOR_CONFIG} was not applied.")
    return notes


def feeding_findings(feeding: Feeding, counts: Counter[str], rows: int) -> list[Finding]:
    sums = _Sums(counts)
    warnings = [*_missing_values(feeding, sums, rows), *_categories(feeding, sums, rows)]
    if sums.total("raw pixels"):
        message = (
            f"The arrays look like raw pixels, but {PREPROCESSOR_CONFIG} is applied only to picture files. "
            "Send the pictures, or set divide_by, mean and std as that file has them."
        )
        warnings.append(FindingKind.pixels_not_prepared.found(message))
    return [*feeding.findings, *warnings]


def _missing_values(feeding: Feeding, sums: _Sums, rows: int) -> Iterator[Finding]:
    if hidden := sums.total("hidden NaN"):
        message = (
            f"The model answered {hidden:,} row(s) that hold a NaN, though it has no step for missing "
            "values. Pooling, quantisation or a comparison dropped it, so those answers may be arbitrary. "
            "Fill in the missing values as in training."
        )
        yield FindingKind.nan_input_hidden.found(message)
    if misrouted := sums.total("unrouted rows"):
        message = (
            f"{misrouted:,} row(s) have a missing value in {listed(sums.columns('unrouted'))}, and the exported trees "
            "do not say where missing values go. The export sends them all one way, so it may answer these rows "
            "otherwise than the trained model. Fill them in, or put an imputer in the pipeline and train again."
        )
        yield FindingKind.missing_values_not_routed.found(message)
    if empty := [column for column in feeding.columns if sums.total("empty", column) == rows]:
        yield FindingKind.empty_feature.found(f"No row has a value for {listed(empty)}. Check the export.")


def _categories(feeding: Feeding, sums: _Sums, rows: int) -> Iterator[Finding]:
    unknown, coded = [], []
    for feed in feeding.feeds:
        for position, categories in feed.categories.items():
            column = feed.column_at(position)
            misspelt = sorted(sums.details("misspelt", column))
            if (cells := sums.total("unknown", column)) >= _MANY_UNKNOWN * rows or misspelt:
                examples = listed((misspelt or sums.details("unknown text", column))[:_MOST_EXAMPLES])
                unknown.append(
                    f"{cells:,} of {rows:,} cells of {quoted(column)}, such as {examples}, match none of the model's "
                    f"categories {listed(categories, 6)}."
                )
        for position, column_type in feed.coded.items():
            if _are_not_codes(set(sums.details("value", feed.column_at(position))), column_type, rows):
                coded.append(feed.column_at(position))
    if unknown:
        more = f" So do those of {len(unknown) - 3} more column(s)." if len(unknown) > 3 else ""
        fix = " The model treats them as unknown. Spell them as in training, and check the order of the columns."
        yield FindingKind.unknown_categories.found(" ".join(unknown[:3]) + more + fix)
    if coded:
        message = (
            f"The trees seem to have learned the codes 0, 1, 2 and so on of the categorical column {listed(coded)}, as "
            "LightGBM and XGBoost do, but they were fed its values. The export does not keep which code is which. "
            "Save the column's codes (`.cat.codes` in pandas), with the categories in the order of training."
        )
        yield FindingKind.category_codes.found(message)


def _are_not_codes(values: set[int], column: CodedColumn, rows: int) -> bool:
    if values == set(range(len(values))):
        return False
    if column.is_categorical:
        return True
    # Trees test only for codes that were common in training, so enough rows would hold them too.
    unseen = set(column.tested_codes) - values
    has_enough_rows = rows >= _ROWS_TO_SEE_A_CODE and rows >= 10 * len(values)
    return has_enough_rows and (0 in unseen or len(unseen) == len(column.tested_codes))
