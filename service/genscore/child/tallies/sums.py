"""The metrics' sums for the holdout and its slices, from the outcomes that a task gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.outcomes import Answers, Outcomes, Scores
from genscore.child.tasks.classes import loose_key
from genscore.child.tasks.regression import within
from genscore.contract.sums import AnswerCount, Sums
from genscore.errors import listed, quoted
from genscore.metrics.conditions import Condition, parse_conditions
from genscore.metrics.sums import ModelRows, sum_part, sum_with_curves
from genscore.metrics.sums.agreement import score_correlation
from genscore.metrics.sums.rows import Answered, Cells, Classified, ClassScores, ClassTotals, Floats, Regressed
from genscore_schemas.metrics import TargetScore
from genscore_schemas.options import Options, Task

_MOST_SCORES_KEPT = 2**24
"""Each slice reads every class's scores. Up to this many stay in memory between slices."""


def sum_metrics(
    model: Outcomes,
    baseline: Outcomes | None,
    weights: Floats | None,
    groups: NDArray[np.int32] | None,
    slices: Sequence[Categories],
    options: Options,
    task: Task,
) -> Sums:
    """`slices` has a column for each of `slice_by`, with its values in the order of the measurement's slices."""

    def rows_of(outcomes: Outcomes) -> ModelRows:
        rows = _rows(outcomes, are_tags=task == "multilabel", keep_scores=bool(slices))
        return replace(rows, weights=weights, groups=groups)

    rows = rows_of(model)
    other = replace(rows_of(baseline), changed=changed_rows(baseline, model)) if baseline else None
    classes = model.class_names or []
    named = _named_classes(options, classes)
    holdout, curves = sum_with_curves(rows, other, named)
    parts = []
    for column in slices:
        for code in range(len(column.values)):
            members = np.flatnonzero(column.codes == code)
            parts.append(sum_part(rows.take(members), None if other is None else other.take(members), named))
    positive, correlation = model.positive_class, None
    limits_disagreement = any(each.metric.needs_baseline for each in parse_conditions(options.require))
    if limits_disagreement and isinstance(rows, Classified) and isinstance(other, Classified):
        correlation = score_correlation(rows, other)
    return Sums(
        holdout=holdout,
        slices=parts,
        positive_class=None if positive is None else classes[positive],
        score_correlation=correlation,
        curves=curves,
        answers=_answer_counts(rows) if isinstance(rows, Answered) else None,
        targets=_target_scores(rows, model.target_names or []) if isinstance(rows, Regressed) else None,
    )


def changed_rows(baseline: Outcomes, model: Outcomes) -> NDArray[np.bool_]:
    """The rows that the two predict differently; for regression, by more than the tolerance in any target."""
    if model.tolerance is None:
        return np.asarray(baseline.predictions != model.predictions)
    same = within(model.tolerance, baseline.predictions, model.predictions)
    return np.asarray(~same.reshape(len(same), -1).all(axis=1))


def _rows(outcomes: Outcomes, are_tags: bool, keep_scores: bool) -> ModelRows:
    if outcomes.class_names is None:
        count = len(outcomes.correct)
        return Regressed(
            correct=outcomes.correct,
            labels=outcomes.labels.reshape(count, -1).astype(np.float64, copy=False),
            predictions=outcomes.predictions.reshape(count, -1).astype(np.float64, copy=False),
        )
    shared: dict[str, Any] = {
        "correct": outcomes.correct,
        "classes": outcomes.class_names,
        "known": outcomes.own_classes,
        "positive": outcomes.positive_class,
    }
    if answers := outcomes.answers:
        return Answered(**shared, scored=answers.scored, right=answers.right, cells=_cells(answers), are_tags=are_tags)
    rows = Classified(**shared, labels=outcomes.labels, predictions=outcomes.predictions, in_top_k=outcomes.in_top_k)
    return _with_scores(rows, outcomes.scores, keep_scores) if outcomes.scores else rows


def _with_scores(rows: Classified, scores: Scores, keep: bool) -> Classified:
    read: Callable[[int], NDArray[np.floating]] | None = scores.of_class
    if read and keep and len(rows) * rows.known <= _MOST_SCORES_KEPT:
        read = cache(read)
    return replace(
        rows,
        scale=scores.scale,
        scores=scores.positive,
        label_probabilities=scores.of_label,
        class_scores=ClassScores(read) if read else None,
    )


def _cells(answers: Answers) -> Cells:
    """In the smallest types that hold them, which is 4 bytes an entry for up to 256 tags."""
    per_row = np.zeros(len(answers.scored), np.int32)
    blocks = [[np.zeros(0, np.uint8)] * 4]
    for rows, *columns in answers.cells():
        np.add.at(per_row, rows, np.int32(1))
        blocks.append([each.astype(np.min_scalar_type(each.max(initial=0))) for each in columns])
    classes, *counts = map(np.concatenate, zip(*blocks, strict=True))
    return Cells(per_row, classes, ClassTotals(*counts))


def _named_classes(options: Options, classes: Sequence[str]) -> dict[str, int]:
    conditions = parse_conditions(options.require)
    return {each.class_label: _class_number(each, classes) for each in conditions if each.class_label and classes}


def _class_number(condition: Condition, classes: Sequence[str]) -> int:
    """The class that is spelled exactly so, or else the only one that is spelled loosely so."""
    label = condition.class_label or ""
    matches = [number for number, name in enumerate(classes) if name == label]
    matches = matches or [number for number, name in enumerate(classes) if loose_key(name) == loose_key(label)]
    if len(matches) != 1:
        fault = "could be more than one class" if matches else "is no class"
        raise condition.refusal(f"names {quoted(label)}, which {fault}", f"The classes are {listed(classes)}.")
    return matches[0]


def _answer_counts(rows: Answered) -> list[AnswerCount]:
    """These count answers, whatever their rows' weights."""
    plain = replace(rows, weights=None, groups=None)
    columns = zip(plain.classes, plain.class_sizes.rows, *plain.totals, strict=True)
    return [
        AnswerCount(label=label, rows=int(size), correct=int(hits), labelled=int(labelled), predicted=int(predicted))
        for label, size, hits, labelled, predicted in columns
    ]


def _target_scores(rows: Regressed, names: Sequence[str]) -> list[TargetScore] | None:
    if rows.labels.shape[1] == 1:
        return None
    scores = []
    for target in range(rows.labels.shape[1]):
        alone = replace(rows, labels=rows.labels[:, [target]], predictions=rows.predictions[:, [target]], groups=None)
        values = dict.fromkeys(TargetScore.model_fields) | {
            key: each.value for key, each in sum_part(alone).metrics.items()
        }
        scores.append(TargetScore.model_validate(values | {"label": names[target] if names else str(target)}))
    return scores
