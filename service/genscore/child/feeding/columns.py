"""Decide which columns go to which input of a model."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import combinations

from genscore.child.datasets import Column, Dataset
from genscore.child.feeding.shapes import fit_input, spelled
from genscore.child.graph.signature import Input
from genscore.contract.feeds import Sizes
from genscore.errors import GenscoreError, listed, quoted

Columns = tuple[Column, ...]


def _as_exported(pattern: str) -> Callable[[str], str]:
    return lambda name: re.sub(r"^(?=\d)", "_", re.sub(pattern, "_", name))


# From strict to loose. skl2onnx has had both of the rewrites in the middle, and TensorFlow appends ":0".
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    _as_exported(r"[^\w+]"),
    _as_exported(r"[^0-9a-zA-Z]"),
    lambda name: _as_exported(r"\W")(name.removesuffix(":0").strip()).casefold(),
)


def assign_columns(inputs: Sequence[Input], dataset: Dataset, features: Columns, chosen: bool) -> list[Columns]:
    """The columns for each input. Unless the user has `chosen` them, `slice_by` and `group` columns may stay out."""
    optional = () if chosen else tuple(c for c in features if c in (*dataset.slices, dataset.group))
    if dataset.layout == "images" and len(inputs) == 1:
        return [features]
    named = match_names(inputs, features) if len(inputs) > 1 else {}
    rest = tuple(column for column in features if column not in named.values())
    unnamed = [each for each in inputs if each.name not in named]
    if not unnamed:
        _refuse_left_over([column for column in rest if column not in optional], inputs)
    elif len(inputs) == 1 or (len(unnamed) == 1 and _takes_several_cells(unnamed[0], rest)):
        rest = _columns_that_fit(unnamed[0], rest, tuple(c for c in optional if c in rest), dataset)
    else:
        raise GenscoreError(
            "input_mismatch",
            f"No column is named like the model's input {listed([each.name for each in unnamed])}. "
            f"The columns that are left: {_names(rest) or 'none'}.",
            "A model with several inputs is fed by name: rename the columns or arrays to match its inputs.",
        )
    return [(named[each.name],) if each.name in named else rest for each in inputs]


def row_shape(columns: Columns) -> Sizes:
    return columns[0].shape if len(columns) == 1 else (sum(math.prod(column.shape) for column in columns),)


def match_names(inputs: Sequence[Input], features: Columns) -> dict[str, Column]:
    named: dict[str, Column] = {}
    for spell in _SPELLINGS:
        by_name: dict[str, list[Column]] = {}
        for column in set(features).difference(named.values()):
            by_name.setdefault(spell(column.name), []).append(column)
        for each in inputs:
            matches = [] if each.name in named else by_name.pop(spell(each.name), [])
            if len(matches) > 1:
                raise GenscoreError(
                    "input_mismatch",
                    f"The columns {listed(sorted(c.name for c in matches))} all match the input {quoted(each.name)}.",
                    "Give the right one exactly the input's name, or leave the others out with ignore.",
                )
            named.update((each.name, column) for column in matches)
    return named


def _takes_several_cells(model_input: Input, columns: Columns) -> bool:
    """One wide input may take the plain columns that no name claimed; anything else would be binding by position."""
    wide = math.prod(size or 1 for size in model_input.row_shape or ()) > 1
    return wide and len(columns) > 1 and not any(column.shape for column in columns)


def _columns_that_fit(model_input: Input, columns: Columns, optional: Columns, dataset: Dataset) -> Columns:
    for needed in range(len(optional) + 1):
        choices = [
            tuple(column for column in columns if column in kept or column not in optional)
            for kept in combinations(optional, needed)
        ]
        fitting = [choice for choice in choices if _fits(model_input, choice)]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise GenscoreError(
                "input_mismatch",
                f"The model needs {needed} of the slice_by and group columns {_names(optional)} as features.",
                "Say which: list the model's columns in features, or those that it does not take in ignore.",
            )
    raise mismatch(model_input, tuple(column for column in columns if column not in optional), dataset)


def _fits(model_input: Input, columns: Columns) -> bool:
    if not columns:
        return False
    wanted = model_input.row_shape
    if len(columns) > 1 and any(column.shape for column in columns) and (wanted is None or None in wanted):
        return False  # an input of any length would swallow an id column along with the list
    return fit_input(row_shape(columns), model_input) is not None


def mismatch(model_input: Input, columns: Columns, dataset: Dataset) -> GenscoreError:
    wanted = model_input.row_shape or ()
    takes = f"rows of shape {spelled(wanted)}" if len(wanted) > 1 or None in wanted else _values(wanted) + " per row"
    if len(columns) == 1 and columns[0].shape:
        has = f"{_names(columns)} has rows of shape {spelled(columns[0].shape)}"
    else:
        has = f"the data has {_values(row_shape(columns))} in these feature columns: {_names(columns) or 'none'}"
    aside = f" Not counted: the label {listed([dataset.label.name, *dataset.unused])}."
    return GenscoreError(
        "input_mismatch",
        f"The model's input {quoted(model_input.name)} takes {takes}, but {has}.{aside}",
        "Leave extra columns out with ignore, list the model's columns in order in features, or add what is missing.",
    )


def _refuse_left_over(columns: Sequence[Column], inputs: Sequence[Input]) -> None:
    if columns:
        raise GenscoreError(
            "input_mismatch",
            f"The columns {_names(columns)} are none of the model's inputs, {listed([each.name for each in inputs])}.",
            "Leave them out with ignore, or list the model's columns in features.",
        )


def _values(shape: Sequence[int | None]) -> str:
    count = math.prod(size or 1 for size in shape)
    return "1 value" if count == 1 else f"{count:,} values"


def _names(columns: Sequence[Column]) -> str:
    return listed([column.name for column in columns], most=60)
