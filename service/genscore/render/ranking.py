"""A ranking as a page, and the words that the page and the terminal share."""

from collections import defaultdict
from typing import Any
from urllib.parse import urlencode

from genscore.errors import quoted
from genscore.render import scales
from genscore.render.blocks import Figure, Figures
from genscore.render.templating import PAGES
from genscore.render.text import VERDICTS, given_percent, range_of, series, settings, short_digest
from genscore.report.headline import MetricResult, metric_of, title_of
from genscore.studies.ranking import is_cut, value_of
from genscore.tasks import TASKS
from genscore.wording import capitalized, counted, number, percent, plural_of
from genscore_schemas.studies import HoldoutRanking, RankingEntry

_MOST_NAMED = 3


def html(ranking: HoldoutRanking, linked: bool = False) -> str:
    """One page that has no script and loads nothing. With `linked`, each model leads to its report on the service."""
    return PAGES.get_template("ranking.html").render(context(ranking, linked))


def context(ranking: HoldoutRanking, linked: bool = False) -> dict[str, Any]:
    """The variables of ranking.html, for a page that extends it."""
    return {"ranking": ranking, "linked": linked, "view": RankingView(ranking), "scales": scales, "VERDICTS": VERDICTS}


class RankingView:
    """What is known of each model is kept under the id of its evaluation."""

    def __init__(self, ranking: HoldoutRanking) -> None:
        self._ranking, entries = ranking, ranking.entries
        self._metric = metric_of(ranking.metric)
        self.unit = TASKS[ranking.terms.task].unit
        self.names = _names(entries)
        self.models = len({entry.model for entry in entries})
        self.results = {
            each.evaluation: MetricResult(ranking.metric, value_of(each), each.low, each.high) for each in entries
        }
        self.choice = next(entry for entry in entries if entry.evaluation == ranking.recommended)
        self._best = min(entries, key=lambda entry: self._metric.worse * value_of(entry))
        self.trained = [entry for entry in entries if entry.train_rows]
        self.headline = f"Occam's choice: {self.names[self.choice.evaluation]}"

    def summary(self) -> str:
        ranking, choice, best = self._ranking, self.choice, self._best
        rows, title = counted(ranking.rows, self.unit), title_of(ranking.metric)
        models = counted(self.models, "model")
        if self.models < len(ranking.entries):
            models = f"{len(ranking.entries):,} evaluations of {models}"
        if len(ranking.entries) == 1:
            reason = "It is the only model in this ranking: score others on the same holdout to compare them."
        elif choice is best:
            beaten = choice.mec_bits > ranking.entries[0].mec_bits
            smaller = "every smaller one is worse by more than chance explains" if beaten else "none is smaller"
            reason = f"It has the best {title} of {models} on {rows}, and {smaller}."
        else:
            reason = (
                f"Of {models} it is the smallest that {rows} cannot tell from the best one: "
                f"{title} {self._value(choice)} with {counted(choice.mec_bits, 'bit')}, "
                f"against {self._value(best)} with {counted(best.mec_bits, 'bit')}."
            )
        sentences = [reason]
        if file := self.other_file(choice):
            sentences.append(f"Its file is {file}.")
        if replacing := [self.names[entry.evaluation] for entry in ranking.entries if entry.replaced]:
            named = series(replacing, _MOST_NAMED)
            sentences.append(f"For {named}, one evaluation takes the place of others that fed or read it otherwise.")
        if choice.verdict in ("fail", "inconclusive"):
            sentences.append("It did not pass its gate.")
        if choice.warnings:
            sentences.append(f"Its report warns of {', '.join(choice.warnings)}.")
        if ranking.metric == "error" and ranking.metrics[:1] not in ([], ["error"]):
            sentences.append(f"The error says little for this task: rank with metric={ranking.metrics[0]}.")
        return " ".join(sentences)

    def other_file(self, entry: RankingEntry) -> str:
        """Its file's name, unless the name that it goes by has that."""
        return entry.file_name if entry.file_name and entry.file_name not in self.names[entry.evaluation] else ""

    def options(self, entry: RankingEntry) -> list[str]:
        return settings(entry.options)

    def terms(self) -> str:
        ranking, used = self._ranking, self._ranking.terms
        tolerance = "" if used.tolerance is None else f", correct within ±{used.tolerance:g}"
        compared = f"Compared on the label {quoted(used.label)}{tolerance}, with trees counted by {used.tree_rule}."
        if len({entry.rules for entry in ranking.entries}) > 1:
            compared += " Their capacities were counted by different rule sets: evaluate the older ones again."
        if not ranking.left_out:
            return compared
        lacking = "" if ranking.metric == "error" else " or without this metric"
        return f"{compared} Left out: {counted(ranking.left_out, 'evaluation')} on other terms{lacking}."

    def figures(self) -> Figures:
        choice, best, title = self.choice, self._best, title_of(self._ranking.metric)
        likely = range_of(self.results[choice.evaluation])
        if self._ranking.metric == "error":  # the other intervals are each report's own
            likely += f" at {given_percent(self._ranking.confidence)} confidence"
        holder = f"{self.names[best.evaluation]}; {counted(best.mec_bits, 'bit')}"
        figures = [
            Figure(f"Its {title}", self._value(choice), likely),
            Figure("Its capacity", counted(choice.mec_bits, "bit"), f"MEC, {choice.basis}"),
            Figure("Its G", number(choice.g), f"right {plural_of(self.unit)} per bit"),
            Figure(f"Best {title}", self._value(best), holder),
        ]
        return Figures(figures)

    def cells(self, entry: RankingEntry) -> dict[str, str]:
        """A model's numbers in the table of models, by heading."""
        training = {
            f"Training {plural_of(self.unit)}": number(entry.train_rows),
            "Training error": percent(entry.train_error, 2),
        }
        return {
            "MEC, bits": f"{'about ' if entry.basis == 'estimated' else ''}{entry.mec_bits:,}",
            capitalized(title_of(self._ranking.metric)): self._value(entry),
            "Interval": range_of(self.results[entry.evaluation]),
            **(training if self.trained else {}),
            "G": number(entry.g),
        }

    def address(self, metric: str) -> str:
        """The query that gives these models, compared on that metric."""
        ranking = self._ranking
        same = {"evaluation": ranking.marked} if ranking.marked else ranking.terms.model_dump(exclude_none=True)
        return f"?{urlencode({**same, 'confidence': ranking.confidence, 'metric': metric})}"

    def metric_scale(self) -> scales.Scale:
        values = [end for each in self.results.values() for end in (each.value, each.low, each.high) if end is not None]
        if self._ranking.metric == "error":
            return scales.shares([*values, *(entry.train_error or 0 for entry in self._ranking.entries)])
        return scales.of_metric(self._metric, values)

    def _value(self, entry: RankingEntry) -> str:
        return self._metric.spell(value_of(entry))


def _names(entries: list[RankingEntry]) -> dict[str, str]:
    """Each goes by its name or else its file's, and by any threshold that it was given. Namesakes get more."""
    names = {entry.evaluation: entry.name or entry.file_name or "unnamed model" for entry in entries}
    for entry in filter(is_cut, entries):
        names[entry.evaluation] += "" if entry.threshold is None else f" at the threshold {number(entry.threshold, 6)}"
    for mark in (_file, _date, _digest):
        marks = defaultdict(set)
        for entry in entries:
            marks[names[entry.evaluation]].add(mark(entry))
        for entry in entries:
            if len(marks[names[entry.evaluation]]) > 1:
                names[entry.evaluation] += mark(entry)
    return names


def _file(entry: RankingEntry) -> str:
    return f", {entry.file_name}" if entry.name and entry.file_name else ""


def _date(entry: RankingEntry) -> str:
    return f", {entry.created_at:%Y-%m-%d %H:%M} UTC" if entry.created_at else ""


def _digest(entry: RankingEntry) -> str:
    return f" ({short_digest(entry.model)})"
