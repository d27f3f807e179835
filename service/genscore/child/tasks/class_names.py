"""Decide which label each class stands for, which is the positive one, and which is meant by another's name for it."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np
import onnx
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.graph.metadata import SLOT_NAMES, stated_order
from genscore.child.tasks.classes import Classes, is_number, is_whole_number, look_alikes, loose_key, positions
from genscore.child.tasks.task import Sample
from genscore.contract.plan import ClassOrigin, TaskPlan
from genscore.errors import GenscoreError, blamed, listed, private, quoted, suggestion
from genscore.gate.conditions import parse_conditions
from genscore.gate.grammar import refusal
from genscore.metrics.class_rows import ClassRows
from genscore_schemas.options import Options

_HINT = (
    f"List one label for each of the model's classes, in the model's order, by repeating the field {blamed('classes')}."
)
_TEXTS_PUT_OUT = ("values_strings", "cats_strings", "default_string", "classlabels_strings", "value_strings")
_R = TypeVar("_R", bound=ClassRows)


class Naming(NamedTuple):
    classes: list[str]
    origin: ClassOrigin
    note: str | None = None


def name_classes(own: list[str] | None, sample: Sample, options: Options) -> Naming:
    """`own` is what the graph calls its classes, if it lists them."""
    if options.classes:
        return Naming(_renamed(own, options.classes), "named")
    if own is None:
        _refuse_other_labels_for_signs(sample)
        return Naming(look_alikes(_texts_put_out(sample.model.proto.graph)), "unlisted")
    folders, described = list(sample.class_folders or ()), sample.model.class_names or []
    if sample.model.class_names_source == SLOT_NAMES and own == positions(len(described) + 1)[1:]:
        return _named_by_slots(own, described, sample)
    if own != positions(len(own)):
        return Naming(own, "named")
    folders_could_name = len(folders) == len(own) and not all(map(is_number, folders))
    if len(described) == len(own):
        described = _spelled_like(folders, described)
        known = Classes(described, "described")
        if not folders_could_name or any(known.find(folder) is not None for folder in folders):
            # Numbers such as 1 to 5 could meet labels that count from 0, which only "numbered" refuses.
            origin: ClassOrigin = "numbered" if all(map(is_number, described)) else "described"
            return Naming(described, origin, f"The classes are named by {sample.model.class_names_source}.")
    if folders_could_name:
        return _named_by_folders(folders, sample)
    return Naming(own, "numbered" if sample.choice.classes else "indices")


def _named_by_folders(folders: list[str], sample: Sample) -> Naming:
    stated = stated_order(sample.model.proto, folders)
    if stated is None:
        return Naming(folders, "named", "The class folders, sorted, name the model's classes.")
    order, key = stated
    if not order:
        raise GenscoreError(
            "class_mismatch",
            f"The model's metadata {quoted(key)} names the class folders in another order than the sorted one, "
            "and in a form that genscore does not know.",
            _HINT,
        )
    return Naming(order, "named", f"The classes are named by the model's metadata {quoted(key)}.")


def _first_labels(sample: Sample) -> list[str]:
    labels = sample.batch.labels
    return list(labels.values) if isinstance(labels, Categories) else []


def _named_by_slots(keys: list[str], slots: list[str], sample: Sample) -> Naming:
    """ML.NET's keys count from 1, in the order in which training met the labels. A dataset may hold the keys."""
    labels = set(map(loose_key, _first_labels(sample)))
    if labels and labels <= set(map(loose_key, keys)) and labels.isdisjoint(map(loose_key, slots)):
        return Naming(keys, "named")
    origin: ClassOrigin = "numbered" if all(map(is_number, slots)) else "named"
    return Naming(slots, origin, f"The classes are named by {SLOT_NAMES}.")


def _refuse_other_labels_for_signs(sample: Sample) -> None:
    """The 1 of labels that are 0 and 1 usually marks an outlier, which is the model's -1."""
    if not sample.choice.output.gives_signs or sample.result.shape[1:] != (1,):
        return
    labels = _first_labels(sample)
    keys = set(map(loose_key, labels))
    if labels and Decimal(-1) not in keys and keys != {Decimal(1)}:
        raise GenscoreError(
            "class_mismatch",
            f"The model's classes are '-1', '1', but the labels are {private(listed(sorted(labels)))}.",
            f"Set {blamed('classes')} to the labels that -1 and 1 stand for, in that order. "
            "An outlier detector says -1 for an outlier.",
        )


