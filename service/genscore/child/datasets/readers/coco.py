"""COCO's JSON of objects: on its own, or in a zip with its pictures."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from genscore.child.datasets import limits, objects
from genscore.child.datasets.archives import Entry, Folder, inside
from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import loose
from genscore.child.datasets.objects import IMAGE, LABEL, OBJECT_VALUES, Objects
from genscore.child.datasets.readers.text import Piece, Text
from genscore.errors import GenscoreError, listed, private, quoted
from genscore.wording import counted

Record = dict[str, Any]

_LISTS = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[\s*[{\]]')
_NEXT_RECORD = re.compile(rb"\}[ \t\r]*+\n\s*+\{")
"""It is in JSON Lines, and in no single JSON document."""
_OTHER_ANNOTATIONS = re.compile("captions_|person_keypoints_|image_info_|panoptic_|stuff_")
_LONG_START_BYTES = 2**14
_BBOX = "A bbox is [left, top, width, height] in pixels."
_MANY_OVERHANGING = 0.1
_FAR_OVER_THE_EDGE = 1.2


def read(text: Text) -> Contents | None:
    """None for any other JSON."""
    document = _document(text) if _may_be_coco(text) else None
    if document is None:
        return None
    if text.file.split and not text.file.part:
        objects.of_the_split(text.file, [text.file.name])
    return _contents(text.file, text.format("coco"), document)


def read_zip(file: DatasetFile, files: Sequence[Entry], others: Sequence[Entry]) -> Contents | None:
    """`others` are the `files` that are no pictures. None if no COCO file is among them."""
    candidates = (entry for entry in others if entry.name.lower().endswith((".json", ".json.gz")))
    listings = {"/".join(entry.parts): entry for entry in candidates if _may_be_coco(Text(file.at(entry)))}
    listings = {path: each for path, each in listings.items() if not _OTHER_ANNOTATIONS.match(each.parts[-1])}
    if not listings:
        return None
    own = objects.of_the_split(file, listings)
    if len(own) > 1:
        raise objects.several_sets(file, own)
    listing = listings[own[0]]
    document = _document(Text(file.at(listing)))
    if document is None:
        return None
    file.notes.add(f"The pictures and their objects are those that {quoted(listing.name)} lists.")
    return _contents(file.at(listing), "coco", document, files)


def _may_be_coco(text: Text) -> bool:
    """By its start, in which a long list may leave no room for the others. A file for each picture has no `images`."""
    lists = _LISTS.findall(text.start) if text.start.lstrip().startswith(b"{") else []
    return b"images" in lists or (bool(lists) and len(text.start) > _LONG_START_BYTES)


def _document(text: Text) -> Record | None:
    file, content = text.file, bytearray()
    for data, _ in text.parts(limits.BLOCK_BYTES):
        if _NEXT_RECORD.search(data):
            return None
        content += data
        if len(content) > limits.MAX_JSON_ARRAY_BYTES:
            hint = "Remove each annotation's segmentation, which is not read, or keep fewer images."
            raise file.too_large("is COCO JSON of", limits.MAX_JSON_ARRAY_BYTES, hint)
    with file.parsing("COCO JSON"):
        document: Record = json.loads(text.decoded(Piece(bytes(content), 1, 1)), object_hook=_without_outline)
    return document if "images" in document and document.keys() & {"annotations", "categories"} else None


def _without_outline(record: Record) -> Record:
    """Outlines would take most of the memory."""
    record.pop("segmentation", None)
    return record


def _contents(file: DatasetFile, format: str, document: Record, files: Sequence[Entry] = ()) -> Contents:
    images, annotations = _records(file, document, "images"), _records(file, document, "annotations")
    if not images:
        raise file.empty()
    if "annotations" not in document and not file.options.labels_from:
        raise file.refusal("lists images, but no annotations", "Send the file that has their boxes.", "label_missing")
    classes = _classes(file, _records(file, document, "categories"), annotations)
    paths = [_file_name(file, image, number) for number, image in enumerate(images, 1)]
    columns: dict[str, Sequence[Any]] = {**_fields(images), IMAGE: paths}
    columns[LABEL] = _objects(file, images, annotations, classes)
    if not files:
        return objects.contents(file, format, columns, classes)
    assert file.part
    beside = Folder(file.name, inside(files, *file.part.parts[:-1]))
    columns[IMAGE] = [beside.find(path) or path for path in paths]
    return objects.contents(file, format, columns, classes, _pictures_of_the_split(file, files, paths))


def _pictures_of_the_split(file: DatasetFile, files: Sequence[Entry], paths: Sequence[str]) -> Folder:
    """A picture of another split must not stand in for its namesake. But all splits may share one folder."""
    assert file.part
    splits = (None, objects.split_of(file.part.name))
    own = Folder(file.name, [entry for entry in files if objects.split_of("/".join(entry.parts[:-1])) in splits])
    return own if any(map(own.fitting, paths)) else Folder(file.name, files)


def _records(file: DatasetFile, document: Record, key: str) -> list[Record]:
    records = document.get(key) or []
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise file.refusal(f"has {key} that are not a list of JSON objects", "Export it again as COCO JSON.")
    return records


def _file_name(file: DatasetFile, image: Record, number: int) -> str:
    name = image.get("file_name")
    if not isinstance(name, str) or not name.strip():
        raise file.refusal(f"has no file_name in entry {number:,} of its images", "Give each image its path.")
    return name


def _fields(images: Sequence[Record]) -> dict[str, list[Any]]:
    """Every plain value of an image is a column, for slices, groups and weights. So is one in an object of it."""
    flat = [dict(_plain_values(image)) for image in images]
    names = dict.fromkeys(name for record in flat for name in record)
    most = max(map(len, flat))
    common = {name for name, _ in Counter(name for record in flat for name in record).most_common(4 * most)}
    return {name: [record.get(name) for record in flat] for name in names if name in common}


def _plain_values(image: Record) -> list[tuple[str, Any]]:
    inner = [
        (f"{key}.{name}", each)
        for key, value in image.items()
        if isinstance(value, dict)
        for name, each in value.items()
    ]
    return [(name, value) for name, value in (*image.items(), *inner) if not isinstance(value, dict | list)]


def _classes(file: DatasetFile, categories: Sequence[Record], annotations: Sequence[Record]) -> dict[int, str]:
    """By rising id."""
    used = {_whole(annotation.get("category_id")) for annotation in annotations}
    if not categories:
        return dict.fromkeys(sorted(number for number in used if number is not None), "")
    names: dict[int, str] = {}
    for category in categories:
        number = _whole(category.get("id"))
        if number is None or number in names:
            fault = "twice" if number in names else "in the place of a whole number"
            predicate = f"has the category id {private(quoted(category.get('id')))} {fault}"
            raise file.refusal(predicate, "Give each category a number of its own.")
        names[number] = str(number if category.get("name") in (None, "") else category["name"])
    # Roboflow lists the project itself as a category above all others, often under the name of one of them.
    above = {str(each.get("supercategory")) for each in categories if _whole(each["id"]) in used}
    taken = {loose(names[number]) for number in used if number in names}
    kept = [number for number, name in names.items() if number in used or not (name in above or loose(name) in taken)]
    return {number: names[number] for number in sorted(kept)}


def _objects(
    file: DatasetFile, images: Sequence[Record], annotations: Sequence[Record], classes: Mapping[int, str]
) -> list[Objects]:
    rows = {_key(image.get("id")): row for row, image in enumerate(images)}
    if len(rows) < len(images) or None in rows:
        counts = Counter(_key(image.get("id")) for image in images)
        repeated = [key for key, count in counts.items() if count > 1]
        fault = "without an id" if None in rows else f"that share an id: {private(listed(repeated, 3))}"
        raise file.refusal(f"has images {fault}", "Give each image an id of its own.")
    positions = {number: position for position, number in enumerate(classes)}
    table = np.empty((len(annotations), 1 + OBJECT_VALUES))
    for number, annotation in enumerate(annotations):
        try:
            table[number] = _object(annotation, rows, positions)
        except ValueError as fault:
            raise _bad_annotation(file, annotations, number, *fault.args) from None
    of_image, table = table[:, 0].astype(np.intp), table[:, 1:]
    sizes = list(map(_size, images))
    _check_boxes(file, annotations, table[:, 1:5], np.array([size or (np.inf, np.inf) for size in sizes])[of_image])
    ends = np.bincount(of_image, minlength=len(images)).cumsum()
    tables = np.split(table[of_image.argsort(kind="stable")], ends[:-1])
    return [Objects(own, drawn_on=size) for own, size in zip(tables, sizes, strict=True)]


def _object(annotation: Record, rows: Mapping[str | None, int], positions: Mapping[int, int]) -> list[float]:
    """Its image's row, and then its values. Raises `ValueError` with the fault and the fix."""
    image, category = annotation.get("image_id"), annotation.get("category_id")
    if (row := rows.get(_key(image))) is None:
        raise ValueError(f"its image_id {private(quoted(image))} is not among the images", "Add that image.")
    if (number := _whole(category)) is None or number not in positions:
        raise ValueError(f"its category_id {private(quoted(category))} is not among the categories", "Add it.")
    bbox = annotation.get("bbox")
    values = list(map(_number, bbox)) if isinstance(bbox, list) else []
    if len(values) != 4 or not all(map(math.isfinite, values)) or min(values[2:]) < 0:
        raise ValueError(f"its bbox is {private(quoted(bbox))}", f"{_BBOX} Neither length may be negative.")
    crowd = _number(annotation.get("iscrowd") or 0)
    if crowd not in (0, 1):
        raise ValueError(f"its iscrowd is {private(quoted(annotation['iscrowd']))}", "Write 0 or 1.")
    attributes = annotation.get("attributes")
    if isinstance(attributes, dict) and _number(attributes.get("rotation")) % 180 > 0:  # as CVAT writes it
        raise ValueError("its box is rotated", "Export upright boxes.")
    return [row, positions[number], *values, crowd]


