"""Seeded models and holdouts. A label is the model's own prediction in four rows of five, and random otherwise."""

import io
import itertools
import zipfile

import numpy as np
import pyarrow as pa
from onnx import helper
from PIL import Image

from tests.support.scoring import graph

node = helper.make_node


def dense_weights(widths):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, "f4") / np.float32(shape[0] ** 0.5) for shape in itertools.pairwise(widths)]


def mlp(weights, batch="N"):
    nodes, constants, flowing = [], {}, "x"
    for number, matrix in enumerate(weights):
        constants |= {f"w{number}": matrix, f"b{number}": np.zeros(matrix.shape[1], "f4")}
        nodes.append(node("Gemm", [flowing, f"w{number}", f"b{number}"], [f"z{number}"]))
        nodes.append(node("Relu", [f"z{number}"], [flowing := f"h{number}"]))
    nodes[-1] = node("Identity", nodes[-1].input, ["y"])
    inputs, outputs = {"x": ("f4", [batch, len(weights[0])])}, {"y": ("f4", [batch, weights[-1].shape[1]])}
    return graph(nodes, inputs, outputs, constants)


def noisy(predicted, classes, random):
    return np.where(random.random(len(predicted)) < 0.8, predicted, random.integers(0, classes, len(predicted)))


def rows_for(weights, rows, seed=0):
    """Features and labels."""
    random = np.random.default_rng(seed)
    x, predicted = random.standard_normal((rows, len(weights[0])), "f4"), []
    for part in np.array_split(x, rows // 10_000 + 1):
        for matrix in weights[:-1]:
            part = np.maximum(part @ matrix, 0)
        predicted.append((part @ weights[-1]).argmax(axis=1))
    return x, noisy(np.concatenate(predicted), weights[-1].shape[1], random)


def as_table(x, labels):
    return pa.table({**{f"f{number:03}": column for number, column in enumerate(x.T)}, "label": labels})


def resnet(depth):
    """Of 18 or 50 layers, with BatchNorm folded and random weights: time does not depend on training."""
    random, nodes, constants = np.random.default_rng(0), [], {}

    def add(operator, *inputs, **attributes):
        nodes.append(node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weight(*shape):
        name = f"w{len(constants)}"
        constants[name] = random.standard_normal(shape, "f4") / np.float32(np.prod(shape[1:]) ** 0.5)
        return name

    def conv(x, inputs, outputs, size, stride):
        kernel = weight(outputs, inputs, size, size)
        return add("Conv", x, kernel, weight(outputs), strides=[stride] * 2, pads=[size // 2] * 4)

    x = add("MaxPool", add("Relu", conv("x", 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    inputs = 64
    for width, blocks in zip((64, 128, 256, 512), {18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}[depth], strict=True):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            if depth == 18:
                outputs = width
                body = conv(add("Relu", conv(x, inputs, width, 3, stride)), width, width, 3, 1)
            else:
                outputs = 4 * width
                narrowed = add("Relu", conv(x, inputs, width, 1, 1))
                body = conv(add("Relu", conv(narrowed, width, width, 3, stride)), width, outputs, 1, 1)
            x = add("Relu", add("Add", body, x if inputs == outputs else conv(x, inputs, outputs, 1, stride)))
            inputs = outputs
    scores = add("Gemm", add("Flatten", add("GlobalAveragePool", x)), weight(1000, inputs), weight(1000), transB=1)
    return graph(nodes, {"x": ("f4", ["N", 3, 224, 224])}, {scores: ("f4", ["N", 1000])}, constants)


def jpegs(count):
    """Smooth random pictures of 224 by 224 pixels: the files, and their pixels from 0 to 1 with channels first."""
    random, files = np.random.default_rng(0), []
    for _ in range(count):
        files.append(io.BytesIO())
        coarse = Image.fromarray(random.integers(0, 256, (28, 28, 3), dtype="u1"))
        coarse.resize((224, 224), Image.Resampling.BICUBIC).save(files[-1], "JPEG", quality=90)
    pixels = np.stack([np.asarray(Image.open(file)).transpose(2, 0, 1) for file in files])
    return [file.getvalue() for file in files], np.ascontiguousarray(pixels / np.float32(255))


def write_class_folders(path, files, labels):
    with zipfile.ZipFile(path, "w") as archive:
        for number, (content, label) in enumerate(zip(files, labels, strict=True)):
            archive.writestr(f"{label}/{number}.jpg", content)
