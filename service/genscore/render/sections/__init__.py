"""The outline that the page, the Markdown and the terminal all walk.

A section is a function from a report to a `Section`, or to None if the report has nothing for it. Each module here
lists its own in `SECTIONS`, in the order in which they are shown. Only `record` also reads the evidence.
"""

from genscore.render.blocks import Section
from genscore.render.evidence import Evidence
from genscore.render.sections import detection, diagnosis, labels, metrics, mistakes, model, overview, record
from genscore_schemas.report import Report

SECTIONS = (
    *overview.SECTIONS,
    *metrics.SECTIONS,
    *labels.SECTIONS,
    *detection.SECTIONS,
    *diagnosis.SECTIONS,
    *mistakes.SECTIONS,
    *model.SECTIONS,
)


def outline(report: Report, evidence: Evidence) -> list[Section]:
    """The first section is the verdict, whose title is the report's. The last is the evidence."""
    report = evidence.applied_to(report)
    verdict, *others = (section for make in SECTIONS if (section := make(report)))
    return [record.overruled(verdict, evidence.evaluation), *others, record.identities(report, evidence)]
