"""The races that are about the service and its history, and not about a model or a file."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import onnx

from benchmarks import load
from benchmarks.cost import measured
from benchmarks.races import medians, row, within
from tests.support.samples import mlp, sign_of, table
from tests.support.service import Service, correct

FIRST_RELEASE = Path(__file__).parents[1] / ".tools" / "1.0.0" / ".venv" / "bin" / "genscore"
CLIENTS, JOBS = 16, 200
SMALL_MODEL = sign_of(0)
HOLDOUT = table(100, range(0, 100, 7))


def small_jobs(service, folder):
    def side(answering):
        firsts = count(step=JOBS)

        def run():
            first, started = next(firsts), time.perf_counter()
            answers = load.send(answering, CLIENTS, range(first, first + JOBS))
            assert None not in answers
            return (time.perf_counter() - started,)

        return run

    first_release = Service(folder / "1.0.0")
    first_release.command[0] = FIRST_RELEASE
    with first_release:
        mine, theirs = JOBS / medians(side(service), side(first_release))
    work, figures = f"Small evaluations a second from {CLIENTS} clients", f"{mine:.1f}, {theirs:.1f}"
    row(work, "release 1.0.0", figures, f"{mine / theirs:.2f} times as many", 1, mine >= theirs)


def another(model):
    return model + onnx.ModelProto(doc_string=uuid.uuid4().hex).SerializeToString()


def evaluate_new_models(service, models, clients=1, model=SMALL_MODEL):
    def evaluate(_):
        return correct(service.evaluation(model=another(model), holdout=HOLDOUT))

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(evaluate, range(models)))


def cpu_of(service, request, times):
    """A side whose seconds are those of the CPU, for one request."""
    return lambda: (measured(service, lambda: [request(service) for _ in range(times)])[1].cpu_seconds / times,)


def get(path):
    return lambda service: service.http.get(path).raise_for_status()


def history(service, folder):
    requests = {
        "A new evaluation": (lambda answering: evaluate_new_models(answering, 1), 10),
        "A page of the list": (get("/v1/evaluations"), 50),
    }
    with Service(folder / "young") as young:
        evaluate_new_models(young, 20)
        evaluate_new_models(service, 3000, clients=8)
        for work, (request, times) in requests.items():
            seconds = medians(*(cpu_of(each, request, times) for each in (service, young)))
            within(f"{work} after 3,000 models on its holdout", "after 20", *seconds, 1.25, "CPU")


def briefs(service, folder):
    with Service(folder / "small") as small:
        holdouts = {}
        for each, classes in ((service, 20_000), (small, 2)):
            evaluate_new_models(each, 60, clients=2, model=mlp([2, classes]))
            (latest,) = each.http.get("/v1/evaluations?limit=1").json()["items"]
            holdouts[each] = latest["headline"]["holdout"], len(json.dumps(latest["report"]))
        requests = {
            "A brief list": get("/v1/evaluations?brief=true&limit=60"),
            "A ranking": lambda each: get(f"/v1/holdouts/{holdouts[each][0]}/ranking")(each),
        }
        for work, request in requests.items():
            seconds = medians(*(cpu_of(each, request, 20) for each in (service, small)))
            within(f"{work} of 60 reports of {holdouts[service][1] / 1e6:.1f} MB", "small ones", *seconds, 2, "CPU")
