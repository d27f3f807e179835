"""A ranking as a page, and the words that the page and the terminal share."""

import math
from collections import Counter
from typing import Any
from urllib.parse import urlencode

from genscore.errors import quoted
from genscore.render import scales
from genscore.render.outline import Figure, range_of
from genscore.render.templating import PAGES
from genscore.render.text import compact, given_percent, shortened
from genscore.report.headline import Standing, metric_of, title_of
from genscore.wording import counted, number
from genscore_schemas.studies import HoldoutRanking, RankingEntry

_DIGEST_START = slice(len("sha256:"), len("sha256:") + 6)
_LONGEST_NAME = 60
_MOST_TICKS = 6


def html(ranking: HoldoutRanking, linked: bool = False) -> str:
    """One page that has no script and loads nothing. With `linked`, each model leads to its report on the service."""
    return PAGES.get_template("ranking.html").render(context(ranking, linked))


def context(ranking: HoldoutRanking, linked: bool = False) -> dict[str, Any]:
    """The variables of ranking.html, for a page that extends it."""
    entries = ranking.entries
    train_rows = {entry.train_rows for entry in entries if entry.train_rows}
    return {
        "ranking": ranking,
        "linked": linked,
        "choice": _choice(ranking),
        "headline": headline(ranking),
        "summary": summary(ranking),
        "terms": terms(ranking),
        "figures": _figures(ranking),
        "whole_names": _whole_names(ranking),
        "names": names(ranking),
        "standings": {entry.evaluation: standing(ranking, entry) for entry in entries},
        "bits_of": bits_of,
        "own_address": _address(ranking, ranking.metric),
        "metric_links": {title_of(key): _address(ranking, key) for key in ranking.metrics if key != ranking.metric},
        "up": _metric_scale(ranking),
        "by_capacity": _count_scale(entries[0].mec_bits, entries[-1].mec_bits),
        "by_train_rows": _count_scale(min(train_rows), max(train_rows)) if len(train_rows) > 1 else None,
    }


def names(ranking: HoldoutRanking) -> dict[str, str]:
    """A short name for each entry, by its evaluation. No two are the same."""
    whole = _whole_names(ranking)
    short = shortened(whole.values(), _LONGEST_NAME)
    return {evaluation: short[name] for evaluation, name in whole.items()}


def bits_of(entry: RankingEntry) -> str:
    return f"{'about ' if entry.basis == 'estimated' else ''}{entry.mec_bits:,}"


def standing(ranking: HoldoutRanking, entry: RankingEntry) -> Standing:
    """An entry's value and interval in the ranking's metric."""
    return Standing(ranking.metric, entry.error if entry.value is None else entry.value, entry.low, entry.high)


def headline(ranking: HoldoutRanking) -> str:
    return f"Occam's choice: {names(ranking)[_choice(ranking).evaluation]}"


def summary(ranking: HoldoutRanking) -> str:
    choice, best, models = _choice(ranking), _best(ranking), len(ranking.entries)
    rows, title = counted(ranking.rows, "row"), title_of(ranking.metric)
    if models == 1:
        reason = "It is the only model in this ranking: score others on the same holdout to compare them."
    elif choice is best:
        beaten = choice is not ranking.entries[0]
        smaller = "every smaller one is worse by more than chance explains" if beaten else "none is smaller"
        reason = f"It has the best {title} of {models:,} models on {rows}, and {smaller}."
    else:
        reason = (
            f"Of {models:,} models it is the smallest that {rows} cannot tell from the best one: "
            f"{title} {_value(ranking, choice)} with {counted(choice.mec_bits, 'bit')}, "
            f"against {_value(ranking, best)} with {counted(best.mec_bits, 'bit')}."
        )
    sentences = [reason]
    if choice.verdict in ("fail", "inconclusive"):
        sentences.append("It did not pass its gate.")
    if choice.warnings:
        sentences.append(f"Its report warns of {', '.join(choice.warnings)}.")
    if ranking.metric == "error" and ranking.metrics[:1] not in ([], ["error"]):
        sentences.append(f"The error says little for this task: rank with metric={ranking.metrics[0]}.")
    return " ".join(sentences)


def terms(ranking: HoldoutRanking) -> str:
    used = ranking.terms
    tolerance = "" if used.tolerance is None else f", correct within ±{used.tolerance:g}"
    compared = f"Compared on the label {quoted(used.label)}{tolerance}, with trees counted by {used.tree_rule}."
    if len({entry.rules for entry in ranking.entries}) > 1:
        compared += " Their capacities were counted by different rule sets: evaluate the older ones again."
    if not ranking.left_out:
        return compared
    lacking = "" if ranking.metric == "error" else " or without this metric"
    return f"{compared} Left out: {counted(ranking.left_out, 'evaluation')} on other terms{lacking}."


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


def _choice(ranking: HoldoutRanking) -> RankingEntry:
    return next(entry for entry in ranking.entries if entry.evaluation == ranking.recommended)


def _best(ranking: HoldoutRanking) -> RankingEntry:
    return min(ranking.entries, key=lambda entry: metric_of(ranking.metric).worse * standing(ranking, entry).value)


def _value(ranking: HoldoutRanking, entry: RankingEntry) -> str:
    return metric_of(ranking.metric).spell(standing(ranking, entry).value)


def _figures(ranking: HoldoutRanking) -> list[Figure]:
    choice, best, title = _choice(ranking), _best(ranking), title_of(ranking.metric)
    likely = range_of(standing(ranking, choice))
    if ranking.metric == "error":  # the other intervals are each report's own
        likely += f" at {given_percent(ranking.confidence)} confidence"
    holder = f"{names(ranking)[best.evaluation]}; {counted(best.mec_bits, 'bit')}"
    return [
        Figure(f"Its {title}", _value(ranking, choice), likely),
        Figure("Its capacity", counted(choice.mec_bits, "bit"), f"MEC, {choice.basis}"),
        Figure("Its G", number(choice.g), "right rows per bit"),
        Figure(f"Best {title}", _value(ranking, best), holder),
    ]


def _address(ranking: HoldoutRanking, metric: str) -> str:
    """The query that gives these models, compared on that metric."""
    same = {"evaluation": ranking.marked} if ranking.marked else ranking.terms.model_dump(exclude_none=True)
    return f"?{urlencode({**same, 'confidence': ranking.confidence, 'metric': metric})}"


def _metric_scale(ranking: HoldoutRanking) -> scales.Scale:
    found = [standing(ranking, entry) for entry in ranking.entries]
    values = [end for each in found for end in (each.value, each.low, each.high) if end is not None]
    if ranking.metric == "error":
        return scales.shares([*values, *(entry.train_error or 0 for entry in ranking.entries)])
    return scales.of_metric(metric_of(ranking.metric), values)


def _count_scale(smallest: int, largest: int) -> scales.Scale:
    """Logarithmic, with room at both ends. A model that has learned nothing sits on the left end."""
    low, high = max(smallest, 1) / 1.6, max(largest, 1) * 1.6
    powers = [10**exponent for exponent in range(math.ceil(math.log10(high)))]
    for factors in ((1, 2, 5), (1, 3), (1,)):
        ticks = [factor * power for power in powers for factor in factors if low <= factor * power <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    kept = ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]
    return scales.Scale(low, high, {tick: compact(tick) for tick in kept}, logarithmic=True)
