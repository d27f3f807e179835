"""Evaluations: the jobs that clients can list, read again and delete."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from genscore.errors import GenscoreError, quoted
from genscore.files import COMPANION_FILES, DIGEST, File
from genscore.report.headline import headline
from genscore.report.stored import upgraded
from genscore.storage.jobs import EVALUATION, Job
from genscore.storage.store import Store, output_key
from genscore.storage.uses import latest_options
from genscore_schemas.evaluation import Evaluation, EvaluationPage, EvaluationQuery
from genscore_schemas.options import GATE_LIMITS
from genscore_schemas.report import Report

_ID = re.compile("[0-9a-f]{32}")
_REPORTS_AT_ONCE = 100


class Evaluations:
    def __init__(self, store: Store, project: str, token: str | None) -> None:
        self._store, self._project, self._token = store, project, token

    def get(self, evaluation_id: str) -> Evaluation:
        return as_evaluation(self.job(evaluation_id))

    def page(self, query: EvaluationQuery) -> EvaluationPage:
        jobs, cursor = self._store.jobs.page(self._project, query)
        items = [as_evaluation(job, brief=query.brief) for job in jobs]
        return EvaluationPage(items=items, next=cursor, total=self._store.jobs.total(self._project, query))

    def options_of(self, model: str, holdout: str) -> dict[str, Any] | None:
        """The options with which the model was last scored on that holdout, or else on any. Deleting keeps them."""
        with self._store.database.transaction() as connection:
            return latest_options(connection, self._project, model, holdout)

    def scored_on(self, holdout: str) -> Iterator[Job]:
        """The evaluations that have succeeded on that holdout, newest first."""
        if not DIGEST.fullmatch(holdout):
            return
        query = EvaluationQuery(holdout=holdout, status="succeeded", limit=_REPORTS_AT_ONCE)
        while True:
            jobs, cursor = self._store.jobs.page(self._project, query)
            yield from jobs
            if cursor is None:
                return
            query = query.model_copy(update={"cursor": cursor})

    def delete(self, evaluation_id: str) -> None:
        self._store.delete_job(self.job(evaluation_id).id, self._token)

    def predictions(self, evaluation_id: str) -> AbstractContextManager[Path]:
        """The Parquet file of an evaluation that has succeeded."""
        return self._store.blobs.local(output_key(self.job(evaluation_id).id))

    def job(self, evaluation_id: str) -> Job:
        """The evaluation's job, which also knows the files and the options."""
        job = self._store.jobs.get(evaluation_id) if _ID.fullmatch(evaluation_id) else None
        if job is None or job.kind != EVALUATION or job.project != self._project:
            raise GenscoreError(
                "not_found", f"There is no evaluation {quoted(evaluation_id)}.", "GET /v1/evaluations lists them."
            )
        return job


def as_evaluation(job: Job, *, brief: bool = False) -> Evaluation:
    report = upgraded(job.result_as(Report)) if job.result else None
    limits = [f"{name} {job.options[name]}" for name in GATE_LIMITS if job.options.get(name) is not None]
    return Evaluation(
        id=job.id,
        status=job.status,
        name=job.options.get("name"),
        tags=job.options.get("tags", []),
        created_at=job.created_at,
        finished_at=job.finished_at,
        progress=job.progress,
        report=None if brief else report,
        problem=job.problem,
        verdict=job.verdict,
        files={role: name_of(files) for role, files in job.files.items()},
        limits=[*job.options.get("require", []), *limits],
        headline=headline(report) if report else None,
    )


def name_of(files: Sequence[File]) -> str:
    """What to call a part. Only the child can tell a graph by its content, so its name has to do."""
    candidates = [file.name for file in files if file.name not in COMPANION_FILES] or [files[0].name]
    return next((name for name in candidates if name.lower().endswith(".onnx")), candidates[0])
