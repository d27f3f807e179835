"""What names mean: which column is the label or a feature, and which array, sheet or folder is the test split."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile, Role
from genscore.child.datasets.interface import Column
from genscore.errors import listed, quoted, suggestion
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options
from genscore_schemas.problem import Code

DEFAULT_LABELS = ("label", "labels", "target", "y", "class")

# What pandas and R's readr call an index or row names that were saved without a name.
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing", "holdout"), "holdout"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
}


def loose(name: str) -> str:
    """A name without regard to letter case, spacing or the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def label_names(options: Options) -> set[str]:
    """The loose names by which the label is known."""
    return set(DEFAULT_LABELS) if options.label is None else {loose(options.label)}


def split_name(name: str) -> tuple[str, str | None]:
    """A name without its split, and the split: `X_test` is ("x", "holdout")."""
    words = re.split(r"[_\- ]", name.strip().lower())
    for at in (-1, 0):
        if words[at] in _SPLITS:
            split = _SPLITS[words.pop(at)]
            return "_".join(words), split
    return "_".join(words), None


def own_split(role: Role) -> str:
    return "train" if role == "dataset" else role


def of_own_split(role: Role, names: Collection[str]) -> list[str]:
    """Those among `names` that belong to the split that serves this role."""
    own = [name for name in names if split_name(name)[1] == own_split(role)]
    if role == "holdout" and not own:
        return of_own_split("validation", names)
    return own


class Roles:
    """What each column is for, by the options and by the usual names.

    The features are those that the option lists, or else all but the label, `ignore` and an index, in the file's order.
    The `slices` and the `group` stay among them, because the model's width decides whether they are fed.
    """

    def __init__(self, file: DatasetFile, contents: Contents) -> None:
        self.columns = contents.columns
        options, names = contents.options or file.options, _Names(file, self.columns)
        may_lack = file.accompanies_a_holdout
        ignored = set(names.find(options.ignore, "ignore", "input_mismatch", may_lack))
        chosen = names.find(options.features or [], "features", "input_mismatch")
        self.label = _label(names, options, taken={*ignored, *chosen})
        if clash := [column.name for column in chosen if column == self.label or column in ignored]:
            predicate = f"has {listed(clash)} among features, and also as the label or in ignore"
            raise file.refusal(predicate, "Correct features.", "invalid_request")
        others = [column for column in self.columns if column != self.label and column not in ignored]
        indexes = [c.name for c in others if c.name in contents.indexes or _INDEX_NAME.fullmatch(c.name)]
        self.features = chosen or [column for column in others if column.name not in indexes]
        if not self.features:
            raise file.refusal(
                f"has no feature column beside the label {quoted(self.label.name)}",
                "Add the columns that the model takes, or take them out of ignore.",
                "input_mismatch",
            )
        self.slices = names.annotations(options.slice_by, "slice_by", may_lack)
        groups = names.annotations([] if options.group is None else [options.group], "group", may_lack)
        self.group = next(iter(groups), None)
        used = {self.label, *self.features}
        self.unused = [column.name for column in self.columns if column not in used]
        self.findings = [_dropped(file, indexes)] if indexes and not chosen else []


def _dropped(file: DatasetFile, indexes: list[str]) -> Finding:
    file.notes.add(f"The index column {listed(indexes)} was dropped.")
    message = (
        f"The {file.role} file's column {listed(indexes)} is a pandas or R index, so it was left out. "
        "If the model takes it, name it in features."
    )
    return Finding(code="index_column_dropped", severity="info", message=message)


class _Names:
    """Finds the columns that an option names."""

    def __init__(self, file: DatasetFile, columns: Sequence[Column]) -> None:
        self.file = file
        self.exact = {column.name: column for column in columns}
        if len(self.exact) < len(columns):
            repeated = [name for name, count in Counter(column.name for column in columns).items() if count > 1]
            raise file.refusal(f"has more than one column named {listed(repeated)}", "Give each its own name.")
        self.alike: dict[str, list[Column]] = {}
        for column in columns:
            self.alike.setdefault(loose(column.name), []).append(column)

    def find(self, names: Sequence[str], option: str, code: Code, may_lack: bool = False) -> list[Column]:
        known = [name for name in names if not may_lack or loose(name) in self.alike]
        return [self.exact.get(name) or self._find_loosely(name, option, code) for name in known]

    def annotations(self, names: Sequence[str], option: str, may_lack: bool) -> list[Column]:
        columns = list(dict.fromkeys(self.find(names, option, "invalid_request", may_lack)))
        if lists := [column.name for column in columns if set(column.shape) - {1}]:
            raise self.file.refusal(
                f"has several values per row in {listed(lists)}, which {option} names",
                f"Set {option} to a column with one value per row.",
                "invalid_request",
            )
        return columns

    def _find_loosely(self, name: str, option: str, code: Code) -> Column:
        matches = self.alike.get(loose(name), [])
        if len(matches) == 1:
            self.file.notes.add(f"Names in {option} were matched without regard to spaces and letter case.")
            return matches[0]
        raise self.file.refusal(
            f"has no column {quoted(name)}, which {option} names. Its columns are {listed(list(self.exact), 40)}",
            suggestion(name, self.exact) + f"Correct {option}.",
            code,
        )


def _label(names: _Names, options: Options, taken: set[Column]) -> Column:
    if options.label is not None:
        return names.find([options.label], "label", "label_not_found")[0]
    candidates = [column for name in DEFAULT_LABELS for column in names.alike.get(name, []) if column not in taken]
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        predicate = f"has more than one column that could be the label: {listed([c.name for c in candidates])}"
    else:
        predicate = f"has no column named {', '.join(DEFAULT_LABELS[:-1])} or {DEFAULT_LABELS[-1]}"
        predicate += f". Its columns are {listed(list(names.exact), 40)}"
    raise names.file.refusal(predicate, "Set label to the column that holds the right answers.", "label_not_found")
