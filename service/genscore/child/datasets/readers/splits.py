"""Names that say which split something belongs to: x_test, train_labels, a folder called val."""

import re
from collections.abc import Collection

from genscore.child.datasets.source import Role

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing", "holdout"), "holdout"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
}


def split_name(name: str) -> tuple[str, str | None]:
    """`X_test` is ("x", "holdout")."""
    words = re.split(r"[_\- ]", name.strip().lower())
    for at in (-1, 0):
        if words[at] in _SPLITS:
            split = _SPLITS[words.pop(at)]
            return "_".join(words), split
    return "_".join(words), None


def own_split(role: Role) -> str:
    return "train" if role == "dataset" else role


def _split_for(role: Role, splits: Collection[str | None]) -> str | None:
    """The one among `splits` that serves this role, if any."""
    if own_split(role) in splits:
        return own_split(role)
    return "validation" if role == "holdout" and "validation" in splits else None


def of_own_split(role: Role, names: Collection[str]) -> list[str]:
    """Those among `names` that belong to the split that serves this role."""
    split = _split_for(role, [split_name(name)[1] for name in names])
    return [name for name in names if split and split_name(name)[1] == split]
