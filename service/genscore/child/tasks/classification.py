"""One class for each row."""

import threading
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Categories, Dataset
from genscore.child.row_columns import NO_ANSWER, Columns, recoded, sliced, without_unused_texts
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks import decoding
from genscore.child.tasks.class_names import (
    as_labels,
    averaged_classes,
    class_to_cut,
    named_classes,
    positive_class,
    unlisted_order,
    with_classes_of,
)
from genscore.child.tasks.classes import Classes, is_whole_number, look_alikes, loose_key
from genscore.child.tasks.classifier_outputs import asks_for_classes, plan_classification
from genscore.child.tasks.confusion import better_classes, class_counts
from genscore.child.tasks.raw_outputs import level_columns, refuse_a_hidden_shift
from genscore.child.tasks.scores import (
    all_scores,
    column_scores,
    cut_at,
    of_labels,
    read_all_scores,
    read_scores,
    runner_up_columns,
    score_changes,
    score_columns,
    scores_for,
)
from genscore.child.tasks.task import Task, misfit, refuse_unanswered
from genscore.contract.measurement import Relabelling
from genscore.contract.plan import TaskPlan
from genscore.errors import prefixed
from genscore.findings import FindingKind
from genscore.gate.conditions import is_limited
from genscore.metrics.agreement import DISAGREEMENT, SCORE_CHANGE, score_correlation
from genscore.metrics.class_rows import Classified
from genscore.metrics.curves import curves, opposite
from genscore.metrics.rows import Selection
from genscore.wording import percent
from genscore_schemas.options import Options

_OFTEN = 0.2
_UNRANKED = "the model's highest score often names another class than its label"


