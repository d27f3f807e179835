"""How often a model passes that is exactly on its limit, and one well inside it. docs/metrics.md has the table.

Each setting is a large population, whose own metrics are the truth. Holdouts are drawn from it with replacement.

    python -m benchmarks.false_passes [--trials 2000]
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from genscore.gate.limits import MEASURES
from genscore.metrics.agreement import ANSWER_DISAGREEMENT, COSINE, SCORE_CHANGE
from genscore.metrics.class_rows import Answered, Cells, Classified, ClassTotals, Scores
from genscore.metrics.classes import IOU
from genscore.metrics.disparities import DISPARITIES, RATES
from genscore.metrics.entities import OF_ENTITIES
from genscore.metrics.estimating import estimate
from genscore.metrics.quantiles import banded
from genscore.metrics.ranking import OF_QUERIES, Ranked
from genscore.metrics.regression import Regressed
from genscore.metrics.similarity import SPEARMAN, Similar
from genscore.metrics.sums import sum_part
from genscore.statistics.choosing import LOGITS, last_to_pass
from genscore.statistics.estimates import LOW, Rate
from genscore.tasks import CLASSIFICATION, METRICS, PER_POSITION, RANKING, REGRESSION, SIMILARITY

TASK_OF = {
    Classified: CLASSIFICATION,
    Answered: PER_POSITION,
    Regressed: REGRESSION,
    Ranked: RANKING,
    Similar: SIMILARITY,
}
POPULATION = 400_000
GROUP_ROWS = 10
RISK, PLANNED_RISK = 0.05, 0.05 / 20
ROOM = 5
"""A model is well inside its limit by so many standard deviations of the measured value."""
ALL_METHODS, WITH_NORMAL = ("hoeffding", "exact", "normal"), ("exact", "normal")


@dataclass
class Setting:
    title: str
    rows: int
    model: object
    baseline: object = None
    grouped: bool = False
    slices: object = None
    """Each row's. With them, the differences and ratios are simulated in the place of the metrics."""
    methods: tuple = ("exact",)
    only: tuple = ()
    """The metrics to simulate, if not all of the task's."""


def two_classes(labels, logits):
    return Classified.of(labels, (logits > 0).astype(np.int32), logits, "logit")


def rare_class(random):
    """5% are positive, and 3% of those look like any negative: a sample often misses them."""
    labels = (random.random(POPULATION) < 0.05).astype(np.int32)
    logits = 4 * labels * (random.random(POPULATION) > 0.03) - 2.7 + random.normal(size=POPULATION)
    model = two_classes(labels, 2 * logits)
    for rows, methods in ((500, ("exact",)), (2000, ALL_METHODS), (10_000, WITH_NORMAL)):
        yield Setting("5% positives, 3% of them hard", rows, model, methods=methods)
    yield Setting("The same, lognormal weights", 2000, replace(model, weights=random.lognormal(size=POPULATION)))
    baseline = two_classes(labels, 2 * logits + random.normal(size=POPULATION))
    model = replace(model, changed=baseline.predictions != model.predictions)
    yield Setting("The same, against a baseline", 2000, model, baseline, methods=ALL_METHODS)


def grouped_rows(random):
    """A group shares its label and most of its noise."""
    groups = POPULATION // GROUP_ROWS
    labels = (random.random(groups) < 0.3).astype(np.int32).repeat(GROUP_ROWS)
    noise = random.normal(size=groups).repeat(GROUP_ROWS) + 0.5 * random.normal(size=POPULATION)
    yield Setting(
        "30% positives, in groups of 10",
        2000,
        two_classes(labels, 3 * labels - 1.7 + noise),
        grouped=True,
        methods=ALL_METHODS,
    )


