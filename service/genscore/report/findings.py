"""Everything that a reader should know before trusting the figures, most pressing first."""

from genscore.contract.measurement import Measurement
from genscore.report import comparison_findings, holdout_findings, score_findings
from genscore.report.remarks import Remark
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options
from genscore_schemas.report import Report

_CAVEATS = {
    "batch_dependent": "a row's prediction depends on the other rows in its batch, or on chance",
    "training_mode": "the model was exported in training mode",
    "threshold_doubtful": "the model's score may have been cut at the wrong threshold",
    "outputs_disagree": "the output that was scored disagrees with the model's own label",
    "empty_feature": "a feature column has no value in any row",
    "nan_input_hidden": "some rows lack a feature, which the model may not have been built for",
    "column_order_differs": "the files disagree on the order of the columns",
}


def collect_findings(report: Report, measurement: Measurement, options: Options) -> list[Remark]:
    """Those that follow from the report's figures, merged with those made while measuring; warnings first."""
    remarks = [
        *holdout_findings.find(report, measurement, options),
        *score_findings.find(report, measurement),
        *comparison_findings.find(report, measurement),
        *map(_adopted, dict.fromkeys([*measurement.findings, *measurement.capacity.findings])),
    ]
    return sorted(remarks, key=lambda remark: remark.finding.severity != "warning")


def _adopted(finding: Finding) -> Remark:
    # The summary tells of an estimated capacity along with G.
    if finding.severity == "info" or finding.code == "capacity_estimated":
        return Remark(finding)
    return Remark(finding, _CAVEATS.get(finding.code, f"the report warns of {finding.code}"))
