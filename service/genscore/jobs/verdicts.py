"""What production can ask of a policy's verdicts, and how an admin overrules them."""

from datetime import UTC, datetime

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

from genscore.errors import GenscoreError, NotFoundError, quoted
from genscore.files import File
from genscore.jobs.evaluations import EVALUATION_ID
from genscore.jobs.project import Project
from genscore.policies.signing import signed
from genscore.storage.policies import PolicyRecords, lock_policies
from genscore.storage.signing_key import HOW_TO_MAKE_A_KEY
from genscore.storage.verdicts import StoredStatement, VerdictRecords, covering
from genscore_schemas.attestation import Attestation
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.policy import Overruling
from genscore_schemas.problem import Code
from genscore_schemas.report import Report
from genscore_schemas.teams import PROJECT_NAME

_ONLY_PASSES = "Only a pass under a policy is signed, or a gate that an admin has waived."


class Verdicts:
    def __init__(self, project: Project) -> None:
        self._project = project

    def signing_key(self, code: Code = "not_found") -> EllipticCurvePrivateKey:
        """`code` is that of the refusal, if there is none."""
        if self._project.signing_key is None:
            detail = "The service has no key to sign a policy's verdicts with. With PostgreSQL, it makes none itself."
            raise GenscoreError(code, detail, HOW_TO_MAKE_A_KEY)
        return self._project.signing_key

    def of_evaluation(self, evaluation_id: str) -> Attestation:
        statement = self._statement(evaluation_id)
        if statement is None:
            raise GenscoreError("not_found", f"There is no attestation of {quoted(evaluation_id)}.", _ONLY_PASSES)
        return self._signed(statement)

    def of_model(self, policy: str, digest: str) -> Attestation:
        """The newest, by the model's digest or its graph file's."""
        with self._project.transaction() as connection:
            statement = self._records(connection).of_model(policy, digest) if PROJECT_NAME.fullmatch(policy) else None
        if statement is None:
            detail = f"The model {digest} has no attestation under the policy {quoted(policy)}."
            raise GenscoreError("not_found", detail, _ONLY_PASSES)
        return self._signed(statement)

    def waive(self, evaluation_id: str, reason: str) -> Evaluation:
        """A second waiver changes nothing."""
        job = self._project.evaluations.job(evaluation_id)
        if job.terms is None or job.verdict != "inconclusive" or job.finished_at is None:
            state = f"has the verdict {job.verdict}" if job.verdict else "has no verdict"
            detail = f"The evaluation {job.id} {state if job.terms else 'is under no policy'}."
            raise GenscoreError("conflict", detail, "Only an inconclusive gate under a policy can be waived.")
        with self._project.transaction() as connection:
            lock_policies(connection, self._project.name)
            records = self._records(connection)
            if records.revocation_of(job.terms.policy.name, job.files["model"]):
                raise GenscoreError("conflict", "Its model has been revoked.", "A revocation cannot be waived.")
            if not records.of_evaluation(job.id):
                records.attest(job, job.result_as(Report), job.finished_at, self._overruling(reason))
        return self._project.evaluations.get(job.id)

    def revoke(self, evaluation_id: str, reason: str) -> Evaluation | None:
        """None if only the evaluation's attestation is left. A second revocation changes nothing."""
        policy, files = self._policy_and_model(evaluation_id)
        with self._project.transaction() as connection:
            lock_policies(connection, self._project.name)
            records = self._records(connection)
            if not records.revocation_of(policy, files):
                records.revoke(policy, evaluation_id, files, self._overruling(reason))
                self._depose(connection, policy)
        try:
            return self._project.evaluations.get(evaluation_id)
        except NotFoundError:
            return None

    def _policy_and_model(self, evaluation_id: str) -> tuple[str, list[File]]:
        if statement := self._statement(evaluation_id):
            return statement.policy, statement.files
        job = self._project.evaluations.job(evaluation_id)
        if job.terms is None:
            detail = f"The evaluation {job.id} is under no policy."
            raise GenscoreError("conflict", detail, "Revoke one that went through the policy's gate.")
        return job.terms.policy.name, job.files["model"]

    def _depose(self, connection: sa.Connection, name: str) -> None:
        """If the champion is revoked, the one before it returns, unless its files are gone.

        Then none does: a still older one could be far too easy to beat.
        """
        records = PolicyRecords(connection, self._project.name, self._project.token)
        revoked = self._records(connection).revocations([name])
        records.bar([each.number for each in records.reigns(name) if covering(revoked, name, each.champion.files)])
        policy, previous = records.get(name), next(iter(records.reigns(name, most=1)), None)
        if policy is None or policy.reign is None or (previous and previous.number == policy.reign):
            return
        if previous and self._project.files.still_holds(connection, previous.champion.files):
            records.enthrone(name, records.begin_reign(name, previous.champion))
        else:
            records.enthrone(name, None)

    def _statement(self, evaluation_id: str) -> StoredStatement | None:
        if not EVALUATION_ID.fullmatch(evaluation_id):
            return None
        with self._project.transaction() as connection:
            return self._records(connection).of_evaluation(evaluation_id)

    def _signed(self, statement: StoredStatement) -> Attestation:
        with self._project.transaction() as connection:
            revocation = self._records(connection).revocation_of(statement.policy, statement.files)
        if revocation:
            detail = (
                f"An admin has revoked this model under the policy {quoted(statement.policy)}: {revocation.reason!r}."
            )
            raise GenscoreError("revoked", detail, "Do not deploy it.")
        return signed(statement.statement.encode(), self.signing_key())

    def _overruling(self, reason: str) -> Overruling:
        return Overruling(at=datetime.now(UTC), token=self._project.token, reason=reason)

    def _records(self, connection: sa.Connection) -> VerdictRecords:
        return VerdictRecords(connection, self._project.name)
