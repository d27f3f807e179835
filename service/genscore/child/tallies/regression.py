"""Sums of errors, and a sample of rows to plot."""

import math

import numpy as np

from genscore.child.scorer import Scored
from genscore.contract.measurement import Residuals

_SAMPLE_ROWS = 500


class ResidualTally:
    def __init__(self) -> None:
        self._rows = 0
        self._absolute = self._squared = self._mean = self._spread = np.float64(0)
        self._sample, self._sample_hashes = np.zeros((0, 2)), np.zeros(0, np.uint64)

    def add(self, scored: Scored) -> None:
        with np.errstate(all="ignore"):  # a sum that is not finite is reported as missing
            errors = np.abs(scored.predictions - scored.labels)
            self._absolute += errors.sum()
            self._squared += np.square(errors).sum()
            self._add_labels(scored)
        self._add_to_sample(scored)

    def result(self) -> Residuals:
        sums = {"absolute_error": self._absolute, "squared_error": self._squared, "label_spread": self._spread}
        finite = {name: float(value) if math.isfinite(value) else None for name, value in sums.items()}
        return Residuals(sample=self._sample.tolist(), **finite)

    def _add_labels(self, scored: Scored) -> None:
        """Chan's update, which keeps its digits when the labels are large and close together."""
        first = scored.labels[0]
        rows, mean = len(scored.labels), first + (scored.labels - first).mean()  # exact when all are equal
        shift, share = mean - self._mean, rows / (self._rows + rows)
        self._spread += np.square(scored.labels - mean).sum() + shift * self._rows * shift * share
        self._mean += shift * share
        self._rows += rows

    def _add_to_sample(self, scored: Scored) -> None:
        """The rows with the smallest hashes are a uniform sample, and the same one on every run."""
        wanted = scored.answered
        if len(self._sample) == _SAMPLE_ROWS:
            wanted = wanted & (scored.input_hashes < self._sample_hashes[-1])
        hashes = np.concatenate([self._sample_hashes, scored.input_hashes[wanted]])
        pairs = np.concatenate([self._sample, np.column_stack([scored.labels[wanted], scored.predictions[wanted]])])
        kept = np.argsort(hashes, kind="stable")[:_SAMPLE_ROWS]
        self._sample, self._sample_hashes = pairs[kept], hashes[kept]
