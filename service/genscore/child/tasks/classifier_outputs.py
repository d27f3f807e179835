"""Decide how a classifier's output names a class, and which label each class stands for."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.tasks import decoding
from genscore.child.tasks.classes import loose_key
from genscore.child.tasks.task import Sample, misfit, several_answers
from genscore.contract.plan import ClassOrigin, TaskPlan
from genscore.errors import GenscoreError, listed, quoted
from genscore.options import tolerance_required
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options


def plan_classification(sample: Sample, options: Options) -> TaskPlan:
    reading, result = sample.reading, sample.result
    from_regressor = reading.output.from_regressor
    if result.shape[1] > 1 and (reading.is_label or (from_regressor and options.task is None)):
        raise several_answers(sample)
    if from_regressor and not _asks_for_classes(options):
        raise tolerance_required("The model is a regressor.")
    if reading.is_label:
        own, threshold = _classes_of_label(sample, options), None
        rule = "the label that the model puts out"
    else:
        own, threshold = _classes_of_scores(sample), _threshold(sample, options.threshold)
        rule = "the class with the highest score"
        if threshold is not None:
            rule = f"the second class where its score is above {threshold:g}"
    if options.top_k is not None:
        _check_top_k(options.top_k, sample, own, threshold)
    classes, origin = _labels_of_classes(own, sample, options)
    named_by_folders = origin == "named" and classes is sample.class_folders
    return TaskPlan(
        name="classification",
        prediction=rule,
        reads_label=reading.is_label,
        threshold=threshold,
        top_k=options.top_k,
        own_classes=own,
        classes=classes,
        class_origin=origin,
        gives_probabilities=not reading.is_label and (reading.output.is_probability or _are_shares(result)),
        notes=["The class folders, sorted, name the model's classes."] if named_by_folders else [],
        findings=_doubts(sample, threshold, options),
    )


def _asks_for_classes(options: Options) -> bool:
    return bool(options.task or options.classes or options.threshold is not None)


def _classes_of_label(sample: Sample, options: Options) -> list[str] | None:
    reading = sample.reading
    if options.threshold is not None:
        raise misfit("threshold", f"the output {quoted(reading.output.name)} is a label, not a score")
    if reading.classes:
        return reading.classes
    if reading.output.decided_from and sample.second is not None:
        return _indices(max(2, sample.second.shape[1]))
    return _indices(len(options.classes)) if options.classes else None


def _classes_of_scores(sample: Sample) -> list[str]:
    width, name = sample.result.shape[1], quoted(sample.reading.output.name)
    own = sample.reading.classes or _indices(max(2, width))
    if len(own) != max(2, width):
        raise misfit("output", f"{name} has {width} scores for the model's {len(own)} classes")
    return own


def _threshold(sample: Sample, asked: float | None) -> float | None:
    """None where the highest score decides."""
    width, output = sample.result.shape[1], sample.reading.output
    if asked is None and width == 1:
        return 0.5 if output.is_probability else 0.0
    if asked is not None and width > 1 and (width > 2 or not _are_probabilities(sample.result)):
        reason = f"{quoted(output.name)} is neither a single score nor the probabilities of two classes"
        raise misfit("threshold", reason)
    return asked


def _check_top_k(k: int, sample: Sample, own: list[str] | None, threshold: float | None) -> None:
    scores = sample.second if sample.reading.is_label else sample.result
    if threshold is not None or own is None or scores is None or scores.shape[1] != len(own):
        raise misfit("top_k", "the model does not give a score for each class")
    if k > len(own):
        raise misfit("top_k", f"the model has only {len(own)} classes")


def _labels_of_classes(own: list[str] | None, sample: Sample, options: Options) -> tuple[Sequence[str], ClassOrigin]:
    if options.classes:
        return _renamed(own or (), options.classes), "named"
    if own is None:
        return [], "unlisted"
    if own != _indices(len(own)):
        return own, "named"
    folders = sample.class_folders or ()
    if len(folders) == len(own) and not all(isinstance(loose_key(name), Decimal) for name in folders):
        return folders, "named"
    if sample.reading.classes:
        return own, "numbered"
    is_single_score = not sample.reading.is_label and sample.result.shape[1] == 1
    return own, "single_score" if is_single_score and not _asks_for_classes(options) else "indices"


def _renamed(own: Sequence[str], classes: list[str]) -> list[str]:
    hint = "List one label for each of the model's classes, in the model's order, by repeating the field classes."
    if len(classes) != len(own):
        raise GenscoreError("class_mismatch", f"classes has {len(classes)} labels for {len(own)} classes.", hint)
    if len(set(classes)) < len(classes):
        raise GenscoreError("invalid_request", f"classes names a label twice: {listed(classes)}.", hint)
    own_keys, keys = [loose_key(name) for name in own], [loose_key(name) for name in classes]
    if own != _indices(len(own)) and keys != own_keys and set(keys) == set(own_keys):
        raise GenscoreError(
            "class_mismatch",
            f"The model names its classes {listed(own)}, and classes puts them in another order.",
            "Leave classes out: the model's own order is used.",
        )
    return classes


def _doubts(sample: Sample, threshold: float | None, options: Options) -> list[Finding]:
    name = quoted(sample.reading.output.name)
    if threshold == 0 and options.threshold is None and _look_like_probabilities(sample.result):
        message = (
            f"The graph does not end in a sigmoid, so {name} was cut at 0, yet its first values look like "
            "probabilities. If they are, set threshold to 0.5."
        )
        return [Finding(code="threshold_doubtful", severity="warning", message=message)]
    if threshold is None and not sample.reading.is_label and _scores_contradict_label(sample):
        message = (
            f"The highest score in {name} does not always name the class in the model's own label output. "
            "Leave output out to score the label."
        )
        return [Finding(code="outputs_disagree", severity="warning", message=message)]
    return []


def _look_like_probabilities(scores: NDArray[Any]) -> bool:
    """Scores of only 0 and 1 are decisions, which any threshold reads alike. Integers are quantised probabilities."""
    in_range = (scores >= 0).all() and (scores.dtype.kind != "f" or (scores <= 1).all())
    return bool(in_range and ((scores > 0) & (scores != 1)).any())


def _scores_contradict_label(sample: Sample) -> bool:
    scores, labels, classes = sample.result, sample.second, sample.reading.classes
    if labels is None or labels.shape[1] != 1 or classes is None:
        return False
    return bool((decoding.by_highest_score(scores) != decoding.by_label(labels, scores, classes).codes).any())


def _are_shares(scores: NDArray[Any]) -> bool:
    return not ((scores < 0) | (scores > 1 + 1e-3)).any()


def _are_probabilities(scores: NDArray[Any]) -> bool:
    rows = scores[~np.isnan(scores).any(axis=1)]
    return bool((rows >= -1e-3).all() and np.allclose(rows.sum(axis=1), 1, atol=1e-2))


def _indices(count: int) -> list[str]:
    return [str(index) for index in range(count)]
