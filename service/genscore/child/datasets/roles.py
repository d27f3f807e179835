"""Sort a file's columns into the label, the features and the rest."""

import re
from collections import Counter
from collections.abc import Sequence

from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DataOptions, DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import DEFAULT_LABELS, MASK_NAMES, loose
from genscore.errors import blamed, listed, quoted, suggestion
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding
from genscore_schemas.problem import Code

# What pandas and R's readr call an index or row names that were saved without a name.
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")


class Roles:
    """What each column is for, by the options and by the usual names."""

    def __init__(self, file: DatasetFile, contents: Contents) -> None:
        self.columns = contents.columns
        options, names = contents.options or file.options, _Names(file, contents)
        may_lack = file.accompanies_a_holdout
        ignored = names.find(options.ignore, "ignore", "input_mismatch", may_lack)
        chosen = names.find(options.features or [], "features", "input_mismatch")
        texts = names.find(options.text or [], "text", "input_mismatch")
        # Without its ids a training file would seem to share no row with the holdout.
        self.id = names.plain(options.id, "id", may_lack=file.role == "validation")
        baseline = names.one(options.baseline_column, "baseline_column", may_lack)
        baseline_score = names.plain(options.baseline_score_column, "baseline_score_column", may_lack)
        never_fed = {"id": self.id, "baseline_column": baseline, "baseline_score_column": baseline_score}
        self.query = names.plain(options.query, "query", may_lack=False)
        if self.query not in texts:
            never_fed["query"] = self.query
        aside = set(filter(None, never_fed.values()))

        stored = _labels(names, options, taken={*ignored, *chosen, *texts, *aside})
        self.labels = list(filter(None, [baseline])) if options.labels_from else stored
        """Empty where a baseline is to give them. Then `label` is a plain column that the file does not have."""
        self.label = self.labels[0] if self.labels else Column("")
        is_in_columns = options.labels and not options.labels_from and not self.label.shape
        self.label_shape = (len(self.labels),) if is_in_columns else self.label.shape
        """Of the first row's labels, as they are stored."""
        _refuse_two_roles(file, stored, chosen, ignored, never_fed)
        if answers := [column.name for column in texts if column in stored]:
            predicate = f"has {listed(answers)} as the label, and also as text for the model"
            raise file.refusal(predicate, f"Correct {blamed('text')}.", "invalid_request")
        left_out = {*stored, *ignored, *aside}
        others = [column for column in self.columns if column not in left_out or _is_own_id(column, self.id)]
        self.image = _image(names, options, chosen or others)

        indexes = {c.name for c in self.columns if c.name in contents.indexes or _INDEX_NAME.fullmatch(c.name)}
        dropped = [c.name for c in others if c.name in indexes and c != self.image and c not in texts]
        self.features = chosen or [column for column in others if column.name not in dropped]
        """Those that the option lists, or else all without another role, in the file's order."""
        if not self.features:
            raise file.refusal(
                f"has no feature column beside the label {quoted(stored[0].name)}"
                if stored
                else "has no feature column",
                "Add the columns that the model takes, or take them out of ignore.",
                "input_mismatch",
            )

        self.anchor = self.label if self.labels else self.features[0]
        """The column by which a reader counts rows, and tells a blank one or a repeated header."""
        self.slices = names.all_plain(options.slice_by, "slice_by", may_lack)
        self.group = names.plain(options.group, "group", may_lack)
        self.annotations = [*self.slices, *filter(None, [self.group])]
        self.weight = names.plain(options.weight, "weight", may_lack)
        partitions = [column for column in self.features if column.is_partition and not chosen]
        self.optional = list(dict.fromkeys([*self.annotations, *filter(None, [self.weight]), *partitions]))
        """These stay among the features, but are only fed if the model's width needs them."""
        self.texts = texts or self._only_text()

        # Only the holdout's rows are weighted, or compared with a baseline.
        self.checked_weight = None if may_lack else self.weight
        self.baseline = None if may_lack else baseline
        self.baseline_score = None if may_lack else baseline_score

        used = {*self.labels, *self.features}
        self.unused = [column.name for column in self.columns if column not in used]
        self.findings = [_dropped(file, dropped)] if dropped and not chosen else []

    def _only_text(self) -> list[Column]:
        texts = [column for column in self.features if column.holds == "text" and column not in self.optional]
        # Beside lists of words, a plain text is the sentence's id or its source.
        words = [column for column in texts if column.shape and column.shape == self.label.shape]
        return next((found for found in (texts, words) if len(found) == 1), [])


def _is_own_id(column: Column, id_column: Column | None) -> bool:
    """A file's path may be its id, and the file is fed all the same."""
    return column == id_column and column.is_media


def _refuse_two_roles(
    file: DatasetFile,
    labels: list[Column],
    chosen: list[Column],
    ignored: list[Column],
    never_fed: dict[str, Column | None],
) -> None:
    not_fed = {*labels, *ignored}
    if clash := [column.name for column in chosen if column in not_fed]:
        predicate = f"has {listed(clash)} among features, and also as the label or in ignore"
        raise file.refusal(predicate, f"Correct {blamed('features')}.", "invalid_request")
    for option, column in never_fed.items():
        if column and (column in labels or (column in chosen and not column.is_media)):
            predicate = f"has {quoted(column.name)} as {option}, and also as the label or among features"
            raise file.refusal(predicate, f"Set {blamed(option)} to a column of its own.", "invalid_request")


