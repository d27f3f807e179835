"""From what a user names or passes to the files and the options of a request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from genscore.errors import GenscoreError
from genscore.files import DATASET_ROLES, DIGEST, MODEL_ROLES, REQUIRED_ROLES, LocalFile
from genscore.local import machine, saving
from genscore.options import parse_options
from genscore_schemas.options import LIST_OPTIONS, OPTIONS, Options, asked_task

Files = Mapping[str, list[LocalFile] | str]
"""By role: the files on this machine, or the digest by which a service knows them."""

_ORDERED_OPTIONS = {name for name in LIST_OPTIONS if OPTIONS[name].ordered}


@dataclass(frozen=True)
class Request:
    files: Files
    options: Options

    @property
    def paths(self) -> list[Path]:
        return [file.path for found in self.files.values() if not isinstance(found, str) for file in found]

    def local_files(self) -> dict[str, list[LocalFile]]:
        files = {}
        for role, found in self.files.items():
            if isinstance(found, str):
                raise GenscoreError(
                    "invalid_request",
                    f"The {role} is a digest, which only a service can look up.",
                    "Add --server, or in Python use genscore_client; or give the file's path.",
                )
            files[role] = found
        return files


@contextmanager
def gathered(sources: Mapping[str, Any], options: Options) -> Iterator[Request]:
    """Find the files of each role. Data in memory and folders of pictures become files that last as long as this."""
    with TemporaryDirectory(prefix="genscore-") as folder:
        files = {role: _files(source, Path(folder, role), options) for role, source in sources.items()}
        yield Request(files, options)


def given(**sources: object) -> dict[str, Any]:
    """The sources that a caller set, by role. The model and the holdout always count, so that None is refused."""
    return {role: source for role, source in sources.items() if source is not None or role in REQUIRED_ROLES}


def keyword_options(keywords: Mapping[str, object], sources: Mapping[str, Any]) -> Options:
    values = {name: _plain(name, value) for name, value in keywords.items()}
    datasets = [sources[role] for role in DATASET_ROLES if role in sources]
    if all(map(saving.is_pair, datasets)) and not values.keys() & {"label", "labels"}:
        values |= _names_for_y(datasets[0][1], values)
    return parse_options(values, sources)


def _names_for_y(y: object, values: Mapping[str, object]) -> dict[str, object]:
    """Naming y keeps a feature called "y" or "class" from being a rival."""
    # Without such a task, several columns are one class in one-hot form.
    several_answers = asked_task(values) in OPTIONS["labels"].tasks
    names = saving.column_names(y)
    return {"labels": names} if several_answers and len(names) > 1 else {"label": "label"}


def _files(source: Any, scratch: Path, options: Options) -> list[LocalFile] | str:
    role = scratch.name
    if isinstance(source, str) and DIGEST.fullmatch(source):
        return source
    if role in MODEL_ROLES:
        return machine.model_files(saving.model_path(source, scratch), role)
    path = saving.data_path(source, scratch, options)
    return [machine.zipped_folder(path, role, scratch) or machine.dataset_file(path, role)]


def _plain(name: str, value: object) -> object:
    """Options often come straight from numpy or pandas, as in `classes=classifier.classes_`."""
    if name in _ORDERED_OPTIONS and isinstance(value, set | frozenset):
        raise GenscoreError("invalid_request", f"{name} is a set, which has no order.", "Pass a list.")
    if isinstance(value, Mapping):
        return {key: _plain(key, item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(name, item) for item in value] if isinstance(value, list | tuple) else value