def _check_boxes(file: DatasetFile, annotations: Sequence[Record], boxes: Any, sizes: Any) -> None:
    """Boxes in another convention are valid numbers too. `sizes` has the width and height of each one's picture."""
    if not len(boxes):
        return
    starts, lengths = boxes[:, :2], boxes[:, 2:]
    if boxes.max() <= 1 < sizes.min() and (lengths % 1).any():
        raise file.refusal("has boxes whose numbers all lie between 0 and 1, like shares of the picture", _BBOX)
    overhangs = (starts + lengths > _FAR_OVER_THE_EDGE * sizes).any(axis=1)
    if overhangs.mean() > _MANY_OVERHANGING and ((starts < lengths) & (lengths <= sizes + 1)).all():
        raise file.refusal("has boxes that look like [left, top, right, bottom], and overhang their pictures", _BBOX)
    for number in np.flatnonzero(((starts > sizes) | (starts + lengths < 0)).any(axis=1))[:1].tolist():
        fault = f"its bbox {private(annotations[number]['bbox'])} lies outside its picture"
        raise _bad_annotation(file, annotations, number, fault, _BBOX)
    if len(flat := np.flatnonzero((lengths == 0).any(axis=1))):
        file.notes.add(
            f"No box can match an object without width or height, so {counted(len(flat), 'such object')} counted as "
            f"missed, as in pycocotools. The first is entry {flat[0] + 1:,} of the annotations."
        )


def _bad_annotation(
    file: DatasetFile, annotations: Sequence[Record], number: int, fault: str, hint: str
) -> GenscoreError:
    annotation = annotations[number]
    known_as = f", with the id {private(quoted(annotation['id']))}" if "id" in annotation else ""
    return file.refusal(f"has a malformed box in entry {number + 1:,} of its annotations{known_as}: {fault}", hint)


def _size(image: Record) -> tuple[int, int] | None:
    """Some exporters write 0 for a size that they do not know."""
    width, height = _whole(image.get("width")), _whole(image.get("height"))
    return (width, height) if width and height else None


def _key(value: Any) -> str | None:
    """An image's id may be any text. 7, 7.0 and "7" are one."""
    return None if value is None else str(value).removesuffix(".0")


def _number(value: Any) -> float:
    """NaN for anything else."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return math.nan


def _whole(value: Any) -> int | None:
    number = _number(value)
    return int(number) if number.is_integer() and abs(number) < 2**53 else None
