"""What is signed of an evaluation that passed a policy, or was waived."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from genscore.files import File, model_digest
from genscore.policies.champions import chosen_options
from genscore_schemas.attestation import Circumstances, Predicate, Resource, Sha256, Statement
from genscore_schemas.gate import Gate
from genscore_schemas.options import BASELINE_OPTIONS
from genscore_schemas.policy import Overruling, PolicyVersion
from genscore_schemas.report import Report


def statement(
    project: str,
    policy: PolicyVersion,
    evaluation: str,
    time: datetime,
    files: Mapping[str, list[File]],
    options: Mapping[str, Any],
    report: Report,
    waiver: Overruling | None,
) -> Statement:
    assert report.gate, "a policy has a check"
    circumstances = Circumstances(
        project=project,
        name=policy.name,
        version=policy.version,
        evaluation=evaluation,
        time=time,
        confidence=report.confidence,
        options=_feeding_and_reading({**options, **chosen_options(report)}),
        waiver=waiver,
    )
    configuration = [
        Resource(name="policy", digest=_sha256(policy.digest), annotations=circumstances),
        *(Resource(name=role, digest=_sha256(model_digest(group))) for role, group in files.items() if role != "model"),
    ]
    predicate = Predicate(
        result="WARNED" if waiver else "PASSED",
        configuration=configuration,
        passed_tests=_checks(report.gate, "pass"),
        warned_tests=_checks(report.gate, "inconclusive") or None,
    )
    graph_first = sorted(files["model"], key=lambda file: file.digest != report.model.graph)
    subjects = [Resource(name=file.name, digest=_sha256(file.digest)) for file in graph_first]
    return Statement(subject=subjects, predicate=predicate)


def _feeding_and_reading(options: Mapping[str, Any]) -> dict[str, Any]:
    """A threshold means nothing without the class whose score it cuts."""
    names = (*BASELINE_OPTIONS, "positive_class") if "threshold" in options else BASELINE_OPTIONS
    return {name: value for name, value in options.items() if name in names}


def _checks(gate: Gate, verdict: str) -> list[str]:
    return [check.name for check in gate.checks if check.verdict == verdict]


def _sha256(digest: str) -> Sha256:
    return Sha256(sha256=digest.removeprefix("sha256:"))
