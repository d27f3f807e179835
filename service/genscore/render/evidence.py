"""What is known of an evaluation beside its report, which is the same for the same bytes under any name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from genscore.files import File
from genscore.gate.checks import worded
from genscore.report.headline import check_named
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.report import Report


@dataclass(frozen=True)
class Evidence:
    name: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    """Each part's file name."""
    evaluation: Evaluation | None = None
    """The service's record, if it ran on one."""

    @classmethod
    def of_evaluation(cls, evaluation: Evaluation) -> Self:
        return cls(evaluation.name, evaluation.files, evaluation)

    @classmethod
    def of_files(cls, name: str | None, files: Mapping[str, Sequence[File]]) -> Self:
        """A model's graph comes first. What was passed in memory is saved under its role, which is no file's name."""
        return cls(name, {role: first.name for role, (first, *_) in files.items() if first.name != role})

    def applied_to(self, report: Report) -> Report:
        """A stored report never changes, but once its model is revoked it is shown with a gate that fails."""
        is_revoked = self.evaluation and self.evaluation.revocation
        if not is_revoked or report.gate is None or check_named(report, "not_revoked"):
            return report
        check = worded("not_revoked", "fail", "an admin has since revoked this model", limit=0, value=None)
        gate = report.gate.model_copy(update={"verdict": "fail", "checks": [check, *report.gate.checks]})
        return report.model_copy(update={"gate": gate})


NO_EVIDENCE = Evidence()
"""For a report alone, whose views then name its files by their digests."""
