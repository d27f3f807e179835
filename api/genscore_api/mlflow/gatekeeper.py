"""From a new version to its verdict and its alias, in two durable workflows that hold no slot.

`judge` has the version scored, and runs for many versions at once. `conclude` looks at the registry again and writes
the result. It runs for one version of a model at a time across all processes, since MLflow cannot move an alias
on the condition that it still points where it did.
"""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from genscore.errors import GenscoreError, NotFoundError, our_fault, prefixed, quoted
from genscore.files import File, model_digest
from genscore.jobs.kinds import EVALUATION
from genscore.jobs.project import Project
from genscore.jobs.service import Service
from genscore.policies.champions import OwnOptions
from genscore.storage.files import UploadOrDigest
from genscore.storage.jobs import Job
from genscore.storage.uploads import Upload
from genscore_api.mlflow import outcomes
from genscore_api.mlflow.artifacts import Fetcher
from genscore_api.mlflow.named import NamedPolicies, Situation
from genscore_api.mlflow.outcomes import EVALUATION_TAG, PENDING, Outcome
from genscore_api.mlflow.policy import ALIAS, PROMOTE_TO, has_nothing_to_gain, is_outdated, policy_tags, read_policy
from genscore_api.mlflow.registry import Listing, Registry, Version, VersionGoneError
from genscore_api.mlflow.steps import DroppedError, Steps
from genscore_schemas.base import Schema
from genscore_schemas.report import Report

log = logging.getLogger(__name__)

_JUDGE, _CONCLUDE = "mlflow.judge", "mlflow.conclude"
_TOKEN = "mlflow"
_POLL_SECONDS = 0.5
_DOWNLOADS_AT_ONCE = 4


class _Delivery(Schema):
    id: str
    version: Version
    round: int = 1
    """Rises each time that the version has to be judged again."""

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.round} {self.id}".encode()).hexdigest()


class _Judgement(Schema):
    delivery: _Delivery
    listing: Situation
    outcome: Outcome


def connect(service: Service) -> None:
    """Have this process take its share of the deliveries, if the hook is on. Call it before the service starts."""
    settings = service.settings
    if settings.mlflow_url:
        token = settings.mlflow_token.get_secret_value() if settings.mlflow_token else None
        _Gatekeeper(service, Registry(str(settings.mlflow_url), token))


def accept(service: Service, delivery_id: str, version: Version) -> None:
    """Once this returns, the version will be judged. A delivery that was accepted before changes nothing."""
    _queue_judging(service, _Delivery(id=delivery_id, version=version))
    log.info("Delivery accepted", extra=_facts(version))


