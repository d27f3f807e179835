"""Find the keys of a DictVectorizer that a dataset lacks, which count as 0, and tell them from renamed columns."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from genscore.child.datasets import Categories, Column, Dataset, Values, loose
from genscore.child.feeding.columns import Columns, match_names
from genscore.child.graph.signature import Input
from genscore.errors import GenscoreError, blamed, listed
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options

_FEW_NEW_KEYS = 10
"""With more, the keys are open-ended, as words are, and some are bound to look like others."""
_ALIKE = 0.75


class KeyColumns(NamedTuple):
    by_key: dict[str, Columns]
    """No column for a key that is absent."""
    notes: list[str]
    findings: list[Finding]


def assign_keys(keys: Sequence[Input], dataset: Dataset, options: Options) -> KeyColumns:
    by_name = {column.name: column for column in dataset.features}
    named = {key.name: by_name.pop(key.name) for key in keys if key.name in by_name}
    waiting = [key for key in keys if key.name not in named]
    if waiting:
        named |= _loosely_named(waiting, tuple(by_name.values()), dataset, options)
    by_key: dict[str, Columns] = {key.name: (named[key.name],) if key.name in named else () for key in keys}
    absent = [key for key, columns in by_key.items() if not columns]
    if not absent:
        return KeyColumns(by_key, [], [])
    if not named:
        raise _refusal(absent, f"nor for any other key. Its columns are {_names(dataset.features)}")
    message = f"No row of the {dataset.file.role} file has {listed(absent)}, so the model saw 0 for each such key."
    if dataset.format.startswith("json"):  # a record leaves out what it lacks, but a table has all its columns
        return KeyColumns(by_key, [message], [])
    return KeyColumns(by_key, [], [FindingKind.empty_feature.found(f"{message} Check the export.")])


def _loosely_named(keys: Sequence[Input], columns: Columns, dataset: Dataset, options: Options) -> dict[str, Column]:
    """Refuses if a key that is left without a column may be in the data all the same."""
    rare = _rarely_filled(columns, dataset)
    spellings = {_letters(key.name) for key in keys}
    is_open_ended = sum(_letters(column.name) not in spellings for column in rare) > _FEW_NEW_KEYS
    candidates = tuple(column for column in columns if not (is_open_ended and column in rare))
    named = match_names(keys, candidates)
    absent = [key.name for key in keys if key.name not in named]
    if not absent:
        return named
    aside = set(map(loose, [*dataset.unused, *options.ignore]))
    if left_out := [key for key in absent if loose(key) in aside]:
        hint = f"Take them out of {blamed('ignore')}, and give the label and any other role a column that is no key."
        raise _refusal(left_out, "since those columns are ignored or have another role", hint)
    texts = {key.name for key in keys if key.dtype.kind == "O"} - named.keys()
    if encoded := [column for column in columns if column.name.partition("=")[0] in texts]:
        hint = "Save the text in one column that is named like the key: a column `a` that holds `b` stands for `a=b`."
        raise _refusal(absent, f"but it has {_names(encoded)}", hint)
    taken, alike = {*named.values(), *dataset.optional}, list(map(_letters, absent))
    suspects = [
        column
        for column in candidates
        if column not in taken and (column not in rare or get_close_matches(_letters(column.name), alike, 1, _ALIKE))
    ]
    if suspects:
        raise _refusal(absent, f"but it has {_names(suspects)}, which the model does not know")
    return named


def _rarely_filled(columns: Columns, dataset: Dataset) -> set[Column]:
    """Those that are empty or 0 in most of the first rows, as a key is that training never saw."""
    blocks = (read() for read in dataset.typed(columns)) if columns else ()
    cells = next((block for block in blocks if block is not None), {})
    return {column for column in columns if column.name in cells and _filled_share(cells[column.name]) < 0.5}


def _filled_share(cells: Values) -> float:
    if isinstance(cells, Categories):
        return float(np.array(list(map(bool, cells.values)))[cells.codes].mean())
    return float((np.abs(cells) > 0).mean())


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", loose(name))


def _names(columns: Sequence[Column]) -> str:
    return listed([column.name for column in columns])


def _refusal(keys: Sequence[str], reason: str, hint: str = "") -> GenscoreError:
    return GenscoreError(
        "input_mismatch",
        f"The data has no column to feed for the model's key {listed(keys)}, {reason}.",
        hint
        or f"Name each column like its key. If these are no keys, leave them out with {blamed('ignore')}, "
        "and the absent keys count as 0.",
    )
