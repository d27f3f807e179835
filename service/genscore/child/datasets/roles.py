"""Sort a file's columns into the label, the features and the rest."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from genscore.child.datasets.interface import Column
from genscore.child.datasets.source import Source
from genscore.errors import listed, quoted, suggestion
from genscore_schemas.options import Options
from genscore_schemas.problem import Code

DEFAULT_LABELS = ("label", "labels", "target", "y", "class")

# What pandas and R's readr call an index or row names that were saved without a name.
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")


@dataclass(frozen=True)
class Roles:
    label: Column
    features: list[Column]
    slices: list[Column]
    group: Column | None
    unused: list[str]
    dropped_indexes: list[str]


def loose(name: str) -> str:
    """A name without regard to letter case, spacing or the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def label_names(options: Options) -> set[str]:
    """The loose names by which the label is known."""
    return set(DEFAULT_LABELS) if options.label is None else {loose(options.label)}


def assign(source: Source, options: Options, columns: Sequence[Column], indexes: Sequence[str]) -> Roles:
    names = _Names(source, columns)
    optional = source.accompanies_a_holdout
    ignored = set(names.find(options.ignore, "ignore", "input_mismatch", optional))
    chosen = names.find(options.features or [], "features", "input_mismatch")
    label = _label(names, options, taken={*ignored, *chosen})
    if clash := [column.name for column in chosen if column == label or column in ignored]:
        raise source.refusal(
            f"has {listed(clash)} among features, and also as the label or in ignore",
            "Correct features.",
            "invalid_request",
        )
    others = [column for column in columns if column != label and column not in ignored]
    dropped = [] if chosen else [c.name for c in others if c.name in indexes or _INDEX_NAME.fullmatch(c.name)]
    features = chosen or [column for column in others if column.name not in dropped]
    if not features:
        raise source.refusal(
            f"has no feature column beside the label {quoted(label.name)}",
            "Add the columns that the model takes, or take them out of ignore.",
            "input_mismatch",
        )
    slices = names.annotations(options.slice_by, "slice_by", optional)
    groups = names.annotations([] if options.group is None else [options.group], "group", optional)
    used = {label, *features}
    unused = [column.name for column in columns if column not in used]
    return Roles(label, features, slices, next(iter(groups), None), unused, dropped)


class _Names:
    """Finds the columns that an option names."""

    def __init__(self, source: Source, columns: Sequence[Column]) -> None:
        self.source = source
        self.exact = {column.name: column for column in columns}
        if len(self.exact) < len(columns):
            repeated = [name for name, count in Counter(column.name for column in columns).items() if count > 1]
            raise source.refusal(f"has more than one column named {listed(repeated)}", "Give each its own name.")
        self.alike: dict[str, list[Column]] = {}
        for column in columns:
            self.alike.setdefault(loose(column.name), []).append(column)

    def find(self, names: Sequence[str], option: str, code: Code, optional: bool = False) -> list[Column]:
        known = [name for name in names if not optional or loose(name) in self.alike]
        return [self.exact.get(name) or self._find_loosely(name, option, code) for name in known]

    def annotations(self, names: Sequence[str], option: str, optional: bool) -> list[Column]:
        columns = list(dict.fromkeys(self.find(names, option, "invalid_request", optional)))
        if lists := [column.name for column in columns if set(column.shape) - {1}]:
            raise self.source.refusal(
                f"has several values per row in {listed(lists)}, which {option} names",
                f"Set {option} to a column with one value per row.",
                "invalid_request",
            )
        return columns

    def _find_loosely(self, name: str, option: str, code: Code) -> Column:
        matches = self.alike.get(loose(name), [])
        if len(matches) == 1:
            self.source.notes.add(f"Names in {option} were matched without regard to spaces and letter case.")
            return matches[0]
        raise self.source.refusal(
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
    raise names.source.refusal(predicate, "Set label to the column that holds the right answers.", "label_not_found")
