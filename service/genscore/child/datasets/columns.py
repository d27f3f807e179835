"""Find what a format's own types do not tell: which columns hold pictures, and which hold lists written as text."""

from collections.abc import Mapping, Sequence
from itertools import starmap

from genscore.child.datasets import lists
from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import MASK_NAMES, label_names, loose
from genscore.child.datasets.pictures import Pictures
from genscore_schemas.options import Options


def describe_columns(file: DatasetFile, contents: Contents, pictures: Pictures) -> list[Column]:
    """The reader's columns, with those of pictures and of written lists described as such."""
    found = _written_lists(file, contents)
    for name in _picture_columns(file.options, contents.samples, pictures):
        found[name] = pictures.described(name, contents.samples[name][0])
    return [found.get(column.name, column) for column in contents.columns]


def _picture_columns(options: Options, samples: Mapping[str, Sequence[object]], pictures: Pictures) -> list[str]:
    """The names of those that may be fed, and of those that may hold masks. No other picture is ever opened."""
    ignored = set(map(loose, options.ignore))
    answers = {*label_names(options), *MASK_NAMES, loose(options.baseline_column or "")} - ignored
    masks = [name for name in samples if loose(name) in answers and pictures.are_in(samples[name])]
    if options.image:
        return [*masks, *(name for name in samples if loose(name) == loose(options.image) and samples[name])]
    fed = set(map(loose, options.features or samples)) - ignored - answers
    features = [name for name in samples if loose(name) in fed]
    # Where no path leads anywhere, the first one that should have is the most useful thing to refuse.
    found = [name for name in features if pictures.are_in(samples[name])]
    return [*masks, *(found or [name for name in features if pictures.are_named_in(samples[name])])]


def _written_lists(file: DatasetFile, contents: Contents) -> dict[str, Column]:
    """The columns whose text is to be read as lists.

    A text model may well take "['good', 'film']" as it stands, so words only count where each has a tag in the label.
    """
    options = file.options
    if file.role == "dataset":  # a copy keeps each cell as it is written
        return {}
    kept_whole = set(map(loose, [*options.slice_by, *filter(None, [options.group, options.id])]))
    samples = {name: sample for name, sample in contents.samples.items() if loose(name) not in kept_whole}
    written = list(filter(None, starmap(lists.written_column, samples.items())))
    labels = label_names(options)
    tags = {column.shape for column in (*contents.columns, *written) if loose(column.name) in labels}
    words = {column.shape for column in written if loose(column.name) not in labels}
    return {column.name: column for column in written if column.holds == "numbers" or column.shape in tags & words}
