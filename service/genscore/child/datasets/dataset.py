"""Open a file, whatever its format, as a `Dataset`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice, starmap
from typing import Any, TypeVar

from genscore.child.datasets import archives, cells, limits, lists, numerals, readers
from genscore.child.datasets.blocks import Block, Contents, Wanted
from genscore.child.datasets.converter import Converter, with_decimal_mark
from genscore.child.datasets.file import DataOptions, DatasetFile, Role
from genscore.child.datasets.interface import Column, Values
from genscore.child.datasets.media import MediaFiles
from genscore.child.datasets.names import MASK_NAMES, is_split, label_names, loose
from genscore.child.datasets.pictures import Pictures
from genscore.child.datasets.roles import Roles
from genscore.errors import blamed
from genscore.files import LocalFile

Result = TypeVar("Result")
Samples = Mapping[str, Sequence[Any]]


@contextmanager
def open_dataset(
    local: LocalFile, options: DataOptions, role: Role, images: LocalFile | None = None
) -> Iterator["Dataset"]:
    """Tell the format from the file's content, and find its label. Paths in a table lead into the zip `images`.

    Only these files are read, and nothing is written.
    """
    with ExitStack() as resources:
        file = DatasetFile(local.name, local.path, local.bytes, options, role, resources)
        contents = readers.read(file)
        file.check_columns(len(contents.columns))
        if file.split and not any(is_split(name, file.split) for name in contents.found_under):
            raise file.without_the_split()
        folder = contents.folder
        if images and not folder:
            zipped = DatasetFile(images.name, images.path, images.bytes, options, "images", resources)
            folder = archives.Folder(images.name, archives.visible_entries(archives.open_zip(zipped, "a zip")))
        media = MediaFiles(file, folder)
        columns = _described(file, contents, media)
        if images and not any(column.is_media for column in columns) and not file.accompanies_a_holdout:
            hint = f"Set {blamed('image')} to the column of paths, or leave images out."
            raise file.refusal("has no column of paths that lead into images", hint, "invalid_request")
        pictures = Pictures(file, replace(contents, columns=columns), media)
        yield Dataset(file, replace(contents, columns=list(map(pictures.described, columns))), pictures)


def _described(file: DatasetFile, contents: Contents, media: MediaFiles) -> list[Column]:
    """The reader's columns, with what a format's own types do not tell: files, notations, and lists written as text."""
    found = {
        column.name: replace(column, notation=numerals.notation_of(contents.samples[column.name]))
        for column in contents.columns
        if column.name in contents.samples
    }
    found |= _written_lists(file, contents)
    for name, sample in _media_columns(contents.options or file.options, contents, media).items():
        is_of_datasets = isinstance(sample[0], dict) or contents.folder is not None
        found[name] = replace(media.described(name, sample[0]), upright=is_of_datasets)
    return [found.get(column.name, column) for column in contents.columns]


def _media_columns(options: DataOptions, contents: Contents, media: MediaFiles) -> Samples:
    """Those that may be fed, and those that may hold masks. No other file is ever opened."""
    ignored = set(map(loose, options.ignore))
    answers = {*label_names(options), *MASK_NAMES, loose(options.baseline_column or "")} - ignored
    names = [column.name for column in contents.columns]
    fed = {loose(options.image)} if options.image else set(map(loose, options.features or names)) - ignored - answers

    def among(roles: set[str], samples: Samples, test: Callable[[Sequence[Any]], bool]) -> Samples:
        return {name: sample for name, sample in samples.items() if loose(name) in roles and sample and test(sample)}

    def are_masks(sample: Sequence[Any]) -> bool:
        return media.are_in(sample) or (media.are_named_in(sample) and media.are_meant_by(sample))

    masks = among(answers, contents.samples, are_masks)
    pictures = among(fed, contents.samples, bool if options.image else media.are_in)
    if not pictures and media.has_folder:
        # Where no path leads anywhere, the first one that should have is the most useful thing to refuse.
        pictures = among(fed, contents.samples, media.are_meant_by) or among(fed, contents.samples, media.are_named_in)
    if not pictures and media.has_folder:
        pictures = among(fed, _first_numbers(contents, fed), bool if options.image else media.are_meant_by)
    return {**masks, **pictures}


def _first_numbers(contents: Contents, fed: set[str]) -> Samples:
    """As they are written, since they may be the ids of pictures."""
    plain = [column.name for column in contents.columns if not column.shape and contents.format != "npz"]
    names = [name for name in plain if loose(name) in fed and name not in contents.samples]
    blocks = (chunk.decode() for chunk in contents.chunks(Wanted(names[0], [], names))) if names else iter(())
    samples = {}
    for block in islice(filter(None, blocks), 1):
        for name in names:
            with suppress(cells.CellError):
                samples[name] = cells.as_text(block.cells[name][: limits.SAMPLE_ROWS]).to_pylist()
    return samples


def _written_lists(file: DatasetFile, contents: Contents) -> dict[str, Column]:
    """The columns whose text is to be read as lists.

    A text model may well take "['good', 'film']" as it stands, so words only count where each has a tag in the label.
    """
    options = file.options
    if file.role == "dataset":  # a copy keeps each cell as it is written
        return {}
    kept_whole = set(map(loose, [*options.slice_by, *filter(None, [options.group, options.id, options.query])]))
    samples = {name: sample for name, sample in contents.samples.items() if loose(name) not in kept_whole}
    written = list(filter(None, starmap(lists.written_column, samples.items())))
    texts = set(map(loose, options.text or ()))
    written = [column for column in written if column.holds == "text" or loose(column.name) not in texts]
    labels = label_names(options)
    tags = {column.shape for column in (*contents.columns, *written) if loose(column.name) in labels}
    words = {column.shape for column in written if loose(column.name) not in labels}
    return {column.name: column for column in written if column.holds == "numbers" or column.shape in tags & words}


class Dataset(Roles):
    """An open file, whose columns have their roles and whose rows can be read any number of times."""

    def __init__(self, file: DatasetFile, contents: Contents, pictures: Pictures) -> None:
        super().__init__(file, contents)
        self.file, self.pictures, self._contents = file, pictures, contents
        self.format, self.class_folders = contents.format, contents.class_folders

    @property
    def notes(self) -> list[str]:
        """Tidying that changed anything, a sentence each; complete once every batch is read."""
        return sorted(self.file.notes)

    def estimate_rows(self) -> int:
        """The number of rows, exact if the format tells it and otherwise judged by the first few megabytes."""
        if self._contents.rows is not None:
            return self._contents.rows
        for chunk in self._contents.chunks(Wanted(self.anchor.name, [], [self.anchor.name], stop=0)):
            if rows := chunk.count():
                return round(rows / chunk.share)
        return 0

    def chunks(
        self, wanted: Wanted, convert: Callable[[Converter], Result], most_rows: int | None = None
    ) -> Iterator[Callable[[], Result | None]]:
        """The wanted rows in order, a few megabytes or `most_rows` at a time, cut the same way on every machine.

        Iterating is cheap. Calling a chunk decodes and converts it, on any thread; it gives None if it held no row.
        The end of the file is only checked without a `stop`.
        """

        def converted(decode: Callable[[], Block | None]) -> Result | None:
            block = decode()
            if block is None:
                return None
            return convert(Converter(self.file, with_decimal_mark(self.file, block, wanted), self.pictures))

        return (partial(converted, decode) for decode in self.blocks(wanted, most_rows))

    def typed(self, columns: Sequence[Column]) -> Iterator[Callable[[], dict[str, Values] | None]]:
        """Chunks of plain columns, by name: as numbers where all of a chunk's cells are, and otherwise as text."""
        plain = [column for column in columns if not column.shape]
        numbers = [column.name for column in plain if column.holds == "numbers"]
        texts = [column.name for column in (*plain, self.anchor) if column.name not in numbers]
        return self.chunks(Wanted(self.anchor.name, numbers, texts), lambda converter: converter.typed(plain))

    def blocks(self, wanted: Wanted, most_rows: int | None = None) -> Iterator[Callable[[], Block | None]]:
        """Like `chunks`, but as the reader gives them."""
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
                block = with_decimal_mark(self.file, block, wanted)
                yield from _parts(block, kept, most_rows or rows, share)
            position, share = position + rows, chunk.share
            if wanted.stop is not None and position >= wanted.stop:
                return


def _parts(block: Block, kept: range, step: int, share_before: float) -> Iterator[Callable[[], Block]]:
    for start in kept[::step]:
        stop = min(start + step, kept.stop)
        share = block.share - (block.share - share_before) * (1 - stop / len(block))
        yield partial(replace, block[start:stop], share=share)
