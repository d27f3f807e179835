"""Tensors that live outside the graph: tie each to an uploaded file, and to nothing else."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from onnx import ModelProto, TensorProto, helper
from onnx.external_data_helper import uses_external_data

from genscore.child.graph import formats, traversal, wire
from genscore.errors import GenscoreError, listed, quoted
from genscore.files import COMPANION_FILES, LocalFile, as_path

SMALL_TENSOR = 1024
"""Shape inference reads shapes and axes only from inside the graph, so tensors up to this many bytes move there."""

_PACKED_BITS: dict[int, int] = {
    **dict.fromkeys([TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT4E2M1], 4),
    **dict.fromkeys([TensorProto.INT2, TensorProto.UINT2], 2),
}


def locations(model: ModelProto) -> list[str]:
    """The weight files that a model names, each once."""
    external = filter(uses_external_data, traversal.tensors(model))
    named = (_entries(tensor).get("location", "") for tensor in external)
    return [location for location in dict.fromkeys(named) if location != wire.OWN_FILE]


def extent(tensor: TensorProto) -> tuple[str, int, int]:
    """Where an external tensor's bytes lie: their location, offset and length."""
    entries = _entries(tensor)
    try:
        bits = _PACKED_BITS.get(tensor.data_type) or 8 * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        needed = (math.prod(tensor.dims) * bits + 7) // 8
        offset, length = int(entries.get("offset", 0)), int(entries.get("length", 0)) or needed
    except (KeyError, ValueError):
        raise _damaged(tensor) from None
    if offset < 0 or length < 0 or length != needed:
        raise _damaged(tensor)
    return entries.get("location", ""), offset, length


def link(model: ModelProto, graph_file: LocalFile, others: Sequence[LocalFile]) -> Path:
    """Point every external tensor at its stored file, and return the folder that the new locations start from."""
    files = {wire.OWN_FILE: graph_file, **_matched(locations(model), others)}
    _refuse_unused(others, list(files.values()))
    paths = {location: file.path.resolve() for location, file in files.items()}
    folder = Path(os.path.commonpath([path.parent for path in paths.values()]))
    for tensor in filter(uses_external_data, traversal.tensors(model)):
        location, offset, length = extent(tensor)
        _refuse_cut_off(files[location], offset + length)
        if length <= SMALL_TENSOR:
            _embed(tensor, paths[location], offset, length)
        else:
            wire.refer_to(tensor, paths[location].relative_to(folder).as_posix(), offset, length)
    return folder


def _entries(tensor: TensorProto) -> dict[str, str]:
    # Protobuf hands over text that is not UTF-8 as bytes.
    return {entry.key: os.fsdecode(entry.value) for entry in tensor.external_data}


def _matched(wanted: list[str], files: Sequence[LocalFile]) -> dict[str, LocalFile]:
    """Clients often drop the folders from a name, so the base name will do where it can mean only one thing."""
    matched = {}
    for location in wanted:
        path = as_path(location)
        found = [file for file in files if as_path(file.name) == path]
        if not found and all(other == path or other.name != path.name for other in map(as_path, wanted)):
            found = [file for file in files if as_path(file.name).name == path.name]
        if len(found) == 1:
            matched[location] = found[0]
    if missing := [location for location in wanted if location not in matched]:
        sent = f" The other files sent are {listed([file.name for file in files])}." if files else ""
        raise GenscoreError(
            "model_data_missing",
            f"The model keeps weights in {listed(missing)}, which did not come with it.{sent}",
            "Send each weight file once, as a further model file, under the name that the graph gives it.",
        )
    return matched


def _refuse_unused(files: Sequence[LocalFile], used: list[LocalFile]) -> None:
    # torch writes an empty weight file beside a model whose tensors are all tiny.
    if unused := [file.name for file in files if file.bytes and file not in used]:
        companions = ", ".join(COMPANION_FILES)
        raise GenscoreError(
            "invalid_request",
            f"The model's graph does not refer to {listed(unused)}.",
            f"Send one ONNX file as the model, with only the weight files that it names, and any of {companions}.",
        )


def _refuse_cut_off(file: LocalFile, needed: int) -> None:
    if file.bytes < 1024 and formats.head(file).startswith(formats.LFS_POINTER):
        detail = f"The weight file {quoted(file.name)} is a Git LFS pointer."
        raise GenscoreError("model_data_missing", detail, formats.LFS_FIX)
    if file.bytes < needed:
        raise GenscoreError(
            "model_data_missing",
            f"The weight file {quoted(file.name)} is cut off: it has {file.bytes:,} bytes, "
            f"and the graph reads up to byte {needed:,}.",
            "Send the whole file, from the same export as the graph.",
        )


def _embed(tensor: TensorProto, path: Path, offset: int, length: int) -> None:
    with path.open("rb") as file:
        file.seek(offset)
        tensor.raw_data = file.read(length)
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")


def _damaged(tensor: TensorProto) -> GenscoreError:
    return GenscoreError(
        "model_unreadable",
        f"The ONNX tensor {quoted(tensor.name)} has an offset or a length that does not fit its shape and type.",
        "Export the model again.",
    )
