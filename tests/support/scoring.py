"""Score a model held in memory, as the service does but without HTTP."""

import io
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from genscore import evaluation, sandbox
from genscore.errors import GenscoreError
from genscore.files import EvaluationFiles, local_file
from genscore.options import parse_options

node = helper.make_node


def graph(nodes, inputs, outputs, constants=None, opset=17):
    """A model's bytes. `inputs` and `outputs` map a name to (numpy type, shape)."""

    def values(described):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in described.items()
        ]

    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()]
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
    body = helper.make_graph(nodes, "sample", values(inputs), values(outputs), weights)
    return helper.make_model(body, opset_imports=imports, ir_version=onnx.IR_VERSION_2023_5_5).SerializeToString()


def passing_on(width, batch="N"):
    """Its scores are its features."""
    return graph([node("Identity", ["x"], ["y"])], {"x": ("f4", [batch, width])}, {"y": ("f4", [batch, width])})


def csv(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def npz(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


@contextmanager
def request_of(model, holdout, **options):
    """The files, the options, and a place for the predictions. Files are bytes, paths, or for a model several paths."""
    with tempfile.TemporaryDirectory() as folder:

        def file(role, content):
            if isinstance(content, bytes):
                (Path(folder) / role).write_bytes(content)
                content = Path(folder) / role
            return local_file(content)

        optional = ("train", "validation", "baseline", "images")
        given = {role: options.pop(role) for role in optional if role in options}
        files = {
            role: [file(role, each) for each in (content if isinstance(content, list) else [content])]
            if role in ("model", "baseline")
            else file(role, content)
            for role, content in {"model": model, "holdout": holdout, **given}.items()
        }
        yield EvaluationFiles(**files), parse_options(options, files), Path(folder) / "predictions"


def score(model, holdout, predictions=None, **options):
    with request_of(model, holdout, **options) as (files, parsed, scratch):
        return evaluation.evaluate(files, parsed, predictions or scratch, sandbox.Control())


def refused(code, model, holdout, **options):
    """The words of the refusal, which must have this code."""
    with pytest.raises(GenscoreError) as raised:
        score(model, holdout, **options)
    assert raised.value.problem.code == code, raised.value.problem
    return str(raised.value)


def codes(report):
    return {finding.code for finding in report.findings}
