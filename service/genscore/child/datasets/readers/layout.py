"""Which files of a zip are the parts of its table, and which split each is of."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from genscore.child.datasets import limits
from genscore.child.datasets.archives import Entry
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import SPLIT_WORDS, is_split, loose, own_split, split_name
from genscore.errors import GenscoreError, listed, private, quoted

_TEXT_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
# A part in a format that is not read must be refused: skipping it would drop rows.
_TABLE_ENDING = re.compile(
    r"(\.(csv|tsv|jsonl|ndjson|json|parquet|parq|pq|arrow|feather|ipc|orc|avro))+(\.(gz|bz2|xz|zst|lz4|snappy|deflate))?$",
    re.IGNORECASE,
)
_SPARK_PART = re.compile(r"part-\d+")
_SHARD = re.compile(r"(?P<series>.*?)[-_.]?(?<!\d)(?P<number>\d{1,6})[-_]of[-_](?P<count>\d{1,6})(?!\d)")
_ABOUT_THE_DATA = re.compile(
    r"(state|dataset_dict|dataset_infos?|(dataset-)?metadata|schema|config|manifest|croissant|_.*)\.json"
    r"|_[^.]*|.*\.(crc|md)|(readme|licen[cs]e)(\.txt)?|cache-[0-9a-f]+.*\.arrow",
    re.IGNORECASE,
)
_SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_WORDS)}|eval|evaluation)(?![a-z])\D*", re.IGNORECASE)
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"
_NOT_TO_BE_READ = {
    "_temporary": ("which Spark leaves while it is still writing, or once it has failed", "Write the folder again."),
    "_delta_log": (
        "so it is a Delta table, whose files also hold the rows that were deleted or replaced",
        "Read the table, and write it as plain Parquet.",
    ),
}

_Name = tuple[str, ...]
"""Of a split: its folders, and then what the names of its files start with."""


@dataclass(frozen=True)
class Split:
    name: _Name
    parts: list[Entry]


def is_shard(entry: Entry) -> bool:
    """Whether it is named as the Hub names a part of a table."""
    return bool(_SHARD.match(entry.parts[-1]) and _is_table(entry))


def refuse_a_lone_shard(file: DatasetFile) -> None:
    if (shard := _SHARD.match(file.name)) and int(shard["count"]) > 1:
        raise file.refusal(
            f"is only one of {int(shard['count']):,} parts, by its name",
            "Send the folder of all parts, or a zip of it. To score this part alone, rename it.",
        )


def chosen_split(file: DatasetFile, files: Sequence[Entry]) -> Split:
    """The only split, the one that the request names, or the one that is named for the file's role."""
    for folder, (fault, hint) in _NOT_TO_BE_READ.items():
        if any(folder in entry.parts[:-1] for entry in files):
            raise file.refusal(f"holds the folder {folder}, {fault}", hint)
    splits = _splits(file, _tables(file, files))
    names = list(splits) if len(splits) == 1 and not file.split else _asked_for(file, splits)
    if len(names) != 1:
        raise _undecided(file, list(splits))
    (name,) = names
    _refuse_missing_shards(file, splits[name])
    if len(splits) > 1:
        file.notes.add(f"Of the splits {listed(_shown(list(splits)), 6)}, {quoted('/'.join(name))} was read.")
    return Split(name, splits[name])


def partition(entry: Entry) -> dict[str, str]:
    """The columns that a part's folders stand for, as `year=2024` does."""
    pairs = (folder.split("=", 1) for folder in entry.parts[:-1] if "=" in folder)
    return {unquote(name): "" if value == _NO_PARTITION_VALUE else unquote(value) for name, value in pairs}


def description(file: DatasetFile, entry: Entry) -> object:
    """The content of one of the JSON files that `datasets` writes beside the parts."""
    if entry.member.file_size > limits.MAX_ROW_BYTES:
        raise file.too_large(f"holds {private(quoted(entry.name))} of", limits.MAX_ROW_BYTES, "Remove it.")
    with file.at(entry).parsing("JSON"):
        return json.loads(entry.archive.read(entry.member))


def _is_table(entry: Entry) -> bool:
    return bool(_TABLE_ENDING.search(entry.parts[-1]) or _SPARK_PART.match(entry.parts[-1]))


def _tables(file: DatasetFile, files: Sequence[Entry]) -> list[Entry]:
    """Where no name looks like a table's, any file may be one."""
    others = [entry for entry in files if not _ABOUT_THE_DATA.fullmatch(entry.parts[-1])]
    tables = list(filter(_is_table, others)) or others or list(filter(_is_table, files))
    if not tables:
        raise file.empty()
    series = {_series(entry) for entry in tables if _numbered(entry)}
    tables = [entry for entry in others if _is_table(entry) or _series(entry) in series] if series else tables
    if skipped := sorted({entry.name for entry in others} - {entry.name for entry in tables}):
        file.notes.add(f"Files that are not tables were skipped: {listed(skipped, 3)}.")
    states = {entry.parts[:-1]: _saved_parts(file, entry) for entry in files if entry.parts[-1] == "state.json"}
    return [entry for entry in tables if entry.parts[-1] in (states.get(entry.parts[:-1]) or entry.parts[-1:])]


def _saved_parts(file: DatasetFile, state: Entry) -> set[str]:
    """`save_to_disk` lists its parts, and leaves those of an earlier call in the folder."""
    match description(file, state):
        case {"_data_files": list(parts)}:
            with file.at(state).parsing("the state of a saved dataset"):
                return {part["filename"] for part in parts}
    return set()


def _stem(name: str) -> str:
    return _TABLE_ENDING.sub("", name)


