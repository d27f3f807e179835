"""One score for each candidate of a query. The query is what counts."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Dataset
from genscore.child.queries import Queries, query_numbers
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks import vectors
from genscore.child.tasks.class_names import positive_class
from genscore.child.tasks.classes import Classes
from genscore.child.tasks.classification import Classification
from genscore.child.tasks.classifier_outputs import plan_classification
from genscore.child.tasks.task import Sample, Task, misfit, refuse_unanswered
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, listed, private, quoted
from genscore.gate.conditions import parse_conditions
from genscore.metrics.classes import ACCURACY
from genscore.metrics.metric import Metric
from genscore.metrics.ranking import OF_QUERIES, Ranked, reciprocal_ranks
from genscore.metrics.rows import Selection
from genscore.metrics.sums import values_of
from genscore.wording import counted
from genscore_schemas.options import Options


class Ranking(Task[Ranked]):
    numeric_label = True
    choose_outputs = staticmethod(vectors.choose_scores)

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        super().__init__(plan, options)
        self._classifier = Classification(plan, options) if plan.score_scale else None

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        return options.query is not None

    @staticmethod
    def has_several_labels(dataset: Dataset) -> bool:
        return False

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        plan = vectors.plan_vectors("ranking", sample, options)
        if plan is None and (sample.choice.is_label or (sample.result.ndim == 2 and sample.result.shape[1] > 1)):
            return _plan_classifier(sample, options)
        if options.positive_class is not None:
            raise misfit("positive_class", "the model gives each candidate one score, and has no classes")
        return plan or vectors.plan_number("ranking", sample)

    def read_labels(self, batch: Batch) -> NDArray[np.float64]:
        assert isinstance(batch.labels, np.ndarray)
        for row in np.flatnonzero(batch.labels < 0)[:1].tolist():
            raise GenscoreError(
                "label_missing",
                f"The relevance in {batch.locate(row)} is {private(format(batch.labels[row], 'g'))}, and so negative.",
                "Give 0 to a candidate that is not relevant, and remove any that was not judged.",
            )
        return batch.labels

    def judge(self, results: Results, labels: NDArray[np.float64]) -> Columns:
        return {"label": labels, **self.answers(results)}

    def answers(self, results: Results) -> Columns:
        return self._classifier.answers(results) if self._classifier else vectors.score_columns(self.plan, results)

    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        """What the baseline puts first is relevant, and nothing else."""
        scores, (queries, names) = baseline._scores(answers), query_numbers(answers)
        refuse_unanswered(np.isnan(scores))
        highest = np.full(len(names), -np.inf)
        np.maximum.at(highest, queries, scores)
        relevance = (scores == highest[queries]).astype(np.float64)
        return scored.with_columns(lambda place: {"label": relevance[place]})

    def by_unit(self, scored: ScoredRows) -> Queries:
        return Queries(scored, self._scores(scored))

    def outcomes(self, scored: ScoredRows, holdout: Ranked | None) -> Ranked:
        assert isinstance(scored, Queries)
        if scored.left_out:
            self.notes.append(f"{counted(scored.left_out, 'query')} without a relevant candidate did not count.")
        rows = scored.ranked
        if self.options.labels_from:  # or any model would agree with a baseline whose scores tie
            rows = replace(
                rows, correct=rows.correct & (rows.relevant.tied[rows.relevant.starts] == rows.relevant.per_row)
            )
        return rows

    def sample_outcomes(self, results: Results, labels: NDArray[np.float64]) -> Ranked:
        """A few candidates make no query, so each stands alone."""
        count = len(labels)
        return Ranked.of(np.arange(count), np.ones(count), np.zeros(count))

    def sample_order(self, results: Results) -> NDArray[np.floating]:
        return self._scores(ScoredRows.in_memory(self.answers(results)))

    def changed(self, baseline: Ranked, model: Ranked) -> NDArray[np.bool_]:
        return np.asarray((baseline.leaders != model.leaders) | model.has_nan)

    def compared(self, model: Ranked, baseline: Ranked, scored: ScoredRows, others: ScoredRows | None) -> Ranked:
        assert isinstance(scored, Queries)
        assert isinstance(others, Queries)
        cosines = vectors.cosines_with(self.plan, scored.candidates, others.candidates)
        return replace(model, cosines=None if cosines is None else scored.mean_of(cosines))

    def named_metrics(self, rows: Ranked) -> list[Metric[Ranked]]:
        return [each.metric for each in parse_conditions(self.options.require) if each.metric.parameter == "k"]

    def tables(self, rows: Ranked, baseline: Ranked | None) -> dict[str, Any]:
        metrics: list[Metric[Any]] = [*OF_QUERIES, *self.named_metrics(rows), ACCURACY]
        return {"by_chance": values_of(metrics, rows.by_chance())}

    def sort_keys(self, rows: Ranked) -> list[NDArray[Any]]:
        return [rows.candidates, rows.labels]

    def shown(self, rows: Ranked, which: Selection) -> Columns:
        return {"label": rows.labels[which], "prediction": rows.predictions[which]}

    def severity(self, rows: Ranked, which: Selection) -> NDArray[np.floating]:
        return -reciprocal_ranks(rows.take(which))

    def _scores(self, scored: ScoredRows) -> NDArray[np.floating]:
        return self._classifier.positive_scores(scored) if self._classifier else scored.numbers("score")


def _plan_classifier(sample: Sample, options: Options) -> TaskPlan:
    """Relevances are not its classes, so it is planned as for rows without labels."""
    unlabelled = replace(sample, batch=replace(sample.batch, labels=None))
    plan = plan_classification(unlabelled, options.model_copy(update={"task": "classification"}))
    if plan.score_scale is None or not plan.own_classes:
        detail = f"The output {quoted(plan.output)} is a label, with no score for each class to rank the candidates by."
        raise GenscoreError("model_unsupported", detail, f"Export its scores too, or name them in {blamed('output')}.")
    classes = Classes(plan.classes, plan.class_origin)
    positive = positive_class(classes, options.positive_class)
    if positive is None:
        raise GenscoreError(
            "invalid_request",
            f"The model scores each of {listed(classes.names)}, and it is not clear which to rank the candidates by.",
            f"Set {blamed('positive_class')} to the class of a relevant one. For an embedder, set {blamed('pooling')}.",
        )
    prediction = f"the score of the class {quoted(classes.names[positive])}"
    return plan.model_copy(update={"name": "ranking", "prediction": prediction, "findings": [], "notes": []})


TASK = Ranking
