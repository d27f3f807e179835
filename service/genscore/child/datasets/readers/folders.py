"""A zip of images, whose labels are its class folders or the masks beside them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from genscore.child.datasets import cells
from genscore.child.datasets.archives import Entry, files_among, inside
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, ready
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import MASK_NAMES, of_own_split, split_name
from genscore.errors import listed, private, quoted

_IMAGE_FOLDERS = ("images", "image", "img", "imgs", "jpegimages")
_MASK_FOLDERS = (*MASK_NAMES, "labels")
_MASK_ENDING = re.compile(r"[_-](mask|label|seg|segmentation)$", re.IGNORECASE)


def read(file: DatasetFile, entries: list[Entry], others: Sequence[Entry]) -> Contents:
    """`others` are the files among `entries` that are not images."""
    # An empty folder is a class without examples, but one that holds only other files is no class.
    names = {entry.name for entry in others}
    skipped = names | {name[: at + 1] for name in names for at, sign in enumerate(name) if sign == "/"}
    if names:
        file.notes.add(f"Files that are not images were skipped: {listed(sorted(names), 3)}.")
    entries = _unwrapped(file, [entry for entry in entries if entry.name not in skipped])
    if file.options.labels_from:
        return _without_labels(entries)
    return _with_masks(file, entries) or _in_class_folders(file, entries)


def _without_labels(entries: list[Entry]) -> Contents:
    """The pictures in any folders, but for masks. Their top folder is there to slice by."""
    folders = {folder.lower() for folder in _top_folders(entries)}
    masks = folders.intersection(_MASK_FOLDERS) if folders.intersection(_IMAGE_FOLDERS) else set()
    images = [entry for entry in files_among(entries) if entry.parts[0].lower() not in masks]
    return _contents(images, [entry.parts[0] if len(entry.parts) > 1 else "" for entry in images], class_folders=None)


def _in_class_folders(file: DatasetFile, entries: list[Entry]) -> Contents:
    images = files_among(entries)
    is_one_heap = [folder.lower() for folder in _top_folders(entries)] == ["images"]
    if loose := [entry.name for entry in images if len(entry.parts) == 1 or is_one_heap]:
        raise file.refusal(
            f"has images that are in no class folder: {private(listed(loose, 3))}",
            "Put each image in a folder that is named for its class, "
            "or add a metadata.csv with the columns file_name and label.",
            "label_missing",
        )
    if any(len(entry.parts) > 2 for entry in images):
        file.notes.add("Images in subfolders were given the class of their top folder.")
    classes = sorted({entry.parts[0] for entry in entries if len(entry.parts) > 1})
    return _contents(images, [entry.parts[0] for entry in images], classes)


def _with_masks(file: DatasetFile, entries: list[Entry]) -> Contents | None:
    """None unless there is one folder of images and one of masks, and some of their files have the same name."""
    folders = _top_folders(entries)
    of_images = [folder for folder in folders if folder.lower() in _IMAGE_FOLDERS]
    of_masks = [folder for folder in folders if folder.lower() in _MASK_FOLDERS]
    if len(of_images) != 1 or len(of_masks) != 1:
        return None
    images, masks = (files_among(_unwrapped(file, inside(entries, each))) for each in (*of_images, *of_masks))
    by_stem = {_MASK_ENDING.sub("", _stem(mask)): mask for mask in masks} | {_stem(mask): mask for mask in masks}
    lacking = [image.name for image in images if _stem(image) not in by_stem]
    if len(lacking) == len(images) and len(folders) > 2:
        return None
    if lacking:
        raise file.refusal(
            f"has images without a mask of the same name in {quoted(of_masks[0])}: {private(listed(lacking, 3))}",
            "Add their masks, or remove them.",
            "label_missing",
        )
    file.notes.add(f"The labels are the masks in the folder {quoted(of_masks[0])}.")
    return _contents(images, [by_stem[_stem(image)] for image in images], class_folders=None)


def _stem(entry: Entry) -> str:
    """Its path without the file's extension."""
    return str(PurePosixPath(*entry.parts).with_suffix(""))


def _contents(images: list[Entry], labels: Sequence[str | Entry], class_folders: list[str] | None) -> Contents:
    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        columns = {"image": cells.objects(images), "label": cells.objects(labels)}
        yield ready(Block(columns, "image", cells.objects([entry.name for entry in images]), share=1.0))

    return Contents(
        format="images",
        columns=[Column("image"), Column("label", holds="text")],
        chunks=chunks,
        rows=len(images),
        samples={"image": images[:1], "label": [label for label in labels[:1] if isinstance(label, Entry)]},
        class_folders=class_folders,
        found_under=[folder for image in images[:1] for folder in image.name.split("/")[: -len(image.parts)]],
    )


def _top_folders(entries: Sequence[Entry]) -> list[str]:
    """Those that hold files."""
    return sorted({entry.parts[0] for entry in files_among(entries) if len(entry.parts) > 1})


def _unwrapped(file: DatasetFile, entries: list[Entry]) -> list[Entry]:
    """Step into a folder that wraps all others, and into the role's own among folders such as train and test."""
    while True:
        folders = _top_folders(entries)
        if _are_splits(folders):
            entries = inside(entries, _own_folder(file, folders))
        elif len(folders) == 1 and all(len(entry.parts) > 2 for entry in files_among(entries)):
            entries = inside(entries, folders[0])
        else:
            return entries


def _are_splits(folders: list[str]) -> bool:
    """Among many classes, bullet_train and test_tube are just two more."""
    splits = [split for folder in folders if (split := split_name(folder)[1])]
    return len(set(splits)) > 1 and 2 * len(splits) >= len(folders)


def _own_folder(file: DatasetFile, folders: list[str]) -> str:
    own = of_own_split(file, folders)
    if len(own) != 1:
        raise file.refusal(
            f"has folders that are splits, not classes: {private(listed(folders))}",
            file.how_to_choose_a_split,
        )
    file.notes.add(f"The images in the folder {quoted(own[0])} were read.")
    return own[0]
