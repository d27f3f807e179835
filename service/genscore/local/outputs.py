"""The files that a command or a call writes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from genscore.errors import GenscoreError, quoted

Location = str | os.PathLike[str]
_CHUNK_BYTES = 2**20


def predictions_path(location: Location | None) -> Path | None:
    if location is None:
        return None
    path = Path(location).expanduser()
    if path.suffix.lower() not in (".csv", ".parquet"):
        detail = f"The name of the predictions file, {quoted(path)}, does not tell its format."
        raise GenscoreError("invalid_request", detail, "End it in .csv or .parquet.")
    return path


def is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def prepare(paths: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Empty the files first, as a shell's `>` does.

    A wrong path then shows before the long part, and a run that fails leaves no earlier pass for CI to pick up.
    """
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, paths):
        if path.resolve() in taken:
            detail = f"The output {quoted(path)} is also an input or another output."
            raise GenscoreError("invalid_request", detail, "Give each output a file of its own.")
        taken.add(path.resolve())
    for path in filter(None, paths):
        write(path, [])


def write(path: Path, chunks: Iterable[bytes]) -> None:
    """If the chunks break off, the file is left empty: half a table would pass for a whole one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("wb") as file:
                file.writelines(chunks)
        except BaseException:
            path.write_bytes(b"")
            raise
    except OSError as error:
        detail = f"The output {quoted(path)} cannot be written: {error.strerror}."
        raise GenscoreError("invalid_request", detail, "Give the path of a file that you may write.") from None


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    """Closes the file at their end."""
    with file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
