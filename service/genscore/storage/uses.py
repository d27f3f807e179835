"""The models, and the ways of reading them, that each project has scored on each holdout.

A holdout is known by its file's digest and by a digest of its rows. Uses that share either are of the same holdout,
so neither saving the rows in another format nor reading the file in another way starts the count again.
"""

import json
import time
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from genscore.contract.history import History, Use
from genscore.contract.measurement import Measurement
from genscore.storage.database import upsert
from genscore.storage.jobs import Job
from genscore.storage.queries import lock
from genscore.storage.tables import uses

_UNKNOWN = ""
"""The rows' digest, the trial and the reading of a use from storage format 1, which kept none of them."""
_NOT_COUNTED = -1
"""The right rows of such a use, if its report had been deleted."""


def record_use(connection: sa.Connection, job: Job, measurement: Measurement) -> History:
    """Count this evaluation as a use of its holdout. Evaluations of the same rows take turns."""
    holdout, rows_digest = measurement.holdout_digest, measurement.rows_digest
    assert rows_digest, "the child digests every holdout that it scores"
    lock(connection, f"uses {job.project} {rows_digest}")
    digests = _all_digests(connection, job.project, {holdout, rows_digest})
    baseline = _uses_of_baseline(connection, job, measurement, digests)
    key = {
        "project": job.project,
        "holdout": holdout,
        "rows_digest": rows_digest,
        "model": measurement.model.digest,
        "trial": measurement.trial,
        "reading": measurement.reading,
        "correct": measurement.holdout.correct,
    }
    latest = {"options": json.dumps(job.options), "used_at": time.time()}
    insert = upsert(connection, uses).values(**key, **latest, rows=measurement.holdout.rows)
    connection.execute(insert.on_conflict_do_update(index_elements=list(key), set_=latest))
    return History(uses=_count(connection, job.project, digests), baseline=baseline)


def latest_options(connection: sa.Connection, project: str, model: str, holdout: str) -> dict[str, Any] | None:
    """The options with which the model was last scored on that holdout, or else on any."""
    digests = _all_digests(connection, project, {holdout})
    found = _uses_of(connection, project, model)
    on_holdout = [use for use in found if use.holdout in digests]
    return json.loads((on_holdout or found)[0].options) if found else None


def _all_digests(connection: sa.Connection, project: str, digests: set[str]) -> set[str]:
    """These digests of a holdout, and all others of its files and its rows."""
    while True:
        shares_one = uses.c.holdout.in_(digests) | uses.c.rows_digest.in_(digests)
        pairs = sa.select(uses.c.holdout, uses.c.rows_digest).where(uses.c.project == project, shares_one).distinct()
        linked = digests.union(*connection.execute(pairs)) - {_UNKNOWN}
        if linked == digests:
            return digests
        digests = linked


def _count(connection: sa.Connection, project: str, digests: Collection[str]) -> int:
    """The distinct trials of each model on the holdout with these digests. No further use can lower this."""
    columns = sa.select(uses.c.model, uses.c.trial, uses.c.correct)
    results: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for use in connection.execute(columns.where(uses.c.project == project, uses.c.holdout.in_(digests))):
        results[use.model, use.trial].add(use.correct)

    def repeats_an_old_use(model: str, trial: str) -> bool:
        """A trial that gets as many rows right as an unknown one did is taken to be that one."""
        old = results.get((model, _UNKNOWN))
        return trial != _UNKNOWN and old is not None and len((old | results[model, trial]) - {_NOT_COUNTED}) == 1

    counted_twice = {model for model, trial in results if repeats_an_old_use(model, trial)}
    return len(results) - len(counted_twice)


def _uses_of(connection: sa.Connection, project: str, model: str) -> list[sa.Row[Any]]:
    """The model's uses whose options are known, newest first."""
    query = sa.select(uses).where(uses.c.project == project, uses.c.model == model, uses.c.options.is_not(None))
    return list(connection.execute(query.order_by(uses.c.used_at.desc(), *uses.primary_key)))


def _uses_of_baseline(
    connection: sa.Connection, job: Job, measurement: Measurement, digests: Collection[str]
) -> list[Use]:
    if measurement.baseline is None or measurement.baseline.digest is None:
        return []
    latest: dict[tuple[str, int | None], Use] = {}
    for row in _uses_of(connection, job.project, measurement.baseline.digest):
        options = json.loads(row.options)
        same_labels = all(options.get(name) == job.options.get(name) for name in ("label", "labels"))
        same_rows = row.rows_digest == measurement.rows_digest or (row.holdout in digests and same_labels)
        use = Use(reading=row.reading or None, options=options, same_rows=same_rows, rows=row.rows, correct=row.correct)
        latest.setdefault((row.reading or row.options, row.correct if same_rows else None), use)
    return list(latest.values())
