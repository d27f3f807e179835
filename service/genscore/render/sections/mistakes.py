"""The rows that the model got most wrong, and how to find each in the holdout."""

from genscore.errors import quoted
from genscore.render.blocks import Depth, Section, Table
from genscore.render.text import SOURCES
from genscore.report import headline
from genscore.wording import number, plural_of
from genscore_schemas.report import Report

Columns = dict[str, list[str | None]]

_NOT_FINITE = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}
_ANY_SOURCE = (
    "Source",
    "a picture's path or id, the line of a text file, the row of a sheet, an array's index from 0, or else the row",
)


def mistakes(report: Report) -> Section | None:
    """Without the columns that no row has."""
    wrong, task = report.mistakes, headline.task_of(report)
    if not wrong:
        return None
    (places, on_places), (scores, on_scores) = _places(report), _scores(report)
    texts = {heading: cells for heading, cells in (places | _answers(report)).items() if any(cells)}
    columns = texts | {heading: cells for heading, cells in scores.items() if any(cells)}
    rows = [[cell or "" for cell in row] for row in zip(*columns.values(), strict=True)]
    caption = " ".join(filter(None, [on_places, on_scores, _unlisted(report)]))
    table = Table(list(columns), rows, range(len(texts)), longest_text=160, brief_rows=10, caption=caption)

    title = task.mistakes_title if wrong[0].score is None or report.labels_from else "Most confident mistakes"
    lead = f"Look at these {plural_of(task.unit)} first: a wrong label shows here as well as a wrong model."
    if report.labels_from:
        lead = f"On these {plural_of(task.unit)} the model answers otherwise than the baseline."
    return Section(title, f"{lead} The predictions file has them all.", [table], Depth.DETAIL)


SECTIONS = (mistakes,)


def _places(report: Report) -> tuple[Columns, str]:
    """The columns that lead back to the holdout, and what they mean."""
    wrong, source, is_ranking = report.mistakes, report.interpretation.source, report.task == "ranking"
    columns: Columns = {"Row": [str(each.row) for each in wrong]}
    meaning = "Row counts the holdout's rows from 1."
    if is_ranking:
        meaning = "Row is that of the query's top candidate, counted from 1."
    if any(each.source not in (None, str(each.row)) for each in wrong):
        heading, words = SOURCES[source] if source else _ANY_SOURCE
        columns[heading] = [each.source for each in wrong]
        meaning += f" {heading} is {words}; the predictions file calls it source."
    columns["Query" if is_ranking else "Id"] = [each.id for each in wrong]
    return columns, meaning


def _answers(report: Report) -> Columns:
    labels: list[str | None] = [each.label for each in report.mistakes]
    predictions: list[str | None] = [each.prediction or "(none)" for each in report.mistakes]
    if report.task in ("regression", "similarity"):
        predictions = [_NOT_FINITE.get(each or "", each) for each in predictions]
    if headline.task_of(report).several_answers or report.targets:  # the prediction tells how they meet the labels
        return {"Boxes" if report.task == "detection" else "Answers": predictions}
    if report.task == "ranking":
        return {"Highest relevance": labels, "Relevance at the top": predictions}
    if report.task != "similarity":
        return {"Baseline" if report.labels_from else "Label": labels, "Prediction": predictions}
    if report.labels_from and "spearman" not in report.metrics:  # each row is one text, and no pair
        return {"Cosine with the baseline": predictions}
    return {"Baseline's cosine" if report.labels_from else "Label": labels, "Cosine": predictions}


def _scores(report: Report) -> tuple[Columns, str]:
    """The scores, and which of them the predictions file has."""

    def spelled(score: float | None) -> str | None:
        return None if score is None else number(score, 4)

    columns = {"Score of prediction": [spelled(each.score) for each in report.mistakes]}
    positive = report.classification.positive_class if report.classification else None
    if positive is None or not any(columns["Score of prediction"]):
        return columns, ""
    columns[f"Score of {quoted(positive)}"] = [spelled(each.positive_score) for each in report.mistakes]
    return columns, f"The predictions file has the score of {quoted(positive)}, whatever was predicted."


def _unlisted(report: Report) -> str:
    """Up to release 3.1.0, a NaN came after all other misses."""
    regression = report.regression
    if regression is None or regression.mae is not None or regression.quantiles or report.targets:
        return ""
    is_listed = any(each.prediction in _NOT_FINITE for each in report.mistakes)
    return "" if is_listed else "Rows for which the model gives NaN are not among these."
