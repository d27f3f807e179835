"""A ranking as a page, and the words that the page and the terminal share."""

import math

from genscore.errors import quoted
from genscore.render import scales
from genscore.render.outline import Figure
from genscore.render.templating import PAGES
from genscore.render.text import clip, compact, given_percent, span
from genscore.wording import counted, number, percent
from genscore_schemas.studies import HoldoutRanking, RankingEntry

_DIGEST_SHOWN = len("sha256:") + 12
_MOST_CAPACITY_TICKS = 6


def html(ranking: HoldoutRanking, linked: bool = False) -> str:
    """One page that has no script and loads nothing. With `linked`, each model leads to its report on the service."""
    entries = ranking.entries
    return PAGES.get_template("ranking.html").render(
        ranking=ranking,
        linked=linked,
        across=_capacity_scale(entries[0].mec_bits, entries[-1].mec_bits),
        up=scales.shares(max(entry.error_interval.hoeffding.high, entry.train_error or 0) for entry in entries),
        choice=_choice(ranking),
        figures=_figures(ranking),
        headline=headline(ranking),
        summary=summary(ranking),
        terms=terms(ranking),
        name_of=name_of,
        bits_of=bits_of,
    )


def name_of(entry: RankingEntry) -> str:
    return clip(entry.name or entry.model[:_DIGEST_SHOWN])


def bits_of(entry: RankingEntry) -> str:
    return f"{'about ' if entry.basis == 'estimated' else ''}{entry.mec_bits:,}"


def headline(ranking: HoldoutRanking) -> str:
    return f"Occam's choice: {name_of(_choice(ranking))}"


def summary(ranking: HoldoutRanking) -> str:
    choice, best, models = _choice(ranking), _most_accurate(ranking), len(ranking.entries)
    rows = counted(ranking.rows, "row")
    if models == 1:
        reason = "It is the only model in this ranking: score others on the same holdout to compare them."
    elif choice is best:
        beaten = choice is not ranking.entries[0]
        smaller = "every smaller one is worse by more than chance explains" if beaten else "none is smaller"
        reason = f"It is the most accurate of {models:,} models on {rows}, and {smaller}."
    else:
        reason = (
            f"Of {models:,} models it is the smallest that {rows} cannot tell from the most accurate one: "
            f"{percent(choice.error)} error with {counted(choice.mec_bits, 'bit')}, "
            f"against {percent(best.error)} with {counted(best.mec_bits, 'bit')}."
        )
    return f"{reason} Its report warns of {', '.join(choice.warnings)}." if choice.warnings else reason


def terms(ranking: HoldoutRanking) -> str:
    used = ranking.terms
    tolerance = "" if used.tolerance is None else f", correct within ±{used.tolerance:g}"
    left_out = f" Left out: {counted(ranking.left_out, 'evaluation')} on other terms." if ranking.left_out else ""
    return f"Compared on the label {quoted(used.label)}{tolerance}, with trees counted by {used.tree_rule}.{left_out}"


def _choice(ranking: HoldoutRanking) -> RankingEntry:
    return next(entry for entry in ranking.entries if entry.evaluation == ranking.recommended)


def _most_accurate(ranking: HoldoutRanking) -> RankingEntry:
    return min(ranking.entries, key=lambda entry: entry.error)


def _figures(ranking: HoldoutRanking) -> list[Figure]:
    choice, best = _choice(ranking), _most_accurate(ranking)
    likely = f"{span(choice.error_interval.hoeffding)} at {given_percent(ranking.confidence)} confidence"
    return [
        Figure("Its holdout error", percent(choice.error), likely),
        Figure("Its capacity", counted(choice.mec_bits, "bit"), f"MEC, {choice.basis}"),
        Figure("Its G", number(choice.g), "correct points per bit"),
        Figure("Lowest error", percent(best.error), f"{name_of(best)}, {counted(best.mec_bits, 'bit')}"),
    ]


def _capacity_scale(smallest: int, largest: int) -> scales.Scale:
    """Logarithmic, with room at both ends. A model that has learned nothing sits on the left end."""
    low, high = max(smallest, 1) / 1.6, max(largest, 1) * 1.6
    powers = [10**exponent for exponent in range(math.ceil(math.log10(high)))]
    for factors in ((1, 2, 5), (1, 3), (1,)):
        ticks = [factor * power for power in powers for factor in factors if low <= factor * power <= high]
        if len(ticks) <= _MOST_CAPACITY_TICKS:
            break
    kept = ticks[:: math.ceil(len(ticks) / _MOST_CAPACITY_TICKS)]
    return scales.Scale(low, high, {tick: compact(tick) for tick in kept}, logarithmic=True)
