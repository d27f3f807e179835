"""What a model says about itself beside its computation: the names of its classes, and the pixels that it takes."""

import ast
import re
from collections.abc import Sequence

import onnx

from genscore.child.graph.companions import CONFIG, broken
from genscore.child.graph.loading import LoadedModel
from genscore.child.graph.traversal import attribute_of

SLOT_NAMES = "ML.NET's slot names"

# No standard names a key. Ultralytics writes the first, and the others are what people's own scripts write.
_KEYS_OF_NAMES = (
    *("names", "class_names", "classes", "labels", "id2label", "class_labels", "label_names", "categories"),
    *("idx_to_class", "idx2label", "idx_to_label", "id_to_label", "label_map", "class_map", "class_mapping"),
)
_KEYS_OF_POSITIONS = ("label2id", "class_to_idx", "class_indices", "label2idx", "label_to_idx", "label_to_id")
_ABOUT_CLASSES = re.compile("class|label|names|categor", re.IGNORECASE)
_SEPARATORS = "\n\t;|,"
"""A name may hold a later one, as ImageNet's lines hold commas."""
_LONGEST_LIST = 4 << 20
_PLACEHOLDER = re.compile(r"(LABEL_|class)?(\d+)")


def class_names(model: LoadedModel) -> tuple[list[str] | None, str]:
    """The name of each score, and in words where they come from. Names may repeat."""
    if slots := _slot_names(model.proto.graph):
        return slots, SLOT_NAMES
    id2label = model.companions.config.id2label or {}
    if sorted(id2label) != list(range(len(id2label))):
        raise broken(CONFIG, "has an id2label whose keys are not 0, 1, 2 and so on")
    candidates = {f"id2label in {CONFIG}": [str(id2label[position]) for position in sorted(id2label)]}
    for key in (*_KEYS_OF_NAMES, *_KEYS_OF_POSITIONS):
        text = _property(model.proto, key)[:_LONGEST_LIST].strip()
        candidates[f"the model's metadata {key!r}"] = _listed_names(text, key in _KEYS_OF_POSITIONS) if text else []
    for source, names in candidates.items():
        if not all(map(_is_placeholder, names, range(len(names)))):
            return names, source
    return None, ""


def stated_order(model: onnx.ModelProto, names: Sequence[str]) -> tuple[list[str], str] | None:
    """The order in which any entry gives just these names, and its key. No order if it has them in an unknown form."""
    longest_first = sorted(names, key=len, reverse=True)
    any_name = rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)"
    for entry in model.metadata_props:
        key, text = str(entry.key), str(entry.value)[:_LONGEST_LIST].strip()
        if sorted(listed := _listed_names(text, is_by_name=False)) == sorted(names):
            return listed, key
        if _ABOUT_CLASSES.search(key) and sorted(found := re.findall(any_name, text)) == sorted(names):
            if not re.search(r"[\w{]", re.sub(any_name, "", text)):
                return found, key
            if found != list(names):
                return [], key
    return None


def takes_bgr(model: LoadedModel) -> bool:
    """By ONNX's standard image metadata."""
    return _property(model.proto, "Image.BitmapPixelFormat").lower().startswith("bgr")


def pixel_range(model: onnx.ModelProto) -> str:
    """By ONNX's standard image metadata, in lower case."""
    return _property(model, "Image.NominalPixelRange").lower()


def task(model: onnx.ModelProto) -> str:
    """As Ultralytics writes it, like the next two."""
    return _property(model, "task")


def image_size(model: onnx.ModelProto) -> tuple[int, int] | None:
    """The height and the width."""
    found = re.fullmatch(r"[\[(]?([1-9]\d{0,3})(?:, *([1-9]\d{0,3}))?[\])]?", _property(model, "imgsz"))
    return (int(found[1]), int(found[2] or found[1])) if found else None


def is_end_to_end(model: onnx.ModelProto) -> bool:
    """Whether its boxes need no NMS, or have been through it."""
    return _property(model, "end2end") == "True" or "'nms': True" in _property(model, "args")


def catboost_threshold(model: onnx.ModelProto) -> str:
    return _property(model, "binclass_probability_threshold")


def _property(model: onnx.ModelProto, key: str) -> str:
    """`class_names`, `classNames` and `Class-Names` are one key."""

    def letters(name: str) -> str:
        return re.sub(r"[\s_-]", "", name.lower())

    return next((str(entry.value) for entry in model.metadata_props if letters(str(entry.key)) == letters(key)), "")


def _slot_names(graph: onnx.GraphProto) -> list[str]:
    """ML.NET keeps the names of its scores in an encoder that nothing reads."""
    encoders = (node for node in graph.node if "mlnet.Score.unusedOutput" in node.output)
    return [name.decode(errors="replace") for node in encoders for name in attribute_of(node, "keys_strings").strings]


def _listed_names(text: str, is_by_name: bool) -> list[str]:
    """From a list or a dict that is written as Python or JSON, or from separated names. Empty for any other text."""
    if not text.startswith(("[", "{", "(", "'", '"')):
        return _separated_names(text)
    try:
        names = ast.literal_eval(text)
        if isinstance(names, dict):
            names = _in_order(names, is_by_name)
    except (ValueError, SyntaxError, TypeError, KeyError, RecursionError):
        return []
    is_list = isinstance(names, list | tuple) and all(isinstance(name, str | int) for name in names)
    return [str(name) for name in names] if is_list else []


def _in_order(mapping: dict[str | int, str | int], is_by_name: bool) -> list[str | int]:
    """Where both sides are numbers, only the metadata's key tells which of them holds the positions."""
    if is_by_name or not all(str(key).isdecimal() for key in mapping):
        by_position = {int(position): name for name, position in mapping.items()}
    else:
        by_position = {int(position): name for position, name in mapping.items()}
    return [by_position[position] for position in range(len(mapping))]


def _separated_names(text: str) -> list[str]:
    """Each may follow its own position, as in `0: cat`."""
    separator = next((each for each in _SEPARATORS if each in text), None)
    if separator is None:
        return []
    names = [name.strip() for name in text.removesuffix(separator).split(separator)]
    numbered = [re.fullmatch(r"(\d+)[:=\s]+(.+)", name) for name in names]
    bare = [match[2] for position, match in enumerate(numbered) if match and match[1] == str(position)]
    if len(bare) == len(names):
        return bare
    return names if all(names) else []


def _is_placeholder(name: str, position: int) -> bool:
    """transformers and Ultralytics number the classes of a model that was given no names."""
    match = _PLACEHOLDER.fullmatch(name)
    return match is not None and match[2] == str(position)
