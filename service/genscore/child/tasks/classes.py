"""Match a dataset's labels to a model's classes."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal, InvalidOperation

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories, loose
from genscore.contract.plan import ClassOrigin
from genscore.errors import GenscoreError, blamed, listed, private, quoted
from genscore.gate.conditions import tolerance_required

_MOST_UNKNOWN_LABELS = 1000
_MOST_LOOSE_MATCHES_SHOWN = 8
_MISSING_MARKS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-", ""}
_TRUTH_VALUES = {"false": Decimal(0), "true": Decimal(1)}
_TRUTH_LETTERS = {"f": Decimal(0), "t": Decimal(1)}


def loose_key(text: str) -> str | Decimal:
    """Equal for `1`, `1.0` and `TRUE`, and for `Setosa ` and `setosa`."""
    text = loose(text)
    try:
        number = Decimal(text)
    except InvalidOperation:
        return _TRUTH_VALUES.get(text, text)
    return number if number.is_finite() and "_" not in text else text


def is_number(text: str) -> bool:
    return isinstance(loose_key(text), Decimal)


def is_whole_number(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 20


def positions(count: int) -> list[str]:
    return [str(position) for position in range(count)]


def look_alikes(names: Sequence[str]) -> list[str]:
    """The names that only an exact spelling tells apart from another, such as `a` and `A`."""
    distinct = dict.fromkeys(names)
    times = Counter(map(loose_key, distinct))
    return [name for name in distinct if times[loose_key(name)] > 1]


class Classes:
    """Numbers the model's classes in its own order, and after them the labels that it does not know."""

    def __init__(self, names: Sequence[str], origin: ClassOrigin) -> None:
        """For an `unlisted` model, `names` are any of its classes that must not be merged."""
        times = Counter(names)
        self.names = [f"{name} ({code})" if times[name] > 1 else name for code, name in enumerate(names)]
        self.known = 0 if origin == "unlisted" else len(names)
        self.namesakes: dict[str | Decimal, list[int]] = {loose_key(name): [] for name in times if times[name] > 1}
        """The classes behind each name that the model gives to several."""
        self.has_positional_labels = False
        self._origin = origin
        self._takes_positions = origin == "described" and not any(map(is_number, names))
        self._by_text = {name: code for code, name in enumerate(self.names)}
        self._by_key: dict[str | Decimal, list[int]] = {}
        for code, name in enumerate(names):
            self._by_key.setdefault(loose_key(name), []).append(code)
            if times[name] > 1:
                self.namesakes[loose_key(name)].append(code)
        self._loose_matches: dict[str, str] = {}
        self._labelled: set[int] = set()
        self._predicted: set[int] = set()

    @property
    def unknown(self) -> list[str]:
        return [] if self._origin == "unlisted" else self.names[self.known :]

    @property
    def spellings(self) -> list[Hashable]:
        """How this dataset's labels would name each class, which is the same for any model that fits them."""
        exact = set(look_alikes(self.names))
        keys: list[Hashable] = [name if name in exact else loose_key(name) for name in self.names]
        if self.has_positional_labels:
            keys[: self.known] = map(Decimal, range(self.known))
        return keys

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.has_positional_labels:
            notes.append("Labels that are numbers were read as positions among the model's classes.")
        if matches := list(self._loose_matches.items())[:_MOST_LOOSE_MATCHES_SHOWN]:
            pairs = ", ".join(f"{quoted(text)} as {quoted(name)}" for text, name in matches)
            notes.append(f"Labels were matched loosely: {pairs}.")
        return notes

    def find(self, text: str) -> int | None:
        """The class that a text names, if it names just one."""
        for spelling in (text, text.strip()):
            if spelling in self._by_text:
                return self._by_text[spelling]
        key = loose_key(text)
        # Among other classes, f and t are letters.
        if key not in self._by_key and self._by_key.keys() == set(_TRUTH_LETTERS.values()):
            key = _TRUTH_LETTERS.get(str(key), key)
        codes = self._by_key.get(key, [])
        return codes[0] if len(codes) == 1 else self._position(text)

    def refuse_missing_or_ambiguous(self, labels: Categories, locate: Callable[[int], str]) -> None:
        def first_place(value: str) -> str:
            return locate(int(np.argmax(labels.codes == labels.values.index(value))))

        for value in labels.values:
            if self.find(value) is None and loose_key(value) not in self.namesakes:
                self._refuse_label(value, first_place)

    def encode_labels(self, values: Sequence[str]) -> NDArray[np.int32]:
        codes = list(map(self._code, values))
        self._labelled.update(codes)
        self._refuse_unknown_labels_early()
        return np.array(codes, np.int32)

    def encode_predictions(self, values: Sequence[str]) -> NDArray[np.int32]:
        codes = list(map(self._code, values))
        self._predicted.update(codes)
        return np.array(codes, np.int32)

    def encode_other_predictions(self, values: Sequence[str]) -> NDArray[np.int32]:
        """For another model's predictions. It may know other classes, but not spell or number them in another way."""
        strange = [value for value in values if self.find(value) is None]
        if strange and (len(strange) == len(values) or all(map(is_number, strange))):
            raise GenscoreError(
                "class_mismatch",
                f"baseline_column holds {private(listed(strange))}, but the classes are {private(listed(self.names))}.",
                "It must hold predicted labels, spelled like the label column. "
                f"Scores go in {blamed('baseline_score_column')}.",
            )
        return np.array(list(map(self._code, values)), np.int32)

    def refuse_a_mismatch(self) -> None:
        """Call once all labels are encoded."""
        if self._origin == "unlisted":
            if self._predicted and (not self._predicted & self._labelled or self._counts_from_elsewhere()):
                names = [self.names[code] for code in sorted(self._predicted)]
                # The option `classes` takes numbers in rising order.
                raise self._mismatch(sorted(names, key=loose_key) if all(map(is_number, names)) else names)
            return
        known_labels = sum(code < self.known for code in self._labelled)
        # With a class that never occurs and a label that is no class, the numbering is likely to be shifted.
        needed = {"named": 1, "described": 1, "numbered": self.known}.get(self._origin, len(self.names))
        if self.unknown and (known_labels < needed or self._are_other_numbers()):
            raise self._mismatch(self.names[: self.known])

    def _counts_from_elsewhere(self) -> bool:
        """Whether one side has 0, 1, 2... and the other 1, 2, 3..., or one has 0 and 1 and the other -1 and 1."""
        keys = [{loose_key(self.names[code]) for code in codes} for codes in (self._predicted, self._labelled)]
        count = len(keys[0])
        others = [set(map(Decimal, numbers)) for numbers in (range(1, count + 1), (-1, 1))]
        return set(map(Decimal, range(count))) in keys and any(each in keys for each in others)

    def _are_other_numbers(self) -> bool:
        """Whether the labels are as many numbers as the classes, such as 0 and 1 for an outlier detector's -1 and 1."""
        return len(self._labelled) == self.known and all(map(is_number, self.names))

    def _position(self, text: str) -> int | None:
        number = loose_key(text) if self._takes_positions else None
        if isinstance(number, Decimal) and 0 <= number < self.known and number == int(number):
            return int(number)
        return None

    def _code(self, value: str) -> int:
        if value in self._by_text:
            return self._by_text[value]
        code = self.find(value)
        if code is None and loose_key(value) in self._by_key:
            code = self._by_key[loose_key(value)][0]
        if code is None:
            code = self._add(value)
        elif code == self._position(value):
            self.has_positional_labels = True
        else:
            self._loose_matches[value] = self.names[code]
        self._by_text[value] = code
        return code

    def _add(self, name: str) -> int:
        self._by_key[loose_key(name)] = [len(self.names)]
        self.names.append(name)
        if len(self.names) - self.known > _MOST_UNKNOWN_LABELS and self._origin != "single_score":
            raise self._too_many() if self._origin == "unlisted" else self._mismatch(self.names[: self.known])
        return len(self.names) - 1

    def _refuse_label(self, value: str, place: Callable[[str], str]) -> None:
        """If it marks a missing value, or fits several classes. Any other is only a label that the model lacks."""
        if matches := [self.names[code] for code in self._by_key.get(loose_key(value), ())]:
            raise GenscoreError(
                "class_mismatch",
                f"The label {private(quoted(value))} in {place(value)} could be any of the classes "
                f"{private(listed(matches))}.",
                "Spell it exactly like one of them.",
            )
        if loose_key(value) in _MISSING_MARKS:
            raise GenscoreError(
                "label_missing",
                f"The label in {place(value)} is {private(quoted(value))}, which marks a missing value.",
                f"Label that row or remove it. If this is a class, name it in {blamed('classes')}.",
            )

    def _refuse_unknown_labels_early(self) -> None:
        if self._origin == "single_score" and len(self._labelled) > 2:
            if all(map(is_number, self.unknown)):
                raise tolerance_required("The model gives one number per row, and the labels take over two values.")
            self.refuse_a_mismatch()
        # Positions that count from 1 would all be read as the wrong class.
        is_shifted = self.has_positional_labels and any(map(is_number, self.unknown))
        if is_shifted or (self._origin == "indices" and self.unknown):
            raise self._mismatch(self.names[: self.known])

    def _too_many(self) -> GenscoreError:
        return GenscoreError(
            "class_mismatch",
            f"The model does not list its classes, and there are over {_MOST_UNKNOWN_LABELS:,} distinct labels and "
            f"predictions: {private(listed(self.names))}.",
            f"List the model's classes in {blamed('classes')}. For a regressor, "
            f"set {blamed('task')}=regression or a {blamed('tolerance')}. "
            f"If these are not the labels, set {blamed('label')}.",
        )

    def _mismatch(self, classes: Sequence[str]) -> GenscoreError:
        labels = sorted({self.names[code] for code in self._labelled} | set(self.unknown))
        other_way = ""
        if self._origin in ("single_score", "unlisted"):
            other_way = f" For a regressor, set {blamed('tolerance')}."
        elif self._origin == "indices" and not any(map(is_number, labels)):
            other_way = " For a Hugging Face export, send its config.json, whose id2label names them."
        return GenscoreError(
            "class_mismatch",
            f"The model's classes are {private(listed(classes))}, but the labels are {private(listed(labels))}.",
            f"Set {blamed('classes')} to the label that each of the model's classes stands for, "
            f"in its order.{other_way} "
            f"If these are not the labels, set {blamed('label')}.",
        )