def _numbered(entry: Entry) -> bool:
    return any(map(str.isdigit, _stem(entry.parts[-1])))


def _series(entry: Entry) -> str:
    """A file's name up to its number: `cifar10-test` of `cifar10-test-0003.parquet`."""
    stem = _stem(entry.parts[-1])
    if shard := _SHARD.match(stem):
        return shard["series"]
    if word := _SPLIT_WORD.search(stem):
        return stem[: word.end()].removesuffix(".txt").rstrip("-_. (")
    return re.split(r"[-_. (]*\d", stem, maxsplit=1)[0]


def _splits(file: DatasetFile, tables: Sequence[Entry]) -> dict[_Name, list[Entry]]:
    """Files in one folder are parts of one table, unless some name among them tells of splits."""

    def tells_of_splits(entry: Entry) -> bool:
        name = _stem(entry.parts[-1])
        return bool(_SHARD.match(name) or _SPLIT_WORD.search(name)) or loose(name) == loose(file.split or "")

    split_keys = _split_keys(file, tables)
    by_file = {_folders(entry, split_keys) for entry in tables if tells_of_splits(entry)}
    splits = defaultdict(list)
    for entry in sorted(tables, key=_in_counting_order):
        folders = _folders(entry, split_keys)
        series = _series(entry) if folders in by_file else ""
        splits[(*folders, series) if series else folders].append(entry)
    return splits


def _split_keys(file: DatasetFile, tables: Sequence[Entry]) -> set[str]:
    """The partition columns whose values are splits: `set=train` and `set=test`, but not `env=test` and `env=live`."""
    values = defaultdict(set)
    for entry in tables:
        for key, value in partition(entry).items():
            values[key].add(loose(value))
    return {
        key
        for key, found in values.items()
        if loose(key) == "split" or found <= SPLIT_WORDS.keys() or (file.split and loose(file.split) in found)
    }


def _folders(entry: Entry, split_keys: set[str]) -> _Name:
    """Without those that only divide a table, such as `year=2024` and `2024/01`."""
    names = []
    for folder in entry.parts[:-1]:
        key, is_partition, value = folder.partition("=")
        if is_partition and unquote(key) in split_keys:
            names.append(unquote(value))
        elif not is_partition and not re.fullmatch(r"[\d_-]+", folder):
            names.append(_stem(folder))
    return tuple(names)


def _in_counting_order(entry: Entry) -> list[list[str]]:
    """So that part-2 comes before part-10."""
    return [[re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name] for name in entry.parts]


def _asked_for(file: DatasetFile, splits: dict[_Name, list[Entry]]) -> list[_Name]:
    """An exact name wins over one such as `x_test` or `testing`. What all names start with tells none apart."""
    asked = file.split or own_split(file.role).replace("holdout", "test")
    shown = dict(zip(splits, _shown(list(splits)), strict=True))
    paths = {name: (shown[name] if len(splits) > 1 else "/".join(name)) for name in splits}
    exact = [name for name in splits if f"/{loose(asked)}/" in f"/{loose(paths[name])}/"]
    alike = [name for name in splits if any(is_split(each, asked) for each in paths[name].split("/"))]
    if exact or alike or file.split or file.role != "holdout":
        whole = [name for name in exact if loose(paths[name]) == loose(asked)]
        # What lies in a subfolder of test may be more of its rows.
        return [name for name in exact if name[: len(whole[0])] == whole[0]] if whole else exact or alike
    # Beside train.csv, val.csv is the holdout, as x_val is beside x_train.
    plain = [name for name, parts in splits.items() if all(map(_is_a_whole_text_file, parts))]
    return [name for name in plain if split_name(name[-1] if name else "")[1] == "validation"]


def _is_a_whole_text_file(entry: Entry) -> bool:
    return entry.name.lower().endswith(_TEXT_ENDINGS) and _series(entry) == _stem(entry.parts[-1])


def _shown(names: Sequence[_Name]) -> list[str]:
    """Without the folders that wrap them all."""
    while all(len(name) > 1 for name in names) and len({name[0] for name in names}) == 1:
        names = [name[1:] for name in names]
    return ["/".join(name) or "." for name in names]


def _undecided(file: DatasetFile, names: list[_Name]) -> GenscoreError:
    if len(names) == 1:
        return file.without_the_split()
    lacking = f", and not just one called {quoted(file.split)}" if file.split else ""
    return file.refusal(f"holds several splits: {private(listed(_shown(names)))}{lacking}", file.how_to_choose_a_split)


def _refuse_missing_shards(file: DatasetFile, parts: Sequence[Entry]) -> None:
    by_folder = defaultdict(list)
    for entry in parts:
        by_folder[entry.parts[:-1]].append(entry)
    for entries in by_folder.values():
        shards = list(filter(None, (_SHARD.match(entry.parts[-1]) for entry in entries)))
        if not shards:
            continue
        count, numbers = int(shards[0]["count"]), {int(shard["number"]) for shard in shards}
        start = int(count in numbers)
        if len(numbers) < len(entries) or {int(shard["count"]) for shard in shards} != {count} or len(numbers) > count:
            raise file.refusal(
                f"holds parts of more than one export: {private(listed([entry.name for entry in entries]))}",
                "Keep only the parts of one.",
            )
        if missing := [number for number in range(start, start + count) if number not in numbers]:
            first = entries[0].parts[-1]
            (left, right), width = shards[0].span("number"), len(shards[0]["number"])
            name = f"{first[:left]}{missing[0]:0{width}}{first[right : shards[0].end()]}"
            raise file.refusal(
                f"is missing {len(missing):,} of its {count:,} parts, such as {private(quoted(name))}",
                "Download or copy all of them.",
            )
