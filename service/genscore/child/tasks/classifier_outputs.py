"""Decide how a classifier's output names a class."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.tasks import decoding
from genscore.child.tasks.class_names import are_reordered, class_to_cut, name_classes
from genscore.child.tasks.classes import Classes, positions
from genscore.child.tasks.export_faults import lost_threshold, margins_cut_at_half
from genscore.child.tasks.scores import are_probabilities, score_scale
from genscore.child.tasks.task import Sample, misfit, shapes_differ, unclear_task
from genscore.contract.plan import ClassOrigin, TaskPlan
from genscore.errors import private, quoted
from genscore.findings import FindingKind
from genscore.gate.conditions import tolerance_required
from genscore_schemas.finding import Finding
from genscore_schemas.metrics import ScoreScale
from genscore_schemas.options import Options


def plan_classification(sample: Sample, options: Options) -> TaskPlan:
    if sample.choice.overruled and sample.second is not None:
        # The label still says which way the scores point, as it does for the curves of a report without a threshold.
        sample = replace(sample, choice=sample.choice.overruled)
    choice, result = sample.choice, sample.result
    is_regressor = choice.output.from_regressor and not asks_for_classes(options)
    if sample.batch.labels is None and options.task is None:
        _refuse_other_tasks(sample, options)
    if result.ndim > 2 or (result.shape[1] > 1 and (choice.is_label or is_regressor)):
        raise shapes_differ(choice.output.name, result, ())
    if is_regressor:
        raise tolerance_required("The model is a regressor.")
    own = _classes_of_label(sample, options) if choice.is_label else _classes_of_scores(sample)
    threshold = _threshold(sample, options.threshold)
    if options.top_k is not None:
        _check_top_k(options.top_k, sample, own, threshold)
    classes, origin, note = name_classes(own, sample, options)
    columns = [column.name for column in sample.dataset.labels]
    lacks_names = origin == "indices" or (origin == "numbered" and not are_reordered(columns, classes))
    if lacks_names and len(columns) == len(classes) > 1:
        classes, origin, note = columns, "named", "The label columns, in their order, name the model's classes."
    if origin == "indices" and not choice.is_label and result.shape[1] == 1 and not asks_for_classes(options):
        origin = "single_score"
    count = 2 if origin == "unlisted" else len(classes)
    scale = score_scale(sample, count)
    if options.cuts_scores:
        _check_threshold(sample, scale, classes, origin, options)
    findings = _doubts(sample, threshold, scale, options)
    doubts_scale = bool(findings) or _only_looks_like_a_probability(sample, scale, options)
    notes = [note] if note else []
    if scale == "logit" and not doubts_scale:
        notes.append("The model's scores are not probabilities, so they were read as logits.")
    return TaskPlan(
        name="classification",
        prediction=_rule(sample, threshold, count, options),
        output=choice.output.name,
        reads_label=choice.is_label,
        scores_output=choice.second,
        threshold=threshold,
        own_classes=own,
        classes=classes,
        class_origin=origin,
        gives_probabilities=scale == "probability"
        or (count > 2 and (scale == "logit" or choice.ends_in_probabilities)),
        score_scale=scale,
        doubts_scale=doubts_scale,
        separate_cut=_separate_cut(sample),
        notes=notes,
        findings=[
            *findings,
            *(margins_cut_at_half(sample) if scale == "margin" else []),
            *lost_threshold(sample, options),
        ],
    )


def _refuse_other_tasks(sample: Sample, options: Options) -> None:
    """For rows without labels."""
    choice, shape = sample.choice, sample.result.shape[1:]
    name = quoted(choice.output.name)
    if len(shape) > 1 or (choice.is_label and shape != (1,)):
        reason = f"For each row, the output {name} has the shape {private(list(shape))}."
        raise unclear_task(reason, "per_position, multilabel, regression or detection")
    if choice.output.from_regressor or asks_for_classes(options):
        return
    if shape == (1,) and not choice.is_label and not choice.output.is_probability:
        raise unclear_task(
            f"The output {name} is one number for each row.", "regression, or for a logit classification"
        )
    if _separate_cut(sample) is not None:
        raise unclear_task(
            f"The output {name} has a probability of its own for each class.", "multilabel or classification"
        )


def _rule(sample: Sample, threshold: float | None, classes: int, options: Options) -> str:
    if threshold is None:
        return "the label that the model puts out" if sample.choice.is_label else "the class with the highest score"
    return threshold_rule(threshold, classes, "second" if options.threshold is None else "positive")


def threshold_rule(threshold: float, classes: int, which: str = "positive") -> str:
    otherwise = ", and otherwise the highest of the others" if classes > 2 else ""
    return f"the {which} class where its score is above {threshold:g}{otherwise}"


def _separate_cut(sample: Sample) -> float | None:
    """For a model that scores each class apart from the others: the score above which a class is likely."""
    if sample.choice.is_label or sample.result.shape[1] == 1 or are_probabilities(sample.result):
        return None
    if sample.choice.output.is_probability:
        return None if sample.choice.output.is_softmax else 0.5
    return 0.0 if sample.model.problem_type == "multi_label_classification" else None


def asks_for_classes(options: Options) -> bool:
    return bool(options.task or options.classes or options.positive_class or options.cuts_scores)


def _classes_of_label(sample: Sample, options: Options) -> list[str] | None:
    choice = sample.choice
    if choice.classes:
        return choice.classes
    if sample.second is None or sample.second.ndim > 2:
        return None
    width = sample.second.shape[1]
    if choice.output.decided_from or width == len(options.classes or ()):
        return positions(max(2, width))
    if choice.output.counts_from_one and width == len(sample.model.class_names or ()):
        return positions(width + 1)[1:]
    return None


def _classes_of_scores(sample: Sample) -> list[str]:
    width, name = sample.result.shape[1], quoted(sample.choice.output.name)
    own = sample.choice.classes or positions(max(2, width))
    if len(own) != max(2, width):
        raise misfit("output", f"{name} has {width} scores for the model's {len(own)} classes")
    return own


def _threshold(sample: Sample, asked: float | None) -> float | None:
    """None where the label or the highest score decides."""
    is_single_score = not sample.choice.is_label and sample.result.shape[1] == 1
    return default_threshold(sample) if asked is None and is_single_score else asked


def _check_threshold(
    sample: Sample, scale: ScoreScale | None, names: list[str], origin: ClassOrigin, options: Options
) -> None:
    if scale is None:
        name = quoted(sample.choice.output.name)
        option = "choose_threshold" if options.choose_threshold else "threshold"
        raise misfit(option, f"the output {name} is a label, and the model has no score for each class behind it")
    if origin == "unlisted":  # its classes are known only once all its predictions are
        return
    classes, labels = Classes(names, origin), sample.batch.labels
    if isinstance(labels, Categories):
        # Labels that are the positions 0 and 1 make the second class the positive one, whatever its name.
        classes.encode_labels([label for label in labels.values if classes.find(label) is not None])
    class_to_cut(classes, options.positive_class)


def _check_top_k(k: int, sample: Sample, own: list[str] | None, threshold: float | None) -> None:
    scores = sample.second if sample.choice.is_label else sample.result
    if threshold is not None or own is None or scores is None or scores.shape[1] != len(own):
        raise misfit("top_k", "the model does not give a score for each class")
    if k > len(own):
        raise misfit("top_k", f"the model has only {len(own)} classes")


def _only_looks_like_a_probability(sample: Sample, scale: ScoreScale | None, options: Options) -> bool:
    """Whether a single score lies between 0 and 1, but no sigmoid, label or threshold vouches for it."""
    choice = sample.choice
    is_vouched_for = choice.ends_in_probabilities or choice.is_label or options.cuts_scores
    return scale == "probability" and sample.result.shape[1] == 1 and not is_vouched_for


def _doubts(sample: Sample, threshold: float | None, scale: ScoreScale | None, options: Options) -> list[Finding]:
    name = quoted(sample.choice.output.name)
    if threshold is not None and sample.result.shape[1] == 1:
        return threshold_doubts(sample, threshold, options)
    # Calibrated probabilities may differ from the label in a few rows, and a threshold is meant to overrule it.
    is_meant = options.cuts_scores and scale == "probability"
    if not sample.choice.is_label and not is_meant and _scores_contradict_label(sample):
        message = (
            f"The highest score in {name} does not always name the class in the model's own label output. "
            "Leave output out to score the label."
        )
        return [FindingKind.outputs_disagree.found(message)]
    return []


def default_threshold(sample: Sample) -> float:
    return 0.5 if sample.choice.output.is_probability else 0.0


def threshold_doubts(sample: Sample, threshold: float, options: Options) -> list[Finding]:
    if threshold != 0 or options.cuts_scores or not _look_like_probabilities(sample.result):
        return []
    message = (
        f"The graph does not end in a sigmoid, so {quoted(sample.choice.output.name)} was cut at 0, yet its first "
        "values look like probabilities. If they are, set threshold to 0.5."
    )
    return [FindingKind.threshold_doubtful.found(message)]


def _look_like_probabilities(scores: NDArray[Any]) -> bool:
    """Scores of only 0 and 1 are decisions, which any threshold reads alike. Integers are quantised probabilities."""
    in_range = (scores >= 0).all() and (scores.dtype.kind != "f" or (scores <= 1).all())
    return bool(in_range and ((scores > 0) & (scores != 1)).any())


def _scores_contradict_label(sample: Sample) -> bool:
    scores, labels, classes = sample.result, sample.second, sample.choice.classes
    if labels is None or labels.shape[1] != 1 or classes is None:
        return False
    return bool((decoding.by_highest_score(scores) != decoding.by_label(labels, scores, classes).codes).any())
