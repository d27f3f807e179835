"""Each fact in a metric's row, and in its task's, is held to what the metric does."""

import doctest
import pkgutil
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from scipy import special

from genscore import metrics as package
from genscore import statistics
from genscore.metrics.estimating import estimate
from genscore.metrics.metric import BASELINE, Metric
from genscore.metrics.quantiles import COVERAGE, banded
from genscore.metrics.ranking import OF_QUERIES, Ranked
from genscore.metrics.similarity import Similar
from genscore.metrics.sums import sum_part
from genscore.tasks import METRICS, TASKS
from tests.metrics.making import binary, entity_tagger, tagger
from tests.support.detectors import detected

ROWS = 400
MODULES = [
    import_module(each.name)
    for parent in (package, statistics)
    for each in pkgutil.iter_modules(parent.__path__, f"{parent.__name__}.")
]
every_metric = pytest.mark.parametrize(
    ("task", "metric"),
    [pytest.param(task, each, id=f"{task.name} {each.name}") for task in TASKS.values() for each in task.metrics],
)


def classifier(random, noise):
    labels = np.arange(ROWS) % 2
    rows = binary(labels, special.expit(random.normal(2 * labels - 1, noise)))
    return replace(rows, in_top_k=rows.correct, score_change=abs(rows.scores.positive - labels) * 0.9 + 0.01)


def predictor(random, noise):
    labels = np.arange(ROWS) % 20 + 10.0
    return banded(labels, random.normal(labels, noise)[:, None] + [-1, 0, 1], [0.1, 0.5, 0.9])


def answers(random, noise):
    labels = np.arange(3 * ROWS).reshape(ROWS, 3) % 2
    return labels, (random.normal(2 * labels - 1, noise) > 0) * 1


def detector(random, noise):
    objects = [[(row % 2, 10, 10, 20, 20), (1, 40, 40, 20, 20)] for row in range(ROWS)]
    boxes = [[(each[0], random.uniform(0.4, 1), *random.normal(each[1:], noise)) for each in own] for own in objects]
    return replace(detected(objects, boxes, 2), positive=1)


def ranker(random, noise):
    relevance = np.arange(20 * ROWS) % 20 // 17
    rows = Ranked.of(np.arange(ROWS).repeat(20), relevance, random.normal(3 * relevance, 2 * noise))
    return replace(rows, cosines=np.cos(np.arctan(random.normal(0, noise, ROWS))))


def embedder(random, noise):
    labels = random.normal(size=ROWS)
    return replace(Similar.of(labels, random.normal(labels, noise)), cosines=ranker(random, noise).cosines)


MAKERS = {
    "ranking": ranker,
    "similarity": embedder,
    "detection": detector,
    "classification": classifier,
    "regression": predictor,
    "multilabel": lambda random, noise: replace(tagger(*answers(random, noise)), positive=1),
    "per_position": lambda random, noise: replace(entity_tagger(*answers(random, noise), ["O", "I-X"]), positive=1),
}
"""For each task: a model's rows that meet every need, and that are worse the more noise they have."""


def rows_of(task, noise):
    rows = MAKERS[task.name](np.random.default_rng(0), noise)
    return replace(rows, changed=~rows.correct)


@every_metric
def test_a_noisier_model_is_worse(task, metric):
    good, poor = (metric.compute(rows_of(task, noise)).value for noise in (0.7, 3))
    assert metric.either_side or (good > poor if metric.higher_is_better else good < poor)


@every_metric
def test_its_range_holds_any_model(task, metric):
    perfect, awful = (metric.compute(rows_of(task, noise)).value for noise in (1e-9, 1000))
    assert metric.range.lowest <= min(perfect, awful) <= max(perfect, awful) <= metric.range.highest


