"""Parse an ONNX file without copying its weights, by walking protobuf's wire format over a memory map.

Each large tensor becomes a reference to the bytes where they already lie, as if the file were its own weight file.
"""

import mmap
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto

OWN_FILE = "\0"
"""The location of a tensor that was left in the graph file. No real file can have this name."""

LARGE_FILE = 4 << 20
LARGE_TENSOR = 64 << 10

_MOST_MODEL_FIELDS = 100_000
_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}

_WAYS_TO_TENSORS: dict[type, dict[int, type]] = {
    ModelProto: {ModelProto.GRAPH_FIELD_NUMBER: GraphProto, ModelProto.FUNCTIONS_FIELD_NUMBER: FunctionProto},
    GraphProto: {GraphProto.NODE_FIELD_NUMBER: NodeProto, GraphProto.INITIALIZER_FIELD_NUMBER: TensorProto},
    FunctionProto: {FunctionProto.NODE_FIELD_NUMBER: NodeProto},
    NodeProto: {NodeProto.ATTRIBUTE_FIELD_NUMBER: AttributeProto},
    AttributeProto: {AttributeProto.T_FIELD_NUMBER: TensorProto, AttributeProto.G_FIELD_NUMBER: GraphProto},
}
# A message with many fields of these two kinds is a list, such as a forest's nodes, which protobuf reads far faster.
_MOST_FIELDS: dict[type, int] = {AttributeProto: 16, TensorProto: 64}
# Packed floats and doubles are laid out exactly as raw data is.
_VALUE_BYTES = {
    TensorProto.RAW_DATA_FIELD_NUMBER: 1,
    TensorProto.FLOAT_DATA_FIELD_NUMBER: 4,
    TensorProto.DOUBLE_DATA_FIELD_NUMBER: 8,
}


class _Field(NamedTuple):
    number: int
    start: int
    content: int
    """Where the content starts, after the tag and any length."""
    end: int

    @property
    def large(self) -> bool:
        return self.end - self.content >= LARGE_TENSOR


def parse(path: Path) -> ModelProto | None:
    """The model in a file, or None if the file holds none."""
    if not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            if not _has_graph(data):
                return None
            light = _without_large_tensors(data, 0, len(data), ModelProto) if len(data) >= LARGE_FILE else data[:]
            return onnx.load_model_from_string(light)
        except (DecodeError, RecursionError):
            return None


def refer_to(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    """Make a tensor external."""
    tensor.data_location = TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in {"location": location, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))


def _has_graph(data: mmap.mmap) -> bool:
    """A weight file fails this within a few bytes, and so is never read."""
    numbers = {field.number for field in islice(_fields(data, 0, len(data)), _MOST_MODEL_FIELDS)}
    return ModelProto.GRAPH_FIELD_NUMBER in numbers


def _without_large_tensors(data: mmap.mmap, start: int, end: int, message: type) -> bytes:
    most = _MOST_FIELDS.get(message)
    fields = list(islice(_fields(data, start, end), most))
    if len(fields) == most:
        return data[start:end]
    if message is TensorProto:
        return _without_values(data, fields)
    parts = []
    for field in fields:
        if field.large and (inner := _WAYS_TO_TENSORS[message].get(field.number)):
            content = _without_large_tensors(data, field.content, field.end, inner)
            parts += [_encoded(field.number << 3 | _LENGTH_PREFIXED), _encoded(len(content)), content]
        else:
            parts.append(data[field.start : field.end])
    return b"".join(parts)


def _without_values(data: mmap.mmap, fields: list[_Field]) -> bytes:
    reference = TensorProto()
    values = [field for field in fields if field.number in _VALUE_BYTES]
    if any((field.end - field.content) % _VALUE_BYTES[field.number] for field in values):
        raise DecodeError("a number is cut off")
    if len(values) == 1 and values[0].large:
        refer_to(reference, OWN_FILE, values[0].content, values[0].end - values[0].content)
        fields = [field for field in fields if field.number not in _VALUE_BYTES]
    # Protobuf merges messages that follow each other.
    return b"".join([*(data[field.start : field.end] for field in fields), reference.SerializeToString()])


def _fields(data: mmap.mmap, position: int, limit: int) -> Iterator[_Field]:
    while position < limit:
        tag, content = _varint(data, position)
        number, kind = tag >> 3, tag & 7
        if kind == _LENGTH_PREFIXED:
            length, content = _varint(data, content)
            end = content + length
        elif kind == _VARINT:
            end = _varint(data, content)[1]
        elif kind in _FIXED_WIDTHS:
            end = content + _FIXED_WIDTHS[kind]
        else:
            raise DecodeError("unknown wire type")
        if number == 0 or end > limit:
            raise DecodeError("malformed field")
        yield _Field(number, position, content, end)
        position = end


def _varint(data: mmap.mmap, position: int) -> tuple[int, int]:
    """The number at a position, and the position after it."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise DecodeError("malformed number")


def _encoded(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])
