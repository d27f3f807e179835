"""How often a detector passes that is exactly on its limit. docs/detection.md has the table.

Each setting is a large population, whose own mAP is the truth. Holdouts are drawn from it with replacement.

    python -m benchmarks.map_bound [--trials 1000]
"""

import argparse
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.scenes import boxes_for, objects_in
from genscore.metrics.box_rows import Detected
from genscore.metrics.detection import MAP, MAP50, MAP75
from genscore.metrics.estimating import estimate
from genscore.metrics.sums import sum_part
from genscore.statistics.estimates import LOW

METRICS = (MAP, MAP50, MAP75)
RISK = 0.05


class Setting(NamedTuple):
    classes: int
    pictures: int
    has_baseline: bool = False


SETTINGS = [
    *(Setting(1, 100), Setting(20, 100), Setting(20, 500), Setting(80, 1000), Setting(80, 5000)),
    *(Setting(80, 1000, has_baseline=True), Setting(80, 5000, has_baseline=True)),
]


def populations(classes, size, random):
    """Two equally good detectors, which find the same pictures hard."""
    objects, difficulty = objects_in(size, classes, random), random.lognormal(0, 0.5, size)
    names = [str(number) for number in range(classes)]
    return [Detected.of(objects, boxes_for(objects, classes, difficulty, 5, random), names) for _ in range(2)]


def simulate(setting, trials, random, population=200_000):
    """The share of holdouts that pass, for each metric on its limit; and the median distance to the bound of `map`."""
    model, baseline = populations(setting.classes, population, random)
    factor = int(setting.has_baseline)
    truths = [each.compute(model).value - (factor and each.compute(baseline).value) for each in METRICS]
    bounds, margins = [], []
    for _ in range(trials):
        drawn = random.integers(population, size=setting.pictures)
        own = replace(model.take(drawn), picture_hashes=np.arange(setting.pictures, dtype=np.uint64))
        part = sum_part(METRICS, own, baseline.take(drawn) if factor else None)
        found = [estimate(metric, part.metrics[metric.name], part, factor) for metric in METRICS]
        bounds.append([each.bound(LOW, RISK, "exact") for each in found])
        margins.append(found[0].value - bounds[-1][0])
    return np.mean(np.array(bounds) >= truths, axis=0), np.median(margins)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    print("| Classes | Pictures | `map` | `map50` | `map75` | Margin of `map` |\n|---|---|---|---|---|---|")
    for seed, setting in enumerate(SETTINGS):
        passes, margin = simulate(setting, trials, np.random.default_rng(seed))
        classes = f"{setting.classes}{', against a baseline' * setting.has_baseline}"
        shares = " | ".join(f"{share:.1%}" for share in passes)
        print(f"| {classes} | {setting.pictures:,} | {shares} | {margin:.3f} |", flush=True)
