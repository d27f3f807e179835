"""From a new version to its verdict and its alias, in two durable workflows that hold no slot.

`judge` has the version scored, and runs for many versions at once. `conclude` looks at the registry again and writes
the result. It runs for one version of a model at a time across all processes, since MLflow cannot move an alias
on the condition that it still points where it did.
"""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from genscore.errors import GenscoreError, our_fault, prefixed, quoted
from genscore.jobs.kinds import EVALUATION
from genscore.jobs.project import Project
from genscore.jobs.service import Service
from genscore.storage.files import UploadOrDigest
from genscore_api.mlflow import outcomes
from genscore_api.mlflow.artifacts import Fetcher
from genscore_api.mlflow.baseline import with_baselines_own
from genscore_api.mlflow.outcomes import PENDING, Outcome
from genscore_api.mlflow.policy import PROMOTE_TO, Policy, is_outdated, policy_tags, read_policy
from genscore_api.mlflow.registry import Listing, Registry, Version, VersionGoneError
from genscore_api.mlflow.steps import DroppedError, Steps
from genscore_schemas.base import Schema

log = logging.getLogger(__name__)

_JUDGE, _CONCLUDE = "mlflow.judge", "mlflow.conclude"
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
    listing: Listing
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
        self._project = Project(service, service.settings.mlflow_project, token="mlflow")
        self._steps = Steps(service.draining)
        self._downloads = threading.Semaphore(_DOWNLOADS_AT_ONCE)
        service.queue.define_workflow(_JUDGE, self._judge)
        service.queue.define_workflow(_CONCLUDE, self._conclude)

    def _judge(self, argument: str) -> None:
        delivery, steps = _Delivery.model_validate_json(argument), self._steps
        version = delivery.version
        with suppress(DroppedError):
            listing = steps.run("look up", Listing, lambda: self._registry.look_up(version))
            if delivery.round == 1 and not policy_tags(listing):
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
                self._steps.do("tag", lambda: self._tag(version, outcome))
                log.info("Version judged", extra={**_facts(version), "verdict": outcome.verdict})

    def _announce(self, version: Version, listing: Listing) -> None:
        """A copied version comes with the tags of its original, which say nothing of this policy."""
        self._tag(version, PENDING)
        for key in listing.tags:
            if outcomes.is_result_tag(key) and key not in PENDING.tags():
                self._registry.delete_tag(version, key)

    def _submit(self, delivery: _Delivery, listing: Listing) -> Outcome:
        # After a crash the baseline's options may come out differently, and the same key would then be refused.
        if accepted := self._project.earlier(delivery.key):
            return Outcome(verdict="pending", evaluation=accepted.id)
        policy = read_policy(delivery.version, listing)
        self._check_files(policy)
        self._project.check_room(delivery.key)
        sources: dict[str, Sequence[UploadOrDigest]] = {role: [digest] for role, digest in policy.files.items()}
        options = policy.options
        with self._downloads, Fetcher(self._project, self._service.draining) as fetcher:
            sources["model"] = fetcher.model(self._registry.artifacts(delivery.version))
            if policy.baseline:
                with _blamed_on(policy.baseline):
                    sources["baseline"] = files = fetcher.model(self._registry.artifacts(policy.baseline))
                    tags = self._registry.look_up(policy.baseline).tags
                options = with_baselines_own(self._project.evaluations, policy, tags, files)
            job = self._project.submit(EVALUATION, sources, options, delivery.key)
        return Outcome(verdict="pending", evaluation=job.id)

    def _check_files(self, policy: Policy) -> None:
        for role, digest in policy.files.items():
            if not self._project.files.holds(digest):
                detail = f"genscore does not hold the {role} {digest}."
                hint = f"Store it with POST /v1/files, in the project {quoted(self._project.name)}."
                raise GenscoreError("not_found", detail, hint)

    def _wait(self, pending: Outcome, version: Version, listing: Listing) -> Outcome:
        assert pending.evaluation
        self._tag(version, pending)
        while not (evaluation := self._project.evaluations.get(pending.evaluation)).finished_at:
            self._steps.pause(_POLL_SECONDS)
        return outcomes.result(evaluation, read_policy(version, listing))

    def _promote(self, judgement: _Judgement) -> Outcome:
        """The only place that moves an alias. The outcome is pending again if another round has been queued."""
        delivery, outcome = judgement.delivery, judgement.outcome
        version = delivery.version
        now = self._registry.look_up(version)
        if is_outdated(version, judgement.listing, now):
            again = delivery.model_copy(update={"round": delivery.round + 1})
            _queue_judging(self._service, again)
            return PENDING
        alias = policy_tags(now).get(PROMOTE_TO)
        if outcome.verdict != "pass" or alias is None:
            return outcome
        holder = now.aliases.get(alias, 0)
        if holder > version.number:
            return outcome.remarking(f"The alias {quoted(alias)} stays with version {holder}, which is newer.")
        self._registry.set_alias(version, alias)
        return outcome.remarking(f"It was promoted to {quoted(alias)}.")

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
