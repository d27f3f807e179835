"""One class for each row."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Categories, Dataset
from genscore.child.outcomes import Outcomes
from genscore.child.row_columns import NO_ANSWER, Columns, recoded
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.classification import class_counts
from genscore.child.tasks import decoding
from genscore.child.tasks.class_names import class_to_cut, positive_class, unlisted_order
from genscore.child.tasks.classes import Classes, is_whole_number, look_alikes, loose_key
from genscore.child.tasks.classifier_outputs import plan_classification
from genscore.child.tasks.relabelling import better_classes
from genscore.child.tasks.scores import (
    column_scores,
    cut_scores,
    opposite,
    read_scores,
    runner_up_columns,
    score_columns,
)
from genscore.child.tasks.task import Task, misfit
from genscore.contract.measurement import Relabelling
from genscore.contract.plan import TaskPlan
from genscore.errors import prefixed
from genscore.wording import percent
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options

_OFTEN = 0.2
_UNRANKED = "the model's highest score often names another class than its label"


class Classification(Task):
    decide = staticmethod(plan_classification)

    def __init__(self, plan: TaskPlan) -> None:
        super().__init__(plan)
        self._classes = Classes(plan.classes, plan.class_origin)
        self._numbering = threading.Lock()  # a label that the model does not list gets the next free number
        self._scored_class = positive_class(self._classes, plan.positive_class) if plan.own_classes else None
        self._own_classes = plan.own_classes

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        return True

    @staticmethod
    def has_several_labels(dataset: Dataset) -> bool:
        return False

    def read_labels(self, batch: Batch) -> Categories:
        assert isinstance(batch.labels, Categories)
        with self._numbering:
            for column, prefix in ((batch.labels, ""), (batch.baseline, "In baseline_column: ")):
                if isinstance(column, Categories):
                    with prefixed(prefix):
                        self._classes.refuse_missing_or_ambiguous(column, batch.locate)
            self._classes.encode_labels(batch.labels.values)
        return batch.labels

    def judge(self, results: Results, labels: Categories) -> Columns:
        plan, (result, second) = self.plan, results
        if plan.label_is_second:
            assert second is not None
            result, second = second, result
        prediction = self._predict(result, second)
        scores = second if plan.reads_label else result
        if self._classes.namesakes and scores is not None:
            labels = self._among_namesakes(labels, scores)
        columns: Columns = {"label": labels, "prediction": prediction}
        if scores is None:
            return columns
        with self._numbering:
            truth = recoded(labels.codes, self._classes.encode_labels(labels.values))
        if plan.score_scale:
            columns |= score_columns(plan.score_scale, scores, truth, prediction.codes, self._scored_class)
            if plan.cuts_positive_class and scores.shape[1] > 2:
                assert self._scored_class is not None
                columns |= runner_up_columns(plan.score_scale, scores, self._scored_class)
        if plan.top_k:
            columns["in_top_k"] = decoding.in_top_k(scores, prediction.codes, truth, plan.top_k)
        if plan.separate_cut is not None:
            columns["singles_out"] = np.count_nonzero(scores > plan.separate_cut, axis=1) == 1
        return columns

    def outcomes(self, rows: ScoredRows, holdout: Outcomes | None) -> Outcomes:
        label, prediction = rows.categories("label"), self._named(rows.categories("prediction"))
        classes = self._classes
        labels = recoded(label.codes, classes.encode_labels(label.values))
        predictions = recoded(prediction.codes, classes.encode_predictions(prediction.values))
        classes.refuse_a_mismatch()
        self.notes += classes.notes
        if "singles_out" in rows:
            self._check_that_one_class_stands_out(rows.numbers("singles_out"))
        positive = positive_class(classes, self.plan.positive_class)
        has_scores = classes.known or len(classes.names) == 2
        scores = read_scores(rows, self.plan, predictions, 1 if positive is None else positive) if has_scores else None
        if self.plan.top_k and self.plan.score_scale and scores is None:
            raise misfit("top_k", _UNRANKED)
        if self.plan.cuts_positive_class:
            assert self.plan.threshold is not None
            if scores is None:
                raise misfit("threshold", _UNRANKED if has_scores else "the model has no score for each class")
            cut_class = class_to_cut(classes, self.plan.positive_class)
            predictions, scores = cut_scores(rows, scores, cut_class, self.plan.threshold)
        return Outcomes(
            labels,
            predictions,
            correct=labels == predictions,
            answered=predictions != NO_ANSWER,
            class_names=list(classes.names),
            class_spellings=classes.spellings,
            own_classes=classes.known,
            positive_class=positive,
            scores=scores,
            in_top_k=rows.numbers("in_top_k") if self.plan.top_k else None,
        )

    def column_outcomes(self, rows: ScoredRows, holdout: Outcomes) -> Outcomes:
        column, classes = rows.categories("baseline"), self._classes
        predictions = recoded(column.codes, classes.encode_other_predictions(column.values))
        scores = None
        if "baseline_score" in rows:
            scores = column_scores(rows.numbers("baseline_score"), predictions, holdout)
        return replace(
            holdout,
            predictions=predictions,
            correct=predictions == holdout.labels,
            answered=predictions != NO_ANSWER,
            class_names=list(classes.names),
            class_spellings=classes.spellings,
            scores=scores,
            in_top_k=None,
        )

    def counts(self, outcomes: Outcomes, groups: NDArray[np.int32] | None) -> dict[str, Any]:
        return {"classes": class_counts(outcomes, groups, self._classes.unknown)}

    def relabelling(self, outcomes: Outcomes) -> Relabelling | None:
        return better_classes(outcomes, self._renamable(outcomes))

    def shown(self, outcomes: Outcomes, rows: slice | NDArray[np.intp]) -> Columns:
        names, scores = outcomes.class_names or (), outcomes.scores
        columns: Columns = {
            "label": Categories(outcomes.labels[rows], names),
            "prediction": Categories(outcomes.predictions[rows], names),
        }
        if scores and scores.positive is not None and outcomes.positive_class is not None:
            columns["score"] = scores.positive[rows]
        elif scores:
            columns["score"] = self.severity(outcomes, rows)
        return columns

    def severity(self, outcomes: Outcomes, wrong_rows: slice | NDArray[np.intp]) -> NDArray[np.floating]:
        """The score of the prediction."""
        scores, predictions = outcomes.scores, outcomes.predictions[wrong_rows]
        if scores and scores.of_prediction is not None:
            return scores.of_prediction[wrong_rows]
        if scores is None or scores.positive is None:
            return np.full(len(predictions), np.nan)
        values = scores.positive[wrong_rows]
        is_scored_class = predictions == (1 if outcomes.positive_class is None else outcomes.positive_class)
        return np.where(is_scored_class, values, opposite(scores.scale, values))

    def _predict(self, result: NDArray[Any], second: NDArray[Any] | None) -> Categories:
        """The model's own decision. A threshold from the request overrules it only in `outcomes`."""
        plan, names = self.plan, self._classes.names[: self._classes.known]
        if plan.reads_label:
            own = decoding.by_label(result, second, plan.own_classes)
            return Categories(own.codes, names if plan.own_classes else own.values)
        if plan.threshold is None or plan.cuts_positive_class:
            return Categories(decoding.by_highest_score(result), names)
        return Categories(decoding.by_threshold(result, plan.threshold), names)

    def _among_namesakes(self, labels: Categories, scores: NDArray[Any]) -> Categories:
        """ImageNet has two classes called crane. A row labelled so is taken for the one with the higher score."""
        codes, names = labels.codes.astype(np.int32), list(labels.values)
        for code, value in enumerate(labels.values):
            if namesakes := self._classes.namesakes.get(loose_key(value)):
                rows = labels.codes == code
                codes[rows] = len(names) + scores[rows][:, namesakes].argmax(axis=1)
                names += [self._classes.names[namesake] for namesake in namesakes]
                names[code] = names[-1]
        return Categories(codes, names)

    def _named(self, prediction: Categories) -> Categories:
        """Only now that all its predictions are known can a model that lists no classes have them told apart."""
        plan = self.plan
        if plan.own_classes:
            return prediction
        if plan.class_origin == "unlisted":
            self._classes = Classes(look_alikes([*plan.classes, *prediction.values]), "unlisted")
            return prediction
        self._own_classes = unlisted_order(prediction.values, plan.classes)
        labels = dict(zip(self._own_classes, plan.classes, strict=True))
        return Categories(prediction.codes, [labels[own] for own in prediction.values])

    def _renamable(self, outcomes: Outcomes) -> list[int]:
        """The classes that the option `classes` would name, in its order; none if the model names them in words."""
        if self._own_classes:
            return list(range(outcomes.own_classes)) if all(map(is_whole_number, self._own_classes)) else []
        names = outcomes.class_names or ()
        predicted = np.flatnonzero(np.bincount(outcomes.predictions[outcomes.answered])).tolist()
        numbers = {code: loose_key(names[code]) for code in predicted}
        return sorted(numbers, key=numbers.__getitem__) if not any(isinstance(n, str) for n in numbers.values()) else []

    def _check_that_one_class_stands_out(self, singles_out: NDArray[np.bool_]) -> None:
        share = 1 - float(singles_out.mean())
        if share >= _OFTEN:
            message = (
                f"The model gives each class a probability of its own, and in {percent(share)} of the rows none or "
                "several are above one half. Only the highest was taken as the prediction. If a row can have several "
                "tags, give a label for each and set task=multilabel."
            )
            self.findings.append(Finding(code="independent_scores", severity="warning", message=message))
