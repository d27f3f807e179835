"""Evaluations: the jobs that clients can list, read again and delete."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from genscore.errors import GenscoreError, quoted
from genscore.jobs.kinds import EVALUATION
from genscore.storage.jobs import Job
from genscore.storage.store import Store, output_key
from genscore_schemas.evaluation import Evaluation, EvaluationPage, EvaluationQuery
from genscore_schemas.options import Options
from genscore_schemas.report import Report

_ID = re.compile("[0-9a-f]{32}")
_REPORTS_AT_ONCE = 100


class Evaluations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, evaluation_id: str) -> Evaluation:
        return as_evaluation(self.job(evaluation_id))

    def page(self, query: EvaluationQuery) -> EvaluationPage:
        jobs = self._store.jobs.find(
            kind=EVALUATION,
            limit=query.limit + 1,
            before=int(query.cursor) if query.cursor else None,
            **query.model_dump(exclude={"limit", "cursor"}),
        )
        shown = jobs[: query.limit]
        return EvaluationPage(
            items=[as_evaluation(job) for job in shown], next=str(shown[-1].number) if jobs[query.limit :] else None
        )

    def scored_on(self, holdout: str) -> Iterator[tuple[str, Report, Options]]:
        """The id, report and options of each evaluation that has succeeded on that holdout, newest first."""
        if not holdout.isprintable():  # it is no digest, and PostgreSQL would refuse a NUL
            return
        before = None
        while jobs := self._store.jobs.find(
            kind=EVALUATION, holdout=holdout, status="succeeded", limit=_REPORTS_AT_ONCE, before=before
        ):
            for job in jobs:
                assert job.result
                yield job.id, Report.model_validate_json(job.result), Options.model_validate(job.options)
            before = jobs[-1].number

    def delete(self, evaluation_id: str) -> None:
        self._store.delete_job(self.job(evaluation_id).id)

    def predictions(self, evaluation_id: str) -> AbstractContextManager[Path]:
        """The Parquet file of an evaluation that has succeeded."""
        return self._store.blobs.local(output_key(self.job(evaluation_id).id))

    def job(self, evaluation_id: str) -> Job:
        """Unlike the evaluation, its job knows the files and the options."""
        job = self._store.jobs.get(evaluation_id) if _ID.fullmatch(evaluation_id) else None
        if job is None or job.kind != EVALUATION:
            raise GenscoreError(
                "not_found", f"There is no evaluation {quoted(evaluation_id)}.", "GET /v1/evaluations lists them."
            )
        return job


def as_evaluation(job: Job) -> Evaluation:
    return Evaluation(
        id=job.id,
        status=job.status,
        name=job.options.get("name"),
        tags=job.options.get("tags", []),
        created_at=job.created_at,
        finished_at=job.finished_at,
        progress=job.progress,
        report=Report.model_validate_json(job.result) if job.result else None,
        problem=job.problem,
    )