def _spelled_like(folders: Sequence[str], names: list[str]) -> list[str]:
    """A folder is often called `sea_lion` where the model says `sea lion`."""
    known = set(map(loose_key, names))
    spellings = {_letters(folder): folder for folder in folders if loose_key(folder) not in known}
    if not spellings:
        return names
    times = Counter(map(_letters, set(names)))
    return [spellings.get(_letters(name), name) if times[_letters(name)] == 1 else name for name in names]


def are_the_same_classes(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two lists name the same classes in any order, though one may lack some."""
    keys, other_keys = set(map(loose_key, names)), set(map(loose_key, others))
    return bool(keys and other_keys) and (keys <= other_keys or other_keys <= keys)


def refuse_moved_names(stored: Sequence[str], classes: Sequence[str]) -> None:
    """Labels that are positions in `stored` are no positions in `classes`, if a name has another place in each."""
    if not stored or all(map(is_whole_number, classes)):
        return
    keys = list(map(_letters, classes))
    places = {key: place for place, key in enumerate(keys)}
    for position, name in enumerate(stored):
        key = _letters(name)
        if key in places and keys[position : position + 1] != [key]:
            raise GenscoreError(
                "class_mismatch",
                f"{private(quoted(name))} is class {position} of the data's {private(listed(stored))}, but class "
                f"{places[key]} of the model's {listed(classes)}. Since other names differ, the labels can be matched "
                "neither by name nor by position.",
                f"Set {blamed('classes')} to the data's name for each of the model's classes, in the model's order.",
            )


def _letters(name: str) -> str | Decimal:
    """Equal for `very good`, `Very_Good` and `very-good`."""
    return loose_key(re.sub(r"(?<=\w)[\s_/-]+(?=\w)", "", name))


def are_reordered(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two lists name the same classes, but in different orders."""
    keys, other_keys = list(map(loose_key, names)), list(map(loose_key, others))
    return keys != other_keys and set(keys) == set(other_keys)


def unlisted_order(predictions: Sequence[str], classes: Sequence[str]) -> list[str]:
    """What a model that lists no classes calls each of `classes`, to judge by all the labels that it put out."""
    count = len(classes)
    numberings = [positions(count)]
    if all(map(is_whole_number, predictions)):
        numberings += [["-1", "1"], sorted(predictions, key=int), positions(count + 1)[1:]]
    for own in (*numberings, list(classes)):
        if len(own) == count and set(predictions) <= set(own):
            return own
    raise GenscoreError(
        "class_mismatch",
        f"The model predicts {private(listed(predictions))}, "
        f"which cannot be matched to the {count:,} labels in classes.",
        f"{_HINT} Or choose the scores with {blamed('output')}.",
    )


def positive_class(classes: Classes, asked: str | None) -> int | None:
    """It is never guessed from names: `fraud` sorts before `ok`, and the recall of `ok` would pass anything."""
    if asked is None:
        spellings = classes.spellings[: classes.known or None]
        is_binary = set(spellings) in ({Decimal(0), Decimal(1)}, {Decimal(-1), Decimal(1)})
        return spellings.index(Decimal(1)) if is_binary else None
    code = classes.find(asked)
    names = classes.names[: classes.known or None]
    if code is None or code >= len(names):
        raise GenscoreError(
            "invalid_request",
            f"{blamed('positive_class')} is {quoted(asked)}, which is none of the classes {private(listed(names))}.",
            f"{suggestion(asked, names)}Spell it like one of them.",
        )
    return code


def class_to_cut(classes: Classes, asked: str | None) -> int:
    """The class whose score a threshold cuts. Cut at 0.05, the score of `ok` would find no fraud at all."""
    code = positive_class(classes, asked)
    if code is None:
        names = classes.names[: classes.known or None]
        raise GenscoreError(
            "invalid_request",
            f"A threshold cuts the score of one class, and it is not clear which of {private(listed(names))} is meant.",
            f"Set {blamed('positive_class')} to the class that the model is to predict where its score is above the "
            "threshold.",
        )
    return code


def _renamed(own: list[str] | None, classes: list[str]) -> list[str]:
    if own is not None and len(classes) != len(own):
        raise GenscoreError("class_mismatch", f"classes has {len(classes)} labels for {len(own)} classes.", _HINT)
    if repeated := [name for name, times in Counter(classes).items() if times > 1]:
        raise GenscoreError("invalid_request", f"classes names a label twice: {listed(repeated)}.", _HINT)
    if own is not None and not all(map(is_whole_number, own)) and are_reordered(classes, own):
        raise GenscoreError(
            "class_mismatch",
            f"The model names its classes {listed(own)}, and classes puts them in another order.",
            f"Leave {blamed('classes')} out: the model's own order is used.",
        )
    return classes


def _texts_put_out(graph: onnx.GraphProto) -> list[str]:
    """Every text that the graph could give as a label. The categories of its inputs are not among them."""
    nodes = [node for node in graph.node if node.op_type != "OneHotEncoder"]
    texts = [text for tensor in graph.initializer for text in tensor.string_data]
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        texts += attribute.t.string_data
        if attribute.name in _TEXTS_PUT_OUT:
            texts += attribute.strings or [attribute.s]
    return [text.decode(errors="replace") for text in texts]


def with_classes_of(model: _R, baseline: _R, labels_are_classes: bool) -> tuple[_R, NDArray[np.int32]]:
    """The baseline's rows with the model's list of classes, and the place in it of each of the baseline's own."""
    _refuse_another_order(baseline, model)
    known = {spelling: code for code, spelling in enumerate(model.spellings)}
    codes = np.array([known.get(spelling, -1) for spelling in baseline.spellings], np.int32)
    if labels_are_classes:  # two classes that the same row's label names are the same, however they are spelled
        codes[baseline.labels] = model.labels
    classes = [*model.classes, *compress(baseline.classes, codes < 0)]
    codes[codes < 0] = np.arange(len(model.classes), len(classes))
    return replace(
        baseline, classes=classes, known=model.known, positive=model.positive, averaged=model.averaged
    ), codes


def named_classes(options: Options, classes: Sequence[str], spellings: Sequence[Hashable] = ()) -> dict[str, int]:
    """The number of each class that a condition names, by the condition's spelling."""
    conditions = [each for each in parse_conditions(options.require) if not each.metric.parameter]
    named = {each.class_label: each.name for each in conditions if each.class_label}
    return {
        label: class_number(label, classes, partial(refusal, condition), spellings)
        for label, condition in named.items()
    }


def averaged_classes(options: Options, classes: Sequence[str], spellings: Sequence[Hashable] = ()) -> list[int] | None:
    """The numbers of those in `mean_over`."""

    def refused(fault: str, hint: str) -> GenscoreError:
        return GenscoreError("invalid_request", f"{blamed('mean_over')} {fault}.", hint)

    if options.mean_over is None:
        return None
    exact = {name: number for number, name in enumerate(classes)}
    return [
        exact[label] if label in exact else class_number(label, classes, refused, spellings)
        for label in options.mean_over
    ]


def class_number(
    label: str, classes: Sequence[str], refused: Callable[[str, str], GenscoreError], spellings: Sequence[Hashable] = ()
) -> int:
    """The class that is spelled exactly so, or else loosely so, or else by the labels, which may be positions."""
    matches = [number for number, name in enumerate(classes) if name == label]
    matches = matches or [number for number, name in enumerate(classes) if loose_key(name) == loose_key(label)]
    matches = matches or [number for number, spelling in enumerate(spellings) if spelling == loose_key(label)]
    if len(matches) != 1:
        fault = "could be more than one class" if matches else "is no class"
        raise refused(f"names {quoted(label)}, which {fault}", f"The classes are {private(listed(classes))}.")
    return matches[0]


def as_labels(names: Sequence[str], baseline: TaskPlan, model: TaskPlan) -> list[str]:
    """A baseline's classes, as the model calls them. A copy may have lost the names, and has then kept the order."""
    is_nameless = any(each.classes == positions(len(each.classes)) for each in (baseline, model))
    if not is_nameless or len(baseline.classes) != len(model.classes):
        return list(names)
    theirs, own = (Classes(each.classes, each.class_origin).names for each in (baseline, model))
    renamed = dict(zip(theirs, own, strict=True))
    return [renamed.get(name, name) for name in names]


def _refuse_another_order(baseline: ClassRows, model: ClassRows) -> None:
    """Labels that are positions cannot fit two models that name the same classes in different orders."""
    own, others = ([loose_key(name) for name in each.classes] for each in (model, baseline))
    by_position = list(baseline.spellings) == list(model.spellings)
    if by_position and own != others and sorted(map(str, own)) == sorted(map(str, others)):
        raise GenscoreError(
            "class_mismatch",
            f"The labels are positions, but the baseline orders its classes as {listed(baseline.classes)} "
            f"and the model as {listed(model.classes)}.",
            "Give the labels by their names. Or, if they follow the model and are not tags, "
            f"set {blamed('baseline_options')} to "
            f'{{"classes": {[own.index(key) for key in others]}}}.',
        )