def five_classes(random):
    labels = random.choice(5, POPULATION, p=[0.45, 0.25, 0.15, 0.1, 0.05]).astype(np.int32)
    scores = special.softmax(2 * (2.5 * np.eye(5)[labels] + random.normal(size=(POPULATION, 5))), axis=1)
    model = Classified.of(labels, scores.argmax(axis=1), classes=list("abcde"), positive=None)
    of_label = scores[np.arange(POPULATION), labels]
    model = replace(model, scores=Scores("probability", None, of_label, lambda number: scores[:, number]))
    yield Setting("5 classes, the rarest 5%", 1000, model)


def positions(random):
    """Three classes over 100 positions. 3% of the rows go badly wrong as a whole."""
    rows = POPULATION // 10
    labelled = random.multinomial(100, random.dirichlet([6, 2, 1], rows))
    hits = random.binomial(labelled, np.where(random.random((rows, 1)) < 0.03, 0.3, 0.95))
    counts = hits, labelled, hits + np.roll(labelled - hits, 1, axis=1)
    model = Answered(
        labels=np.zeros(rows),
        predictions=np.zeros(rows),
        correct=hits.sum(axis=1) == 100,
        has_nan=np.zeros(rows, bool),
        scored=np.full(rows, 100),
        right=hits.sum(axis=1),
        cells=Cells(np.full(rows, 3), np.tile(np.arange(3), rows), ClassTotals(*(each.ravel() for each in counts))),
        classes=list("abc"),
        known=3,
        are_tags=False,
    )
    yield Setting("Masks, 3% of them badly wrong", 200, model, methods=ALL_METHODS)
    copy = replace(model, positive=2, changed=~model.correct, differing=model.scored - model.right)
    yield Setting("The same, for their rarest class and as a copy", 200, copy, only=(IOU, ANSWER_DISAGREEMENT))


def regressor(labels, errors):
    return Regressed.of(labels, labels + errors)


def regression(random):
    labels, normal = random.normal(10, 3, POPULATION).clip(min=1), random.normal(size=POPULATION)
    lognormal = np.sign(normal) * random.lognormal(size=POPULATION)
    outliers = normal * np.where(random.random(POPULATION) < 0.01, 10, 1)
    yield Setting("Normal errors", 100, regressor(labels, normal))
    for rows in (100, 1000):
        yield Setting("Lognormal errors", rows, regressor(labels, lognormal), methods=WITH_NORMAL)
    for rows, methods in ((100, ("exact",)), (300, WITH_NORMAL), (3000, ("exact",))):
        yield Setting("1% of errors ten times as large", rows, regressor(labels, outliers), methods=methods)
    huge = normal * np.where(np.arange(POPULATION) % 1000 == 0, 30, 1)
    yield Setting("0.1% of errors thirty times as large", 1000, regressor(labels, huge))
    yield Setting("Very skewed labels", 100, regressor(random.lognormal(0, 1.5, POPULATION), normal))
    baseline = regressor(labels, 0.8 * lognormal + random.normal(size=POPULATION))
    model = regressor(labels, lognormal)
    model = replace(model, changed=abs(baseline.predictions - model.predictions)[:, 0] > 1)
    yield Setting("Lognormal errors, against a baseline", 1000, model, baseline, methods=WITH_NORMAL)


def quantiles(random):
    centres = random.normal(10, 3, POPULATION)
    bands = centres[:, None] + [-1.28, 1.28]
    model = banded(centres + random.normal(size=POPULATION), bands, [0.1, 0.9])
    yield Setting("Two quantiles, normal errors", 1000, model, methods=ALL_METHODS)


def three_slices(random):
    """They have 50%, 30% and 20% of the rows, and the scores of each are shifted a little further."""
    slices = random.choice(3, POPULATION, p=[0.5, 0.3, 0.2])
    labels = (random.random(POPULATION) < 0.3).astype(np.int32)
    model = two_classes(labels, 2 * labels - 1 - 0.25 * slices + random.normal(size=POPULATION))
    yield Setting("30% positives, in three slices", 3000, model, slices=slices)


