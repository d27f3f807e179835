"""Every tag, token or pixel of each row, kept as runs of one class so that two models' masks take little disk."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.row_columns import NO_ANSWER, Columns, to_numpy
from genscore.child.scored_rows import ScoredRows

Answers = NDArray[np.int32]
"""As `[rows, positions]`: a class, `NO_ANSWER` or `UNSCORED`."""

UNSCORED = -2
"""A position with `ignore_label`, or past its row's end."""
_LONGEST_RUN = 255


def answer_runs(answers: NDArray[np.integer], classes: int) -> Columns:
    starts_run = np.ones(answers.shape, bool)
    starts_run[:, 1:] = answers[:, 1:] != answers[:, :-1]
    starts_run[:, ::_LONGEST_RUN] = True
    starts = np.flatnonzero(starts_run)
    ends_of_rows = np.append(0, starts_run.sum(axis=1).cumsum()).astype(np.int32)
    lengths = np.diff(starts, append=answers.size).astype(np.uint8)
    return {
        "run_classes": pa.ListArray.from_arrays(
            ends_of_rows, answers.ravel()[starts].astype(np.min_scalar_type(-classes))
        ),
        "run_lengths": pa.ListArray.from_arrays(ends_of_rows, lengths),
    }


def read_answers(scored: ScoredRows, place: slice) -> Answers:
    """Rows of tokens were as wide as the longest in their block."""
    classes, lengths = (scored.part(name, place).combine_chunks() for name in ("run_classes", "run_lengths"))
    run_lengths, offsets = to_numpy(lengths.flatten()), to_numpy(lengths.offsets)
    widths = np.add.reduceat(run_lengths, offsets[:-1] - offsets[0], dtype=np.intp)
    answers = np.full((len(widths), widths.max()), UNSCORED, np.int32)
    answers[np.arange(answers.shape[1]) < widths[:, None]] = np.repeat(to_numpy(classes.flatten()), run_lengths)
    return answers


def aligned_answers(*blocks: Answers) -> list[Answers]:
    width = max(block.shape[1] for block in blocks)
    return [np.pad(block, [(0, 0), (0, width - block.shape[1])], constant_values=UNSCORED) for block in blocks]


def renumbered(answers: Answers, codes: Sequence[int] | NDArray[np.integer]) -> Answers:
    return np.append(codes, [UNSCORED, NO_ANSWER]).astype(np.int32)[answers]
