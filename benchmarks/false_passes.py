"""How often a model that is exactly on its limit passes, for each metric's bound. docs/metrics.md has the table.

Each setting is a large population, whose own metrics are the truth. Holdouts are drawn from it with replacement.

    python -m benchmarks.false_passes [--trials 2000]
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from genscore.metrics.class_rows import Answered, Cells, Classified, ClassTotals, Scores
from genscore.metrics.estimating import estimate
from genscore.metrics.regression import Regressed
from genscore.metrics.sums import sum_part
from genscore.tasks import CLASSIFICATION, METRICS, PER_POSITION, REGRESSION

TASK_OF = {Classified: CLASSIFICATION, Answered: PER_POSITION, Regressed: REGRESSION}
POPULATION = 400_000
GROUP_ROWS = 10
RISK, PLANNED_RISK = 0.05, 0.05 / 20


@dataclass
class Setting:
    title: str
    rows: int
    model: object
    baseline: object = None
    grouped: bool = False


def two_classes(labels, logits):
    return Classified.of(labels, (logits > 0).astype(np.int32), logits, "logit")


def rare_class(random):
    """5% are positive, and 3% of those look like any negative: a sample often misses them."""
    labels = (random.random(POPULATION) < 0.05).astype(np.int32)
    logits = 4 * labels * (random.random(POPULATION) > 0.03) - 2.7 + random.normal(size=POPULATION)
    model = two_classes(labels, 2 * logits)
    for rows in (500, 2000, 10_000):
        yield Setting("5% positives, 3% of them hard", rows, model)
    yield Setting("The same, lognormal weights", 2000, replace(model, weights=random.lognormal(size=POPULATION)))
    baseline = two_classes(labels, 2 * logits + random.normal(size=POPULATION))
    model = replace(model, changed=baseline.predictions != model.predictions)
    yield Setting("The same, against a baseline", 2000, model, baseline)


def grouped_rows(random):
    """A group shares its label and most of its noise."""
    groups = POPULATION // GROUP_ROWS
    labels = (random.random(groups) < 0.3).astype(np.int32).repeat(GROUP_ROWS)
    noise = random.normal(size=groups).repeat(GROUP_ROWS) + 0.5 * random.normal(size=POPULATION)
    yield Setting("30% positives, in groups of 10", 2000, two_classes(labels, 3 * labels - 1.7 + noise), grouped=True)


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
    yield Setting("Masks, 3% of them badly wrong", 200, model)


def regressor(labels, errors):
    return Regressed.of(labels, labels + errors)


def regression(random):
    labels, normal = random.normal(10, 3, POPULATION), random.normal(size=POPULATION)
    lognormal = np.sign(normal) * random.lognormal(size=POPULATION)
    outliers = normal * np.where(random.random(POPULATION) < 0.01, 10, 1)
    yield Setting("Normal errors", 100, regressor(labels, normal))
    for rows in (100, 1000):
        yield Setting("Lognormal errors", rows, regressor(labels, lognormal))
    for rows in (100, 300, 3000):
        yield Setting("1% of errors ten times as large", rows, regressor(labels, outliers))
    huge = normal * np.where(np.arange(POPULATION) % 1000 == 0, 30, 1)
    yield Setting("0.1% of errors thirty times as large", 1000, regressor(labels, huge))
    yield Setting("Very skewed labels", 100, regressor(random.lognormal(0, 1.5, POPULATION), normal))
    baseline = regressor(labels, 0.8 * lognormal + random.normal(size=POPULATION))
    model = regressor(labels, lognormal)
    model = replace(model, changed=abs(baseline.predictions - model.predictions)[:, 0] > 1)
    yield Setting("Lognormal errors, against a baseline", 1000, model, baseline)


FAMILIES = rare_class, grouped_rows, five_classes, positions, regression


def estimates(model, baseline):
    """Of each metric; with a baseline, of its change."""
    part = sum_part(TASK_OF[type(model)].metrics, model, baseline)
    factors = {name: 1 if sums.baseline else 0 for name, sums in part.metrics.items()}
    return {name: estimate(METRICS[name], sums, part, factors[name]) for name, sums in part.metrics.items()}


def draw(setting, random):
    if setting.grouped:
        groups = random.integers(POPULATION // GROUP_ROWS, size=setting.rows // GROUP_ROWS)
        chosen = (groups[:, None] * GROUP_ROWS + np.arange(GROUP_ROWS)).ravel()
        return replace(setting.model.take(chosen), groups=np.arange(setting.rows) // GROUP_ROWS), None
    chosen = random.integers(len(setting.model), size=setting.rows)
    return setting.model.take(chosen), None if setting.baseline is None else setting.baseline.take(chosen)


def simulate(setting, trials, random):
    """By metric and risk, the share of holdouts that pass; and each metric's guarantee."""
    truths = {name: found.value for name, found in estimates(setting.model, setting.baseline).items()}
    passes, guarantees = Counter(), {}
    for _ in range(trials):
        for name, found in estimates(*draw(setting, random)).items():
            if found is None:
                continue
            guarantees[name] = found.guarantee
            for risk in (RISK, PLANNED_RISK):
                if not found.clears(truths[name], METRICS[name].worse, risk, "exact", scale=1):
                    break
                passes[name, risk] += 1
    rates = {name: {risk: passes[name, risk] / trials for risk in (RISK, PLANNED_RISK)} for name in truths}
    return rates, guarantees


def table_row(setting, trials, random):
    shares, guarantees = simulate(setting, trials, random)

    def rates(guarantee):
        names = [name for name in shares if guarantees.get(name) == guarantee]
        return ", ".join(f"`{name}` {shares[name][RISK]:.1%}" for name in names)

    planned = max(share[PLANNED_RISK] for share in shares.values())
    return f"| {setting.title} | {setting.rows:,} | {rates('strict')} | {rates('approximate')} | {planned:.2%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| Data | Rows | Strict | Approximate | Worst at 0.25% |\n|---|---|---|---|---|")
    for seed, family in enumerate(FAMILIES):
        random = np.random.default_rng(seed)
        for setting in list(family(random)):
            print(table_row(setting, trials, random), flush=True)


if __name__ == "__main__":
    main()
