"""Choose the lowest or the highest threshold at which the gate's checks pass."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from genscore.child.counting import HoldoutCounter, scoring_of
from genscore.child.runtime.streams import Workers
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies import digests
from genscore.child.tallies.points import count_distinct
from genscore.child.tallies.slices import read_slices
from genscore.child.tasks.classifier_outputs import threshold_rule
from genscore.child.tasks.scores import cut_at
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Plan, Plans, Stage
from genscore.gate.checks import passes
from genscore.gate.conditions import conditions_of
from genscore.metrics.class_rows import Classified
from genscore.statistics.choosing import LOGITS, last_to_pass


class Choice(NamedTuple):
    plans: Plans
    """As they would be with the option `threshold`, or unchanged if no candidate passes."""
    risk_share: float | None = None


def choose_threshold(plans: Plans, scored: Mapping[Stage, ScoredRows], workers: Workers) -> Choice:
    options = plans.stages["holdout"].options
    if not options.choose_threshold:
        return Choice(plans)
    trials = _Trials(plans, scored, workers)
    chosen = last_to_pass(trials.candidates[:: 1 if options.choose_threshold == "lowest" else -1], trials.pass_at)
    if chosen is None:
        return Choice(plans)
    threshold, risk_share = chosen
    stages = {stage: plan if stage == "baseline" else _with(threshold, plan) for stage, plan in plans.stages.items()}
    return Choice(plans.model_copy(update={"stages": stages}), risk_share)


class _Trials:
    """The checks that depend on the threshold, decided as the report will decide them."""

    def __init__(self, plans: Plans, scored: Mapping[Stage, ScoredRows], workers: Workers) -> None:
        plan = plans.stages["holdout"]
        self._plans, self._scored, self._workers, self._options = plans, scored, workers, plan.options
        self._counter = HoldoutCounter(plans, scored)
        self._conditions = [each for each in conditions_of(plan.options) if each.follows_threshold]
        self._metrics = list(
            {each.metric.name: each.metric for each in self._conditions if not each.from_counts}.values()
        )
        reads_slices = plan.options.max_slice_error or any(each.in_each_slice for each in self._conditions)
        self._slices = read_slices(scored["holdout"], plan.slice_columns if reads_slices else [])
        self._train = self._counter.other("train")[1] if plan.options.max_gap is not None else None

    @property
    def candidates(self) -> Sequence[float]:
        """On the scale of the report's curves, from the highest down."""
        rows = self._counter.rows
        assert isinstance(rows, Classified)
        assert rows.scores
        if not self._conditions:  # a policy's checks against a champion are dropped while it has none
            return []
        return [1 / (1 + math.exp(-each)) for each in LOGITS] if rows.scores.scale == "probability" else LOGITS

    def pass_at(self, threshold: float, risk_share: float) -> bool:
        measurement = self._measured(threshold)
        return all(passes(each, measurement, self._options, risk_share) for each in self._conditions)

    def _measured(self, threshold: float) -> Measurement:
        """It has only the fields that those checks read."""
        counter, scored = self._counter, self._scored
        assert isinstance(counter.rows, Classified)
        rows = cut_at(threshold, counter.rows, scored["holdout"])
        fields: dict[str, Any] = dict(counter.gated_counts(rows, self._slices, self._metrics))
        if isinstance(self._train, Classified):
            fields["train"] = scoring_of(counter.tasks["train"], cut_at(threshold, self._train, scored["train"]))
        if self._options.min_g is not None:
            hashes = digests.point_hashes(scored["holdout"], rows)
            fields["points"] = count_distinct(hashes, rows.correct, None, self._workers)
        return Measurement.model_construct(task="classification", capacity=self._plans.model.capacity, **fields)


def _with(threshold: float, plan: Plan) -> Plan:
    options = plan.options.model_copy(update={"threshold": threshold})
    rule = threshold_rule(threshold, len(plan.task.classes))
    return plan.model_copy(
        update={
            "feeding": plan.feeding.model_copy(update={"options": options}),
            "task": plan.task.model_copy(update={"threshold": threshold, "prediction": rule}),
        }
    )
