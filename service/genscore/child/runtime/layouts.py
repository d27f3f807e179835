"""A flat row of colour pixels can be read in two ways. The scores never choose one, but they may raise a warning."""

import math
from collections.abc import Callable

from genscore.child.feeding.preparing import Arrays
from genscore.child.feeding.shapes import layout_of
from genscore.child.runtime.runner import Results, Runner
from genscore_schemas.finding import Finding

_FAR_MORE = 0.15
"""As a share of the rows."""


def layout_findings(runner: Runner, tensors: Arrays, count_right: Callable[[Results], int]) -> list[Finding]:
    """`count_right` judges results for the rows in `tensors`."""
    feeds = runner.feeding.feeds
    doubtful = next((feed for feed in feeds if feed.other_layout), None)
    if doubtful is None:
        return []
    swapped = [feed.model_copy(update={"fit": feed.other_layout or feed.fit}) for feed in feeds]
    other = runner.fed_as(runner.feeding.model_copy(update={"feeds": swapped}))
    rows = len(tensors[0])
    right, other_right = (count_right(each.infer(tensors).results) for each in (runner, other))
    # By chance alone, the two counts differ by more than twice the root of the rows less than once in 40 times.
    if other_right - right < max(_FAR_MORE * rows, 2 * math.sqrt(rows)):
        return []
    own = layout_of(doubtful.fit.shape)
    better = "channels_last" if own == "channels_first" else "channels_first"
    message = (
        f"Each flat row of pixels was read as {own}, like the model's input, and {right:,} of the first {rows:,} rows "
        f"were right. Read the other way, {other_right:,} would be. "
        f"If that is how they were saved, set layout to {better}."
    )
    return [Finding(code="layout_doubtful", severity="warning", message=message)]