def sentences(random):
    """Each has 1.5 entities on average. In 3% of them few are found, and there are many false alarms."""
    rows = POPULATION // 10
    labelled, is_hard = random.poisson(1.5, rows), random.random(rows) < 0.03
    hits = random.binomial(labelled, np.where(is_hard, 0.2, 0.9))
    counts = ClassTotals(hits, labelled, hits + random.poisson(np.where(is_hard, 3, 0.1)))
    entities = Cells(np.ones(rows, int), np.zeros(rows, int), counts)
    model = replace(next(positions(random)).model, entities=entities, entity_types=["PER"])
    yield Setting("Sentences, 3% of them hard", 500, model, methods=WITH_NORMAL, only=OF_ENTITIES)


def queries(random):
    """Each has 20 candidates, of which the first and a tenth of the others are relevant. Scores often tie."""
    count = POPULATION // 10
    relevance = np.maximum(np.arange(20) == 0, random.choice(3, (count, 20), p=[0.9, 0.06, 0.04])).ravel()
    scores = 2 * relevance + random.normal(size=len(relevance))
    model, baseline = (
        Ranked.of(np.arange(count).repeat(20), relevance, each.round(1))
        for each in (scores, scores + 0.3 * random.normal(size=len(scores)))
    )
    yield Setting("Queries of 20 candidates", 500, model, methods=WITH_NORMAL, only=OF_QUERIES)
    yield Setting("The same queries, against a baseline", 500, model, baseline, only=OF_QUERIES)


