"""Which pictures of a YOLO folder are in the split to read: by data.yaml, by lists such as val.txt, or by folder."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from genscore.child.datasets import objects
from genscore.child.datasets.archives import Entry, Folder
from genscore.child.datasets.file import DatasetFile
from genscore.errors import listed, private

LIST_OF_PICTURES = re.compile(r"(autosplit_)?(train|val|valid|test)\d*\.txt", re.IGNORECASE)
_SPLIT_KEYS = ("train", "val", "valid", "test")


class _Split(NamedTuple):
    pictures: list[Entry]
    missing: list[str]
    """The paths in its lists that lead to no picture, or to several."""


def pictures_of_the_split(
    file: DatasetFile,
    pictures: Sequence[Entry],
    labelled: Collection[str],
    lists: Sequence[Entry],
    settings: Mapping[str, Any],
    read: Callable[[Entry], str],
) -> list[Entry]:
    """`labelled` names the pictures that have a label file. A split without any is never taken unasked."""
    finder = _Finder(Folder(file.name, pictures), pictures, lists, read)
    declared = {key: settings[key] for key in _SPLIT_KEYS if settings.get(key)}
    declared = declared or {each.parts[-1]: each.name for each in lists if LIST_OF_PICTURES.fullmatch(each.parts[-1])}
    splits = {name: split for name, paths in declared.items() if (split := finder.split(paths)).pictures}
    taken = {picture.name for split in splits.values() for picture in split.pictures}
    for picture in pictures:
        if picture.name not in taken:
            splits.setdefault(_folder(picture) + "/", _Split([], [])).pictures.append(picture)

    own = objects.of_the_split(file, splits if file.split else _with_labels(splits, labelled))
    own = [name for name in own if name in declared] or own
    if missing := [path for name in own for path in splits[name].missing]:
        predicate = f"lists pictures for {listed(own)} that it does not hold: {private(listed(missing, 3))}"
        raise file.refusal(predicate, "Add them, or take them off the list.")
    if len(own) < len(splits):
        file.notes.add(f"The pictures of {listed(own)} were read.")
    return list({picture.name: picture for name in own for picture in splits[name].pictures}.values())


def _with_labels(splits: Mapping[str, _Split], labelled: Collection[str]) -> list[str]:
    """A folder of backgrounds belongs to its split, though it has no labels itself."""
    having = (name for name, split in splits.items() if any(each.name in labelled for each in split.pictures))
    kept = set(map(objects.split_of, having))
    if kept <= {"train"}:  # it must not stand in for a holdout that has lost its labels
        return list(splits)
    return [name for name in splits if objects.split_of(name) in kept]


class _Finder(NamedTuple):
    folder: Folder
    pictures: Sequence[Entry]
    lists: Sequence[Entry]
    read: Callable[[Entry], str]

    def split(self, paths: Any) -> _Split:
        """From a folder or a list file, or several."""
        split = _Split([], [])
        for path in map(str, paths if isinstance(paths, list) else [paths]):
            if not path.lower().endswith(".txt"):
                split.pictures.extend(self._below(path))
                continue
            name = posixpath.basename(path.replace("\\", "/"))
            lines = (line for each in self.lists if each.parts[-1] == name for line in self.read(each).splitlines())
            for line in filter(str.strip, lines):
                found = self.folder.fitting(line)
                if len(found) == 1:
                    split.pictures.extend(found)
                else:
                    split.missing.append(line)
        return split

    def _below(self, path: str) -> list[Entry]:
        """The path is often of the machine that wrote it, so its longest ending counts that still names its split."""
        parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..")]
        for start in range(len(parts)):
            ending = "/".join(parts[start:])
            found = [each for each in self.pictures if f"/{ending}/" in f"/{_folder(each)}/"]
            if found and objects.split_of(ending) == objects.split_of("/".join(parts[-2:])):
                return found
        return []


def _folder(entry: Entry) -> str:
    return "/".join(entry.parts[:-1])
