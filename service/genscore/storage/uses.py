"""The models, and the ways of reading them, that each project has scored on each holdout.

A holdout is known by its file's digest and by a digest of its rows. Uses that share either are of the same holdout,
so neither saving the rows in another format nor reading the file in another way starts the count again. Nor does
dropping or adding a few rows: the uses of a holdout's near copies count as its own.
"""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from genscore.contract.history import History, Use
from genscore.contract.measurement import Measurement
from genscore.storage.database import built_once, upsert
from genscore.storage.jobs import Job
from genscore.storage.queries import lock
from genscore.storage.sketches import near_copies_of, record_sketch
from genscore.storage.tables import holdout_files, uses

_UNKNOWN = ""
"""The rows' digest, the trial and the reading of a use from storage format 1, which kept none of them."""
_NOT_COUNTED = -1
"""The right rows of such a use, if its report had been deleted."""
_COUNTED_TRIAL = sa.func.coalesce(uses.c.counts_as, uses.c.trial)

_PROJECT = sa.bindparam("project", type_=sa.Text)
_DIGESTS = sa.bindparam("digests", type_=sa.Text, expanding=True)
_PAIRS = sa.select(holdout_files.c.holdout, holdout_files.c.rows_digest).where(holdout_files.c.project == _PROJECT)
# With OR in the place of the union, SQLite would read all of the project's pairs.
_SHARING_A_DIGEST = sa.union(
    _PAIRS.where(holdout_files.c.holdout.in_(_DIGESTS)), _PAIRS.where(holdout_files.c.rows_digest.in_(_DIGESTS))
)
_IS_SAME_TRIAL = uses.c.trial == sa.bindparam("trial")
_REPEATED_TRIAL = (
    sa.select(_COUNTED_TRIAL)
    .where(uses.c.project == _PROJECT, uses.c.rows_digest.in_(_DIGESTS), uses.c.model == sa.bindparam("model"))
    .where(_IS_SAME_TRIAL | (uses.c.reading == sa.bindparam("reading")))
    .order_by(_IS_SAME_TRIAL.desc(), _COUNTED_TRIAL)
    .limit(1)
)
_ON_THE_HOLDOUT = (uses.c.project == _PROJECT) & uses.c.holdout.in_(_DIGESTS)
_RECORDED = sa.select(sa.func.count()).where(_ON_THE_HOLDOUT)
_USED_AGAIN = sa.select(uses.c.model).where(_ON_THE_HOLDOUT).group_by(uses.c.model).having(sa.func.count() > 1)
_OF_MODELS_USED_AGAIN = sa.select(
    uses.c.model, _COUNTED_TRIAL.label("trial"), uses.c.correct, uses.c.reading, uses.c.rows_digest
).where(_ON_THE_HOLDOUT, uses.c.model.in_(_USED_AGAIN))


def record_sketches(connection: sa.Connection, job: Job, measurement: Measurement) -> None:
    """Comes before `record_use`. Rows that have a sketch but no use change no count."""
    _lock_uses(connection, job.project)
    for sketch in measurement.sketches:
        record_sketch(connection, job.project, measurement.rows_digest, sketch)


def record_use(connection: sa.Connection, job: Job, measurement: Measurement) -> History:
    """Count this evaluation as a use of its holdout."""
    holdout, rows_digest = measurement.holdout_digest, measurement.rows_digest
    _lock_uses(connection, job.project)
    digests = _with_near_copies(connection, job.project, {holdout, rows_digest})
    same_rows = {rows_digest, *near_copies_of(connection, job.project, {rows_digest})}
    baseline = _uses_of_baseline(connection, job, measurement, digests, same_rows)
    pair = {"project": job.project, "holdout": holdout, "rows_digest": rows_digest}
    use = {
        "model": measurement.model.digest,
        "trial": measurement.trial,
        "reading": measurement.reading,
        "correct": measurement.holdout.correct,
        "rows": measurement.holdout.rows,
        "counts_as": _repeated_trial(connection, job.project, measurement, same_rows),
        "options": json.dumps(job.options),
        "used_at": time.time(),
    }
    connection.execute(_add_pair(connection), pair)
    connection.execute(_add_use(connection), pair | use | _scores(job, measurement))
    return History(uses=_count(connection, job.project, digests, same_rows), baseline=baseline)


def latest_options(connection: sa.Connection, project: str, model: str, holdout: str) -> dict[str, Any] | None:
    """The options with which the model was last scored on that holdout, or else on any."""
    digests = _all_digests(connection, project, {holdout})
    found = _uses_of(connection, project, model)
    on_holdout = [use for use in found if use.holdout in digests]
    return json.loads((on_holdout or found)[0].options) if found else None


@built_once
def _add_pair(connection: sa.Connection) -> sa.Executable:
    return upsert(connection, holdout_files).on_conflict_do_nothing()


