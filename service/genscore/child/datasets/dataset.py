"""Open a file, whatever its format, as a `Dataset`."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from genscore.child.datasets import archives, batches, limits, readers
from genscore.child.datasets.blocks import Block, Contents, Wanted
from genscore.child.datasets.columns import describe_columns
from genscore.child.datasets.converter import Converter, with_decimal_mark
from genscore.child.datasets.file import DatasetFile, Role
from genscore.child.datasets.interface import Batch, Column, Selection, Values
from genscore.child.datasets.pictures import Pictures
from genscore.child.datasets.roles import Roles
from genscore.child.datasets.verbatim import Verbatim
from genscore.contract.pixels import Pixels
from genscore.errors import GenscoreError
from genscore.files import LocalFile
from genscore_schemas.options import Options

Result = TypeVar("Result")
_PICTURE_OPTIONS = ("resize", "crop", "size", "interpolation", "channels")


@contextmanager
def open_dataset(
    local: LocalFile, options: Options, role: Role, images: LocalFile | None = None
) -> Iterator["Dataset"]:
    """Tell the format from the file's content, and find its label. Paths in a table lead into the zip `images`.

    Only these files are read, and nothing is written.
    """
    with ExitStack() as resources:
        file = DatasetFile(local.name, local.path, local.bytes, options, role, resources)
        contents = readers.read(file)
        folder = contents.folder
        if images and not folder:
            zipped = DatasetFile(images.name, images.path, images.bytes, options, "images", resources)
            folder = archives.Folder(images.name, archives.visible_entries(archives.open_zip(zipped, "a zip")))
        pictures = Pictures(file, folder)
        columns = describe_columns(file, contents, pictures)
        if not any(column.holds == "pictures" for column in columns) and not file.accompanies_a_holdout:
            _refuse_what_needs_pictures(file, has_images=images is not None)
        yield Dataset(file, replace(contents, columns=columns), pictures)


def _refuse_what_needs_pictures(file: DatasetFile, has_images: bool) -> None:
    if has_images:
        hint = "Set image to the column of paths, or leave images out."
        raise file.refusal("has no column of paths that lead into images", hint, "invalid_request")
    if given := [name for name in _PICTURE_OPTIONS if getattr(file.options, name)]:
        names = " and ".join(given)
        raise file.refusal(
            f"holds no image files, to which {names} could apply", f"Leave {names} out.", "invalid_request"
        )


class Dataset(Roles):
    """An open file, whose columns have their roles and whose rows can be read any number of times."""

    def __init__(self, file: DatasetFile, contents: Contents, pictures: Pictures) -> None:
        super().__init__(file, contents)
        self._file, self._contents, self._pictures = file, contents, pictures
        self.format, self.layout, self.class_folders = contents.format, contents.layout, contents.class_folders
        self.rows = contents.rows
        """None for a format that does not tell until it is read."""

    @property
    def notes(self) -> list[str]:
        """Tidying that changed anything, a sentence each; complete once every batch is read."""
        return sorted(self._file.notes)

    def chunks(
        self, selection: Selection, start: int = 0, stop: int | None = None
    ) -> Iterator[Callable[[], Batch | None]]:
        """The rows from `start` up to `stop`, in order, a few megabytes at a time, cut the same way on every machine.

        Iterating is cheap. Calling a chunk decodes it, and is safe on any thread; it gives None if it held no row.
        The end of the file is only checked by a call without `stop`.
        """
        wanted = replace(batches.wanted(selection, self), start=start, stop=stop)
        convert = partial(batches.to_batch, selection=selection, roles=self)
        return self._converted(wanted, convert, self._pictures_per_block(selection.pixels))

    def typed(self, columns: Sequence[Column]) -> Iterator[Callable[[], dict[str, Values] | None]]:
        """Chunks of plain columns, by name: as numbers where all of a chunk's cells are, and otherwise as text.

        No cell is refused. A column that is neither, such as one of records, is left out.
        """
        plain = [column for column in columns if not column.shape]
        numbers = [column.name for column in plain if column.holds == "numbers"]
        texts = [column.name for column in (*plain, self.label) if column.name not in numbers]

        def convert(converter: Converter) -> dict[str, Values]:
            found = {}
            for column in plain:
                with suppress(GenscoreError):
                    found[column.name] = converter.numbers_or_text(column)
            return found

        return self._converted(Wanted(self.label.name, numbers, texts), convert)

    def verbatim(self, columns: Sequence[Column]) -> Iterator[Verbatim]:
        """The file in order, with these columns and the label."""
        # As texts all stay unparsed. As numbers too, the features settle the decimal mark, as in an evaluation.
        names = dict.fromkeys(column.name for column in (*columns, self.label))
        features = [column.name for column in self.features if column.name in names]
        for decode in self._blocks(Wanted(self.label.name, features, list(names)), self._pictures_per_block(None)):
            if block := decode():
                yield Verbatim(Converter(self._file, block, self._pictures), self.label)

    def estimate_rows(self) -> int:
        """The number of rows, exact if `rows` is known and otherwise judged by the first few megabytes."""
        if self.rows is not None:
            return self.rows
        for chunk in self._contents.chunks(Wanted(self.label.name, [], [self.label.name], stop=0)):
            if rows := chunk.count():
                return round(rows / chunk.share)
        return 0

    def _pictures_per_block(self, pixels: Pixels | None) -> int | None:
        """A block of paths is small until its pictures are decoded, so it is cut up by their size."""
        if self.image is None:
            return None
        return limits.block_pictures(math.prod(pixels.shape(self.image.shape) if pixels else self.image.shape))

    def _converted(
        self, wanted: Wanted, convert: Callable[[Converter], Result], most_rows: int | None = None
    ) -> Iterator[Callable[[], Result | None]]:
        def converted(decode: Callable[[], Block | None]) -> Result | None:
            block = decode()
            if block is None:
                return None
            return convert(Converter(self._file, with_decimal_mark(self._file, block, wanted), self._pictures))

        return (partial(converted, decode) for decode in self._blocks(wanted, most_rows))

    def _blocks(self, wanted: Wanted, most_rows: int | None = None) -> Iterator[Callable[[], Block | None]]:
        """The reader's chunks, cut down to the wanted rows and to `most_rows` each."""
        chunks = self._contents.chunks(wanted)
        if not (wanted.start or most_rows) and wanted.stop is None:
            yield from (chunk.decode for chunk in chunks)
            return
        position, share = 0, 0.0
        for chunk in chunks:
            rows = chunk.count()
            stop = rows if wanted.stop is None else min(rows, wanted.stop - position)
            kept = range(max(wanted.start - position, 0), stop)
            if len(kept) == rows and not most_rows:
                yield chunk.decode
            elif kept and (block := chunk.decode()):
                # The whole block settles its decimal mark, so that the cut changes no number.
                block = with_decimal_mark(self._file, block, wanted)
                yield from _parts(block, kept, most_rows or rows, share)
            position, share = position + rows, chunk.share
            if wanted.stop is not None and position >= wanted.stop:
                return


def _parts(block: Block, kept: range, step: int, share_before: float) -> Iterator[Callable[[], Block]]:
    for start in kept[::step]:
        stop = min(start + step, kept.stop)
        share = block.share - (block.share - share_before) * (1 - stop / len(block))
        yield partial(replace, block[start:stop], share=share)
