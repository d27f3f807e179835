"""The functions that a sandboxed child is asked to run. The sandbox preloads this one module for all of them."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pyarrow

from genscore.child import mec
from genscore.child.graph import loading
from genscore.child.plan import Planner, blamed_on
from genscore.child.randomization import randomize as randomize
from genscore.child.runtime.session import start_cuda as start_cuda
from genscore.child.runtime.streams import Workers
from genscore.child.score import score
from genscore.child.scored_rows import ScoredRows
from genscore.child.shards import score_or_split
from genscore.child.summarise import Summariser
from genscore.child.survey import survey as survey
from genscore.child.warming import warm_up as warm_up
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Split
from genscore.contract.requests import (
    CapacityRequest,
    ShardRequest,
    Started,
    StartRequest,
    SummariseRequest,
    WeightFiles,
    WeightFilesRequest,
)
from genscore.files import EvaluationFiles
from genscore.sandbox import usable_cores
from genscore_schemas.capacity import Capacity
from genscore_schemas.evaluation import Progress

OnProgress = Callable[[Progress], None]


def start(request: StartRequest, progress: OnProgress) -> Started:
    """Plan, score and summarise; or only plan, if scoring turns out to need shards."""
    started = time.perf_counter()
    progress(Progress(stage="model", rows=0, share=None))
    with _planner(request.files) as planner:
        plans, scorers = planner.plan(request.options, request.policy)
        paths = request.scored_rows
        if shards := score_or_split(scorers, paths, planner.workers, progress, request.shard_seconds):
            return Started(outcome=Split(plans=plans, shards=shards))
        rows = {stage: ScoredRows([paths[stage]]) for stage in scorers}
        del scorers  # and with them the models, whose memory the next step can use
        return Started(outcome=Summariser(planner, plans, rows).summarise(request.predictions, started))


def score_shard(request: ShardRequest, progress: OnProgress) -> Progress:
    done = Progress(stage=request.shard.stage, rows=0, share=None)
    with _planner(request.files) as planner, blamed_on(request.shard.stage):
        rechecks = request.under_a_policy and request.shard.stage == "holdout"
        scorer = replace(planner.reopen(request.plan, request.shard), rechecks=rechecks)
        for rows, _ in score(scorer, request.scored_rows, planner.workers):
            done = done.model_copy(update={"rows": rows})
            progress(done)
    return done


def summarise(request: SummariseRequest, progress: OnProgress) -> Measurement:
    started = time.perf_counter() - request.seconds_spent
    rows = {stage: ScoredRows(paths) for stage, paths in request.scored_rows.items()}
    with _planner(request.files) as planner:
        return Summariser(planner, request.plans, rows).summarise(request.predictions, started)


@contextmanager
def _planner(files: EvaluationFiles) -> Iterator[Planner]:
    pyarrow.set_cpu_count(usable_cores())
    with ExitStack() as open_files, Workers(usable_cores()) as workers:
        yield Planner(files, workers, open_files)


def capacity(request: CapacityRequest, progress: OnProgress) -> Capacity:
    return mec.count(loading.load_model(request.model), request.tree_rule)


def weight_files(request: WeightFilesRequest, progress: OnProgress) -> WeightFiles:
    return WeightFiles(locations=loading.weight_files(request.graph.path))
