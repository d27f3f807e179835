"""Decide which label each of a classifier's classes stands for, and which of them is the positive one."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import onnx

from genscore.child.tasks.classes import Classes, is_number, is_whole_number, look_alikes, loose_key, positions
from genscore.child.tasks.task import Sample
from genscore.contract.plan import ClassOrigin
from genscore.errors import GenscoreError, blamed, listed, private, quoted, suggestion
from genscore_schemas.options import Options

_HINT = (
    f"List one label for each of the model's classes, in the model's order, by repeating the field {blamed('classes')}."
)
_TEXTS_PUT_OUT = ("values_strings", "cats_strings", "default_string", "classlabels_strings", "value_strings")


class Naming(NamedTuple):
    classes: list[str]
    origin: ClassOrigin
    note: str | None = None


def name_classes(own: list[str] | None, sample: Sample, options: Options) -> Naming:
    """`own` is what the graph calls its classes, if it lists them."""
    if options.classes:
        return Naming(_renamed(own, options.classes), "named")
    if own is None:
        return Naming(look_alikes(_texts_put_out(sample.model.proto.graph)), "unlisted")
    if own != positions(len(own)):
        return Naming(own, "named")
    folders, described = list(sample.class_folders or ()), sample.model.class_names or []
    folders_could_name = len(folders) == len(own) and not all(map(is_number, folders))
    if len(described) == len(own):
        known = Classes(described, "described")
        if not folders_could_name or any(known.find(folder) is not None for folder in folders):
            return Naming(described, "described", f"The classes are named by {sample.model.class_names_source}.")
    if folders_could_name:
        return Naming(folders, "named", "The class folders, sorted, name the model's classes.")
    return Naming(own, "numbered" if sample.choice.classes else "indices")


def are_the_same_classes(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two lists name the same classes in any order, though one may lack some."""
    keys, other_keys = set(map(loose_key, names)), set(map(loose_key, others))
    return bool(keys and other_keys) and (keys <= other_keys or other_keys <= keys)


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
            f"threshold cuts the score of one class, and it is not clear which of {private(listed(names))} is meant.",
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
