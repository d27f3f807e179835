"""A finding, together with the few words that stand for it in the summary."""

from dataclasses import dataclass

from genscore_schemas.finding import Finding

# For the warnings that the child makes while it measures.
_CAVEATS = {
    "batch_dependent": "a row's prediction depends on the other rows in its batch, or on chance",
    "training_mode": "the model was exported in training mode",
    "threshold_doubtful": "the model's score may have been cut at the wrong threshold",
    "outputs_disagree": "the output that was scored disagrees with the model's own label",
    "empty_feature": "a feature column has no value in any row",
    "nan_input_hidden": "some rows lack a feature, which the model may not have been built for",
    "independent_scores": "the model's scores look like separate tags, which need task=multilabel",
    "rows_without_answers": "some rows have no scored answer, and so count as right",
    "unknown_categories": "many cells match none of the model's categories",
    "missing_values_not_routed": "the exported trees do not route missing values",
    "category_codes": "the trees learned a column's codes, but were given its values",
    "layout_doubtful": "the pixels may be in the other layout",
    "pixels_not_prepared": "the arrays look like pixels that have not been prepared",
    "column_order_differs": "the files disagree on the order of the columns",
}


@dataclass(frozen=True)
class Remark:
    finding: Finding
    caveat: str | None = None
    """A clause for the summary. None for a finding that can wait, or that the summary words by itself."""


def warning(code: str, caveat: str | None, message: str) -> Remark:
    return Remark(Finding(code=code, severity="warning", message=message), caveat)


def info(code: str, message: str) -> Remark:
    return Remark(Finding(code=code, severity="info", message=message))


def from_child(finding: Finding) -> Remark:
    """Add the caveat to a finding that the child made. The summary words an estimated capacity along with G."""
    if finding.severity == "info" or finding.code == "capacity_estimated":
        return Remark(finding)
    return Remark(finding, _CAVEATS.get(finding.code, f"the report warns of {finding.code}"))
