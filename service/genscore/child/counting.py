"""From scored rows to the counts and sums that the metrics and the gate are made from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from genscore.child.datasets import Categories
from genscore.child.plan import blamed_on
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies import digests
from genscore.child.tallies.groups import group_tables
from genscore.child.tallies.slices import count_slices, effective_size, read_groups
from genscore.child.tasks import open_task
from genscore.child.tasks.task import Task, answers_differ_in_kind
from genscore.contract.measurement import BaselineCount, HoldoutCounts, Scoring, Sums
from genscore.contract.plan import Plans, Stage
from genscore.errors import GenscoreError, blamed
from genscore.gate.conditions import parse_conditions
from genscore.metrics.metric import Metric, R
from genscore.metrics.rows import Rows
from genscore.metrics.sums import sum_part
from genscore.tasks import TASKS
from genscore_schemas.options import Options

MOST_CLASSES_IN_SLICES = 5000
"""Each pair of a named class and a slice adds three or four metrics to the report."""


def as_counted(plans: Plans, scored: Mapping[Stage, ScoredRows]) -> dict[Stage, ScoredRows]:
    """Each stage's rows with their labels, which may be the baseline's answers, and as the units of their task."""
    tasks = {stage: open_task(plan.task, plan.options) for stage, plan in plans.stages.items()}
    if "baseline" in tasks and type(tasks["holdout"]) is not type(tasks["baseline"]):
        own, others = (f"an answer of the task {tasks[stage].plan.name}" for stage in ("holdout", "baseline"))
        raise answers_differ_in_kind(own, others)
    counted = {}
    for stage, task in tasks.items():
        rows = scored[stage]
        if task.options.labels_from and "baseline" in tasks:
            rows = task.labelled_by(rows, tasks["baseline"], scored["baseline"])
        with blamed_on(stage):
            counted[stage] = task.by_unit(rows)
    return counted


class HoldoutCounter:
    """What the gate's bounds rest on: the model and its baseline on the holdout's rows, or on some of them."""

    def __init__(self, plans: Plans, scored: Mapping[Stage, ScoredRows]) -> None:
        self._plans, self._scored = plans, scored
        self.tasks = {stage: open_task(plan.task, plan.options) for stage, plan in plans.stages.items()}
        self.task, holdout = self.tasks["holdout"], scored["holdout"]
        weights = holdout.numbers("weight") if "weight" in holdout else None
        self.rows: Rows = replace(self.task.outcomes(holdout, None), weights=weights, groups=read_groups(holdout))
        self.baseline: Rows | None = None
        self._baseline_fields: dict[str, Any] = {}
        self._add_baseline()

    def counts(self, slices: Mapping[str, Categories]) -> HoldoutCounts:
        sums = sum_metrics(self.task, self.rows, self.baseline, slices.values())
        return self._counts(self.rows, slices, sums)

    def gated_counts(
        self, rows: Rows, slices: Mapping[str, Categories], metrics: Sequence[Metric[Any]]
    ) -> HoldoutCounts:
        """As `counts`, had the model given these `rows`, and with only what some conditions need."""
        rows = self._beside_baseline(rows)
        return self._counts(rows, slices, _sums(self.task, rows, self.baseline, slices.values(), metrics))

    def other(self, stage: Stage) -> tuple[Scoring, Rows]:
        with blamed_on(stage):
            rows = self.tasks[stage].outcomes(self._scored[stage], self.rows)
        rows = replace(rows, groups=read_groups(self._scored[stage]))
        return scoring_of(self.tasks[stage], rows), rows

    def _counts(self, rows: Rows, slices: Mapping[str, Categories], sums: Sums) -> HoldoutCounts:
        baseline = None
        if self.baseline is not None:
            baseline = BaselineCount(
                only_model_wrong=np.count_nonzero(self.baseline.correct & ~rows.correct),
                only_baseline_wrong=np.count_nonzero(rows.correct & ~self.baseline.correct),
                changed=np.count_nonzero(np.asarray(rows.changed)),
                inherited=self._plans.inherited,
                **self._baseline_fields,
            )
        counted_slices = count_slices(slices, rows.correct, rows.groups)
        return HoldoutCounts(holdout=scoring_of(self.task, rows), slices=counted_slices, baseline=baseline, sums=sums)

    def _add_baseline(self) -> None:
        plans, model, column = self._plans, self.rows, self.task.options.baseline_column
        if plans.baseline:
            scoring, baseline = self.other("baseline")
            own_terms, baseline = baseline, self.task.aligned(baseline, model)
            model = self.task.compared(model, own_terms, self._scored["holdout"], self._scored["baseline"])
            self._baseline_fields = {
                "scoring": scoring,
                "digest": plans.baseline.info.digest,
                "mec_bits": plans.baseline.capacity.mec_bits,
                "weight_types": plans.baseline.capacity.weight_types,
                "reading": digests.reading_digest(plans.stages["baseline"]),
            }
        elif column:
            baseline = replace(self.task.column_outcomes(self._scored["holdout"], model), groups=model.groups)
            model = self.task.compared(model, baseline, self._scored["holdout"], None)
            self._baseline_fields = {"scoring": scoring_of(self.task, baseline), "column": column}
        else:
            return
        self.baseline = replace(baseline, weights=model.weights, groups=model.groups)
        self.rows = self._beside_baseline(model)

    def _beside_baseline(self, rows: Rows) -> Rows:
        return rows if self.baseline is None else replace(rows, changed=self.task.changed(self.baseline, rows))


@np.errstate(all="ignore")
def sum_metrics(task: Task[R], rows: R, baseline: R | None, slices: Collection[Categories]) -> Sums:
    # Copies, so that what the metrics keep with the rows, such as sorted scores, is freed afterwards.
    rows, baseline = replace(rows), None if baseline is None else replace(baseline)
    sums = _sums(task, rows, baseline, slices, [*TASKS[task.plan.name].metrics, *task.named_metrics(rows)])
    return sums.model_copy(update=task.tables(rows, baseline))


def _sums(
    task: Task[R], rows: R, baseline: R | None, slices: Collection[Categories], metrics: Sequence[Metric[R]]
) -> Sums:
    named = task.named_classes(rows)
    if task.options.labels_from:  # it is perfect by its own answers, so a change from it says nothing new
        baseline = None
    method, conditions = task.options.bound_method, parse_conditions(task.options.require)
    holdout, parts = sum_part(metrics, rows, baseline, named, method, {each.key for each in conditions}), []
    gated = {each.key for each in conditions if each.in_each_slice}
    named = _named_in_slices(named, task.options, sum(len(column.values) for column in slices))
    for column in slices:
        for code in range(len(column.values)):
            members = np.flatnonzero(column.codes == code)
            others = None if baseline is None else baseline.take(members)
            parts.append(sum_part(metrics, rows.take(members), others, named, method, gated))
    groups = group_tables(rows, baseline, slices, task.options)
    return Sums(holdout=holdout, slices=parts, groups=groups)


def _named_in_slices(named: dict[str, int], options: Options, slices: int) -> dict[str, int]:
    """The named classes that each slice reports: all of them, or if those are too many, only what a check needs."""
    if len(named) * slices <= MOST_CLASSES_IN_SLICES:
        return named
    needed = {condition.class_label for condition in parse_conditions(options.require) if condition.in_each_slice}
    named = {label: number for label, number in named.items() if label in needed}
    if len(named) * slices > MOST_CLASSES_IN_SLICES:
        raise GenscoreError(
            "limit_exceeded",
            f"The conditions name {len(named):,} classes in each of {slices:,} slices, which makes "
            f"{len(named) * slices:,} pairs. The limit is {MOST_CLASSES_IN_SLICES:,}.",
            f"Name fewer classes in {blamed('require')} or fewer columns in {blamed('slice_by')}, "
            "or limit a mean over the classes, as in 'macro_f1>=0.8 in each slice'.",
        )
    return named


def scoring_of(task: Task[Any], rows: Rows) -> Scoring:
    return Scoring(
        rows=len(rows),
        correct=np.count_nonzero(rows.correct),
        effective_rows=None if rows.groups is None else effective_size(rows.groups),
        non_finite_rows=np.count_nonzero(~rows.answered),
        **task.counts(rows),
    )