class Classification(Task[Classified]):
    decide = staticmethod(plan_classification)

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        super().__init__(plan, options)
        self._classes = Classes(plan.classes, plan.class_origin)
        self._numbering = threading.Lock()  # a label that the model does not list gets the next free number
        self._scored_class = positive_class(self._classes, self.options.positive_class) if plan.own_classes else None
        self._own_classes = plan.own_classes
        # Those of 1,000 classes take 4 kB a row.
        self._keeps_all_scores = plan.is_compared and bool(options.labels_from or is_limited(SCORE_CHANGE, options))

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

    def judge(self, results: Results, labels: Categories | None) -> Columns:
        plan = self.plan
        scores = results.get(plan.scores_output or "") if plan.reads_label else results[plan.output]
        prediction = self._predict(results[plan.output], scores)
        if self._classes.namesakes and scores is not None and labels:
            labels = self._among_namesakes(labels, scores)
        columns: Columns = {"label": labels, "prediction": prediction} if labels else {"prediction": prediction}
        if scores is None:
            return columns
        with self._numbering:
            truth = recoded(labels.codes, self._classes.encode_labels(labels.values)) if labels else None
        if plan.score_scale:
            columns |= score_columns(plan.score_scale, scores, truth, prediction.codes, self._scored_class)
            if self._keeps_all_scores:
                columns |= all_scores(plan.score_scale, scores)
            if self.options.cuts_scores and scores.shape[1] > 2:
                assert self._scored_class is not None
                columns |= runner_up_columns(plan.score_scale, scores, self._scored_class)
        if self.options.top_k and truth is not None:
            columns["in_top_k"] = decoding.in_top_k(scores, prediction.codes, truth, self.options.top_k)
        if plan.separate_cut is not None:
            columns["singles_out"] = np.count_nonzero(scores > plan.separate_cut, axis=1) == 1
        return columns

    def answers(self, results: Results) -> Columns:
        outputs = results[self.plan.output]
        is_a_guess = self.plan.score_scale == "logit" and not asks_for_classes(self.options)
        return self.judge(results, None) | (level_columns(outputs) if is_a_guess and outputs.shape[1] > 1 else {})

    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        refuse_a_hidden_shift(scored, answers)
        decided = baseline.decisions(answers)
        labels = without_unused_texts(Categories(decided.codes, as_labels(decided.values, baseline.plan, self.plan)))
        return self._with_labels(scored, labels)

    def decisions(self, answers: ScoredRows) -> Categories:
        """What the model predicts for rows without labels, at any threshold of the request's."""
        own = self._named(answers.categories("prediction"))
        refuse_unanswered(own.codes == NO_ANSWER)
        if self.options.threshold is None:
            return own
        rows = Classification(self.plan, self.options).outcomes(self._with_labels(answers, own), None)
        return Categories(rows.predictions, rows.classes)

    def positive_scores(self, answers: ScoredRows) -> NDArray[np.floating]:
        """For rows without labels."""
        assert self._scored_class is not None
        own = answers.categories("prediction")
        predictions = recoded(own.codes, self._classes.encode_predictions(own.values))
        is_binary = "prediction_score" not in answers
        scores = read_scores(answers, self.plan, predictions, self._scored_class) if is_binary else None
        return answers.numbers("score") if scores is None else np.asarray(scores.positive)

    def _with_labels(self, scored: ScoredRows, labels: Categories) -> ScoredRows:
        truth = recoded(labels.codes, self._classes.encode_labels(labels.values))

        def judged(place: slice) -> Columns:
            columns: Columns = {"label": sliced(labels, place)}
            if "prediction_score" in scored:
                scores = read_all_scores(scored, self._classes.known, place)
                columns["label_probability"] = of_labels(scores, truth[place])
                if self.options.top_k:
                    best = decoding.by_highest_score(scores)
                    columns["in_top_k"] = decoding.in_top_k(scores, best, truth[place], self.options.top_k)
            return columns

        if self.options.top_k and "prediction_score" not in scored:
            raise misfit("top_k", "without labels it needs the scores of three or more classes")
        return scored.with_columns(judged)

    def outcomes(self, scored: ScoredRows, holdout: Classified | None) -> Classified:
        label, prediction = scored.categories("label"), self._named(scored.categories("prediction"))
        classes, options = self._classes, self.options
        labels = recoded(label.codes, classes.encode_labels(label.values))
        predictions = recoded(prediction.codes, classes.encode_predictions(prediction.values))
        classes.refuse_a_mismatch()
        self.notes += classes.notes
        if "singles_out" in scored:
            self._check_that_one_class_stands_out(scored.numbers("singles_out"))
        positive = positive_class(classes, options.positive_class)
        has_scores = classes.known or len(classes.names) == 2
        scores = (
            read_scores(scored, self.plan, predictions, 1 if positive is None else positive) if has_scores else None
        )
        if options.top_k and self.plan.score_scale and scores is None:
            raise misfit("top_k", _UNRANKED)
        if options.cuts_scores:
            if scores is None:
                option = "choose_threshold" if options.choose_threshold else "threshold"
                raise misfit(option, _UNRANKED if has_scores else "the model has no score for each class")
            class_to_cut(classes, options.positive_class)
        rows = Classified(
            labels=labels,
            predictions=predictions,
            correct=labels == predictions,
            classes=list(classes.names),
            spellings=classes.spellings,
            known=classes.known,
            averaged=averaged_classes(options, classes.names, classes.spellings),
            positive=positive,
            scores=scores,
            in_top_k=scored.numbers("in_top_k") if options.top_k else None,
        )
        return rows if options.threshold is None else cut_at(options.threshold, rows, scored)

    def column_outcomes(self, scored: ScoredRows, holdout: Classified) -> Classified:
        column, classes = scored.categories("baseline"), self._classes
        predictions = recoded(column.codes, classes.encode_other_predictions(column.values))
        scores = None
        if "baseline_score" in scored:
            scores = column_scores(scored.numbers("baseline_score"), predictions, holdout)
        return replace(
            holdout,
            predictions=predictions,
            correct=predictions == holdout.labels,
            classes=list(classes.names),
            spellings=classes.spellings,
            scores=scores,
            in_top_k=None,
        )

    def aligned(self, baseline: Classified, model: Classified) -> Classified:
        alike, codes = with_classes_of(model, baseline, labels_are_classes=True)
        scores = scores_for(model, baseline, codes.tolist())
        return replace(alike, labels=model.labels, predictions=recoded(baseline.predictions, codes), scores=scores)

    def compared(
        self, model: Classified, baseline: Classified, scored: ScoredRows, others: ScoredRows | None
    ) -> Classified:
        codes = with_classes_of(model, baseline, labels_are_classes=True)[1].tolist()
        return replace(model, score_change=score_changes(model, baseline, codes, scored, others))

    def named_classes(self, rows: Classified) -> dict[str, int]:
        return named_classes(self.options, rows.classes, rows.spellings)

    def counts(self, rows: Classified) -> dict[str, Any]:
        return {"classes": class_counts(rows, self._classes.unknown)}

    def tables(self, rows: Classified, baseline: Classified | None) -> dict[str, Any]:
        correlation = None
        may_rest_on_labels = is_limited(DISAGREEMENT, self.options) or self.options.labels_from
        if may_rest_on_labels and rows.scores and baseline is not None and baseline.scores:
            correlation = score_correlation(rows.scores, baseline.scores)
        positive = None if rows.positive is None else rows.classes[rows.positive]
        return {"positive_class": positive, "curves": curves(rows.counting), "score_correlation": correlation}

    def strata(self, rows: Classified) -> NDArray[np.integer]:
        return rows.labels.astype(np.min_scalar_type(len(rows.classes)))  # the smallest type sorts fastest

    def sort_keys(self, rows: Classified) -> list[NDArray[Any]]:
        return [rows.scores.positive] if rows.scores and rows.scores.positive is not None else []

    def relabelling(self, rows: Classified) -> Relabelling | None:
        return better_classes(rows, self._renamable(rows))

    def shown(self, rows: Classified, which: Selection) -> Columns:
        columns: Columns = {
            "label": Categories(rows.labels[which], rows.classes),
            "prediction": Categories(rows.predictions[which], rows.classes),
        }
        if rows.scores and rows.scores.positive is not None and rows.positive is not None:
            columns["score"] = rows.scores.positive[which]
        elif rows.scores:
            columns["score"] = self.severity(rows, which)
        return columns

    def severity(self, rows: Classified, which: Selection) -> NDArray[np.floating]:
        """The score of the prediction."""
        scores, predictions = rows.scores, rows.predictions[which]
        if scores and scores.of_prediction is not None:
            return scores.of_prediction[which]
        if scores is None or scores.positive is None:
            return np.full(len(predictions), np.nan)
        values = scores.positive[which]
        return np.where(predictions == rows.scored_class, values, opposite(scores.scale, values))

    def _predict(self, result: NDArray[Any], scores: NDArray[Any] | None) -> Categories:
        """The model's own decision. A threshold from the request overrules it only in `outcomes`."""
        plan, names = self.plan, self._classes.names[: self._classes.known]
        if plan.reads_label:
            own = decoding.by_label(result, scores, plan.own_classes)
            return Categories(own.codes, names if plan.own_classes else own.values)
        if plan.threshold is None or self.options.threshold is not None:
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

    def _renamable(self, rows: Classified) -> list[int]:
        """The classes that the option `classes` would name, in its order; none if the model names them in words."""
        if self._own_classes:
            return list(range(rows.known)) if all(map(is_whole_number, self._own_classes)) else []
        names = rows.classes
        predicted = np.flatnonzero(np.bincount(rows.predictions[rows.answered])).tolist()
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
            self.findings.append(FindingKind.independent_scores.found(message))


TASK = Classification
