"""What every task must do, from the file to the page. A new task needs an entry in `EXAMPLES`."""

import numpy as np
import pytest

from genscore import render
from genscore.tasks import TASKS
from tests.support.detectors import coco, coco_zip, exactly, yolo
from tests.support.scoring import graph, node, npz, passing_on, score

ROWS = 600
RANDOM = np.random.default_rng(0)


def mostly_zero(*shape):
    return (RANDOM.random((ROWS, *shape)) < 0.03) * 1


# For each task: the labels, the outputs that get given labels right, and what a request must say.
EXAMPLES = {
    "detection": (mostly_zero(), lambda labels: [[(0, 9, 9, 20, 20)] * each for each in labels], {}),
    "classification": (mostly_zero(), lambda labels: np.eye(2)[labels], {}),
    "regression": (mostly_zero() * 5.0, lambda labels: labels[:, None], {"tolerance": 0.5}),
    "multilabel": (mostly_zero(3), lambda labels: 2 * labels - 1, {"task": "multilabel"}),
    "per_position": (mostly_zero(3), lambda labels: np.eye(2)[labels], {}),
    # Of the few queries with two candidates, the relevant one is the second.
    "ranking": (np.append([0, 1] * 20, [1] * 560), lambda labels: labels[:, None], {"query": "query"}),
    "similarity": (mostly_zero() * 5.0, lambda labels: labels[:, None], {"task": "similarity"}),
}
QUERIES = np.append(np.arange(20).repeat(2), np.arange(20, 580))
every_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


def gated(task, predict, predictions=None):
    labels, outputs_for, options = EXAMPLES[task.name]
    outputs = outputs_for(predict(labels))
    if task.name == "detection":
        return score(yolo(exactly(outputs)), coco_zip(coco(outputs_for(labels))), predictions, min_accuracy=0.8)
    inputs = (outputs + RANDOM.normal(0, 0.01, outputs.shape)).astype("f4")  # so that no row is a repeat
    described = ("f4", ["N", *inputs.shape[1:]])
    model = graph([node("Round", ["x"], ["y"])], {"x": described}, {"y": described})
    queries = {"query": QUERIES} if "query" in options else {}
    return score(model, npz(x=inputs, y=labels, **queries), predictions, min_accuracy=0.8, **options)


@every_task
def test_a_perfect_model_passes_with_the_tasks_own_metrics(task, tmp_path):
    report = gated(task, lambda labels: labels, tmp_path / "predictions")
    assert (report.task, report.holdout.error, report.gate.verdict) == (task.name, 0, "pass")
    assert {*task.headline} - {"error"} <= report.metrics.keys() <= {metric.name for metric in task.metrics}
    heading = b"".join(render.predictions_csv(tmp_path / "predictions", full=True)).splitlines()[0]
    assert (b"answer_share" in heading or b"misses" in heading) == task.several_answers


@every_task
def test_a_model_that_always_says_the_same_does_not_pass(task):
    report = gated(task, np.zeros_like)
    (check,) = report.gate.checks
    assert (check.bound > check.limit, check.verdict) == (True, "inconclusive")
    assert all(code in render.html(report) for code in check.stopped_by)


@pytest.mark.parametrize("targets", [1, 2])
def test_a_regressors_guess_is_the_best_constant_for_each_target(targets):
    """Of 0, 1 and 9, only a guess of 0.5 is within the tolerance of two."""
    labels = RANDOM.permutation(np.repeat([0.0, 1.0, 9.0], [300, 240, 60]))[:, None] + 20 * np.arange(targets)
    guesses = np.broadcast_to(0.5 + 20 * np.arange(targets), labels.shape).astype("f4")
    report = score(passing_on(targets), npz(x=guesses, y=labels.squeeze()), tolerance=0.5)
    assert "guess would be on 90%" in next(each.message for each in report.findings if each.code == "wide_tolerance")
