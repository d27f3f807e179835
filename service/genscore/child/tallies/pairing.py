"""Put a baseline's outcomes beside the model's, row by row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from genscore.child.outcomes import AnswerCells, Answers, Outcomes, Scores
from genscore.child.row_columns import recoded
from genscore.child.tasks.classes import loose_key
from genscore.child.tasks.scores import for_the_other_class
from genscore.errors import GenscoreError, listed


def aligned(baseline: Outcomes, model: Outcomes) -> Outcomes:
    """The baseline's outcomes with its classes numbered like the model's."""
    if baseline.class_names is None or model.class_names is None:
        return baseline
    _refuse_another_order(baseline, model)
    codes = _codes_in_model(baseline, model)
    names = [*model.class_names]
    names += [name for name, code in zip(baseline.class_names, codes, strict=True) if code >= len(model.class_names)]
    alike = replace(baseline, class_names=names, own_classes=model.own_classes, positive_class=model.positive_class)
    if baseline.answers:
        return replace(alike, answers=_renumbered(baseline.answers, codes))
    scores = _scores_for(model, baseline, codes.tolist())
    return replace(alike, labels=model.labels, predictions=recoded(baseline.predictions, codes), scores=scores)


def _refuse_another_order(baseline: Outcomes, model: Outcomes) -> None:
    """Labels that are positions cannot fit two models that name the same classes in different orders."""
    own, others = ([loose_key(name) for name in each.class_names or ()] for each in (model, baseline))
    by_position = list(baseline.class_spellings) == list(model.class_spellings)
    if by_position and own != others and sorted(map(str, own)) == sorted(map(str, others)):
        raise GenscoreError(
            "class_mismatch",
            f"The labels are positions, but the baseline orders its classes as {listed(baseline.class_names or ())} "
            f"and the model as {listed(model.class_names or ())}.",
            "Give the labels by their names. Or, if they follow the model and are not tags, set baseline_options to "
            f'{{"classes": {[own.index(key) for key in others]}}}.',
        )


def _codes_in_model(baseline: Outcomes, model: Outcomes) -> NDArray[np.int32]:
    known = {spelling: code for code, spelling in enumerate(model.class_spellings)}
    codes = np.array([known.get(spelling, -1) for spelling in baseline.class_spellings], np.int32)
    if not baseline.answers:  # two classes that the same row's label names are the same, however they are spelled
        codes[baseline.labels] = model.labels
    codes[codes < 0] = len(model.class_spellings) + np.arange(np.count_nonzero(codes < 0))
    return codes


def _scores_for(model: Outcomes, baseline: Outcomes, codes: list[int]) -> Scores | None:
    """None if the two do not have the same classes, since their scores would then not compare."""
    scores, count = baseline.scores, model.own_classes or len(model.class_spellings)
    if scores is None or sorted(codes[: baseline.own_classes or None]) != list(range(count)):
        return None
    if count == 2:
        scored = [1 if each.positive_class is None else each.positive_class for each in (baseline, model)]
        return scores if codes[scored[0]] == scored[1] else for_the_other_class(scores)
    of_class = scores.of_class
    return replace(scores, of_class=(lambda code: of_class(codes.index(code))) if of_class else None)


def _renumbered(answers: Answers, codes: NDArray[np.int32]) -> Answers:
    def cells() -> Iterator[AnswerCells]:
        return (block._replace(answer=codes[block.answer]) for block in answers.cells())

    return replace(answers, cells=cells)
