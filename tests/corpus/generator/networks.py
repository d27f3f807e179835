"""Small torch networks, their training and their export."""

from importlib.metadata import version
from itertools import pairwise

import onnx
import torch
from generator.writing import new_case
from torch import nn

LEGACY = f"torch.onnx.export(dynamo=False), torch {torch.__version__}"
DYNAMO = f"torch.onnx.export(dynamo=True), torch {torch.__version__}, onnxscript {version('onnxscript')}"


class Standardise(nn.Module):
    """Fixed scaling inside the graph: stored numbers that are not trainable parameters."""

    def __init__(self, x):
        super().__init__()
        self.register_buffer("mean", torch.tensor(x.mean(0)))
        self.register_buffer("std", torch.tensor(x.std(0)))

    def forward(self, x):
        return (x - self.mean) / self.std


class Squeeze(nn.Module):
    def forward(self, x):
        return x.squeeze(-1)


class Residual(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.body = nn.Sequential(*conv_norm(channels, channels), nn.ReLU(), *conv_norm(channels, channels))

    def forward(self, x):
        return torch.relu(x + self.body(x))


class RowReader(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(28, 32, batch_first=True), nn.Linear(32, 10)

    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1])


class TextEncoder(nn.Module):
    def __init__(self, vocabulary, length, classes, width=32):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(length, width)
        self.block = nn.TransformerEncoderLayer(width, 2, 64, dropout=0.0, batch_first=True)
        self.head = nn.Linear(width, classes)

    def forward(self, input_ids, attention_mask):
        x = self.tokens(input_ids) + self.positions(torch.arange(input_ids.shape[1]))
        x = self.block(x, src_key_padding_mask=attention_mask == 0)
        mask = attention_mask.unsqueeze(-1).float()
        return self.head((x * mask).sum(1) / mask.sum(1))


def conv_norm(inputs, outputs, stride=1):
    return nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)


def mlp(widths):
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def fit(model, arrays, y, epochs, loss=nn.functional.cross_entropy, rate=3e-3):
    inputs, y = [torch.tensor(a) for a in arrays], torch.tensor(y)
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for _ in range(epochs):
        for batch in torch.randperm(len(y)).split(64):
            optimiser.zero_grad()
            loss(model(*(x[batch] for x in inputs)), y[batch]).backward()
            optimiser.step()
    return model.eval()


def predict(model, *arrays):
    with torch.no_grad():
        return model(*map(torch.tensor, arrays)).numpy()


def export_legacy(name, model, x, batch=None, **settings):
    path = new_case(name)
    axes = None if batch else {"input": {0: "batch"}, "output": {0: "batch"}}
    torch.onnx.export(
        model,
        (torch.tensor(x[: batch or 1]),),
        path,
        dynamo=False,
        input_names=["input"],
        output_names=["output"],
        dynamic_axes=axes,
        **settings,
    )
    return path


def export_dynamo(name, model, *arrays, **settings):
    path = new_case(name)
    shapes = [{0: torch.export.Dim.DYNAMIC} for _ in arrays]
    torch.onnx.export(
        model,
        tuple(torch.tensor(a[:2]) for a in arrays),
        path,
        dynamo=True,
        dynamic_shapes=shapes,
        verbose=False,
        **settings,
    )
    strip_traces(path)
    return path


def strip_traces(path):
    """Drop the stack traces, with their file paths, that the dynamo exporter leaves on nodes."""
    model = onnx.load(path, load_external_data=False)
    for node in [*model.graph.node, *(node for function in model.functions for node in function.node)]:
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    path.write_bytes(model.SerializeToString())
