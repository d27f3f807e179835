import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from genscore.child.batch_bytes import fields_from, to_bytes
from genscore.child.datasets import Batch, Categories
from genscore.child.datasets.cells import objects

ROWS = 3
NUMBER_TYPES = st.sampled_from(["?", "u1", "i1", "i4", "u8", "i8", "f2", "f4", "f8"])
SHAPES = array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3).map(lambda shape: (ROWS, *shape))
TEXTS = st.text(st.characters(codec="utf-8"), max_size=4)


def batch_of(tensor, labels=None, **fields):
    labels = labels or Categories(np.zeros(ROWS, np.int32), ["x"])
    return Batch((tensor,), labels, (), str, 0.5, np.arange(ROWS), **fields)


def again(tensor):
    (found,) = fields_from(to_bytes(batch_of(tensor)))["tensors"]
    assert (found.dtype, found.shape, found.flags.writeable) == (tensor.dtype, tensor.shape, True)
    return found


@given(arrays(NUMBER_TYPES, SHAPES))
def test_numbers_keep_every_bit(tensor):
    assert again(tensor).tobytes() == tensor.tobytes()


@given(arrays(object, SHAPES, elements=TEXTS))
def test_texts_stay_texts(tensor):
    assert again(tensor).tolist() == tensor.tolist()


@given(st.data(), NUMBER_TYPES | st.just(object))
def test_lists_keep_their_lengths_and_their_type(data, dtype):
    row = arrays(dtype, st.integers(0, 3), elements=TEXTS if dtype is object else None)
    rows = [data.draw(row) for _ in range(ROWS)]
    for found, written in zip(again(objects(rows)), rows, strict=True):
        np.testing.assert_array_equal(found, written, strict=True)


def test_the_other_fields():
    labels = Categories(np.int32([[0, -1], [1, 0], [1, -1]]), ["a", "b"])
    found = fields_from(to_bytes(batch_of(np.zeros(ROWS), labels, ids=pa.array(list("wxyz"))[1:])))
    assert (found["labels"].codes.tolist(), found["labels"].values) == (labels.codes.tolist(), ["a", "b"])
    assert (found["ids"].to_pylist(), found["share"], found["weights"]) == (list("xyz"), 0.5, None)
