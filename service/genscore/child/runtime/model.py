"""A model that is ready to run."""

from dataclasses import dataclass
from pathlib import Path

import onnx

from genscore.child.graph import hazards, rewrites
from genscore.child.graph.loading import LoadedModel
from genscore.child.graph.outputs import Output, model_outputs
from genscore.child.graph.signature import Input, model_inputs
from genscore.child.runtime.session import Session
from genscore_schemas.finding import Finding


@dataclass(frozen=True)
class Model:
    proto: onnx.ModelProto
    weights_folder: Path
    session: Session
    inputs: list[Input]
    outputs: list[Output]
    findings: list[Finding]


def open_model(loaded: LoadedModel) -> Model:
    graph = loaded.proto.graph
    outputs = model_outputs(graph)
    proto = rewrites.runnable(loaded.proto, loaded.opset, outputs)
    session = Session(proto, loaded.weights_folder)
    findings = [
        Finding(
            code="training_mode",
            severity="warning",
            message=f"The model's {operator} was exported in training mode, so it may predict differently in "
            "production than here. Export it again in evaluation mode.",
        )
        for operator in hazards.left_in_training_mode(graph)
    ]
    return Model(proto, loaded.weights_folder, session, model_inputs(graph), outputs, findings)
