"""Signs that an export answers otherwise than the model that it was made from. The file is still scored as it is."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import onnx

from genscore.child.graph import metadata
from genscore.child.graph.traversal import Constants, attribute_of
from genscore.child.tasks.classes import is_number, loose_key
from genscore.child.tasks.scores import are_shares
from genscore.child.tasks.task import Sample
from genscore.errors import listed, quoted
from genscore.findings import FindingKind
from genscore.metrics.regression import Regressed
from genscore.metrics.rows import Floats
from genscore.wording import number
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options

_MOST_ROWS = 4000
_FEWEST_ROWS = 20
_MOST_TARGETS = 16
_TAILS = (0.01, 0.99)
_STANDARD_ERRORS = 3
_CLEAR_FIT = 0.3
"""An R² that narrowing a merely noisy model does not reach, if it spreads twice as wide as its labels."""
_CLOSE_FIT = 0.6
_MOST = 0.8
"""As a share of the predictions."""
_COMPARE = "The figures are true of this file. Compare it with the trained model on a few rows."


class _Scale(NamedTuple):
    name: str
    """It follows "the predictions follow the labels on"."""
    step: str
    undo: Callable[[Floats], Floats]
    """It brings predictions onto the labels' scale."""


_LOG = "a log scale, as their logarithms would"
_EXPONENTIAL = "another scale, as if the labels were logarithms"
_FIXED_SCALES = (
    _Scale(_LOG, "exp", np.exp),
    _Scale(_LOG, "expm1", np.expm1),
    _Scale(_LOG, "10 to their power", lambda values: 10**values),
    _Scale(_EXPONENTIAL, "log", lambda values: np.log(values.clip(min=0))),
    _Scale(_EXPONENTIAL, "log1p", lambda values: np.log1p(values.clip(min=0))),
    _Scale(_EXPONENTIAL, "log10", lambda values: np.log10(values.clip(min=0))),
    _Scale("another scale, as if the labels were logits", "a logit", lambda values: -np.log(1 / values - 1)),
)


def margins_cut_at_half(sample: Sample) -> list[Finding]:
    """For a model's own label. skl2onnx takes the margins of a one-against-the-rest classifier for probabilities."""
    labels, scores = sample.result, sample.second
    if not sample.choice.is_label or scores is None or scores.ndim != 2 or scores.dtype.kind != "f":
        return []
    if are_shares(scores):
        return []
    if labels.shape == scores.shape and np.array_equal(labels, scores > 0.5) and _subtracts_half(sample):
        remedy = "Set threshold to 0 to score the margins, and cut them there in production too."
    elif (labels.shape[1], scores.shape[1]) == (1, 2) and np.allclose(scores.sum(axis=1), 1, atol=1e-3):
        remedy = "Export the classifier inside the one-against-the-rest wrapper, whose threshold is kept."
    else:
        return []
    message = (
        f"The label {quoted(sample.choice.output.name)} cuts the model's scores at 0.5 as if they were probabilities, "
        f"but they are margins, which scikit-learn cuts at 0. The figures are true of this file. {remedy}"
    )
    return [FindingKind.export_differs.found(message)]


def lost_threshold(sample: Sample, options: Options) -> list[Finding]:
    """CatBoost writes the value of `set_probability_threshold` to the metadata, and not into the graph."""
    threshold = metadata.catboost_threshold(sample.model.proto)
    if options.cuts_scores or not is_number(threshold) or loose_key(threshold) == loose_key("0.5"):
        return []
    message = (
        f"CatBoost's model had the probability threshold {quoted(threshold)}, but its export cuts at 0.5. The figures "
        "are true of this file. Set threshold to that value, and cut the probability there in production too."
    )
    return [FindingKind.export_differs.found(message)]


def _subtracts_half(sample: Sample) -> bool:
    """A few rows may hold no margin between 0 and 0.5, and then cannot show where the cut is."""
    graph = sample.model.proto.graph
    constants = Constants(graph)
    return any(node.op_type == "Sub" and set(constants.of_input(node, 1)) == {0.5} for node in graph.node)


def targets_without_leaves(graph: onnx.GraphProto, targets: Sequence[str]) -> list[Finding]:
    """Such a target is its base value, which is the labels' mean and so looks like a cautious model's answer."""
    for node in graph.node:
        if node.op_type == "TreeEnsembleRegressor" and attribute_of(node, "n_targets").i == len(targets):
            reached = set(attribute_of(node, "target_ids").ints)
            if constant := [name for position, name in enumerate(targets) if position not in reached]:
                return [_constant(constant, "No tree adds to them: the export may have added all to one target.")]
    return []


