"""Choose which of a model's outputs to read."""

from dataclasses import dataclass, replace

from genscore.child.graph.outputs import Output, model_outputs
from genscore.child.runtime.model import Model
from genscore.errors import GenscoreError, blamed, listed, quoted, suggestion
from genscore_schemas.options import Options

_SCORE_TYPES = {"tensor(float)", "tensor(double)", "tensor(float16)", "tensor(int8)", "tensor(uint8)"}


@dataclass(frozen=True)
class OutputChoice:
    output: Output
    is_label: bool
    second: str | None
    """What to check the output against: the scores behind a label, or the label beside scores."""
    classes: list[str] | None
    """The classes that the graph lists."""
    ends_in_probabilities: bool
    """Whether the scores, read or beside the label, come from a sigmoid or a softmax."""
    ends_in_softmax: bool
    overruled: "OutputChoice | None" = None
    """Where a threshold takes the place of the model's label: how that label and these scores are read without one."""

    @property
    def tensors(self) -> list[str]:
        return [self.output.name, *filter(None, [self.second])]


def choose_output(model: Model, options: Options, numeric: bool) -> OutputChoice:
    """The output that holds the prediction, which is a quantity if `numeric`.

    A label is preferred to scores, because for a binary SVC the larger score names the wrong class.
    """
    types = model.session.output_types
    tensors = [output for output in model.outputs if types[output.name].startswith("tensor")]
    labels = [output for output in tensors if output.is_label or types[output.name] not in _SCORE_TYPES]
    scores = [output for output in tensors if output not in labels and not (labels and output.is_highest_score)]
    if options.output is not None:
        return _choice(_named(options.output, tensors), labels, scores, model)
    if numeric or (options.cuts_scores and len(_decisions(labels)) != 1):
        return _choice(_only_one(scores or labels, model, numeric), labels, scores, model)
    own = _choice(_only_one(_decisions(labels) or scores, model, numeric), labels, scores, model)
    return _for_threshold(own, labels, scores, model) if options.cuts_scores else own


def _for_threshold(own: OutputChoice, labels: list[Output], scores: list[Output], model: Model) -> OutputChoice:
    """A threshold cuts the scores behind the model's `own` label, which are those that the report's curves show."""
    if behind := next((output for output in scores if output.name == own.second), None):
        return replace(_choice(behind, labels, scores, model), second=own.output.name, overruled=own)
    if own.second is None:
        return _choice(_only_one(scores or labels, model, numeric=False), labels, scores, model)
    probabilities = [output.name for output in scores if output.is_probability]
    if probabilities and not _traced(model)[own.second].is_probability:
        label = quoted(own.output.name)
        raise GenscoreError(
            "invalid_request",
            f"threshold could cut {listed(probabilities)}, or the other scores that {label} is decided from.",
            f"Set {blamed('output')} to the probability to cut, or to {label} for a threshold from the report's table.",
        )
    return own


def _choice(output: Output, labels: list[Output], scores: list[Output], model: Model) -> OutputChoice:
    if output in labels:
        second = _scores_behind(output, scores, model)
    else:
        second = labels[0].name if len(labels) == 1 and labels[0].is_label else None
    tensors = [each for each in model.outputs if each in labels or each in scores]
    classes = output.classes or next((each.classes for each in tensors if each.classes and len(scores) == 1), None)
    scores_name = second if output in labels else output.name
    return OutputChoice(
        output,
        is_label=output in labels,
        second=second,
        classes=[str(name) for name in classes] if classes else None,
        ends_in_probabilities=any(each.is_probability for each in tensors if each.name == scores_name),
        ends_in_softmax=any(each.is_softmax for each in tensors if each.name == scores_name),
    )


def _scores_behind(label: Output, scores: list[Output], model: Model) -> str | None:
    """An output where one holds them, since those are the scores that a threshold would cut in production."""
    if len({output.origin for output in scores}) == 1 and (label.classes or not label.decided_from):
        return _probabilities_first(scores).name
    if not scores or not label.decided_from:
        return label.decided_from
    traced = _traced(model)
    related = [output for output in scores if traced[output.name].origin == traced[label.decided_from].origin]
    return _probabilities_first(related).name if related else label.decided_from


def _traced(model: Model) -> dict[str, Output]:
    """The outputs of the graph that runs, which include each tensor that a label is decided from."""
    return {output.name: output for output in model_outputs(model.proto.graph)}


def _probabilities_first(outputs: list[Output]) -> Output:
    return next((output for output in outputs if output.is_probability), outputs[0])


def _decisions(labels: list[Output]) -> list[Output]:
    return [output for output in labels if output.is_label] or labels


def _named(name: str, outputs: list[Output]) -> Output:
    by_name = {output.name: output for output in outputs}
    if name not in by_name:
        raise GenscoreError(
            "invalid_request",
            f"The model has no tensor output named {quoted(name)}.",
            f"{suggestion(name, by_name)}Set {blamed('output')} to one of {listed(list(by_name))}.",
        )
    return by_name[name]


def _only_one(candidates: list[Output], model: Model, numeric: bool) -> Output:
    if not candidates:
        raise GenscoreError(
            "model_unsupported",
            f"None of the model's outputs, {listed([output.name for output in model.outputs])}, is a tensor.",
            "Export it with an output that gives a label, a number or class scores for each row.",
        )
    # A number and its logarithm rank classes alike, but are different predictions of a target.
    if len({output.name if numeric else output.origin for output in candidates}) > 1:
        raise GenscoreError(
            "invalid_request",
            f"The model has several outputs that could be its prediction: {listed([o.name for o in candidates])}.",
            f"Set {blamed('output')} to the one that the label column is to be compared with.",
        )
    return _probabilities_first(candidates)
