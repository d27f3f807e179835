"""Open a file, whatever its format, as a `Dataset`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from genscore.child.datasets import batches, readers, roles
from genscore.child.datasets.blocks import Chunk, Contents, Wanted
from genscore.child.datasets.interface import Batch, Column, Dataset, Selection, Verbatim
from genscore.child.datasets.source import Role, Source
from genscore.child.datasets.verbatim import VerbatimBlock
from genscore.errors import listed
from genscore.files import LocalFile
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options


@contextmanager
def open_dataset(file: LocalFile, options: Options, role: Role) -> Iterator[Dataset]:
    """Tell the format from the file's content, and find its label. Only this file is read, and nothing is written."""
    with ExitStack() as resources:
        source = Source(file, options, role, resources)
        contents = readers.read(source)
        if contents.layout != "images" and (options.resize or options.crop) and not source.accompanies_a_holdout:
            raise source.refusal(
                "is not a zip of images, so resize and crop do not apply to it", "Leave them out.", "invalid_request"
            )
        yield _Dataset(source, contents)


class _Dataset:
    def __init__(self, source: Source, contents: Contents) -> None:
        self._source, self._contents = source, contents
        self.format, self.layout, self.class_folders = contents.format, contents.layout, contents.class_folders
        found = roles.assign(source, contents.options or source.options, contents.columns, contents.indexes)
        self.columns, self.label, self.features, self.unused = (
            contents.columns,
            found.label,
            found.features,
            found.unused,
        )
        self.slices, self.group = found.slices, found.group
        self.findings: list[Finding] = []
        if found.dropped_indexes:
            self._report_dropped(found.dropped_indexes)

    @property
    def notes(self) -> list[str]:
        return sorted(self._source.notes)

    def chunks(self, selection: Selection) -> Iterator[Callable[[], Batch | None]]:
        wanted = batches.wanted(selection, self.label)
        for chunk in self._contents.chunks(wanted):
            yield partial(self._decode, chunk, selection, wanted)

    def verbatim(self, columns: Sequence[Column]) -> Iterator[Verbatim]:
        # As texts all stay unparsed. As numbers too, the features settle the decimal mark, as in an evaluation.
        names = dict.fromkeys(column.name for column in (*columns, self.label))
        features = [column.name for column in self.features if column.name in names]
        for chunk in self._contents.chunks(Wanted(self.label.name, features, list(names), channels=None)):
            if block := chunk():
                yield VerbatimBlock(batches.Converter(self._source, block), self.label)

    def _decode(self, chunk: Chunk, selection: Selection, wanted: Wanted) -> Batch | None:
        block = chunk()
        return None if block is None else batches.to_batch(self._source, block, selection, self.label, wanted)

    def _report_dropped(self, indexes: list[str]) -> None:
        self._source.notes.add(f"The index column {listed(indexes)} was dropped.")
        message = (
            f"The {self._source.role} file's column {listed(indexes)} is a pandas or R index, so it was left out. "
            "If the model takes it, name it in features."
        )
        self.findings.append(Finding(code="index_column_dropped", severity="info", message=message))