@every_metric
def test_it_needs_scores_if_it_reads_them(task, metric):
    rows = rows_of(task, 1)
    if getattr(rows, "scores", None) is None:
        assert metric.reads_scores == (metric.name in ("map", "map50", "map75", "ap"))
        return
    blunt = 0.4 + 0.2 * rows.predictions
    blunted = replace(rows, scores=replace(rows.scores, positive=blunt), score_change=abs(blunt - rows.labels))
    assert metric.reads_scores == (metric.compute(blunted).value != metric.compute(rows).value)
    assert metric.reads_scores != metric.applies_to(replace(rows, scores=None, score_change=None))


@every_metric
def test_it_needs_a_positive_class_or_a_baseline_if_it_reads_them(task, metric):
    rows = rows_of(task, 1)
    for lacking in (replace(rows, positive=None), replace(rows, changed=None)):
        assert not metric.applies_to(lacking) or metric.compute(lacking).value == metric.compute(rows).value
    assert (BASELINE in metric.needs) != metric.applies_to(replace(rows, changed=None))


@every_metric
def test_where_the_request_sets_a_tolerance_it_says_whether_it_depends_on_it(task, metric):
    rows = rows_of(task, 1)
    lenient = rows
    if task.needs_tolerance:
        lenient = replace(rows, tolerance=99, changed=np.zeros(ROWS, bool))
        lenient = lenient if metric is COVERAGE else replace(lenient, correct=np.ones(ROWS, bool))
    depends = metric.compute(lenient).value != metric.compute(rows).value
    assert depends == (metric.needs_tolerance and task.needs_tolerance)


@every_metric
def test_a_regressors_loss_without_an_end_allows_for_unseen_errors(task, metric):
    rows = rows_of(task, 1)
    part = sum_part([metric], rows)
    found = estimate(metric, part.metrics[metric.name], part)
    assert metric.worse * (found.bound(metric.worse, 0.05, "exact") - found.value) > 0
    assert (metric.worse * metric.compute(rows).unseen > 0) == (task.needs_tolerance and not metric.has_ends)


@every_metric
def test_it_says_whether_it_is_the_share_that_is_right(task, metric):
    rows = rows_of(task, 1.5)
    shares = [rows.correct.mean(), *([rows.right.sum() / rows.scored.sum()] if hasattr(rows, "right") else [])]
    # With classes of one size, balanced accuracy is that share by coincidence. Disagreement is, in these rows alone.
    is_coincidence = metric.name == "balanced_accuracy" or BASELINE in metric.needs
    is_the_share = np.isclose(metric.compute(rows).value, [*shares, *(1 - np.array(shares))], 0, 1e-12).any()
    is_the_share |= metric in OF_QUERIES  # a guess makes these look good too
    assert is_coincidence or is_the_share == (metric.range.is_share_right or metric in task.also_share_right)


@every_metric
def test_it_says_whether_it_is_the_root_of_a_mean(task, metric):
    rows = rows_of(task, 1)
    whole, *halves = (metric.compute(rows.take(part)).value for part in np.s_[:, : ROWS // 2, ROWS // 2 :])
    is_root = np.isclose(whole**2, np.mean(np.square(halves)), 1e-12, 0) and halves[0] != halves[1]
    assert metric.is_root == is_root


def test_every_metric_belongs_to_a_task_and_has_an_example():
    defined = {each for module in MODULES for each in vars(module).values() if isinstance(each, Metric)}
    assert defined == set(METRICS.values())
    assert [name for name, metric in METRICS.items() if ">>>" not in (metric.compute.__doc__ or "")] == []


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_task_leads_with_its_own_metrics(task):
    named = {*task.headline, *task.headline_on_images, *task.headline_where_known, task.weak_slice_metric}
    named |= {*task.headline_without_labels}
    assert named <= {"error", *(metric.name for metric in task.metrics)}


def test_the_examples_in_the_docstrings():
    results = [doctest.testmod(module) for module in MODULES]
    assert sum(each.attempted for each in results) > len(METRICS)
    assert sum(each.failed for each in results) == 0
