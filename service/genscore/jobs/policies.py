"""A project's policies: read and store them, send a model through their gates, and choose their champions."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from genscore.errors import GenscoreError, NotFoundError, blamed, quoted, suggestion
from genscore.files import File
from genscore.jobs.evaluations import limits_of, name_of
from genscore.jobs.kinds import EVALUATION
from genscore.jobs.project import Project, Sources
from genscore.policies.rules import Terms, entry_digest
from genscore.storage.jobs import Job
from genscore.storage.policies import Contender, PolicyRecords, StoredPolicy, lock_policies
from genscore.storage.verdicts import VerdictRecords, contender_of
from genscore_schemas.policy import Champion, Policy
from genscore_schemas.report import Report
from genscore_schemas.teams import PROJECT_NAME


class Policies:
    def __init__(self, project: Project) -> None:
        self._project = project

    def get(self, name: str, version: int | None = None) -> Policy:
        with self._project.transaction() as connection:
            return shown(self._stored(connection, name, version))

    def all(self) -> list[Policy]:
        with self._project.transaction() as connection:
            return list(map(shown, self._records(connection).in_force()))

    def promoted(self, name: str) -> set[str]:
        """The evaluations whose model has been its champion, and is not revoked."""
        with self._project.transaction() as connection:
            reigns = self._records(connection).reigns(name)
        return {reign.champion.evaluation for reign in reigns if reign.champion.evaluation}

    def delete(self, name: str) -> None:
        with self._project.transaction(freeing=True) as connection:
            lock_policies(connection, self._project.name)
            self._records(connection).delete(self._stored(connection, name).name)

    def check_room(self, name: str, idempotency_key: str | None) -> None:
        """Refuse a gate that would find no policy or a full queue, before it sends its files."""
        with self._project.transaction() as connection:
            policy = self._stored(connection, name)
        self._project.check_room(_key_under(policy, idempotency_key))

    def challenge(self, name: str, sent: Sources, values: Mapping[str, object], idempotency_key: str | None) -> Job:
        """Accept a pipeline's model for the policy's gate, or find the evaluation that answers it already."""
        with self._project.transaction() as connection:
            policy = self._stored(connection, name)
        rules, champion = policy.rules, policy.champion
        options = rules.options_for(values, sent, champion.options if champion else None)
        terms = Terms(
            policy=policy.identity,
            options=rules.options,
            promotes=rules.promote == "on_pass",
            champion=policy.reign,
            entry=entry_digest(self._described(sent), options),
        )
        key = _key_under(policy, idempotency_key)
        if (earlier := self._pass_of(champion, terms)) and not self._project.earlier(key):
            return earlier
        sources = {**sent, **{role: by_digest([file]) for role, file in rules.files.items()}}
        if champion:
            sources["baseline"] = by_digest(champion.files)
        return self._project.submit(EVALUATION, sources, options, key, terms)

    def promote(self, name: str, evaluation_id: str) -> Policy:
        job = self._project.evaluations.job(evaluation_id)
        with self._project.transaction() as connection:
            lock_policies(connection, self._project.name)
            policy, records = self._stored(connection, name), self._records(connection)
            self._check_promotion(connection, policy, job)
            if not policy.champion or policy.champion.evaluation != job.id:
                records.enthrone(name, records.begin_reign(name, contender_of(job, job.result_as(Report))))
            return shown(self._stored(connection, name))

    def _check_promotion(self, connection: sa.Connection, policy: StoredPolicy, job: Job) -> None:
        verdicts = VerdictRecords(connection, self._project.name)
        attested = verdicts.of_evaluation(job.id)
        if not attested or attested.policy != policy.name:
            detail = f"The evaluation {job.id} has not passed the policy {quoted(policy.name)}, and is not waived."
            raise GenscoreError("conflict", detail, f"Send the model to /v1/policies/{policy.name}/gate first.")
        refuse_revoked_champion(verdicts, policy.name, attested.files)
        if not self._project.files.still_holds(connection, attested.files):
            hint = "Send the model to the policy's gate again, which stores its files."
            raise GenscoreError("conflict", "The model's files have expired, or were deleted.", hint)
        if policy.rules.parsed.baseline_column:
            detail = "The policy's baseline_column takes the place of a champion."
            raise GenscoreError("conflict", detail, "Store the policy again without it.")

    def _described(self, sent: Sources) -> dict[str, list[File]]:
        """A submitter could otherwise name the holdout as its model's weights."""
        for role, group in sent.items():
            if self._project.is_submitter and any(isinstance(source, str) for source in group):
                detail = f"{blamed(role)} is a digest, and a submitter cannot use the project's files."
                raise GenscoreError("forbidden", detail, f"Send the file itself: curl -F {role}=@FILE.")
        return {role: self._project.describe(role, group) for role, group in sent.items()}

    def _pass_of(self, champion: Contender | None, terms: Terms) -> Job | None:
        """The champion's own, if this is the same entry again. Judged against itself, it could not pass."""
        if champion is None or champion.evaluation is None:
            return None
        try:
            job = self._project.evaluations.job(champion.evaluation)
        except NotFoundError:
            return None
        is_same = job.terms and (job.terms.policy, job.terms.entry) == (terms.policy, terms.entry)
        return job if is_same and job.verdict == "pass" else None

    def _stored(self, connection: sa.Connection, name: str, version: int | None = None) -> StoredPolicy:
        records = self._records(connection)
        if PROJECT_NAME.fullmatch(name) and (policy := records.get(name, version)):
            return policy
        near = suggestion(name, [each.name for each in records.in_force() if each.name != name])
        detail = f"There is no {f'version {version} of a ' if version else ''}policy {quoted(name)}."
        raise GenscoreError("not_found", detail, f"{near}GET /v1/policies lists the project's.")

    def _records(self, connection: sa.Connection) -> PolicyRecords:
        return PolicyRecords(connection, self._project.name, self._project.token)


def shown(policy: StoredPolicy) -> Policy:
    rules, champion = policy.rules, policy.champion
    return Policy(
        **policy.model_dump(include={"name", "version", "digest", "created_at", "token"}),
        promote=rules.promote,
        mlflow_model=rules.mlflow_model,
        limits=limits_of(rules.options),
        options=rules.options,
        holdout=rules.holdout,
        images=rules.files["images"].digest if "images" in rules.files else None,
        files={role: file.name for role, file in rules.files.items()},
        champion=champion
        and Champion(digest=champion.digest, file=name_of(champion.files), evaluation=champion.evaluation),
        findings=policy.findings,
    )


def by_digest(files: Sequence[File]) -> list[str]:
    """Stored files, as a request names them."""
    return [f"{file.digest}/{file.name}" for file in files]


def refuse_revoked_champion(verdicts: VerdictRecords, policy: str, files: Sequence[File]) -> None:
    if revocation := verdicts.revocation_of(policy, files):
        detail = f"That model has been revoked under the policy {quoted(policy)}: {revocation.reason!r}."
        raise GenscoreError("conflict", detail, "Choose another champion.")


def _key_under(policy: StoredPolicy, key: str | None) -> str | None:
    """A pipeline that runs again after the policy has changed must not get the old version's pass."""
    return f"{key} under {policy.name} {policy.version}" if key else None
