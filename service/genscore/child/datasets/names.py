"""What names mean: which column is the label, and which array, sheet or folder is the test split."""

import re
import unicodedata
from collections.abc import Collection

from genscore.child.datasets.file import DataOptions, DatasetFile, Role

DEFAULT_LABELS = ("label", "labels", "target", "y", "class")
MASK_NAMES = ("mask", "masks", "mask_file_name", "mask_path", "annotation", "annotations", "segmentationclass")
"""Of a folder or a column of images, which is then the label."""
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing", "holdout"), "holdout"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
}


def loose(name: str) -> str:
    """A name without regard to letter case, spacing or the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def label_names(options: DataOptions) -> set[str]:
    """The loose names by which the label is known."""
    if options.label is None:
        return set(map(loose, options.labels or DEFAULT_LABELS))
    return {loose(options.label)}


def split_name(name: str) -> tuple[str, str | None]:
    """A name without its split, and the split: `X_test` is ("x", "holdout")."""
    words = re.split(r"[_\- ]", name.strip().lower())
    for at in (-1, 0):
        if words[at] in SPLIT_WORDS:
            split = SPLIT_WORDS[words.pop(at)]
            return "_".join(words), split
    return "_".join(words), None


def is_split(name: str, split: str) -> bool:
    """Whether the name is the split's own, or one such as `x_val` for the split validation."""
    return loose(name) == loose(split) or split_name(name)[1] == SPLIT_WORDS.get(loose(split), "")


def own_split(role: Role) -> str:
    return "train" if role == "dataset" else role


def of_own_split(file: DatasetFile, names: Collection[str]) -> list[str]:
    """Those among `names` that belong to the split that the request names, or else to that of the file's role."""
    own = [name for name in names if is_split(name, file.split or own_split(file.role))]
    if file.role == "holdout" and not own and not file.split:
        return [name for name in names if is_split(name, "validation")]
    return own
