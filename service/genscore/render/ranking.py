"""A ranking as a page, and the words that the page and the terminal share."""

from collections import Counter
from typing import Any
from urllib.parse import urlencode

from genscore.errors import quoted
from genscore.render import scales
from genscore.render.blocks import Figure, Figures
from genscore.render.templating import PAGES
from genscore.render.text import VERDICTS, given_percent, range_of, shortened
from genscore.report.headline import MetricResult, metric_of, title_of
from genscore.studies.ranking import value_of
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.studies import HoldoutRanking, RankingEntry

_DIGEST_START = slice(len("sha256:"), len("sha256:") + 6)
_LONGEST_NAME = 60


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
        self.whole_names = _whole_names(ranking)
        short = shortened(self.whole_names.values(), _LONGEST_NAME)
        self.names = {evaluation: short[name] for evaluation, name in self.whole_names.items()}
        self.results = {
            each.evaluation: MetricResult(ranking.metric, value_of(each), each.low, each.high) for each in entries
        }
        self.choice = next(entry for entry in entries if entry.evaluation == ranking.recommended)
        self._best = min(entries, key=lambda entry: self._metric.worse * value_of(entry))
        self.trained = [entry for entry in entries if entry.train_rows]
        self.headline = f"Occam's choice: {self.names[self.choice.evaluation]}"

    def summary(self) -> str:
        ranking, choice, best = self._ranking, self.choice, self._best
        models, rows, title = len(ranking.entries), counted(ranking.rows, "row"), title_of(ranking.metric)
        if models == 1:
            reason = "It is the only model in this ranking: score others on the same holdout to compare them."
        elif choice is best:
            beaten = choice is not ranking.entries[0]
            smaller = "every smaller one is worse by more than chance explains" if beaten else "none is smaller"
            reason = f"It has the best {title} of {models:,} models on {rows}, and {smaller}."
        else:
            reason = (
                f"Of {models:,} models it is the smallest that {rows} cannot tell from the best one: "
                f"{title} {self._value(choice)} with {counted(choice.mec_bits, 'bit')}, "
                f"against {self._value(best)} with {counted(best.mec_bits, 'bit')}."
            )
        sentences = [reason]
        if choice.verdict in ("fail", "inconclusive"):
            sentences.append("It did not pass its gate.")
        if choice.warnings:
            sentences.append(f"Its report warns of {', '.join(choice.warnings)}.")
        if ranking.metric == "error" and ranking.metrics[:1] not in ([], ["error"]):
            sentences.append(f"The error says little for this task: rank with metric={ranking.metrics[0]}.")
        return " ".join(sentences)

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
            Figure("Its G", number(choice.g), "right rows per bit"),
            Figure(f"Best {title}", self._value(best), holder),
        ]
        return Figures(figures)

    def cells(self, entry: RankingEntry) -> dict[str, str]:
        """A model's numbers in the table of models, by heading."""
        training = {"Training rows": number(entry.train_rows), "Training error": percent(entry.train_error, 2)}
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


def _whole_names(ranking: HoldoutRanking) -> dict[str, str]:
    """A model without a name of its own goes by its file and date, and only if those are shared too by its digest."""
    given = Counter(entry.name for entry in ranking.entries)
    whole = {}
    for entry in ranking.entries:
        own_name = entry.name and given[entry.name] == 1
        parts = [entry.name] if own_name else [entry.name, _file_and_date(entry)]
        whole[entry.evaluation] = ", ".join(filter(None, parts))
    taken = Counter(whole.values())
    for entry in ranking.entries:
        if taken[whole[entry.evaluation]] > 1:
            whole[entry.evaluation] += f" ({entry.model[_DIGEST_START]})"
    return whole


def _file_and_date(entry: RankingEntry) -> str:
    date = f", {entry.created_at:%Y-%m-%d %H:%M} UTC" if entry.created_at else ""
    return f"{entry.file_name or 'unnamed model'}{date}"
