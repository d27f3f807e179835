"""The table of metrics, with a module for each family."""

from genscore.metrics import capacity, correctness

METRICS = {metric.name: metric for family in (correctness, capacity) for metric in family.METRICS}
GATED_BY = {metric.option: metric for metric in METRICS.values()}
