"""Find what a format's own types do not tell: which columns hold pictures, and which hold lists written as text."""

from itertools import starmap

from genscore.child.datasets import lists
from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import MASK_NAMES, label_names, loose
from genscore.child.datasets.pictures import Pictures


def describe_columns(file: DatasetFile, contents: Contents, pictures: Pictures) -> list[Column]:
    options = file.options
    ignored = set(map(loose, options.ignore))
    image = options.image and loose(options.image)
    answers = {*label_names(options), *MASK_NAMES, loose(options.baseline_column or "")}
    found: dict[str, Column] = {}
    for column in contents.columns:
        name, sample = loose(column.name), contents.samples.get(column.name)
        if not sample or name in ignored:
            continue
        may_be_pictures = not image or name in answers
        if name == image or (may_be_pictures and pictures.are_in(sample)):
            found[column.name] = pictures.described(column, sample[0])
    found = _written_lists(file, contents) | found
    return [found.get(column.name, column) for column in contents.columns]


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
