"""The two sides of a race. Each is a function that does the work once and returns its seconds and answers."""

import itertools
import json
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import psutil

from genscore.sandbox import usable_cores
from tests.support.service import eventually

PEERS = Path(__file__).parent / "peers"
PEER_PYTHON = Path(__file__).parents[1] / ".tools" / "mlflow" / "bin" / "python"
_RENEWALS = itertools.count()


def timed(*command):
    started = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - started, output


def curl(service, route, form, *flags):
    seconds, answer = timed("curl", "-sS", "--fail", *flags, service.url + route, *(f"-F{part}" for part in form))
    return seconds, json.loads(answer)


def store(service, path):
    return curl(service, "/v1/files", [f"file=@{path}"])[1]["digest"]


def renewed(model):
    """Its form field. Protobuf merges what is appended, so this is a new model, which no cache can know."""
    with model.open("ab") as file:
        file.write(onnx.ModelProto(doc_string=uuid.uuid4().hex).SerializeToString())
    return f"model=@{model}"


def renew_table(path):
    """Other bytes for the same rows: in the time that gzip notes, or in the name of a CSV file's first column."""
    with path.open("r+b") as file:
        file.seek({".gz": 4, ".csv": 1}[path.suffix])
        file.write(f"n{next(_RENEWALS):03}".encode())


def post(service, model, holdout, *fields):
    """Seconds from starting curl to the finished report, and the report. `holdout` is a path or a digest."""
    if isinstance(holdout, Path) and holdout.suffix != ".npz":
        renew_table(holdout)
    form = [renewed(model), f"holdout={'@' * isinstance(holdout, Path)}{holdout}", *fields]
    seconds, answer = curl(service, "/v1/evaluations", form)
    wait_until_idle(service, answer)
    return seconds, answer["report"]


def wait_until_idle(service, evaluation):
    """A job may fill a cache after it has answered, which would slow the other side."""
    eventually(lambda: service.logged("Job succeeded", evaluation_id=evaluation["id"]), 600)


def gate(service, route, model, *fields):
    def side():
        seconds, answer = curl(service, route, [renewed(model), *fields])
        wait_until_idle(service, answer)
        return seconds, answer["report"]["holdout"]["correct"]

    return side


def ours(service, model, holdout, *fields, metrics=()):
    def side():
        seconds, report = post(service, model, holdout, *fields)
        return seconds, report["holdout"]["correct"], *(report["metrics"][name]["value"] for name in metrics)

    return side


def fresh_script(model, holdout):
    def side():
        seconds, answers = timed(PEER_PYTHON, PEERS / "script.py", model, holdout)
        return seconds, *map(float, answers.split())

    return side


def bare_predictor(model, batch):
    """Warm onnxruntime on all cores, over arrays in memory."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def predict(x):
        first = np.concatenate([session.run(None, {"x": x[at : at + batch]})[0] for at in range(0, len(x), batch)])
        return first if first.ndim == 1 else first.argmax(axis=1)

    return predict


def bare_loop(model, x, labels, batches):
    """The bare runtime, at whichever of these batch sizes is fastest on a fifth of the rows."""

    def run(predict, rows):
        started = time.perf_counter()
        correct = (predict(x[:rows]) == labels[:rows]).sum()
        return time.perf_counter() - started, correct

    predictors = (bare_predictor(model, batch) for batch in batches)
    best = min(predictors, key=lambda predict: min(run(predict, len(x) // 5) for _ in range(2)))
    return lambda: run(best, len(x))


def with_peak_memory(service, work):
    """What `work()` returns, and the most resident bytes that any one of the service's processes held meanwhile."""
    root, peak = psutil.Process(service.process.pid), 0
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not running.done():
            for process in root.children(recursive=True):
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    return running.result(), peak