@built_once
def _add_use(connection: sa.Connection) -> sa.Executable:
    """A score that this use does not know stays as an earlier one left it."""
    insert = upsert(connection, uses)
    latest = {name: insert.excluded[name] for name in ("options", "used_at")}
    scores = {name: sa.func.coalesce(insert.excluded[name], uses.c[name]) for name in ("roc_auc", "mae")}
    return insert.on_conflict_do_update(index_elements=uses.primary_key.columns, set_={**latest, **scores})


def _lock_uses(connection: sa.Connection, project: str) -> None:
    """A project's evaluations take turns, since any may share rows."""
    lock(connection, f"uses {project}")


def _scores(job: Job, measurement: Measurement) -> dict[str, float]:
    """Those that this evaluation knows without weights."""
    scores, residuals = {}, measurement.holdout.residuals
    roc_auc = measurement.sums.holdout.metrics.get("roc_auc")
    if roc_auc and roc_auc.value is not None and job.options.get("weight") is None:
        scores["roc_auc"] = roc_auc.value
    if residuals and residuals.mae is not None:
        scores["mae"] = residuals.mae
    return scores


def _repeated_trial(
    connection: sa.Connection, project: str, measurement: Measurement, rows: Collection[str]
) -> str | None:
    """A trial's digest covers its rows. But the same model, read in the same way, is no new use on a near copy."""
    read = {"model": measurement.model.digest, "trial": measurement.trial, "reading": measurement.reading}
    trial: str | None = connection.scalar(_REPEATED_TRIAL, {"project": project, "digests": list(rows), **read})
    return trial


def _with_near_copies(connection: sa.Connection, project: str, digests: set[str]) -> set[str]:
    """All digests of a holdout and of its near copies."""
    own = _all_digests(connection, project, digests)
    near_copies = near_copies_of(connection, project, own) - own
    return own | _all_digests(connection, project, near_copies) if near_copies else own


def _all_digests(connection: sa.Connection, project: str, digests: set[str]) -> set[str]:
    """These digests of a holdout, and all others of its files and its rows."""
    while True:
        pairs = connection.execute(_SHARING_A_DIGEST, {"project": project, "digests": list(digests)})
        linked = digests.union(*pairs) - {_UNKNOWN}
        if linked == digests:
            return digests
        digests = linked


def _count(connection: sa.Connection, project: str, digests: Collection[str], rows: Collection[str]) -> int:
    """`digests` are all of the holdout's, and `rows` those of its rows and their near copies. No use lowers this."""
    holdout = {"project": project, "digests": list(digests)}
    # Most models have one use, and of those the database's count is all that is needed.
    repeated = connection.execute(_OF_MODELS_USED_AGAIN, holdout).all()
    single: int = connection.execute(_RECORDED, holdout).scalar_one() - len(repeated)
    results: defaultdict[str, defaultdict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    ways: defaultdict[str, set[str]] = defaultdict(set)
    for use in repeated:
        results[use.model][use.trial].add(use.correct)
        ways[use.model].add(use.reading if use.rows_digest in rows else use.trial)
    # Two near copies of these rows need not be near each other, and then one reading has a trial on each.
    return single + sum(min(_distinct_trials(results[model]), len(ways[model])) for model in results)


def _distinct_trials(results: Mapping[str, set[int]]) -> int:
    """From each trial's right rows. One that gets as many right as an unknown one did is taken to be that one."""
    if (old := results.get(_UNKNOWN)) is None:
        return len(results)
    known = (correct for trial, correct in results.items() if trial != _UNKNOWN)
    is_repeated = any(len((old | correct) - {_NOT_COUNTED}) == 1 for correct in known)
    return len(results) - is_repeated


def _uses_of(connection: sa.Connection, project: str, model: str) -> list[sa.Row[Any]]:
    """The model's uses whose options are known, newest first."""
    query = sa.select(uses).where(uses.c.project == project, uses.c.model == model, uses.c.options.is_not(None))
    return list(connection.execute(query.order_by(uses.c.used_at.desc(), *uses.primary_key)))


def _uses_of_baseline(
    connection: sa.Connection, job: Job, measurement: Measurement, digests: Collection[str], rows: Collection[str]
) -> list[Use]:
    """`digests` are all of the holdout's, whatever its labels. `rows` are those of its rows with these labels."""
    if measurement.baseline is None or measurement.baseline.digest is None:
        return []
    latest: dict[tuple[object, ...], Use] = {}
    for row in _uses_of(connection, job.project, measurement.baseline.digest):
        options = json.loads(row.options)
        same_labels = all(options.get(name) == job.options.get(name) for name in ("label", "labels", "split"))
        same_rows = row.rows_digest in rows or (row.holdout in digests and same_labels)
        results = {"rows": row.rows, "correct": row.correct, "roc_auc": row.roc_auc, "mae": row.mae}
        use = Use(reading=row.reading or None, options=options, same_rows=same_rows, **results)
        latest.setdefault((row.reading or row.options, *(results.values() if same_rows else ())), use)
    return list(latest.values())
