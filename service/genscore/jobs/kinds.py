"""What each kind of job does. All share the queue, the slots and the limits; a new kind is one more entry in KINDS.

An evaluation is one child if it is short; else a plan, shards that any workers score, and a summary.
"""

import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from genscore import evaluation
from genscore.contract.history import History
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Split
from genscore.contract.requests import Recipe
from genscore.errors import disk_full
from genscore.files import EvaluationFiles
from genscore.jobs.caching import JobCaches
from genscore.jobs.work import Work
from genscore.settings import MB
from genscore.storage.attempts import Conclusion
from genscore.storage.jobs import EVALUATION as EVALUATION
from genscore.storage.shards import Checkpoint, ShardAttempt, record_split, rows_key
from genscore.storage.uses import record_sketches, record_use
from genscore.storage.verdicts import record_pass, standing
from genscore.studies.briefs import brief_of
from genscore_schemas.options import Options

CAPACITY = "capacity"
RANDOMIZATION = "randomization"
SURVEY = "survey"
REHEARSAL = "rehearsal"
_MOST_SHARDS = 500
"""Dividing stops here, since the summary holds every shard's file open."""
_ROOM_BESIDE_SHARDS = 4 * MB


def _start_evaluation(work: Work) -> None:
    """Finish a short evaluation, or cut a long one into shards."""
    began = time.monotonic()
    policy = Options.model_validate(work.job.terms.options) if work.job.terms else None
    files, options = _request(work)
    caches = JobCaches(work, files, options)
    shard_seconds = work.settings.shard_seconds
    started = evaluation.start(files, options, work.output, work.control, shard_seconds, policy, caches.folders)
    if isinstance(started.outcome, Measurement):
        _report(work, started.outcome)
        caches.fill_for_the_next_job(started)
    else:
        seconds = time.monotonic() - began
        caches.fill_for_shards(started)
        split = _for_slots(started.outcome, work.settings.slots)
        work.commit(lambda: record_split(work.attempt, work.job, split, seconds, work.queue.add_shard))


def continue_evaluation(work: Work, attempt: ShardAttempt) -> None:
    """Score one shard, or after the last, summarise them all. After an upgrade, start again."""
    checkpoint = attempt.checkpoint()
    if checkpoint is None:
        _start_evaluation(work)
    elif attempt.number in checkpoint.shards:
        started = time.monotonic()
        _score(work, checkpoint, attempt.number, work.output)
        _leave_room(work, shards=list(checkpoint.shards).index(attempt.number) + 1)
        seconds = checkpoint.seconds_spent + time.monotonic() - started
        work.commit(lambda: attempt.record_scored(work.job, seconds), rows_key(work.job.id, attempt.number))
    else:
        _report(work, _summarise(work, checkpoint))


def _leave_room(work: Work, shards: int) -> None:
    """Shards stay until their evaluation ends, so if they took the disk's last room, no job could go on."""
    taken = shards * work.output.stat().st_size
    if work.store.free_bytes() < min(taken, _ROOM_BESIDE_SHARDS):
        raise disk_full()


def _score(work: Work, checkpoint: Checkpoint, number: int, path: Path) -> None:
    control = replace(work.control, seconds_spent=checkpoint.seconds_spent)
    shard, under_a_policy = checkpoint.shards[number], work.job.terms is not None
    (files, options), plan = _request(work), checkpoint.plans.stages[shard.stage]
    caches = JobCaches(work, files, options)
    done = evaluation.score_shard(files, options, plan, shard, path, control, under_a_policy, caches.folders)
    if not done.is_from_the_cache:
        caches.keep_shard(plan, shard, path)


def _summarise(work: Work, checkpoint: Checkpoint) -> Measurement:
    with ExitStack() as stack:
        scored = []
        for number, shard in checkpoint.shards.items():
            key, path = rows_key(work.job.id, number), work.output.with_name(f"shard-{number}")
            if work.store.blobs.has(key):
                path = stack.enter_context(work.store.blobs.local(key))
            else:  # the service was restored from a backup, which leaves the scored rows out
                _score(work, checkpoint, number, path)
            scored.append((shard, path))
        control = replace(work.control, seconds_spent=checkpoint.seconds_spent)
        files, options = _request(work)
        folders = JobCaches(work, files, options).folders
        return evaluation.summarise(files, checkpoint.plans, scored, work.output, control, folders)


def _for_slots(split: Split, slots: int) -> Split:
    """Shorter shards. The child timed itself on all cores, but shards that fill the slots have to share them."""
    parts = max(1, min(slots, _MOST_SHARDS // len(split.shards)))
    shards = []
    for shard in split.shards:
        shards += shard.divided(parts, split.plans.stages[shard.stage].batching.block_rows)
    return Split(plans=split.plans, shards=shards)


def _request(work: Work) -> tuple[EvaluationFiles, Options]:
    return EvaluationFiles.by_role(work.files), Options.model_validate(work.job.options)


def _report(work: Work, measurement: Measurement) -> None:
    job, options = work.job, Options.model_validate(work.job.options)
    is_a_use = not options.labels_from  # without true labels, no model can be chosen for its luck on them

    def record(connection: sa.Connection) -> History:
        history = record_use(connection, job, measurement) if is_a_use else History()
        return history.model_copy(update={"standing": standing(connection, job)})

    conclusion = Conclusion(
        prepare=lambda connection: record_sketches(connection, job, measurement) if is_a_use else None,
        record=record,
        build=lambda history: evaluation.report(measurement, options, history),
        follow=lambda connection, report: record_pass(connection, job, report),
        brief=brief_of,
    )
    work.succeed(conclusion, with_output=True)


def _count_capacity(work: Work) -> None:
    tree_rule = Options.model_validate(work.job.options).tree_rule
    capacity = evaluation.capacity(work.files["model"], tree_rule, work.control)
    work.succeed(Conclusion(lambda _: capacity), with_output=False)


def _randomize(work: Work) -> None:
    recipe = Recipe.model_validate(work.job.options)
    copy = evaluation.randomize(work.files["dataset"][0], recipe, work.output, work.control)
    work.succeed(Conclusion(lambda _: copy), with_output=True)


def _survey(work: Work) -> None:
    """Read a policy's holdout."""
    holdout, images = work.files["holdout"][0], next(iter(work.files.get("images", [])), None)
    found = evaluation.survey(holdout, images, Options.model_validate(work.job.options), work.control)
    work.succeed(Conclusion(lambda _: found), with_output=False)


def _rehearse(work: Work) -> None:
    """Judge a champion as its own challenger. That is no use of the holdout."""
    report = evaluation.evaluate(*_request(work), work.output, work.control)
    work.succeed(Conclusion(lambda _: report), with_output=False)


KINDS = {
    EVALUATION: _start_evaluation,
    CAPACITY: _count_capacity,
    RANDOMIZATION: _randomize,
    SURVEY: _survey,
    REHEARSAL: _rehearse,
}
