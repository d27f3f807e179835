"""Evaluations: the jobs that clients can list, read again and delete."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from genscore.errors import GenscoreError, quoted
from genscore.files import DIGEST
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
        jobs, cursor = self.jobs(query)
        return EvaluationPage(items=[as_evaluation(job) for job in jobs], next=cursor)

    def jobs(self, query: EvaluationQuery) -> tuple[list[Job], str | None]:
        """A page of evaluations as their jobs, and the cursor of the next page."""
        filters = query.model_dump(include={"name", "model", "holdout", "status"})
        before = int(query.cursor) if query.cursor else None
        found = self._store.jobs.find(kind=EVALUATION, limit=query.limit + 1, before=before, **filters)
        shown = found[: query.limit]
        return shown, str(shown[-1].number) if len(found) > len(shown) else None

    def scored_on(self, holdout: str) -> Iterator[tuple[str, Report, Options]]:
        """The id, report and options of each evaluation that has succeeded on that holdout, newest first."""
        if not DIGEST.fullmatch(holdout):
            return
        query = EvaluationQuery(holdout=holdout, status="succeeded", limit=_REPORTS_AT_ONCE)
        while True:
            jobs, cursor = self.jobs(query)
            for job in jobs:
                yield job.id, job.result_as(Report), Options.model_validate(job.options)
            if cursor is None:
                return
            query = query.model_copy(update={"cursor": cursor})

    def delete(self, evaluation_id: str) -> None:
        self._store.delete_job(self.job(evaluation_id).id)

    def predictions(self, evaluation_id: str) -> AbstractContextManager[Path]:
        """The Parquet file of an evaluation that has succeeded."""
        return self._store.blobs.local(output_key(self.job(evaluation_id).id))

    def job(self, evaluation_id: str) -> Job:
        """The evaluation's job, which also knows the files and the options."""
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
        report=job.result_as(Report) if job.result else None,
        problem=job.problem,
    )
