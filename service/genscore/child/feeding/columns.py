"""Decide which columns go to which input of a model."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from genscore.child.datasets import Column, Dataset
from genscore.child.feeding.shapes import fit_input, spelled
from genscore.child.graph.signature import Input
from genscore.contract.feeds import Sizes
from genscore.errors import GenscoreError, blamed, listed, quoted
from genscore_schemas.options import Options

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


def assign_columns(
    inputs: Sequence[Input], dataset: Dataset, features: Columns, options: Options, by_name: bool, is_ordered: bool
) -> list[Columns]:
    """The columns for each input. Unless they were chosen, `slice_by`, `group` and `weight` may stay out."""
    is_chosen = is_ordered or options.features is not None
    optional = () if is_chosen else tuple(column for column in features if column in dataset.optional)
    if by_name and not options.header and all(_width(each) == 1 for each in inputs):
        return _by_position(inputs, features, optional)
    if not by_name and not _needs_its_name(inputs[0], features, optional):
        return [_columns_that_fit(inputs[0], features, optional, dataset)]
    named = match_names(inputs, features)
    rest = _without(features, named.values())
    unnamed = [each for each in inputs if each.name not in named]
    if not unnamed:
        if rest and options.features:
            raise GenscoreError(
                "input_mismatch",
                f"The columns {_names(rest)} are none of the model's inputs, {listed([each.name for each in inputs])}.",
                f"Leave them out with {blamed('ignore')}, or list the model's columns in {blamed('features')}.",
            )
    elif len(unnamed) == 1 and (_takes_several_cells(unnamed[0], rest) or (len(inputs) == 1 and _has_a_list(rest))):
        rest = _columns_that_fit(unnamed[0], rest, tuple(column for column in optional if column in rest), dataset)
    else:
        raise GenscoreError(
            "input_mismatch",
            f"No column is named like the model's input {listed([each.name for each in unnamed])}. "
            f"The columns that are left: {_names(rest) or 'none'}.",
            "A model with several inputs is fed by name: rename the columns or arrays to match its inputs.",
        )
    return [(named[each.name],) if each.name in named else rest for each in inputs]


def _needs_its_name(model_input: Input, features: Columns, optional: Columns) -> bool:
    """Whether a single input cannot take all the columns, but can take the one that has its name."""
    namesake = tuple(column for column in features if column.name == model_input.name)
    return _fits(model_input, namesake) and _fewest_that_fit(model_input, features, optional) is None


def _by_position(inputs: Sequence[Input], features: Columns, optional: Columns) -> list[Columns]:
    """The columns of a table without a header have no names to go by."""
    if len(features) != len(inputs):
        features = _without(features, optional)
    if len(features) != len(inputs):
        raise GenscoreError(
            "input_mismatch",
            f"The model has the {len(inputs)} inputs {listed([each.name for each in inputs])}, but the table has "
            f"{len(features)} feature columns: {_names(features)}.",
            f"List the columns' numbers in {blamed('features')}, in the order of those inputs.",
        )
    return [(column,) for column in features]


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
                    f"Give the right one exactly the input's name, or leave the others out with {blamed('ignore')}.",
                )
            named.update((each.name, column) for column in matches)
    return named


def _takes_several_cells(model_input: Input, columns: Columns) -> bool:
    """One wide input may take the plain columns that no name claimed; anything else would be binding by position."""
    return _width(model_input) > 1 and len(columns) > 1 and not _has_a_list(columns)


def _width(model_input: Input) -> int:
    return math.prod(size or 1 for size in model_input.row_shape or ())


def _has_a_list(columns: Columns) -> bool:
    return any(column.shape for column in columns)


def _columns_that_fit(model_input: Input, columns: Columns, optional: Columns, dataset: Dataset) -> Columns:
    needed = _fewest_that_fit(model_input, columns, optional)
    if needed is None:
        raise mismatch(model_input, _without(columns, optional), dataset)
    if needed and (partitions := [column for column in optional if column.is_partition]):
        raise GenscoreError(
            "input_mismatch",
            f"The model takes more columns than the parts hold. Their folders also give {_names(partitions)}, "
            "but not where that belongs among the others.",
            f"List the model's columns in order in {blamed('features')}.",
        )
    if 0 < needed < len(optional):
        raise GenscoreError(
            "input_mismatch",
            f"The model needs {needed} of the slice_by, group and weight columns {_names(optional)} as features.",
            f"Say which: list the model's columns in {blamed('features')}, "
            f"or those that it does not take in {blamed('ignore')}.",
        )
    return _without(columns, optional[needed:])


def _fewest_that_fit(model_input: Input, columns: Columns, optional: Columns) -> int | None:
    """How many of the optional columns the input needs. Each holds one value, so it does not matter which."""
    counts = range(len(optional) + 1)
    return next((count for count in counts if _fits(model_input, _without(columns, optional[count:]))), None)


def _without(columns: Columns, others: Iterable[Column]) -> Columns:
    left_out = set(others)
    return tuple(column for column in columns if column not in left_out)


def _fits(model_input: Input, columns: Columns) -> bool:
    if not columns:
        return False
    wanted = model_input.row_shape
    if len(columns) > 1 and _has_a_list(columns) and (wanted is None or None in wanted):
        return False  # an input of any length would swallow an id column along with the list
    return fit_input(row_shape(columns), model_input) is not None


def mismatch(model_input: Input, columns: Columns, dataset: Dataset) -> GenscoreError:
    wanted = model_input.row_shape or ()
    takes = f"rows of shape {spelled(wanted)}" if len(wanted) > 1 or None in wanted else _values(wanted) + " per row"
    if len(columns) == 1 and columns[0].shape:
        has = f"{_names(columns)} has rows of shape {spelled(columns[0].shape)}"
    else:
        has = f"the data has {_values(row_shape(columns))} in these feature columns: {_names(columns) or 'none'}"
    left_out = [*(column.name for column in dataset.labels[:1]), *dataset.unused]
    aside = f" Not counted: {'the label ' if dataset.labels else ''}{listed(left_out)}." if left_out else ""
    hint = (
        f"Leave extra columns out with {blamed('ignore')}, list the model's columns in order in {blamed('features')}, "
        "or add what is missing."
    )
    if len(wanted) == 3 and any(column.holds == "text" for column in columns):
        hint = f"If a column holds the paths of pictures, send those pictures as {blamed('images')}. {hint}"
    detail = f"The model's input {quoted(model_input.name)} takes {takes}, but {has}.{aside}"
    return GenscoreError("input_mismatch", detail, hint)


def _values(shape: Sequence[int | None]) -> str:
    count = math.prod(size or 1 for size in shape)
    return "1 value" if count == 1 else f"{count:,} values"


def _names(columns: Sequence[Column]) -> str:
    return listed([column.name for column in columns], most=60)
