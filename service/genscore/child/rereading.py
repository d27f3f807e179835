"""Try the first rows in another reading that the model hints at. A score never chooses one, but it may cast doubt."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.feeding.binding import bind
from genscore.child.feeding.declared_pixels import declared_scaling, spelled_options
from genscore.child.feeding.preparing import Arrays
from genscore.child.feeding.shapes import layout_of
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results, Runner
from genscore.child.tasks.confusion import gains_beyond_chance
from genscore.contract.feeds import Feeding
from genscore.errors import GenscoreError, blamed
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding

Judge = Callable[[Results], NDArray[np.bool_]]
"""Which of the first rows some results get right."""

_STANDARD_ERRORS = 2.75
_MOST_COLUMNS = 16


def layout_findings(runner: Runner, tensors: Arrays, judge: Judge) -> list[Finding]:
    """A flat row of colour pixels can be read in two ways."""
    feeds = runner.feeding.feeds
    doubtful = next((feed for feed in feeds if feed.other_layout), None)
    if doubtful is None:
        return []
    swapped = [feed.model_copy(update={"fit": feed.other_layout or feed.fit}) for feed in feeds]
    other = runner.fed_as(runner.feeding.model_copy(update={"feeds": swapped}))
    right, other_right = (judge(each.infer(tensors).results) for each in (runner, other))
    if not _is_far_better(other_right, right):
        return []
    own = layout_of(doubtful.fit.shape)
    better = "channels_last" if own == "channels_first" else "channels_first"
    message = (
        f"Each flat row of pixels was read as {own}, like the model's input, and {right.sum():,} of the first "
        f"{len(right):,} rows were right. Read the other way, {other_right.sum():,} would be. "
        f"If that is how they were saved, set layout to {better}."
    )
    return [FindingKind.layout_doubtful.found(message)]


def refuse_unprepared_arrays(model: Model, dataset: Dataset, runner: Runner, tensors: Arrays, judge: Judge) -> None:
    """Arrays go in as they are, since nothing tells whether they already are as the model's metadata asks."""
    feeding = runner.feeding
    if len(feeding.feeds) > 1 or feeding.feeds[0].pixels or not layout_of(feeding.feeds[0].fit.shape):
        return
    colours = {"channels": "bgr"} if model.takes_bgr and not feeding.options.channels else {}
    scaling = declared_scaling(model, model.inputs[0], feeding.options)
    if scaling and (scaling["divide_by"] == 1 or tensors[0].max() <= 1):
        scaling = {}
    readings = [each for each in (colours, scaling) if each] + ([colours | scaling] if colours and scaling else [])
    if not readings:
        return

    def right_with(options: dict[str, Any]) -> NDArray[np.bool_]:
        other = bind(model, dataset, feeding.options.model_copy(update=options), feeding)
        return judge(runner.fed_as(other).infer(tensors).results)

    right = judge(runner.infer(tensors).results)
    best, other_right = max(((each, right_with(each)) for each in readings), key=lambda tried: tried[1].sum())
    if _is_far_better(other_right, right):
        as_they_are = {name: value for name, value in {"channels": "rgb", "divide_by": 1}.items() if name in best}
        raise GenscoreError(
            "input_mismatch",
            "The arrays do not seem to be in the colour order or the range that the model's metadata declares: "
            f"{right.sum():,} of the first {len(right):,} rows are right, but {other_right.sum():,} would be.",
            f"Set {spelled_options({blamed(name): value for name, value in best.items()})} to convert them, "
            f"or {spelled_options(as_they_are)} to score them as they are.",
        )


def with_doubted_codes(runner: Runner, tensors: Arrays, judge: Judge) -> Feeding:
    """Mark each column as categorical that would get far more right as the codes that pandas gives its values.

    Trees that never test for the code 0 look the same whether they learned the codes of 1 to 4, or those values.
    """
    fed = [feed for feed in runner.feeding.feeds if feed.columns]
    doubtful = [
        (place, position, recoded)
        for place, feed in enumerate(fed)
        for position, column in feed.coded.items()
        if not column.is_categorical and (recoded := _as_codes(tensors[place], position)) is not None
    ]
    if not doubtful:
        return runner.feeding
    feeding, right = runner.feeding.model_copy(deep=True), judge(runner.infer(tensors).results)
    for place, position, recoded in doubtful[:_MOST_COLUMNS]:
        other = list(tensors)
        other[place] = tensors[place].copy()
        other[place].reshape(len(recoded), -1)[:, position] = recoded
        if _is_far_better(judge(runner.infer(other).results), right):
            coded = next(feed.coded for feed in feeding.feeds if feed.input == fed[place].input)
            coded[position] = coded[position].model_copy(update={"is_categorical": True})
    return feeding


def _as_codes(rows: NDArray[Any], position: int) -> NDArray[Any] | None:
    """A column's values as their places among its sorted ones; None if they are that already."""
    values = rows.reshape(len(rows), -1)[:, position]
    if values.dtype.kind not in "iuf":
        return None
    codes = np.where(np.isnan(values), values, np.unique(values, return_inverse=True)[1])
    return None if np.array_equal(codes, values, equal_nan=True) else codes


def _is_far_better(other: NDArray[np.bool_], own: NDArray[np.bool_]) -> bool:
    """Two equally good readings pass this about once in 300 times."""
    gained, lost = np.count_nonzero(other & ~own), np.count_nonzero(own & ~other)
    return gains_beyond_chance(gained, lost, _STANDARD_ERRORS)
