"""One MLP, spelled in many ways."""

import copy
import shutil
import tempfile

import numpy as np
import onnx
import onnxruntime as ort
from generator.data import (
    digits,
)
from generator.facts import (
    torch_facts,
)
from generator.networks import (
    DYNAMO,
    LEGACY,
    export_dynamo,
    export_legacy,
    fit,
    mlp,
    predict,
)
from generator.writing import (
    RUNTIME,
    builder,
    finish_table,
    new_case,
    run,
    run_padded,
)
from onnx import helper, numpy_helper
from onnxruntime import quantization

LOW_PRECISION_SLACK = 3


def as_matmul_add(graph):
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type != "Gemm":
            nodes.append(node)
            continue
        x, weight, bias = node.input
        weights[weight].CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights[weight]).T, weight))
        nodes += [
            helper.make_node("MatMul", [x, weight], [f"{weight}.product"]),
            helper.make_node("Add", [bias, f"{weight}.product"], node.output),
        ]
    set_nodes(graph, nodes)


def as_constant_nodes(graph):
    constants = [helper.make_node("Constant", [], [tensor.name], value=tensor) for tensor in graph.initializer]
    set_nodes(graph, [*constants, *graph.node])
    graph.ClearField("initializer")


def set_nodes(graph, nodes):
    nodes = copy.deepcopy(nodes)
    graph.ClearField("node")
    graph.node.extend(nodes)


def rewritten(name, original, rewrite):
    model, path = onnx.load(original), new_case(name)
    rewrite(model.graph)
    onnx.save(model, path)
    return path


def optimised(name, original):
    path, settings = new_case(name), ort.SessionOptions()
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = str(path)
    ort.InferenceSession(original, settings, providers=["CPUExecutionProvider"])
    return path


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.batches = iter([{"input": x}])

    def get_next(self):
        return next(self.batches, None)


def quantised(name, original, calibration=None):
    path = new_case(name)
    with tempfile.TemporaryDirectory() as folder:  # the quantiser writes scratch files beside its input
        source = shutil.copy(original, folder)
        if calibration is None:
            quantization.quantize_dynamic(source, path)
        else:
            quantization.quantize_static(source, path, Calibration(calibration), per_channel=True)
    return path


@builder
def mlp_family():
    table, widths = digits(), [64, 48, 24, 10]
    x_train, x = table.x("train", np.float32), table.x(dtype=np.float32)
    model = fit(mlp(widths), [x_train], table.y("train"), 30)

    def case(path, description, exporter=LEGACY, output=None, **rest):
        if path.parent.name != "mlp_gemm":
            rest["same_capacity_as"] = "mlp_gemm"
        finish_table(
            path,
            description,
            table,
            ".csv",
            exporter=exporter,
            source=predict(model, x).argmax(1),
            runtime=(run(path, x) if output is None else output).argmax(1),
            facts=torch_facts(model, "mlp", widths=widths),
            **rest,
        )

    gemm, edited = export_legacy("mlp_gemm", model, x), f"{LEGACY}; rewritten with onnx {onnx.__version__}"
    case(gemm, "The reference MLP: Gemm and Relu, logits out.")
    case(export_dynamo("mlp_dynamo", model, x), "The same MLP with its weights in model.onnx.data.", DYNAMO)
    case(rewritten("mlp_matmul_add", gemm, as_matmul_add), "The same MLP as MatMul + Add, bias first.", edited)
    case(rewritten("mlp_constant_nodes", gemm, as_constant_nodes), "The same MLP with no initializers.", edited)
    case(
        export_legacy("mlp_initializers_as_inputs", model, x, keep_initializers_as_inputs=True),
        "The same MLP with its weights also listed as graph inputs.",
    )
    case(optimised("mlp_ort_optimised", gemm), "The same MLP as com.microsoft FusedGemm.", f"{LEGACY}; {RUNTIME}")
    for batch in (1, 32):
        path = export_legacy(f"mlp_fixed_batch_{batch}", model, x, batch)
        case(path, f"The same MLP with the batch fixed at {batch}; 599 rows.", output=run_padded(path, x, batch))
    half = export_legacy("mlp_fp16", copy.deepcopy(model).half(), x.astype(np.float16))
    case(
        half,
        "The same MLP in float16, input and output too.",
        output=run(half, x.astype(np.float16)),
        allowance=LOW_PRECISION_SLACK,
    )
    case(
        quantised("mlp_int8_dynamic", gemm),
        "The same MLP as MatMulInteger; activation scales depend on the batch.",
        f"{LEGACY}; {RUNTIME} quantize_dynamic",
        allowance=LOW_PRECISION_SLACK,
    )
    case(
        quantised("mlp_int8_qdq", gemm, x_train[:256]),
        "The same MLP in per-channel QDQ form; Relu is folded away.",
        f"{LEGACY}; {RUNTIME} quantize_static",
        allowance=LOW_PRECISION_SLACK,
    )
