"""Open a file, whatever its format, as a `Dataset`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from genscore.child.datasets import batches, readers
from genscore.child.datasets.blocks import Chunk, Contents, Wanted
from genscore.child.datasets.file import DatasetFile, Role
from genscore.child.datasets.interface import Batch, Column, Selection
from genscore.child.datasets.roles import Roles
from genscore.child.datasets.verbatim import Verbatim
from genscore.files import LocalFile
from genscore_schemas.options import Options


@contextmanager
def open_dataset(local: LocalFile, options: Options, role: Role) -> Iterator["Dataset"]:
    """Tell the format from the file's content, and find its label. Only this file is read, and nothing is written."""
    with ExitStack() as resources:
        file = DatasetFile(local.name, local.path, local.bytes, options, role, resources)
        contents = readers.read(file)
        if contents.layout != "images" and (options.resize or options.crop) and not file.accompanies_a_holdout:
            raise file.refusal(
                "is not a zip of images, so resize and crop do not apply to it", "Leave them out.", "invalid_request"
            )
        yield Dataset(file, contents)


class Dataset(Roles):
    """An open file, whose columns have their roles and whose rows can be read any number of times."""

    def __init__(self, file: DatasetFile, contents: Contents) -> None:
        super().__init__(file, contents)
        self._file, self._contents = file, contents
        self.format, self.layout, self.class_folders = contents.format, contents.layout, contents.class_folders

    @property
    def notes(self) -> list[str]:
        """Tidying that changed anything, a sentence each; complete once every batch is read."""
        return sorted(self._file.notes)

    def chunks(self, selection: Selection) -> Iterator[Callable[[], Batch | None]]:
        """The file in order, a few megabytes at a time, cut the same way on every machine.

        Iterating is cheap. Calling a chunk decodes it, and is safe on any thread; it gives None if it held no row.
        """
        wanted = batches.wanted(selection, self.label)
        for chunk in self._contents.chunks(wanted):
            yield partial(self._decode, chunk, selection, wanted)

    def verbatim(self, columns: Sequence[Column]) -> Iterator[Verbatim]:
        """The file in order, with these columns and the label."""
        # As texts all stay unparsed. As numbers too, the features settle the decimal mark, as in an evaluation.
        names = dict.fromkeys(column.name for column in (*columns, self.label))
        features = [column.name for column in self.features if column.name in names]
        for chunk in self._contents.chunks(Wanted(self.label.name, features, list(names), channels=None)):
            if block := chunk():
                yield Verbatim(batches.Converter(self._file, block), self.label)

    def _decode(self, chunk: Chunk, selection: Selection, wanted: Wanted) -> Batch | None:
        block = chunk()
        return None if block is None else batches.to_batch(self._file, block, selection, self.label, wanted)
