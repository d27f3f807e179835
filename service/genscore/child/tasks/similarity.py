"""An embedder: how its cosines order pairs of texts, or how near its vectors are to a baseline's."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.feeding.embedders import find_embedding
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks import vectors
from genscore.child.tasks.task import Sample, Task, answers_differ_in_kind, refuse_unanswered
from genscore.contract.plan import TaskPlan
from genscore.metrics.agreement import COSINE
from genscore.metrics.classes import ACCURACY
from genscore.metrics.metric import Metric
from genscore.metrics.rows import Selection
from genscore.metrics.similarity import Similar, above_median
from genscore.metrics.sums import values_of
from genscore_schemas.options import Options

_LEAST_COSINE = 0.99
"""Of a text's vector with the baseline's, for the two to agree."""


class Similarity(Task[Similar]):
    numeric_label = True
    choose_outputs = staticmethod(vectors.choose_scores)

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        return find_embedding(model, options) is not None

    @staticmethod
    def has_several_labels(dataset: Dataset) -> bool:
        return False

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        return vectors.plan_vectors("similarity", sample, options) or vectors.plan_number("similarity", sample)

    def judge(self, results: Results, labels: NDArray[np.float64]) -> Columns:
        return {"label": labels, **self.answers(results)}

    def answers(self, results: Results) -> Columns:
        return vectors.score_columns(self.plan, results)

    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        if "score" in scored and "score" in answers:
            refuse_unanswered(np.isnan(answers.numbers("score")))
            return scored.with_columns(lambda place: {"label": answers.block("score", place).astype(np.float64)})
        cosines = vectors.cosines_with(self.plan, scored, answers)
        if cosines is None:
            raise answers_differ_in_kind(_spelled(self.plan), _spelled(baseline.plan))
        refuse_unanswered(np.concatenate([np.isnan(each).any(axis=1) for _, each in answers.blocks("vectors")]))
        by_chance = vectors.cosines_with_their_mean(answers)
        return scored.with_columns(lambda place: {"cosine": cosines[place], "by_chance": by_chance[place]})

    def outcomes(self, scored: ScoredRows, holdout: Similar | None) -> Similar:
        if "cosine" not in scored:
            return Similar.of(scored.numbers("label"), scored.numbers("score"))
        cosines, by_chance = scored.numbers("cosine"), scored.numbers("by_chance")
        return Similar(
            labels=np.ones(len(cosines)),
            predictions=cosines,
            correct=cosines >= _LEAST_COSINE,
            are_pairs=False,
            by_chance=by_chance,
        )

    def sample_order(self, results: Results) -> NDArray[np.floating] | None:
        return self.answers(results).get("score")

    def changed(self, baseline: Similar, model: Similar) -> NDArray[np.bool_]:
        if not model.are_pairs:
            return ~model.correct
        return (above_median(baseline.predictions) ^ above_median(model.predictions)) | ~model.answered

    def compared(self, model: Similar, baseline: Similar, scored: ScoredRows, others: ScoredRows | None) -> Similar:
        cosines = vectors.cosines_with(self.plan, scored, others) if model.are_pairs else model.predictions
        return replace(model, cosines=cosines)

    def tables(self, rows: Similar, baseline: Similar | None) -> dict[str, Any]:
        if rows.by_chance is not None:
            constant = replace(rows, cosines=rows.by_chance, correct=rows.by_chance >= _LEAST_COSINE)
            metrics: list[Metric[Any]] = [COSINE, ACCURACY]
            return {"by_chance": values_of(metrics, constant)}
        share_below = 1 - float(above_median(rows.labels).mean())  # a constant model has every row below its median
        return {"by_chance": {"spearman": 0.0, "accuracy": share_below}}

    def sort_keys(self, rows: Similar) -> list[NDArray[Any]]:
        return [rows.labels, rows.predictions]

    def shown(self, rows: Similar, which: Selection) -> Columns:
        return {"label": rows.labels[which], "prediction": rows.predictions[which]}

    def severity(self, rows: Similar, which: Selection) -> NDArray[np.floating]:
        """How far the cosine's rank is from the label's."""
        if not rows.are_pairs:
            return -rows.predictions[which]
        labels, predictions = (np.sort(each).searchsorted(each[which]) for each in (rows.labels, rows.predictions))
        return np.asarray(np.abs(labels - predictions), float)


def _spelled(plan: TaskPlan) -> str:
    return plan.prediction + (f" ({plan.vector_length:,} numbers)" if plan.vector_length else "")


TASK = Similarity
