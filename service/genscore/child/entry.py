"""The functions that a sandboxed child is asked to run. The sandbox preloads this one module for all of them."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

import pyarrow

from genscore.child import mec
from genscore.child.graph import loading
from genscore.child.kept_rows import copy_kept_shard, kept_rows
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
from genscore.contract.caches import CacheFolders
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Shard, Split, Stage
from genscore.contract.requests import (
    CapacityRequest,
    Parsed,
    ParseRequest,
    ShardDone,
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

_CPU_SECONDS_WORTH_KEEPING = 0.05
"""About what another child costs."""


def start(request: StartRequest, progress: OnProgress) -> Started:
    """Plan, score and summarise; or only plan, if scoring turns out to need shards."""
    started = time.perf_counter()
    progress(Progress(stage="model", rows=0, share=None))
    with _planner(request.files, request.caches) as planner:
        plans, scorers = planner.plan(request.options, request.policy)
        rows: dict[Stage, ScoredRows] = {}
        kept_shards: list[Shard] = []
        if request.caches.baseline and (kept := kept_rows(request.caches.baseline, plans.stages["baseline"])):
            rows["baseline"], kept_shards = kept
            del scorers["baseline"]
        paths = request.scored_rows
        shards, seconds = score_or_split(scorers, paths, planner.workers, progress, request.shard_seconds)
        missed = {each.source.name: each.plan for each in scorers.values() if each.source.has_missed}
        answer = partial(Started, unparsed=list(missed.values()))
        if shards:
            return answer(outcome=Split(plans=plans, shards=[*shards, *kept_shards]), unkept_baseline=None)
        rows = {stage: rows.get(stage) or ScoredRows([paths[stage]]) for stage in plans.stages}
        holdout = scorers["holdout"].source
        del scorers  # and with them the models, whose memory the next step can use
        measurement = Summariser(planner, plans, rows, holdout).summarise(request.predictions, started)
        is_slow = seconds.get("baseline", 0) * planner.workers.threads > _CPU_SECONDS_WORTH_KEEPING
        return answer(outcome=measurement, unkept_baseline=plans.stages["baseline"] if is_slow else None)


def score_shard(request: ShardRequest, progress: OnProgress) -> ShardDone:
    shard, folder = request.shard, request.caches.baseline
    if shard.stage == "baseline" and folder and copy_kept_shard(folder, request.plan, shard, request.scored_rows):
        return ShardDone(is_from_the_cache=True)
    with _planner(request.files, request.caches) as planner, blamed_on(shard.stage):
        rechecks = request.under_a_policy and shard.stage == "holdout"
        scorer = replace(planner.reopen(request.plan, shard), rechecks=rechecks)
        for rows, _ in score(scorer, request.scored_rows, planner.workers):
            progress(Progress(stage=shard.stage, rows=rows, share=None))
    return ShardDone(is_from_the_cache=False)


def summarise(request: SummariseRequest, progress: OnProgress) -> Measurement:
    started = time.perf_counter() - request.seconds_spent
    rows = {stage: ScoredRows(paths) for stage, paths in request.scored_rows.items()}
    with _planner(request.files, request.caches) as planner:
        return Summariser(planner, request.plans, rows).summarise(request.predictions, started)


def parse(request: ParseRequest, progress: OnProgress) -> Parsed:
    """Write the holdout's batches for the cache. It opens no model."""
    with _planner(request.files, CacheFolders(parsed=request.folder)) as planner:
        source = planner.source("holdout", request.plan)
        source.write(request.output, request.most_bytes, request.most_seconds)
        return Parsed(name=source.name)


@contextmanager
def _planner(files: EvaluationFiles, caches: CacheFolders) -> Iterator[Planner]:
    pyarrow.set_cpu_count(usable_cores())
    with ExitStack() as open_files, Workers(usable_cores()) as workers:
        yield Planner(files, workers, open_files, caches)


def capacity(request: CapacityRequest, progress: OnProgress) -> Capacity:
    return mec.count(loading.load_model(request.model), request.tree_rule)


def weight_files(request: WeightFilesRequest, progress: OnProgress) -> WeightFiles:
    return WeightFiles(locations=loading.weight_files(request.graph.path))
