"""Evaluations: the jobs that clients can list, read again and delete."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from genscore.errors import GenscoreError, UnavailableError, quoted, without_cells
from genscore.files import COMPANION_FILES, DIGEST, File
from genscore.policies.withholding import without_rows
from genscore.report.stored import upgraded
from genscore.storage.jobs import EVALUATION, Job
from genscore.storage.store import Store, output_key
from genscore.storage.uses import latest_options
from genscore.storage.verdicts import VerdictRecords, covering
from genscore.studies.briefs import Brief, brief_of
from genscore_schemas.evaluation import Evaluation, EvaluationPage, EvaluationQuery
from genscore_schemas.options import GATE_LIMITS
from genscore_schemas.policy import Overruling
from genscore_schemas.report import Report

EVALUATION_ID = re.compile("[0-9a-f]{32}")
_BRIEFS_AT_ONCE = 200


class Evaluations:
    """A submitter has only those under a policy, and `shown` keeps the holdout's rows from it."""

    def __init__(self, store: Store, project: str, token: str | None, is_submitter: bool) -> None:
        self._store, self._project, self._token, self._is_submitter = store, project, token, is_submitter

    def get(self, evaluation_id: str) -> Evaluation:
        return self.shown([self.job(evaluation_id)])[0]

    def page(self, query: EvaluationQuery) -> EvaluationPage:
        jobs, cursor = self._store.jobs.page(self._project, query, only_policies=self._is_submitter)
        total = self._store.jobs.total(self._project, query, only_policies=self._is_submitter)
        return EvaluationPage(items=self.shown(jobs), next=cursor, total=total)

    def shown(self, jobs: Sequence[Job]) -> list[Evaluation]:
        """As the caller may see them."""
        overruled = self._overruled(jobs)
        return [self._shown(job).model_copy(update=overruled.get(job.id)) for job in jobs]

    def options_of(self, model: str, holdout: str) -> dict[str, Any] | None:
        """The options with which the model was last scored on that holdout, or else on any. Deleting keeps them."""
        with self._store.database.transaction() as connection:
            return latest_options(connection, self._project, model, holdout)

    def scored_on(self, holdout: str) -> Iterator[tuple[Job, Brief]]:
        """The evaluations that have succeeded on that holdout, newest first."""
        if not DIGEST.fullmatch(holdout):
            return
        query = EvaluationQuery(holdout=holdout, status="succeeded", brief=True, limit=_BRIEFS_AT_ONCE)
        while True:
            jobs, cursor = self._store.jobs.page(self._project, query)
            yield from ((job, brief) for job in jobs if (brief := self._brief(job)))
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
        job = self._store.jobs.get(evaluation_id) if EVALUATION_ID.fullmatch(evaluation_id) else None
        is_ours = job and job.kind == EVALUATION and job.project == self._project
        if not job or not is_ours or (self._is_submitter and not job.terms):
            raise GenscoreError(
                "not_found", f"There is no evaluation {quoted(evaluation_id)}.", "GET /v1/evaluations lists them."
            )
        return job

    def _brief(self, job: Job) -> Brief | None:
        """None unless the job has succeeded."""
        if job.brief or job.status != "succeeded":
            return job.brief
        whole = job if job.result else self._store.jobs.get(job.id)
        if whole is None:  # it has just been deleted
            return None
        brief = brief_of(upgraded(whole.result_as(Report)))
        with suppress(UnavailableError):  # a full disk must not stop reading
            self._store.jobs.keep_brief(job.id, brief)
        return brief

    def _shown(self, job: Job) -> Evaluation:
        brief, name = self._brief(job), job.options.get("name")
        report, problem = upgraded(job.result_as(Report)) if job.result else None, job.problem
        if self._is_submitter:
            report, problem = report and without_rows(report), problem and without_cells(problem)
        return Evaluation(
            id=job.id,
            status=job.status,
            name=name and name.strip(),
            tags=job.options.get("tags", []),
            created_at=job.created_at,
            finished_at=job.finished_at,
            progress=job.progress,
            report=report,
            problem=problem,
            verdict=job.verdict,
            files={role: name_of(files) for role, files in job.files.items()},
            limits=limits_of(job.terms.options if job.terms else job.options),
            headline=brief.headline if brief else None,
            options=job.options,
            token=job.token,
            policy=job.terms and job.terms.policy,
        )

    def _overruled(self, jobs: Sequence[Job]) -> dict[str, dict[str, Overruling | None]]:
        """The fields `waiver` and `revocation` of those under a policy, by id."""
        ruled = [(job, job.terms.policy.name) for job in jobs if job.terms]
        if not ruled:
            return {}
        with self._store.database.transaction() as connection:
            records = VerdictRecords(connection, self._project)
            waivers = records.waivers([job.id for job, _ in ruled])
            revocations = records.revocations({policy for _, policy in ruled})
        return {
            job.id: {"waiver": waivers.get(job.id), "revocation": covering(revocations, policy, job.files["model"])}
            for job, policy in ruled
        }


def limits_of(options: Mapping[str, Any]) -> list[str]:
    limits = [f"{name} {options[name]}" for name in GATE_LIMITS if options.get(name) is not None]
    return [*options.get("require", []), *limits]


def name_of(files: Sequence[File]) -> str:
    """What to call a part. Only the child can tell a graph by its content, so its name has to do."""
    candidates = [file.name for file in files if file.name not in COMPANION_FILES] or [files[0].name]
    return next((name for name in candidates if name.lower().endswith(".onnx")), candidates[0])
