"""One evaluation. The service, the command line, the ranking and the library all call this.

    plan  ->  score (one child, or a shard each for many)  ->  summarise  ->  report

The first three steps parse what a user sent, so they run in sandboxed children (`child/entry.py`).
So does the other work on a user's files, at the end of this file.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from genscore import sandbox
from genscore.contract.caches import NO_CACHES, CacheFolders
from genscore.contract.history import History
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Plan, Plans, Shard, Stage
from genscore.contract.requests import (
    CapacityRequest,
    Copy,
    Parsed,
    ParseRequest,
    RandomizeRequest,
    Recipe,
    ShardDone,
    ShardRequest,
    Started,
    StartRequest,
    SummariseRequest,
    Survey,
    SurveyRequest,
    WeightFiles,
    WeightFilesRequest,
)
from genscore.files import EvaluationFiles, LocalFile
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import Options, TreeRule
from genscore_schemas.report import Report


def evaluate(
    files: EvaluationFiles,
    options: Options,
    predictions: Path,
    control: sandbox.Control,
    history: History | None = None,
) -> Report:
    """All four steps, without shards."""
    measurement = start(files, options, predictions, control, shard_seconds=None).outcome
    assert isinstance(measurement, Measurement)
    return report(measurement, options, history)


def start(
    files: EvaluationFiles,
    options: Options,
    predictions: Path,
    control: sandbox.Control,
    shard_seconds: float | None,
    policy: Options | None = None,
    caches: CacheFolders = NO_CACHES,
) -> Started:
    """Plan, score and summarise in one child, and write the holdout's predictions to a new file at `predictions`.

    An evaluation that would take over `shard_seconds` is only planned, and cut into shards. Under a `policy`, whose
    own options these are, the model's author is not trusted.
    """
    scored_rows = {stage: Path(f"{predictions}.{stage}") for stage in get_args(Stage) if getattr(files, stage)}
    request = StartRequest(
        files=files,
        options=options,
        scored_rows=scored_rows,
        predictions=predictions,
        shard_seconds=shard_seconds,
        policy=policy,
        caches=caches,
    )
    try:
        return sandbox.run(
            "genscore.child.entry:start",
            request,
            Started,
            readable=[*files.paths(), *caches.paths()],
            writable=[predictions, *scored_rows.values()],
            control=control,
            device=options.device,
        )
    finally:
        for path in scored_rows.values():
            path.unlink(missing_ok=True)


def score_shard(
    files: EvaluationFiles,
    options: Options,
    plan: Plan,
    shard: Shard,
    scored_rows: Path,
    control: sandbox.Control,
    under_a_policy: bool = False,
    caches: CacheFolders = NO_CACHES,
) -> ShardDone:
    return sandbox.run(
        "genscore.child.entry:score_shard",
        ShardRequest(
            files=files,
            plan=plan,
            shard=shard,
            scored_rows=scored_rows,
            under_a_policy=under_a_policy,
            caches=caches,
        ),
        ShardDone,
        readable=[*files.paths(), *caches.paths()],
        writable=[scored_rows],
        control=control,
        device=options.device,
    )


def summarise(
    files: EvaluationFiles,
    plans: Plans,
    scored: Sequence[tuple[Shard, Path]],
    predictions: Path,
    control: sandbox.Control,
    caches: CacheFolders = NO_CACHES,
) -> Measurement:
    """`scored` holds every shard with its file, in the order of the split."""
    by_stage = {stage: [path for shard, path in scored if shard.stage == stage] for stage in plans.stages}
    request = SummariseRequest(
        files=files,
        plans=plans,
        scored_rows=by_stage,
        predictions=predictions,
        seconds_spent=control.seconds_spent,
        caches=caches,
    )
    return sandbox.run(
        "genscore.child.entry:summarise",
        request,
        Measurement,
        readable=[*files.paths(), *caches.paths(), *(path for _, path in scored)],
        writable=[predictions],
        control=control,
    )


def report(measurement: Measurement, options: Options, history: History | None) -> Report:
    from genscore.report.report import build_report  # SciPy takes a while to load, and only this step needs it

    return build_report(measurement, options, history)


def parse(request: ParseRequest, control: sandbox.Control) -> str:
    """Write the holdout's batches to a new file, and give the name that it has in the cache."""
    readable = [request.files.holdout.path]
    return sandbox.run(
        "genscore.child.entry:parse", request, Parsed, readable=readable, writable=[request.output], control=control
    ).name


def survey(holdout: LocalFile, images: LocalFile | None, options: Options, control: sandbox.Control) -> Survey:
    """Read all of a holdout that does not depend on a model, and refuse it as an evaluation would."""
    request = SurveyRequest(holdout=holdout, images=images, options=options)
    readable = [file.path for file in (holdout, images) if file]
    return sandbox.run("genscore.child.entry:survey", request, Survey, readable=readable, control=control)


def capacity(model: Sequence[LocalFile], tree_rule: TreeRule, control: sandbox.Control) -> Capacity:
    return sandbox.run(
        "genscore.child.entry:capacity",
        CapacityRequest(model=list(model), tree_rule=tree_rule),
        Capacity,
        readable=[file.path for file in model],
        control=control,
    )


def weight_files(graph: LocalFile, control: sandbox.Control) -> list[str]:
    """Where a graph file says that its external weights are. The locations are the file's word, and unchecked."""
    request = WeightFilesRequest(graph=graph)
    return sandbox.run(
        "genscore.child.entry:weight_files", request, WeightFiles, readable=[graph.path], control=control
    ).locations


def randomize(dataset: LocalFile, recipe: Recipe, output: Path, control: sandbox.Control) -> Copy:
    """Write a randomized copy to a new file at `output`."""
    request = RandomizeRequest(dataset=dataset, recipe=recipe, output=output)
    return sandbox.run(
        "genscore.child.entry:randomize", request, Copy, readable=[dataset.path], writable=[output], control=control
    )
