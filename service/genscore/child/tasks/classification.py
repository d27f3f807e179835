"""One class for each row."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Categories
from genscore.child.outcomes import Outcomes
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import NO_ANSWER, Columns, ScoredRows, recoded
from genscore.child.tallies.classification import class_counts
from genscore.child.tasks import decoding
from genscore.child.tasks.classes import Classes
from genscore.child.tasks.classifier_outputs import plan_classification
from genscore.child.tasks.task import Task
from genscore.contract.measurement import ClassCounts
from genscore.contract.plan import TaskPlan
from genscore.errors import quoted

_MOST_LOOSE_MATCHES_SHOWN = 8


class Classification(Task):
    numeric_label = False
    decide = staticmethod(plan_classification)

    def __init__(self, plan: TaskPlan) -> None:
        super().__init__(plan)
        self._classes = Classes(plan.classes, plan.class_origin)
        self._numbering = threading.Lock()  # a label that the model does not list gets the next free number

    def read_labels(self, batch: Batch) -> Columns:
        labels = batch.labels
        assert isinstance(labels, Categories)
        with self._numbering:
            self._classes.refuse_missing_or_ambiguous(labels, batch.locate)
            self._classes.encode_labels(labels.values)
        return {"label": labels}

    def judge(self, results: Results, labels: dict[str, Any]) -> Columns:
        label, prediction = labels["label"], self._predict(*results)
        predicted = prediction.codes
        with self._numbering:
            truth = self._classes.encode_labels(label.values).take(label.codes)
            if self.plan.own_classes is None:
                predicted = recoded(predicted, self._classes.encode_predictions(prediction.values))
        columns = {
            "label": label,
            "prediction": prediction,
            "answered": predicted != NO_ANSWER,
            "correct": predicted == truth,
        }
        if self.plan.top_k:
            scores = results[1] if self.plan.reads_label else results[0]
            assert scores is not None
            columns["in_top_k"] = decoding.in_top_k(scores, predicted, truth, self.plan.top_k)
        return columns

    def outcomes(self, rows: ScoredRows) -> Outcomes:
        classes = self._classes
        label = rows.categories("label")
        labels = recoded(label.codes, classes.encode_labels(label.values))
        prediction = rows.categories("prediction")
        predictions = recoded(prediction.codes, classes.encode_predictions(prediction.values))
        classes.refuse_a_mismatch()
        if matches := list(classes.loose_matches.items())[:_MOST_LOOSE_MATCHES_SHOWN]:
            pairs = ", ".join(f"{quoted(text)} as {quoted(name)}" for text, name in matches)
            self.notes.append(f"Labels were matched loosely: {pairs}.")
        return Outcomes(
            labels, predictions, rows.numbers("correct"), rows.numbers("answered"), classes.names, classes.known
        )

    def tally(self, rows: ScoredRows, outcomes: Outcomes, groups: NDArray[np.int32] | None) -> ClassCounts:
        top_k_correct = int(rows.numbers("in_top_k").sum()) if self.plan.top_k else None
        return class_counts(outcomes, groups, top_k_correct, self._classes.unknown)

    def _predict(self, result: NDArray[Any], second: NDArray[Any] | None) -> Categories:
        plan = self.plan
        if plan.reads_label:
            own = decoding.by_label(result, second, plan.own_classes)
            return Categories(own.codes, plan.classes or own.values)
        if plan.threshold is None:
            return Categories(decoding.by_highest_score(result), plan.classes)
        return Categories(decoding.by_threshold(result, plan.threshold), plan.classes)