def _dropped(file: DatasetFile, indexes: list[str]) -> Finding:
    file.notes.add(f"The index column {listed(indexes)} was dropped.")
    message = (
        f"The {file.role} file's column {listed(indexes)} is a pandas or R index, so it was left out. "
        "If the model takes it, name it in features."
    )
    return FindingKind.index_column_dropped.found(message)


class _Names:
    """Finds the columns that an option names."""

    def __init__(self, file: DatasetFile, contents: Contents) -> None:
        self.file, columns = file, contents.columns
        may_be_data = (
            file.options.header and file.role != "dataset" and contents.format.startswith(("csv", "tsv", "xlsx"))
        )
        self.if_headerless = " If the table has no header, set header=false." if may_be_data else ""
        self.exact = {column.name: column for column in columns}
        if len(self.exact) < len(columns):
            repeated = [name for name, count in Counter(column.name for column in columns).items() if count > 1]
            raise file.refusal(
                f"has more than one column named {listed(repeated)}", f"Give each its own name.{self.if_headerless}"
            )
        self.alike: dict[str, list[Column]] = {}
        for column in columns:
            self.alike.setdefault(loose(column.name), []).append(column)

    def find(self, names: Sequence[str], option: str, code: Code, may_lack: bool = False) -> list[Column]:
        known = [name for name in names if not may_lack or loose(name) in self.alike]
        return [self.exact.get(name) or self._find_loosely(name, option, code) for name in known]

    def one(self, name: str | None, option: str, may_lack: bool) -> Column | None:
        return next(iter(self.find([] if name is None else [name], option, "invalid_request", may_lack)), None)

    def plain(self, name: str | None, option: str, may_lack: bool) -> Column | None:
        """Like `one`, for a column that must have one value per row."""
        return next(iter(self.all_plain([] if name is None else [name], option, may_lack)), None)

    def all_plain(self, names: Sequence[str], option: str, may_lack: bool) -> list[Column]:
        columns = list(dict.fromkeys(self.find(names, option, "invalid_request", may_lack)))
        if lists := [column.name for column in columns if set(column.shape) - {1} and not column.is_media]:
            raise self.file.refusal(
                f"has several values per row in {listed(lists)}, which {option} names",
                f"Set {blamed(option)} to a column with one value per row.",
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
            suggestion(name, self.exact) + f"Correct {blamed(option)}.{self.if_headerless}",
            code,
        )


def _image(names: _Names, options: DataOptions, features: Sequence[Column]) -> Column | None:
    """The column that `image` names, or else the only feature that holds images."""
    found = [column for column in features if column.holds == "images"]
    named = names.one(options.image, "image", names.file.accompanies_a_holdout)
    if named and named not in found:
        predicate = f"has no pictures to feed in {quoted(named.name)}, which image names"
        raise names.file.refusal(
            predicate, f"Set {blamed('image')} to a feature that holds pictures or paths.", "invalid_request"
        )
    if len(found) > 1 and not named:
        predicate = f"has more than one column of pictures: {listed([column.name for column in found])}"
        hint = f"Set {blamed('image')} to the one that the model takes, and {blamed('label')} to any that holds masks."
        raise names.file.refusal(predicate, hint, "invalid_request")
    return named or next(iter(found), None)


def _labels(names: _Names, options: DataOptions, taken: set[Column]) -> list[Column]:
    if not options.labels:
        return _label(names, options, taken)
    labels = names.find(options.labels, "labels", "label_not_found")
    if len(set(labels)) < len(labels):
        raise names.file.refusal("has a column that labels names twice", "Name each once.", "invalid_request")
    return labels if len(labels) == 1 else names.all_plain(options.labels, "labels", may_lack=False)


def _label(names: _Names, options: DataOptions, taken: set[Column]) -> list[Column]:
    def called(usual: Sequence[str]) -> list[Column]:
        return [column for name in usual for column in names.alike.get(name, []) if column not in taken]

    if options.label is not None:
        return names.find([options.label], "label", "label_not_found")
    masks = [column for column in called(MASK_NAMES) if column.holds == "images"]
    candidates = called(DEFAULT_LABELS) or (called(["relevance"]) if options.query else masks)
    if len(candidates) == 1 or options.labels_from:
        return candidates
    if candidates:
        predicate = f"has more than one column that could be the label: {listed([c.name for c in candidates])}"
    else:
        predicate = f"has no column named {', '.join(DEFAULT_LABELS[:-1])} or {DEFAULT_LABELS[-1]}"
        predicate += f". Its columns are {listed(list(names.exact), 40)}"
    raise names.file.refusal(
        predicate,
        f"Set {blamed('label')} to the column that holds the right answers.{names.if_headerless}",
        "label_not_found",
    )
