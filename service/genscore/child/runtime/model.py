"""A model that is ready to run."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import onnx

from genscore.child.graph import hazards, metadata, rewrites
from genscore.child.graph.companions import Companions
from genscore.child.graph.loading import LoadedModel
from genscore.child.graph.outputs import Output, model_outputs
from genscore.child.graph.signature import Input, model_inputs
from genscore.child.graph.traversal import attribute_of
from genscore.child.runtime.session import Session
from genscore.errors import GenscoreError, listed
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding
from genscore_schemas.options import Device

# onnxruntime keeps the small tensors that hold shapes on the CPU, where they are needed.
_SHAPE_ARITHMETIC = {
    *("Shape", "Gather", "Slice", "Concat", "Squeeze", "Unsqueeze", "Reshape", "Cast"),
    *("Add", "Sub", "Mul", "Div", "Equal", "Where"),
}


@dataclass(frozen=True)
class Model:
    proto: onnx.ModelProto
    weights_folder: Path
    session: Session
    inputs: list[Input]
    outputs: list[Output]
    findings: list[Finding]
    has_named_inputs: bool
    """Its inputs are fed by name, as they are whenever it was exported with several."""
    dropped_inputs: list[str]
    """Those that the export has, but that its prediction does not depend on."""
    companions: Companions
    class_names: list[str] | None
    """The name of each score, where the model's metadata or its config.json has them. They may repeat."""
    class_names_source: str
    problem_type: str | None
    """What config.json says that the model was trained for, such as "multi_label_classification"."""
    takes_bgr: bool


def open_model(loaded: LoadedModel, device: Device = "cpu") -> Model:
    proto = loaded.proto if rewrites.has_plain_interface(loaded.proto.graph) else deepcopy(loaded.proto)
    dropped_inputs = rewrites.drop_echoes(proto.graph)
    takes_a_dictionary = rewrites.unpack_dictionaries(proto.graph)
    outputs = model_outputs(proto.graph)
    _refuse_trees_without_classes(proto.graph)
    runnable = rewrites.runnable(proto, loaded.opset, outputs)
    session = Session(runnable, loaded.weights_folder, device)
    inputs = model_inputs(proto.graph)
    class_names, class_names_source = metadata.class_names(loaded)
    return Model(
        proto=runnable,
        weights_folder=loaded.weights_folder,
        session=session,
        inputs=inputs,
        outputs=outputs,
        findings=[*_training_mode_findings(loaded.proto.graph), *_device_findings(session)],
        has_named_inputs=takes_a_dictionary or len(inputs) + len(dropped_inputs) > 1,
        dropped_inputs=dropped_inputs,
        companions=loaded.companions,
        class_names=class_names,
        class_names_source=class_names_source,
        problem_type=loaded.companions.config.problem_type,
        takes_bgr=metadata.takes_bgr(loaded),
    )


def _refuse_trees_without_classes(graph: onnx.GraphProto) -> None:
    """onnxruntime would refuse them too, but its words suggest another opset."""
    for node in graph.node:
        lists_classes = (
            attribute_of(node, "classlabels_int64s").ints or attribute_of(node, "classlabels_strings").strings
        )
        if node.op_type == "TreeEnsembleClassifier" and not lists_classes:
            raise GenscoreError(
                "model_unsupported",
                "The model's trees are written as a classifier without classes, which cannot run. "
                "CatBoost exports a regressor with several targets or outputs in that way, such as one with MultiRMSE.",
                "Train and export one model for each target.",
            )


def _device_findings(session: Session) -> list[Finding]:
    operators = sorted(session.left_to_the_cpu - _SHAPE_ARITHMETIC)
    if not operators:
        return []
    message = f"onnxruntime ran the operators {listed(operators)} on the CPU, although device is cuda."
    return [FindingKind.partly_on_cpu.found(message)]


def _training_mode_findings(graph: onnx.GraphProto) -> list[Finding]:
    return [
        FindingKind.training_mode.found(
            f"The model's {operator} was exported in training mode, so it may predict differently in "
            "production than here. Export it again in evaluation mode.",
        )
        for operator in hazards.left_in_training_mode(graph)
    ]
