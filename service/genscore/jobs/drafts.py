"""A policy's next version, from the admin's request until it is stored: survey, rehearse, store."""

from collections.abc import Mapping

import sqlalchemy as sa

from genscore.contract.requests import Survey
from genscore.errors import GenscoreError, blamed, quoted
from genscore.files import File
from genscore.jobs.kinds import REHEARSAL, SURVEY
from genscore.jobs.policies import by_digest, refuse_revoked_champion, shown
from genscore.jobs.project import Project, Sources
from genscore.policies.champions import OwnOptions, columns_fed
from genscore.policies.reach import as_own_challenger, out_of_reach
from genscore.policies.rules import Rules
from genscore.storage.jobs import Job
from genscore.storage.policies import Contender, PolicyRecords, StoredPolicy, lock_policies
from genscore.storage.verdicts import VerdictRecords
from genscore_schemas.policy import Policy
from genscore_schemas.report import Report


class Draft:
    """Making one refuses all that the request alone shows to be wrong. Its methods block."""

    def __init__(self, project: Project, name: str, sources: Sources, values: Mapping[str, object]) -> None:
        self._project, self._name, self._sources = project, name, sources
        files = {role: project.describe(role, group) for role, group in sources.items()}
        baseline = files.pop("baseline", None)
        with project.transaction() as connection:
            self._earlier = self._records(connection).get(name)
            kept = self._earlier.champion if self._earlier and "baseline_column" not in values else None
            self._rules = Rules.parse(values, {role: file for role, (file,) in files.items()}, bool(baseline or kept))
            self._newcomer = self._new_champion(baseline, kept)
            self._champion = self._newcomer or kept
            self._check(connection)

    @property
    def unchanged(self) -> Policy | None:
        """The policy as it stands, if this request would not change it."""
        earlier = self._earlier
        return shown(earlier) if earlier and earlier.digest == self._rules.digest and not self._newcomer else None

    def survey(self) -> Job:
        """This job also stores the uploads."""
        return self._project.submit(SURVEY, self._sources, self._rules.parsed)

    def rehearse(self) -> Job | None:
        """The job that judges the champion, if there is one, as its own challenger."""
        rules, champion = self._rules, self._champion
        if champion is None:
            return None
        own = champion.options.under(rules.options, rules.holdout)
        sources = {role: by_digest([file]) for role, file in rules.files.items()}
        sources["model"] = sources["baseline"] = by_digest(champion.files)
        return self._project.submit(REHEARSAL, sources, as_own_challenger(rules.parsed, own, "train" in rules.files))

    def store(self, survey: Survey, rehearsal: Report | None) -> tuple[Policy, bool]:
        """The policy, and whether it is new. A champion that was promoted meanwhile stays."""
        rules, name, newcomer = self._rules, self._name, self._newcomer
        findings = out_of_reach(rules.parsed, survey.rows, rehearsal)
        with self._project.transaction() as connection:
            lock_policies(connection, self._project.name)
            self._check(connection)
            records = self._records(connection)
            now = records.get(name)
            if now and now.digest == rules.digest and not _differs(newcomer, now.champion):
                return shown(now), False  # the same request came twice
            files = [*rules.files.values(), *(newcomer.files if newcomer else [])]
            if not self._project.files.still_holds(connection, files):
                raise GenscoreError("conflict", "One of its files was removed while it was read.", "Send it again.")
            records.add_version(name, rules, findings, self._reign(records, now, rehearsal))
            stored = records.get(name)
        assert stored
        return shown(stored), now is None

    def _new_champion(self, baseline: list[File] | None, kept: Contender | None) -> Contender | None:
        """One that is kept stays fed as it was, unless this request changes `baseline_options`.

        Those that it merely repeats were written for an earlier champion.
        """
        said = self._rules.options.get("baseline_options")
        is_fed_anew = self._earlier and said not in (None, self._earlier.rules.options.get("baseline_options"))
        own = OwnOptions.of_a_policys_champion(self._rules.options, self._rules.holdout)
        newcomer = Contender(files=baseline, options=own, evaluation=None) if baseline else None
        if kept and is_fed_anew and not baseline:
            newcomer = kept.model_copy(update={"options": own})
        return newcomer if _differs(newcomer, kept) else None

    def _reign(self, records: PolicyRecords, now: StoredPolicy | None, rehearsal: Report | None) -> int | None:
        if self._newcomer and rehearsal:
            own = self._newcomer.options.model_copy(update={"columns": columns_fed(rehearsal)})
            return records.begin_reign(self._name, self._newcomer.model_copy(update={"options": own}))
        return now.reign if now and not self._rules.parsed.baseline_column else None

    def _check(self, connection: sa.Connection) -> None:
        if self._newcomer:
            refuse_revoked_champion(VerdictRecords(connection, self._project.name), self._name, self._newcomer.files)
        if model := self._rules.mlflow_model:
            self._check_mlflow_model(connection, model)

    def _check_mlflow_model(self, connection: sa.Connection, model: str) -> None:
        settings, subject = self._project.settings, f"{blamed('mlflow_model')} is {quoted(model)}"
        if settings.mlflow_url and settings.mlflow_project != self._project.name:
            detail = f"{subject}, but the MLflow hook uses only the project {quoted(settings.mlflow_project)}."
            raise GenscoreError("invalid_request", detail, "Store the policy there, or set GENSCORE_MLFLOW_PROJECT.")
        for other in self._records(connection).in_force():
            if other.name != self._name and other.rules.judges(model):
                detail = f"{subject}, which the policy {quoted(other.name)} judges already."
                raise GenscoreError("conflict", detail, "Take it out of one of the two.")

    def _records(self, connection: sa.Connection) -> PolicyRecords:
        return PolicyRecords(connection, self._project.name, self._project.token)


def _differs(newcomer: Contender | None, champion: Contender | None) -> bool:
    def essence(each: Contender) -> tuple[object, ...]:
        return each.digest, each.evaluation, each.options.values

    return newcomer is not None and (champion is None or essence(newcomer) != essence(champion))
