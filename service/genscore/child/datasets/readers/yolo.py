"""A YOLO folder: pictures, a text file of boxes for each, and the classes' names in data.yaml or classes.txt."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from genscore.child.datasets import limits, objects
from genscore.child.datasets.archives import Entry
from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.objects import IMAGE, LABEL, OBJECT_VALUES, Objects
from genscore.child.datasets.readers.text import Piece, Text
from genscore.child.datasets.readers.yolo_splits import LIST_OF_PICTURES, pictures_of_the_split
from genscore.errors import listed, private, quoted

_Key = tuple[str, ...]

_LISTS_OF_NAMES = re.compile(r"(classes|_classes|class_names|labels)\.txt|.*\.(names|labels)", re.IGNORECASE)
_BOX_VALUES = 5
_MOST_CLASSES = 100_000
_MOST_YAML_BYTES = 4 * limits.MB
_SLACK = 0.01
"""Rounding and clipping leave some boxes this far outside the picture."""
_LINE = "Write each box as: class, centre x, centre y, width, height, the last four as shares of the picture."


def read(file: DatasetFile, files: Sequence[Entry], others: Sequence[Entry]) -> Contents | None:
    """`others` are the `files` that are no pictures. None if they hold no labels of this kind."""
    not_pictures = {entry.name for entry in others}
    pictures = [entry for entry in files if entry.name not in not_pictures]
    texts = [entry for entry in others if entry.name.lower().endswith(".txt") and not _is_a_list(entry)]
    describing = [entry for entry in others if _is_yaml(entry) or _LISTS_OF_NAMES.fullmatch(entry.parts[-1])]
    in_images = [entry for entry in pictures if _is_in(entry, "images")]
    labels = [entry for entry in texts if _is_in(entry, "labels")]
    if in_images and labels:
        pictures = in_images
    elif describing and _lie_side_by_side(file, pictures, texts):
        folders = {entry.parts[:-1] for entry in pictures}
        labels = [entry for entry in texts if entry.parts[:-1] in folders and not _is_a_readme(entry)]
    else:
        return None
    return _contents(file, pictures, {_key(entry): entry for entry in labels}, others, describing)


def _contents(
    file: DatasetFile,
    pictures: Sequence[Entry],
    labels: Mapping[_Key, Entry],
    others: Sequence[Entry],
    describing: Sequence[Entry],
) -> Contents:
    settings = _settings(file, describing)
    names = _names(file, settings, describing)
    labelled = {entry.name for entry in pictures if _key(entry) in labels}
    lists = [entry for entry in others if _key(entry) not in labels]
    chosen = pictures_of_the_split(file, pictures, labelled, lists, settings, partial(_text, file))
    _refuse_lost_pictures(file, labels, chosen, pictures)
    if unlabelled := sum(entry.name not in labelled for entry in chosen):
        file.notes.add(f"Pictures without a label file have no objects: {unlabelled:,} of {len(chosen):,}.")

    tables = [_table(file, labels.get(_key(entry)), names, "kpt_shape" in settings) for entry in chosen]
    highest = int(max(table[:, 0].max(initial=-1) for table in tables))
    classes = names or dict.fromkeys(range(highest + 1), "")
    indices = np.array(list(classes))
    for table in tables:
        table[:, 0] = indices.searchsorted(table[:, 0])
    columns: dict[str, Sequence[Any]] = {IMAGE: chosen, LABEL: [Objects(table, is_relative=True) for table in tables]}
    return objects.contents(file, "yolo", columns, classes)


def _lie_side_by_side(file: DatasetFile, pictures: Sequence[Entry], texts: Sequence[Entry]) -> bool:
    """As Darknet and labelImg have them. Captions lie there too."""
    keys = set(map(_key, pictures))
    first = next((entry for entry in texts if _key(entry) in keys and entry.member.file_size), None)
    return first is not None and bool(re.match(rb"\s*\d+(\s+[-\d.e]+){4}", Text(file.at(first)).start))


def _is_in(entry: Entry, folder: str) -> bool:
    return folder in map(str.lower, entry.parts[:-1])


def _is_yaml(entry: Entry) -> bool:
    return entry.name.lower().endswith((".yaml", ".yml"))


def _is_a_list(entry: Entry) -> bool:
    name = entry.parts[-1]
    return bool(_LISTS_OF_NAMES.fullmatch(name) or (LIST_OF_PICTURES.fullmatch(name) and not _is_in(entry, "labels")))


def _is_a_readme(entry: Entry) -> bool:
    return entry.parts[-1].lower().startswith(("readme", "license"))


def _key(entry: Entry) -> _Key:
    """What a picture's path shares with its label file's."""
    folders = ("" if part.lower() in ("images", "labels") else part for part in entry.parts[:-1])
    return (*folders, posixpath.splitext(entry.parts[-1])[0])


def _text(file: DatasetFile, entry: Entry, most_bytes: int = limits.MAX_ROW_BYTES) -> str:
    text, content = Text(file.at(entry)), bytearray()
    for data, _ in text.parts(limits.BLOCK_BYTES):
        content += data
        if len(content) > most_bytes:
            raise text.file.too_large("takes", most_bytes, "Check the export that wrote it.")
    return text.decoded(Piece(bytes(content), 1, 1)).decode()


def _settings(file: DatasetFile, describing: Sequence[Entry]) -> dict[str, Any]:
    """Of the YAML file that describes the dataset. Every value stays text, so that a class `no` is no truth value."""
    candidates = [entry for entry in describing if _is_yaml(entry)]
    found = {}
    for entry in [entry for entry in candidates if entry.parts[-1].lower() == "data.yaml"] or candidates:
        with file.at(entry).parsing("YAML"):
            settings = yaml.load(_text(file, entry, _MOST_YAML_BYTES), yaml.CBaseLoader)
        if isinstance(settings, dict) and "names" in settings:
            found[entry.name] = settings
    if len(found) > 1:
        raise file.refusal(f"has several files that describe it: {private(listed(list(found)))}", "Keep one of them.")
    return next(iter(found.values()), {})


def _names(file: DatasetFile, settings: Mapping[str, Any], describing: Sequence[Entry]) -> dict[int, str]:
    """By rising index. Empty if no file has them."""
    names = settings.get("names")
    if names is None:
        lists = {entry.name: _text(file, entry).rstrip().splitlines() for entry in describing if not _is_yaml(entry)}
        if len(set(map(tuple, lists.values()))) > 1:
            raise file.refusal(f"has lists of classes that differ: {private(listed(list(lists)))}", "Keep one of them.")
        names = next(iter(lists.values()), [])
    by_index = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(by_index, dict) or not all(
        re.fullmatch("[0-9]{1,9}", str(index)) and isinstance(name, str) for index, name in by_index.items()
    ):
        hint = "Write them as a list, or as lines such as 0: person."
        raise file.refusal("has names in its YAML file that are not one for each class", hint)
    return dict(sorted((int(index), name.strip() or str(index)) for index, name in by_index.items()))


def _refuse_lost_pictures(
    file: DatasetFile, labels: Mapping[_Key, Entry], chosen: Sequence[Entry], pictures: Sequence[Entry]
) -> None:
    """Among the label files in the folders of the `chosen` pictures, and below."""
    keys = set(map(_key, pictures))
    levels = zip(*(_key(entry)[:-1] for entry in chosen), strict=False)
    folder = tuple(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))
    if not any(_key(entry) in labels for entry in chosen):
        raise file.refusal(
            f"has no label file for any of the pictures to read, such as {private(quoted(chosen[0].name))}",
            "The boxes of images/val/1.jpg belong in labels/val/1.txt.",
            "label_missing",
        )
    if lost := [entry.name for key, entry in labels.items() if key[: len(folder)] == folder and key not in keys]:
        predicate = f"has label files whose pictures are missing: {private(listed(lost, 3))}"
        raise file.refusal(predicate, "Add the pictures, or remove their labels.")


def _table(
    file: DatasetFile, entry: Entry | None, names: Mapping[int, str], has_keypoints: bool
) -> NDArray[np.float64]:
    rows = []
    for number, line in enumerate(_text(file, entry).splitlines() if entry else (), 1):
        if words := line.partition("#")[0].split():
            try:
                rows.append(_object(file, words[:_BOX_VALUES] if has_keypoints else words, names))
            except ValueError as fault:
                assert entry
                predicate = f"has a malformed box at line {number}, {private(quoted(line.strip()))}: {fault}"
                raise file.at(entry).refusal(predicate, _LINE) from None
    return np.array(rows, np.float64).reshape(-1, OBJECT_VALUES)


def _object(file: DatasetFile, words: Sequence[str], names: Mapping[int, str]) -> list[float]:
    """With its class's index. Raises `ValueError` with the fault."""
    try:
        index, *values = map(float, words)
    except ValueError:
        raise ValueError("it holds something other than numbers with decimal points") from None
    if len(words) < _BOX_VALUES or len(values) % 2:
        raise ValueError(f"it has {len(words)} values, and not {_BOX_VALUES}")
    if not index.is_integer() or not (index in names if names else 0 <= index < _MOST_CLASSES):
        raise ValueError(
            f"its class is not one of the {len(names):,} that are named" if names else "its class is no index"
        )
    if not all(-_SLACK <= value <= 1 + _SLACK for value in values):
        raise ValueError("its coordinates do not lie between 0 and 1")
    if len(words) > _BOX_VALUES:
        file.notes.add("Polygons were read as the upright boxes around them.")
        across, down = values[::2], values[1::2]
        return [index, min(across), min(down), max(across) - min(across), max(down) - min(down), 0]
    x, y, width, height = values
    if min(width, height) < 0:
        raise ValueError("its width or height is negative")
    return [index, x - width / 2, y - height / 2, width, height, 0]