@np.errstate(all="ignore")
def regression_faults(rows: Regressed, targets: Sequence[str] | None) -> list[Finding]:
    """From a sample of the rows and their first targets, so that the cost does not grow with either."""
    drawn = np.random.default_rng(0).choice(len(rows), min(len(rows), _MOST_ROWS), replace=False)
    labels, predictions = rows.labels[drawn, :_MOST_TARGETS], rows.predictions[drawn, :_MOST_TARGETS]
    finite = np.isfinite(predictions).all(axis=1)
    if np.count_nonzero(finite) < _FEWEST_ROWS:
        return []
    labels, predictions = labels[finite], predictions[finite]
    varies = np.ptp(predictions, axis=0) > 0
    # A model that learned nothing of a target, as a lasso may, gives a constant from the midst of its labels.
    is_astray = ~varies & (np.abs(predictions[0] - labels.mean(axis=0)) > labels.std(axis=0))
    if targets and varies.any() and (stuck := np.flatnonzero(is_astray & (np.ptp(labels, axis=0) > 0))).size:
        return [_constant([targets[each] for each in stuck.tolist()], "That value is far from most of their labels.")]
    for target in np.flatnonzero(varies).tolist():
        if found := _other_scale(labels[:, target], predictions[:, target]):
            scale, fit = found
            of_target = f" of {quoted(targets[target])}" if targets else ""
            message = (
                f"The predictions{of_target} follow the labels on {scale.name}: after {scale.step}, their R² would be "
                f"about {number(fit, 2)}. The export may lack the last step of the model. {_COMPARE} Then add that "
                "step to the graph, or give the labels on the model's scale."
            )
            return [FindingKind.export_differs.found(message)]
    return []


def _constant(targets: Sequence[str], detail: str) -> Finding:
    message = f"The model's prediction of {listed(targets)} is constant, while its other targets vary. {detail}"
    return FindingKind.export_differs.found(f"{message} {_COMPARE} Then export one model for each target.")


def _other_scale(labels: Floats, predictions: Floats) -> tuple[_Scale, float] | None:
    """The scale that turns predictions which are of no use as they stand into good ones, with their R² on it."""
    as_they_stand = _r2(labels, predictions)
    if not as_they_stand < _CLEAR_FIT:
        return None
    # A few huge labels, or the exp of one stray prediction, would decide every sum.
    usual = np.quantile(labels, _TAILS)
    trimmed = labels.clip(*usual)
    correlation = np.corrcoef(trimmed, predictions.clip(*np.quantile(predictions, _TAILS)))[0, 1]
    if not correlation * np.sqrt(len(labels)) > _STANDARD_ERRORS:
        return None
    is_apart = np.mean(predictions != predictions.clip(*usual)) > _MOST
    # A model of a quantile is biased too, and so is one that has drifted, but neither is out by so much.
    is_far = is_apart or 1 < predictions.mean() < labels.mean() / 10
    least_fit = 0 if is_far else max(_CLEAR_FIT, as_they_stand + _CLEAR_FIT, 0.8 * correlation**2)
    scales = _plausible_scales(labels, predictions)
    fits = [(scale, _r2(trimmed, scale.undo(predictions).clip(*usual))) for scale in scales]
    if good := [(scale, fit) for scale, fit in fits if fit > least_fit]:
        return max(good, key=itemgetter(1))
    if is_apart and not 0.1 < predictions.std() / labels.std() < 10 and correlation**2 > _CLOSE_FIT:
        slope, intercept = np.polyfit(predictions, labels, 1)
        name = "another scale, as if they had been standardised or were in another unit"
        line = _Scale(name, "the best straight line", lambda values: slope * values + intercept)
        return line, _r2(labels, line.undo(predictions))
    return None


def _plausible_scales(labels: Floats, predictions: Floats) -> Iterator[_Scale]:
    """Those that would remove a fault which no merely poor model has. Any of them might fit better by luck."""
    if are_shares(labels) and predictions.std() > 2 * labels.std():  # a sigmoid narrows at least fourfold
        shift = _shift_before_sigmoid(predictions, labels.mean())
        yield _Scale("a logit scale, as margins would", "a sigmoid", lambda values: _sigmoid(values + shift))
    bias = abs(predictions.mean() - labels.mean())
    if bias > _STANDARD_ERRORS * (labels - predictions).std() / np.sqrt(len(labels)):
        for scale in _FIXED_SCALES:
            if abs(scale.undo(predictions).clip(labels.min(), labels.max()).mean() - labels.mean()) < bias / 2:
                yield scale


def _shift_before_sigmoid(margins: Floats, mean_share: float) -> float:
    """An export that drops the sigmoid may also add its base score as a share, and not as that share's logit."""
    low, high = -margins.max() - 20, -margins.min() + 20
    for _ in range(24):
        shift = (low + high) / 2
        low, high = (shift, high) if _sigmoid(margins + shift).mean() < mean_share else (low, shift)
    return float(shift)


def _sigmoid(margins: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-margins)))


def _r2(labels: Floats, predictions: Floats) -> float:
    return float(1 - np.square(labels - predictions).mean() / labels.var())
