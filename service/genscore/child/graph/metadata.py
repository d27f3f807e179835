"""What a model says about itself outside its graph: the names of its classes, and the order of its colours."""

import ast
import re

from genscore.child.graph.companions import CONFIG, broken
from genscore.child.graph.loading import LoadedModel

_CLASS_NAME_KEYS = ("names", "class_names", "classes", "labels", "id2label")
_LONGEST_LIST = 4 << 20
_PLACEHOLDER = re.compile(r"(LABEL_|class)?(\d+)")


def class_names(model: LoadedModel) -> tuple[list[str] | None, str]:
    """The name of each score, and in words where they come from. Names may repeat."""
    id2label = model.companions.config.id2label or {}
    if sorted(id2label) != list(range(len(id2label))):
        raise broken(CONFIG, "has an id2label whose keys are not 0, 1, 2 and so on")
    candidates = {f"id2label in {CONFIG}": [id2label[position] for position in sorted(id2label)]}
    properties = _properties(model)
    for key in _CLASS_NAME_KEYS:
        candidates[f"the model's metadata {key!r}"] = _listed_names(properties.get(key, ""))
    for source, names in candidates.items():
        if not all(map(_is_placeholder, names, range(len(names)))):
            return names, source
    return None, ""


def takes_bgr(model: LoadedModel) -> bool:
    """By ONNX's standard image metadata."""
    return _properties(model).get("image.bitmappixelformat", "").lower().startswith("bgr")


def _properties(model: LoadedModel) -> dict[str, str]:
    return {str(entry.key).lower(): str(entry.value) for entry in model.proto.metadata_props}


def _listed_names(text: str) -> list[str]:
    """From a list, or a dict by position, written as Python or JSON. Empty for any other text."""
    try:
        names = ast.literal_eval(text[:_LONGEST_LIST].strip())
        if isinstance(names, dict):
            by_position = {int(position): name for position, name in names.items()}
            names = [by_position[position] for position in range(len(names))]
    except (ValueError, SyntaxError, TypeError, KeyError, RecursionError):
        return []
    is_list = isinstance(names, list | tuple) and all(isinstance(name, str | int) for name in names)
    return [str(name) for name in names] if is_list else []


def _is_placeholder(name: str, position: int) -> bool:
    """transformers and Ultralytics number the classes of a model that was given no names."""
    match = _PLACEHOLDER.fullmatch(name)
    return match is not None and match[2] == str(position)