def embedders(random):
    """The labels have six grades."""
    likeness = random.normal(size=POPULATION // 10)
    labels, cosines = (1.5 * likeness).round().clip(-2, 3), likeness + 0.5 * random.normal(size=len(likeness))
    model, baseline = (Similar.of(labels, each) for each in (cosines, cosines + 0.2 * random.normal(size=len(labels))))
    yield Setting("Pairs of texts", 300, model, methods=WITH_NORMAL, only=(SPEARMAN,))
    yield Setting("The same pairs, against a baseline", 300, model, baseline, only=(SPEARMAN,))


def copies(random):
    changes = np.where(random.random(POPULATION) < 0.005, 0.5, 0.01) * random.random(POPULATION)
    model = two_classes(np.zeros(POPULATION, np.int32), -changes)
    model = replace(model, changed=changes > 0.25, score_change=changes, cosines=1 - changes)
    yield Setting("A copy, far off on 0.5% of the rows", 1000, model, methods=WITH_NORMAL, only=(SCORE_CHANGE, COSINE))


FAMILIES = (
    *(rare_class, grouped_rows, five_classes, positions, regression, quantiles, three_slices),
    *(sentences, queries, embedders, copies),
)


def estimates(model, baseline, slices, method, only):
    """Of each metric; with a baseline, of its change."""
    if slices is not None:
        parts = [sum_part(RATES, model.take(np.flatnonzero(slices == code))).metrics for code in np.unique(slices)]
        pairs = {rate: np.array([(part[rate.name].value, part[rate.name].trials) for part in parts]) for rate in RATES}
        return {name: each.spread(*pairs[each.rate].T) for name, each in DISPARITIES.items()}
    part = sum_part(only or TASK_OF[type(model)].metrics, model, baseline, method=method, gated=METRICS)
    factors = {name: 1 if sums.baseline else 0 for name, sums in part.metrics.items()}
    return {name: estimate(METRICS[name], sums, part, factors[name]) for name, sums in part.metrics.items()}


def draw(setting, random):
    if setting.grouped:
        groups = random.integers(POPULATION // GROUP_ROWS, size=setting.rows // GROUP_ROWS)
        chosen = (groups[:, None] * GROUP_ROWS + np.arange(GROUP_ROWS)).ravel()
        return replace(setting.model.take(chosen), groups=np.arange(setting.rows) // GROUP_ROWS), None, None
    chosen = random.integers(len(setting.model), size=setting.rows)
    baseline = None if setting.baseline is None else setting.baseline.take(chosen)
    return setting.model.take(chosen), baseline, None if setting.slices is None else setting.slices[chosen]


@dataclass
class Passes:
    """The shares of the holdouts that pass."""

    guarantee: str
    on_the_limit: float
    well_inside: float
    at_planned_risk: float


def simulate(setting, method, trials, random):
    """By metric. Under `hoeffding`, only those whose bound is not the same as under `exact`."""
    truths = estimates(setting.model, setting.baseline, setting.slices, method, setting.only)
    drawn = defaultdict(list)
    for _ in range(trials):
        for name, found in estimates(*draw(setting, random), method, setting.only).items():
            drawn[name] += [found] if found else []
    if method == "hoeffding":
        drawn = {name: found for name, found in drawn.items() if depends_on_the_method(found[0], MEASURES[name].worse)}
    return {
        name: passes(found, truths[name].value, MEASURES[name].worse, method, trials) for name, found in drawn.items()
    }


def depends_on_the_method(found, side):
    return found.bound(side, RISK, "hoeffding") != found.bound(side, RISK, "exact")


def passes(found, truth, side, method, trials):
    def clearing(among, limit, risk):
        return [each for each in among if each.clears(limit, side, risk, method, scale=1)]

    inside = clearing(found, truth + side * ROOM * np.std([each.value for each in found]), RISK)
    wrongly = clearing(inside, truth, RISK)
    shares = (len(each) / trials for each in (wrongly, inside, clearing(wrongly, truth, PLANNED_RISK)))
    return Passes(found[0].guarantee_under(method), *shares)


def table_row(setting, method, trials, random):
    results = simulate(setting, method, trials, random)

    def cell(guarantee):
        named = {name: each for name, each in results.items() if each.guarantee == guarantee}
        return ", ".join(
            f"`{name}` {100 * each.on_the_limit:.1f}/{100 * each.well_inside:.0f}" for name, each in named.items()
        )

    planned = max(each.at_planned_risk for each in results.values())
    return (
        f"| {setting.title} | {setting.rows:,} | {method} | {cell('strict')} | {cell('approximate')} | {planned:.2%} |"
    )


def chosen_thresholds(trials, random, rows=10_000, limit=0.9):
    """For the lowest threshold with that precision: the shares of holdouts that choose a wrong one, and any at all."""
    labels = random.random(POPULATION) < 0.2
    logits = 3 * (3 * labels - 1.5 + random.normal(size=POPULATION))

    def precisions(chosen):
        hits, alarms = (
            np.sort(-logits[chosen][labels[chosen] == kind]).searchsorted(np.negative(LOGITS)) for kind in (1, 0)
        )
        return {
            logit: Rate(hit / max(1, hit + alarm), hit + alarm)
            for logit, hit, alarm in zip(LOGITS, hits, alarms, strict=True)
        }

    def choose(measured):
        return last_to_pass(LOGITS, lambda logit, share: measured[logit].clears(limit, LOW, RISK * share, "exact", 1))

    truths = precisions(slice(None))
    choices = list(filter(None, (choose(precisions(random.integers(POPULATION, size=rows))) for _ in range(trials))))
    return sum(truths[each.candidate].value < limit for each in choices) / trials, len(choices) / trials


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| Data | Rows | Method | Strict | Approximate | Worst at 0.25% |\n|---|---|---|---|---|---|")
    for seed, family in enumerate(FAMILIES):
        random = np.random.default_rng(seed)
        for setting in list(family(random)):
            for method in setting.methods:
                print(table_row(setting, method, trials, random), flush=True)
    wrong, found = chosen_thresholds(trials, np.random.default_rng(len(FAMILIES)))
    shares = f"{100 * wrong:.1f}/{100 * found:.0f}"
    print(f"| 20% positives, `choose_threshold=lowest` | 10,000 | exact | `precision` {shares} |  |  |")


if __name__ == "__main__":
    main()
