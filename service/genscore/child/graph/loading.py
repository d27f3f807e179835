"""From a model's uploaded files to one checked graph that is cheap to hold."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from genscore.child.graph import formats, structure, weights, wire
from genscore.child.graph.companions import Companions, split_off
from genscore.errors import GenscoreError, listed
from genscore.files import LocalFile


@dataclass(frozen=True)
class LoadedModel:
    proto: onnx.ModelProto
    """Sorted, with its local functions inlined. Large tensors are external, even if the file embeds them."""
    graph_digest: str
    weights_folder: Path
    """Where the locations of external tensors start from."""
    producer: str
    opset: int | None
    """Of the default domain."""
    companions: Companions


def load_model(files: Sequence[LocalFile]) -> LoadedModel:
    """Read a graph file, its weight files and its companions, given in any order."""
    companions, files = split_off(list({(file.name, file.digest): file for file in files}.values()))
    graph_file, proto = _the_graph(files)
    folder = weights.link(proto, graph_file, [file for file in files if file is not graph_file])
    proto = structure.inlined(proto)
    structure.put_in_order(proto.graph)
    producer = b" ".join(map(os.fsencode, [proto.producer_name, proto.producer_version]))  # either may not be UTF-8
    opset = next((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), None)
    return LoadedModel(proto, graph_file.digest, folder, producer.decode(errors="replace").strip(), opset, companions)


def weight_files(graph_path: Path) -> list[str]:
    """The locations that a graph file names, unchecked; none if the file holds no graph."""
    proto = wire.parse(graph_path)
    return [] if proto is None else weights.locations(proto)


def _the_graph(files: list[LocalFile]) -> tuple[LocalFile, onnx.ModelProto]:
    graphs = [(file, proto) for file in files if (proto := wire.parse(file.path)) is not None]
    if not graphs:
        raise formats.not_a_model(files)
    if len(graphs) > 1:
        # A few bytes of weights can parse as a graph by chance.
        named = {Path(location).name for _, proto in graphs for location in weights.locations(proto)}
        graphs = [(file, proto) for file, proto in graphs if Path(file.name).name not in named] or graphs
    if len(graphs) > 1:
        raise GenscoreError(
            "invalid_request",
            f"The model's files hold {len(graphs)} ONNX graphs: {listed([file.name for file, _ in graphs])}.",
            "Send one graph at a time, with its weight files.",
        )
    return graphs[0]
