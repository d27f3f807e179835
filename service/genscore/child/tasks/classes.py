"""Match a dataset's labels to a model's classes."""

from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories, loose
from genscore.contract.plan import ClassOrigin
from genscore.errors import GenscoreError, listed, quoted
from genscore.options import tolerance_required

_MOST_UNKNOWN_LABELS = 1000
_MISSING_MARKS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ""}
_TRUTH_VALUES = {"false": Decimal(0), "true": Decimal(1)}


def loose_key(text: str) -> str | Decimal:
    """Equal for `1`, `1.0` and `TRUE`, and for `Setosa ` and `setosa`."""
    text = loose(text)
    try:
        number = Decimal(text)
    except InvalidOperation:
        return _TRUTH_VALUES.get(text, text)
    return number if number.is_finite() and "_" not in text else text


class Classes:
    """Numbers the model's classes in its own order, and after them the labels that it does not know."""

    def __init__(self, names: Sequence[str], origin: ClassOrigin) -> None:
        self.names = list(names)
        self.known = len(names)
        self.loose_matches: dict[str, str] = {}
        self._origin = origin
        self._by_text = {name: code for code, name in enumerate(names)}
        self._by_key: dict[str | Decimal, list[int]] = {}
        for code, name in enumerate(names):
            self._by_key.setdefault(loose_key(name), []).append(code)
        self._labelled: set[int] = set()
        self._predicted: set[int] = set()

    @property
    def unknown(self) -> list[str]:
        return [] if self._origin == "unlisted" else self.names[self.known :]

    def refuse_missing_or_ambiguous(self, labels: Categories, locate: Callable[[int], str]) -> None:
        def first_place(value: str) -> str:
            return locate(int(np.argmax(labels.codes == labels.values.index(value))))

        for value in labels.values:
            if value not in self._by_text:
                self._refuse_a_missing_or_ambiguous_label(value, first_place)

    def encode_labels(self, values: Sequence[str]) -> NDArray[np.int32]:
        codes = self._encode(values)
        self._labelled.update(codes)
        self._refuse_unknown_labels_early()
        return np.array(codes, np.int32)

    def encode_predictions(self, values: Sequence[str]) -> NDArray[np.int32]:
        codes = self._encode(values)
        self._predicted.update(codes)
        return np.array(codes, np.int32)

    def refuse_a_mismatch(self) -> None:
        """Call once all labels are encoded."""
        if self._origin == "unlisted":
            if self._predicted and (not self._predicted & self._labelled or self._counts_from_elsewhere()):
                raise self._mismatch([self.names[code] for code in sorted(self._predicted)])
            return
        known_labels = sum(code < self.known for code in self._labelled)
        # With a class that never occurs and a label that is no class, the numbering is likely to be shifted.
        needed = {"named": 1, "numbered": self.known}.get(self._origin, len(self.names))
        if self.unknown and known_labels < needed:
            raise self._mismatch(self.names[: self.known])

    def _counts_from_elsewhere(self) -> bool:
        """Whether the predictions are 0, 1, 2... and the labels 1, 2, 3..., or the other way round."""
        keys = [{loose_key(self.names[code]) for code in codes} for codes in (self._predicted, self._labelled)]
        count = len(keys[0])
        return set(map(Decimal, range(count))) in keys and set(map(Decimal, range(1, count + 1))) in keys

    def _encode(self, values: Sequence[str]) -> list[int]:
        for value in values:
            if value not in self._by_text:
                self._learn(value)
        return [self._by_text[value] for value in values]

    def _learn(self, value: str) -> None:
        codes = self._by_key.setdefault(loose_key(value), [len(self.names)])
        if codes == [len(self.names)]:
            self.names.append(value)
        code = next((code for code in codes if self.names[code] == value.strip()), codes[0])
        self._by_text[value] = code
        if self.names[code] != value:
            self.loose_matches[value] = self.names[code]
        if len(self.names) - self.known > _MOST_UNKNOWN_LABELS and self._origin != "single_score":
            raise self._mismatch(self.names[: self.known])

    def _refuse_a_missing_or_ambiguous_label(self, value: str, place: Callable[[str], str]) -> None:
        matches = [self.names[code] for code in self._by_key.get(loose_key(value), ())]
        if not matches and loose_key(value) in _MISSING_MARKS:
            raise GenscoreError(
                "label_missing",
                f"The label in {place(value)} is {quoted(value)}, which marks a missing value.",
                "Label that row or remove it. If this is a class, name it in classes.",
            )
        if len(matches) > 1 and value.strip() not in matches:
            raise GenscoreError(
                "class_mismatch",
                f"The label {quoted(value)} in {place(value)} could be any of the classes {listed(matches)}.",
                "Spell it exactly like one of them.",
            )

    def _refuse_unknown_labels_early(self) -> None:
        if self._origin == "single_score" and len(self._labelled) > 2:
            if all(isinstance(loose_key(name), Decimal) for name in self.unknown):
                raise tolerance_required("The model gives one number per row, and the labels take over two values.")
            self.refuse_a_mismatch()
        if self._origin == "indices":
            self.refuse_a_mismatch()

    def _mismatch(self, classes: Sequence[str]) -> GenscoreError:
        labels = sorted({self.names[code] for code in self._labelled} | set(self.unknown))
        regression = " For a regressor, set tolerance." if self._origin in ("single_score", "unlisted") else ""
        return GenscoreError(
            "class_mismatch",
            f"The model's classes are {listed(classes)}, but the labels are {listed(labels)}.",
            f"Set classes to the label that each of the model's classes stands for, in its order.{regression} "
            "If these are not the labels, set label.",
        )
