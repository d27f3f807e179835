"""Decide how a classifier's output names a class."""

from typing import Any

from numpy.typing import NDArray

from genscore.child.tasks import decoding
from genscore.child.tasks.class_names import name_classes, positive_class
from genscore.child.tasks.classes import Classes, positions
from genscore.child.tasks.scores import are_probabilities, are_shares, score_scale
from genscore.child.tasks.task import Sample, misfit, refuse_ignore_label, shapes_differ
from genscore.contract.plan import TaskPlan
from genscore.errors import quoted
from genscore.options import tolerance_required
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options


def plan_classification(sample: Sample, options: Options) -> TaskPlan:
    reading, result = sample.reading, sample.result
    is_regressor = reading.output.from_regressor and not _asks_for_classes(options)
    if result.ndim > 2 or (result.shape[1] > 1 and (reading.is_label or is_regressor)):
        raise shapes_differ(reading.output.name, result, ())
    if is_regressor:
        raise tolerance_required("The model is a regressor.")
    refuse_ignore_label(options)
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
    classes, origin, note = name_classes(own, sample, options)
    if origin == "indices" and not reading.is_label and result.shape[1] == 1 and not _asks_for_classes(options):
        origin = "single_score"
    scale = score_scale(sample, len(own) if own else 2, options)
    cuts_first_class = False
    if options.threshold is not None and options.positive_class:
        cuts_first_class = positive_class(Classes(classes, origin), options.positive_class) == 0
        rule = f"the positive class where its score is above {threshold:g}"
    findings = _doubts(sample, threshold, options)
    if findings:  # they say that the scores may not be what they were taken for
        scale = scale and "margin"
    notes = [note] if note else []
    if scale == "logit":
        notes.append("The model's scores are not probabilities, so they were read as logits.")
    return TaskPlan(
        name="classification",
        prediction=rule,
        reads_label=reading.is_label,
        threshold=threshold,
        top_k=options.top_k,
        own_classes=own,
        classes=classes,
        class_origin=origin,
        positive_class=options.positive_class,
        cuts_first_class=cuts_first_class,
        gives_probabilities=not reading.is_label and (reading.output.is_probability or are_shares(result)),
        score_scale=scale,
        separate_cut=_separate_cut(sample),
        notes=notes,
        findings=findings,
    )


def _separate_cut(sample: Sample) -> float | None:
    """For a model that scores each class apart from the others: the score above which a class is likely."""
    if sample.reading.is_label or sample.result.shape[1] == 1 or are_probabilities(sample.result):
        return None
    if sample.reading.output.is_probability:
        return None if sample.reading.output.is_softmax else 0.5
    return 0.0 if sample.model.problem_type == "multi_label_classification" else None


def _asks_for_classes(options: Options) -> bool:
    return bool(options.task or options.classes or options.positive_class or options.threshold is not None)


def _classes_of_label(sample: Sample, options: Options) -> list[str] | None:
    reading = sample.reading
    if options.threshold is not None:
        raise misfit("threshold", f"the output {quoted(reading.output.name)} is a label, not a score")
    if reading.classes:
        return reading.classes
    if sample.second is None or sample.second.ndim > 2:
        return None
    width = sample.second.shape[1]
    if reading.output.decided_from or width == len(options.classes or ()):
        return positions(max(2, width))
    return None


def _classes_of_scores(sample: Sample) -> list[str]:
    width, name = sample.result.shape[1], quoted(sample.reading.output.name)
    own = sample.reading.classes or positions(max(2, width))
    if len(own) != max(2, width):
        raise misfit("output", f"{name} has {width} scores for the model's {len(own)} classes")
    return own


def _threshold(sample: Sample, asked: float | None) -> float | None:
    """None where the highest score decides."""
    width, output = sample.result.shape[1], sample.reading.output
    if asked is None and width == 1:
        return default_threshold(sample)
    if asked is not None and width > 1 and (width > 2 or not are_probabilities(sample.result)):
        reason = f"{quoted(output.name)} is neither a single score nor the probabilities of two classes"
        raise misfit("threshold", reason)
    return asked


def _check_top_k(k: int, sample: Sample, own: list[str] | None, threshold: float | None) -> None:
    scores = sample.second if sample.reading.is_label else sample.result
    if threshold is not None or own is None or scores is None or scores.shape[1] != len(own):
        raise misfit("top_k", "the model does not give a score for each class")
    if k > len(own):
        raise misfit("top_k", f"the model has only {len(own)} classes")


def _doubts(sample: Sample, threshold: float | None, options: Options) -> list[Finding]:
    name = quoted(sample.reading.output.name)
    if threshold is not None:
        return threshold_doubts(sample, threshold, options)
    if not sample.reading.is_label and _scores_contradict_label(sample):
        message = (
            f"The highest score in {name} does not always name the class in the model's own label output. "
            "Leave output out to score the label."
        )
        return [Finding(code="outputs_disagree", severity="warning", message=message)]
    return []


def default_threshold(sample: Sample) -> float:
    return 0.5 if sample.reading.output.is_probability else 0.0


def threshold_doubts(sample: Sample, threshold: float, options: Options) -> list[Finding]:
    if threshold != 0 or options.threshold is not None or not _look_like_probabilities(sample.result):
        return []
    message = (
        f"The graph does not end in a sigmoid, so {quoted(sample.reading.output.name)} was cut at 0, yet its first "
        "values look like probabilities. If they are, set threshold to 0.5."
    )
    return [Finding(code="threshold_doubtful", severity="warning", message=message)]


def _look_like_probabilities(scores: NDArray[Any]) -> bool:
    """Scores of only 0 and 1 are decisions, which any threshold reads alike. Integers are quantised probabilities."""
    in_range = (scores >= 0).all() and (scores.dtype.kind != "f" or (scores <= 1).all())
    return bool(in_range and ((scores > 0) & (scores != 1)).any())


def _scores_contradict_label(sample: Sample) -> bool:
    scores, labels, classes = sample.result, sample.second, sample.reading.classes
    if labels is None or labels.shape[1] != 1 or classes is None:
        return False
    return bool((decoding.by_highest_score(scores) != decoding.by_label(labels, scores, classes).codes).any())
