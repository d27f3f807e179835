"""Choose which of a model's outputs to read."""

from dataclasses import dataclass

from genscore.child.graph.outputs import Output
from genscore.child.runtime.model import Model
from genscore.errors import GenscoreError, listed, quoted, suggestion
from genscore_schemas.options import Options

_SCORE_TYPES = {"tensor(float)", "tensor(double)", "tensor(float16)", "tensor(int8)", "tensor(uint8)"}


@dataclass(frozen=True)
class Reading:
    output: Output
    is_label: bool
    second: str | None
    """What to check the output against: the scores behind a label, or the label beside scores."""
    classes: list[str] | None
    """The classes that the graph lists."""
    ends_in_probabilities: bool
    """Whether the scores, read or beside the label, come from a sigmoid or a softmax."""
    ends_in_softmax: bool

    @property
    def tensors(self) -> list[str]:
        return [self.output.name, *filter(None, [self.second])]


def choose_output(model: Model, options: Options, numeric: bool) -> Reading:
    """The output that holds the prediction, which is a quantity if `numeric`.

    A label is preferred to scores, because for a binary SVC the larger score names the wrong class.
    """
    types = model.session.output_types
    tensors = [output for output in model.outputs if types[output.name].startswith("tensor")]
    labels = [output for output in tensors if output.is_label or types[output.name] not in _SCORE_TYPES]
    scores = [output for output in tensors if output not in labels and not (labels and output.is_highest_score)]
    if options.output is not None:
        output = _named(options.output, tensors)
    elif numeric or options.threshold is not None:
        output = _only_one(scores or labels, model, numeric)
    else:
        output = _only_one(_decisions(labels) or scores, model, numeric)
    if output in labels:
        belong_together = len(scores) == 1 and (output.classes or not output.decided_from)
        second = scores[0].name if belong_together else output.decided_from
    else:
        second = labels[0].name if len(labels) == 1 and labels[0].is_label else None
    classes = output.classes or next((each.classes for each in tensors if each.classes and len(scores) == 1), None)
    scores_name = second if output in labels else output.name
    return Reading(
        output,
        is_label=output in labels,
        second=second,
        classes=[str(name) for name in classes] if classes else None,
        ends_in_probabilities=any(each.is_probability for each in tensors if each.name == scores_name),
        ends_in_softmax=any(each.is_softmax for each in tensors if each.name == scores_name),
    )


def _decisions(labels: list[Output]) -> list[Output]:
    return [output for output in labels if output.is_label] or labels


def _named(name: str, outputs: list[Output]) -> Output:
    by_name = {output.name: output for output in outputs}
    if name not in by_name:
        raise GenscoreError(
            "invalid_request",
            f"The model has no tensor output named {quoted(name)}.",
            f"{suggestion(name, by_name)}Set output to one of {listed(list(by_name))}.",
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
            "Set output to the one that the label column is to be compared with.",
        )
    return next((output for output in candidates if output.is_probability), candidates[0])