class _Gatekeeper:
    def __init__(self, service: Service, registry: Registry) -> None:
        self._service, self._registry = service, registry
        self._project = Project(service, service.settings.mlflow_project, _TOKEN)
        self._named = NamedPolicies(service, _TOKEN)
        self._steps = Steps(service.draining)
        self._downloads = threading.Semaphore(_DOWNLOADS_AT_ONCE)
        service.queue.define_workflow(_JUDGE, self._judge)
        service.queue.define_workflow(_CONCLUDE, self._conclude)

    def _judge(self, argument: str) -> None:
        delivery, steps = _Delivery.model_validate_json(argument), self._steps
        version = delivery.version
        with suppress(DroppedError):
            listing = steps.run("look up", Situation, lambda: self._look_up(version))
            if delivery.round == 1 and not listing.policy and not policy_tags(listing):
                log.info("Version left alone", extra=_facts(version))
                return
            steps.do("announce", lambda: self._announce(version, listing))
            outcome = self._outcome_of("submit", lambda: self._submit(delivery, listing))
            if outcome.verdict == "pending":
                outcome = self._outcome_of("wait", partial(self._wait, outcome, version, listing))
            judgement = _Judgement(delivery=delivery, listing=listing, outcome=outcome)
            steps.do("hand over", lambda: self._queue_concluding(judgement))

    def _conclude(self, argument: str) -> None:
        judgement = _Judgement.model_validate_json(argument)
        version = judgement.delivery.version
        with suppress(DroppedError):
            outcome = self._outcome_of("promote", lambda: self._promote(judgement))
            if outcome.verdict != "pending":
                self._steps.do("tag", lambda: self._publish(version, judgement.listing, outcome))

    def _look_up(self, version: Version) -> Situation:
        return self._named.situation(self._registry.look_up(version))

    def _announce(self, version: Version, listing: Listing) -> None:
        """A copied version comes with the tags of its original, which say nothing of this policy."""
        self._tag(version, PENDING)
        for key in listing.tags:
            if outcomes.is_result_tag(key) and key not in PENDING.tags():
                self._registry.delete_tag(version, key)

    def _submit(self, delivery: _Delivery, listing: Situation) -> Outcome:
        job = self._challenge(delivery, listing) if listing.policy else self._submit_by_tags(delivery, listing)
        return Outcome(verdict="pending", evaluation=job.id)

    def _challenge(self, delivery: _Delivery, listing: Situation) -> Job:
        assert listing.policy
        self._named.check_room(listing.policy, delivery.key)
        with self._downloads, Fetcher(self._project, self._service.draining) as fetcher:
            files = fetcher.model(self._registry.artifacts(delivery.version))
            return self._named.challenge(delivery.version, listing, files, delivery.key)

    def _submit_by_tags(self, delivery: _Delivery, listing: Listing) -> Job:
        # After a crash the baseline's options may come out differently, and the same key would then be refused.
        if accepted := self._project.earlier(delivery.key):
            return accepted
        policy = read_policy(delivery.version, listing)
        self._named.refuse_their_files(policy.files.values())
        rules = policy.rules({role: self._stored_file(role, digest) for role, digest in policy.files.items()})
        self._project.check_room(delivery.key)
        sources: dict[str, Sequence[UploadOrDigest]] = {role: [digest] for role, digest in policy.files.items()}
        own = None
        with self._downloads, Fetcher(self._project, self._service.draining) as fetcher:
            sources["model"] = fetcher.model(self._registry.artifacts(delivery.version))
            if policy.baseline:
                with _blamed_on(policy.baseline):
                    sources["baseline"] = files = fetcher.model(self._registry.artifacts(policy.baseline))
                    tags = self._registry.look_up(policy.baseline).tags
                own = self._own_options(tags, files, rules.holdout)
            # Nobody has said how a baseline that was never scored is fed, and the report warns where that matters.
            options = rules.parsed if policy.baseline and not own else rules.options_for({}, ["model"], own)
            return self._project.submit(EVALUATION, sources, options, delivery.key)

    def _stored_file(self, role: str, digest: str) -> File:
        try:
            return self._project.describe(role, [digest])[0]
        except NotFoundError:
            hint = f"Store it with POST /v1/files, in the project {quoted(self._project.name)}."
            raise GenscoreError("not_found", f"genscore does not hold the {role} {digest}.", hint) from None

    def _own_options(self, tags: Mapping[str, str], files: Sequence[Upload], holdout: str) -> OwnOptions | None:
        """A baseline version's: from the evaluation that its tag names, or else from the last use of its files."""
        evaluations = self._project.evaluations
        with suppress(NotFoundError):
            job = evaluations.job(tags.get(EVALUATION_TAG, ""))
            if job.status == "succeeded":
                return OwnOptions.among(job.options, job.files["holdout"][0].digest, job.result_as(Report))
        options = evaluations.options_of(model_digest([file.finish() for file in files]), holdout)
        return None if options is None else OwnOptions.among(options, holdout)

    def _wait(self, pending: Outcome, version: Version, listing: Situation) -> Outcome:
        assert pending.evaluation
        self._tag(version, pending)
        project = self._named.project if listing.policy else self._project
        while not (evaluation := project.evaluations.get(pending.evaluation)).finished_at:
            self._steps.pause(_POLL_SECONDS)
        return outcomes.result(evaluation, None if listing.policy else read_policy(version, listing))

    def _promote(self, judgement: _Judgement) -> Outcome:
        """The outcome is pending again if another round has been queued."""
        delivery, then, evaluation = judgement.delivery, judgement.listing, judgement.outcome.evaluation
        version = delivery.version
        now = self._look_up(version)
        if (then.created, then.policy) != (now.created, now.policy):
            return self._judge_again(delivery)
        if not now.policy and is_outdated(version, then, now):
            return self._judge_again(delivery)
        outcome = self._named.unless_revoked(judgement.outcome)
        if outcome != judgement.outcome:
            return outcome
        if now.policy and evaluation and self._named.has_other_champion(now, evaluation):
            # Judged again, a former champion could unseat the model that has just beaten it.
            if has_nothing_to_gain(version, now) or self._named.has_reigned(now.policy, evaluation):
                return outcome.remarking("The policy has another champion by now.")
            return self._judge_again(delivery)
        return self._move_alias(version, now, outcome)

    def _judge_again(self, delivery: _Delivery) -> Outcome:
        _queue_judging(self._service, delivery.model_copy(update={"round": delivery.round + 1}))
        return PENDING

    def _move_alias(self, version: Version, now: Listing, outcome: Outcome) -> Outcome:
        """The only place that does."""
        alias = policy_tags(now).get(PROMOTE_TO)
        if outcome.verdict != "pass" or alias is None:
            return outcome
        if not ALIAS.fullmatch(alias):  # which spoils no verdict of a named policy
            return outcome.remarking(f"{PROMOTE_TO} is {quoted(alias)}, which cannot be an alias, so none was set.")
        holder = now.aliases.get(alias, 0)
        if holder > version.number:
            return outcome.remarking(f"The alias {quoted(alias)} stays with version {holder}, which is newer.")
        self._registry.set_alias(version, alias)
        return outcome.remarking(f"It was promoted to {quoted(alias)}.")

    def _publish(self, version: Version, listing: Situation, outcome: Outcome) -> None:
        if listing.policy:  # an outage of the registry can put hours between the promotion and this step
            outcome = self._named.unless_revoked(outcome).under(listing.policy, policy_tags(listing))
        self._tag(version, outcome)
        log.info("Version judged", extra={**_facts(version), "verdict": outcome.verdict})

    def _tag(self, version: Version, outcome: Outcome) -> None:
        for key, value in outcome.tags().items():
            self._registry.set_tag(version, key, value)

    def _queue_concluding(self, judgement: _Judgement) -> None:
        delivery = judgement.delivery
        # Some of MLflow's databases ignore case, and a payload spells the name as its sender did.
        model = ascii((delivery.version.workspace, delivery.version.model.casefold()))
        self._service.queue.add_workflow(_CONCLUDE, delivery.key, judgement, partition=model)

    def _outcome_of(self, step: str, action: Callable[[], Outcome]) -> Outcome:
        return self._steps.run(step, Outcome, lambda: self._or_failure(action))

    def _or_failure(self, action: Callable[[], Outcome]) -> Outcome:
        """Whatever stands in the way of a score becomes the verdict, so that no version stays pending."""
        try:
            return self._steps.patiently(action)
        except VersionGoneError:
            raise
        except GenscoreError as error:
            return outcomes.failure(error)
        except Exception:
            log.exception("Unexpected error in a delivery")
            return outcomes.failure(our_fault())


@contextmanager
def _blamed_on(baseline: Version) -> Iterator[None]:
    subject = f"The baseline, version {baseline.number},"
    try:
        # The error keeps its type, which decides how often it is tried again.
        with prefixed(f"{subject} cannot be used. "):
            yield
    except VersionGoneError:
        raise GenscoreError("not_found", f"{subject} was deleted.", "Register this version again.") from None


def _queue_judging(service: Service, delivery: _Delivery) -> None:
    service.queue.add_workflow(_JUDGE, delivery.key, delivery, partition=delivery.key)


def _facts(version: Version) -> dict[str, object]:
    return {"model": version.model, "version": version.number}
