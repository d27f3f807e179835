"""How well a detector finds each class."""

from genscore.errors import quoted
from genscore.render import scales
from genscore.render.blocks import Block, Depth, Figure, Section, Table
from genscore.render.plots import Histogram
from genscore.wording import counted, number, percent
from genscore_schemas.report import Report

_MOST_WITHOUT_A_HISTOGRAM = 20


def detected_classes(report: Report) -> Section | None:
    """By rising AP, and among equals the commonest first. Those with boxes but without objects come last."""
    if report.task != "detection" or not report.answers:
        return None
    scored = sorted((each for each in report.answers if each.labelled), key=lambda each: (each.ap, -each.labelled))
    only_boxes = [each for each in report.answers if each.predicted and not each.labelled]
    lead = (
        f"{counted(len(scored), 'class', 'classes')} with objects, weakest first. "
        f"Precision and recall are those of the boxes that score at least {number(report.interpretation.threshold)}, "
        "at an IoU of 0.5."
    )
    if report.labels_from:
        lead += " The baseline's boxes stand for the objects."
    rows = [
        [
            each.label,
            f"{each.labelled:,}",
            f"{each.rows:,}",
            number(each.ap),
            *map(percent, (each.precision, each.recall)),
        ]
        for each in (*scored, *only_boxes)
    ]
    blocks: list[Block] = [Table(["Class", "Objects", "Pictures", "AP", "Precision", "Recall"], rows, brief_rows=10)]
    if len(scored) > _MOST_WITHOUT_A_HISTOGRAM:
        blocks.insert(0, Histogram("Number of classes by AP", [each.ap or 0 for each in scored], scales.linear([0, 1])))
    gist = (
        Figure("Weakest class", number(scored[0].ap), f"AP of {quoted(scored[0].label)}") if len(scored) > 1 else None
    )
    return Section("Classes", lead, blocks, Depth.DETAIL, gist=gist)


SECTIONS = (detected_classes,)
