"""Copy arrays or images as npz. A zip is written one member at a time, so each array takes a pass of its own."""

import math
import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Column
from genscore.child.randomization import draws
from genscore.child.randomization.draws import Change
from genscore.child.randomization.passes import Passes
from genscore.errors import GenscoreError, quoted
from genscore_schemas.randomization import Randomization

_IMAGE_ARRAYS = {"image": "X", "label": "y"}


def write_copy(passes: Passes, randomization: Randomization, original: Path, out: BinaryIO) -> int:
    """Gives the number of rows."""
    dataset = passes.dataset
    rows, dtypes = _measured(passes)
    changes = _KINDS[randomization.kind](passes, randomization)
    if randomization.kind == "random_features":
        # Rounding and clipping to an integer type would change the mean and the variance.
        dtypes |= {column: np.dtype(np.float64 if dtypes[column] == np.float64 else np.float32) for column in changes}
    with zipfile.ZipFile(out, "w") as archive:
        for column, dtype in dtypes.items():
            blocks = (block.values(column) for block in passes.over([column]))
            name = _IMAGE_ARRAYS[column.name] if dataset.class_folders else column.name
            with _member(archive, f"{name}.npy") as member:
                _write_array(member, (rows, *passes.shape(column)), dtype, map(changes.get(column, np.asarray), blocks))
        if dataset.format == "npz":
            _copy_members(original, [f"{name}.npy" for name in dataset.unused], archive)
    return rows


def _measured(passes: Passes) -> tuple[int, dict[Column, np.dtype[Any]]]:
    """The number of rows, and for the label and each feature a type that holds all its values."""
    dataset = passes.dataset
    columns = [column for column in dataset.columns if column == dataset.label or column in dataset.features]
    rows = 0
    dtypes: dict[Column, np.dtype[Any]] = {}
    for block in passes.over(columns):
        block.labels()  # a row without a label is refused now, and not after the training
        rows += block.rows
        for column in columns:
            dtype = block.values(column).dtype
            dtypes[column] = np.promote_types(dtypes.get(column, dtype), dtype)
    return rows, dtypes


def _random_labels(passes: Passes, randomization: Randomization) -> dict[Column, Change]:
    label = passes.dataset.label
    return {label: draws.relabelling(draws.classes(passes, lambda block: block.values(label)), randomization)}


def _shuffled_features(passes: Passes, randomization: Randomization) -> dict[Column, Change]:
    def moved(order: NDArray[np.intp]) -> Change:
        return lambda values: values.reshape(len(values), -1)[:, order]

    features = passes.dataset.features
    orders = draws.permutations([math.prod(passes.shape(column)) for column in features], randomization.seed)
    return dict(zip(features, map(moved, orders), strict=True))


def _random_features(passes: Passes, randomization: Randomization) -> dict[Column, Change]:
    def replaced(moments: draws.Moments) -> Change:
        noise = draws.noise(moments, randomization.seed)
        return lambda values: noise(len(values))

    return {column: replaced(moments) for column, moments in draws.moments(passes).items()}


_KINDS = {"labels": _random_labels, "shuffled_features": _shuffled_features, "random_features": _random_features}


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Without the time of day, so that the same seed gives the same bytes."""
    return archive.open(zipfile.ZipInfo(name), "w", force_zip64=True)


def _write_array(
    member: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any], blocks: Iterable[NDArray[Any]]
) -> None:
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member, header)
    for block in blocks:
        member.write(block.astype(dtype, copy=False).tobytes())


def _copy_members(original: Path, names: Collection[str], archive: zipfile.ZipFile) -> None:
    """The arrays that play no part, such as those of the test split, byte for byte."""
    with zipfile.ZipFile(original) as source:
        for name in names:
            try:
                with source.open(name) as content, _member(archive, name) as member:
                    shutil.copyfileobj(content, member)
            except (zipfile.BadZipFile, zlib.error, EOFError):
                detail = f"The dataset's array {quoted(name)} is damaged or cut off."
                raise GenscoreError("dataset_unreadable", detail, "Write or copy the file again.") from None
