"""Simulated holdouts with and without a weak slice, and what the search makes of them."""

import numpy as np
import pyarrow as pa

from genscore.child.diagnosis.weak_slices import Sample, weak_slices_in

ROWS = 10_000
NOTHING_WEAK = ("uniform", "shared by groups of 10", "lognormal, of a regression")
WEAK_SLICES = {
    "one category": (["store"], lambda table: table["store"] == "s7"),
    "the top of a number": (["x0"], lambda table: table["x0"] > 1.645),
    "the middle of a number": (["x1"], lambda table: (table["x1"] > 0.3) & (table["x1"] < 0.434)),
    "a category and a number": (["region", "tenure"], lambda t: (t["region"] == "APAC") & (t["tenure"] < 12)),
}


def customers(random, rows=ROWS):
    """Ten columns, of which every weak slice above holds 5%."""
    return {
        "region": random.choice(["EU", "US", "APAC", "LATAM"], rows),
        "tenure": random.integers(60, size=rows).astype(float),
        "store": random.choice([f"s{number}" for number in range(20)], rows),
        **{f"x{number}": random.normal(size=rows) for number in range(7)},
    }


def search(table, losses, groups=None):
    sample = Sample(losses.astype(float), groups, is_share=losses.dtype == bool)
    found = weak_slices_in({name: pa.array(cells) for name, cells in table.items()}, sample, confidence=0.95)
    return [weak for weak, _ in found]


def nothing_weak(kind, seed):
    random = np.random.default_rng(seed)
    if kind == "uniform":
        return search(customers(random), random.random(ROWS) < 0.05)
    if kind == "lognormal, of a regression":
        return search(customers(random), random.lognormal(size=ROWS))
    groups = np.repeat(np.arange(ROWS // 10, dtype=np.int32), 10)
    table = {name: cells[groups] for name, cells in customers(random, ROWS // 10).items()}
    return search(table, random.random(ROWS) < random.beta(0.3, 2.7, ROWS // 10)[groups], groups)


def is_found(where, seed):
    """Whether a reported slice names a column of the planted one."""
    random = np.random.default_rng(seed)
    table, (columns, inside) = customers(random), WEAK_SLICES[where]
    found = search(table, random.random(ROWS) < np.where(inside(table), 0.15, 0.05))
    return any(set(columns) & set(weak.columns) for weak in found)
