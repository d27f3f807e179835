"""The project's policy whose `mlflow_model` names a registered model. No tag has a say in its verdict."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from genscore.errors import GenscoreError, NotFoundError, quoted
from genscore.jobs.policies import Policies
from genscore.jobs.project import Project
from genscore.jobs.service import Service
from genscore.storage.jobs import Job
from genscore.storage.policies import PolicyRecords, StoredPolicy
from genscore.storage.uploads import Upload
from genscore_api.mlflow import outcomes
from genscore_api.mlflow.outcomes import Outcome
from genscore_api.mlflow.registry import Listing, Version
from genscore_schemas.policy import PolicyVersion


class Situation(Listing):
    """A listing, with the version of the policy that names its model at that moment."""

    policy: PolicyVersion | None = None


class NamedPolicies:
    """It has a submitter's rights, since whoever registers a version reads its tags, and must not see a row."""

    def __init__(self, service: Service, token: str) -> None:
        self.project = Project(service, service.settings.mlflow_project, token, is_submitter=True)
        self._policies = Policies(self.project)

    def situation(self, listing: Listing) -> Situation:
        stored = self._naming(listing)
        return Situation(**dict(listing), policy=stored and stored.identity)

    def check_room(self, policy: PolicyVersion, key: str) -> None:
        self._policies.check_room(policy.name, key)

    def challenge(self, version: Version, then: Situation, files: Sequence[Upload], key: str) -> Job:
        """Within one version of the policy, the same key finds the same evaluation."""
        stored = self._unchanged(then)
        if stored is None:  # it may be for another model by now, whose champion this one must not become
            raise GenscoreError("conflict", "The policy has changed.", "The version is judged again.")
        labels = {} if stored.rules.parsed.name else {"name": version.title}
        return self._policies.challenge(stored.name, {"model": files}, labels, key)

    def has_other_champion(self, now: Situation, evaluation: str) -> bool:
        """Whether the champion is neither the one that the evaluation met, nor the model that it judged."""
        terms, stored = self.project.evaluations.job(evaluation).terms, self._unchanged(now)
        assert terms, "a submitter has no other evaluations"
        if stored is None:
            return True
        return stored.reign != terms.champion and not (stored.champion and stored.champion.evaluation == evaluation)

    def has_reigned(self, policy: PolicyVersion, evaluation: str) -> bool:
        return evaluation in self._policies.promoted(policy.name)

    def unless_revoked(self, outcome: Outcome) -> Outcome:
        """The outcome was recorded when the evaluation ended, and its model may have been revoked since."""
        if outcome.verdict == "pass" and outcome.evaluation:
            with suppress(NotFoundError):  # it is under no policy, or has been deleted
                if revocation := self.project.evaluations.get(outcome.evaluation).revocation:
                    return outcomes.revoked(outcome, revocation)
        return outcome

    def refuse_their_files(self, digests: Collection[str]) -> None:
        """Tags choose their own options, with which they could read a policy's holdout cell by cell."""
        for policy in self._in_force():
            if any(file.digest in digests for file in policy.rules.files.values()):
                detail = f"The model's tags name a file of the policy {quoted(policy.name)}, which tags cannot use."
                hint = "Have an admin store a policy whose mlflow_model names this model, or use another holdout."
                raise GenscoreError("forbidden", detail, hint)

    def _unchanged(self, then: Situation) -> StoredPolicy | None:
        stored = self._naming(then)
        return stored if stored and stored.identity == then.policy else None

    def _naming(self, listing: Listing) -> StoredPolicy | None:
        return next((policy for policy in self._in_force() if policy.rules.judges(listing.model)), None)

    def _in_force(self) -> list[StoredPolicy]:
        with self.project.transaction() as connection:
            return PolicyRecords(connection, self.project.name).in_force()
