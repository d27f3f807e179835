"""The report as a Python user holds it."""

from html import escape

from pydantic import PrivateAttr

from genscore import render
from genscore.report.headline import task_of, title_of
from genscore.wording import counted, number, percent
from genscore_schemas import report


class Report(report.Report):
    """How well a model generalizes. It shows itself as a page in a notebook, and as one line elsewhere."""

    _evidence: render.Evidence = PrivateAttr(default_factory=render.Evidence)

    @classmethod
    def of(cls, plain: report.Report, evidence: render.Evidence) -> "Report":
        shown = cls.model_construct(**dict(plain))
        shown._evidence = evidence
        return shown

    def __repr__(self) -> str:
        rows = counted(self.holdout.rows, task_of(self).unit)
        figures = f"{title_of('error', self.labels_from)} {percent(self.holdout.error)} on {rows}"
        gate = f", gate {self.gate.verdict}" if self.gate else ""
        warnings = "".join(f", {finding.code}" for finding in self.findings if finding.severity == "warning")
        return f"<Report: {figures}, MEC {self.capacity.mec_bits:,}, G {number(self.generalization.g)}{gate}{warnings}>"

    def __str__(self) -> str:
        return self.summary

    def __eq__(self, other: object) -> bool:
        return isinstance(other, report.Report) and dict(self) == dict(other)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe title="genscore report" sandbox srcdoc="{escape(render.html(self, self._evidence))}" '
            'style="width: 100%; height: 44rem; border: 0; resize: vertical"></iframe>'
        )
