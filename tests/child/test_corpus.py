"""Models as their exporters wrote them give the count of the framework that trained them."""

import pytest

from tests.support.corpus import NAMES, case
from tests.support.scoring import codes, refused, score

DOUBTS_OF_THE_INPUT = {
    *("threshold_doubtful", "outputs_disagree", "training_mode", "unknown_labels", "classes_look_permuted"),
    *("errors_in_runs", "independent_scores", "layout_doubtful", "pixels_not_prepared"),
    *("unknown_categories", "category_codes", "missing_values_not_routed", "export_differs"),
}


@pytest.mark.parametrize("name", NAMES)
def test_the_source_frameworks_count(name):
    expected, report = case(name).expected, score(**case(name).fields)
    assert (report.task, report.holdout.rows) == (expected["task"], expected["rows"])
    assert abs(report.holdout.correct - expected["correct"]) <= expected.get("slack", 0)
    assert ("batch_dependent" in codes(report)) == (name == "mlp_int8_dynamic")
    assert not codes(report) & DOUBTS_OF_THE_INPUT
    if report.regression:
        assert (report.regression.mae, report.regression.rmse) == pytest.approx(
            (expected["mae"], expected["rmse"]), rel=1e-3
        )
    if report.train:
        assert (report.train.rows, report.train.correct) == (expected["train_rows"], expected["train_correct"])


@pytest.mark.parametrize(
    ("name", "left_out", "code"),
    [
        ("xgboost_binary", "classes", "class_mismatch"),
        ("torch_labels_from_one", "classes", "class_mismatch"),
        ("torch_regressor", "tolerance", "tolerance_required"),
        ("sk_ridge", "tolerance", "tolerance_required"),
        ("sk_logreg_id_column", "ignore", "input_mismatch"),
        ("sk_logreg_string_labels", "label", "label_not_found"),
        ("cnn_png_folders", "divide_by", "invalid_request"),
    ],
)
def test_what_cannot_be_known_is_asked_for_by_name(name, left_out, code):
    fields = case(name).fields
    del fields[left_out]
    assert left_out in refused(code, **fields)


def test_a_binary_svcs_scores_are_read_only_on_request_and_with_a_warning():
    report = score(**case("sk_svc_binary").fields, output="output_probability")
    assert (report.holdout.correct, "outputs_disagree" in codes(report)) == (8, True)


def test_a_nan_score_makes_a_row_wrong_whatever_its_label():
    logistic = case("sk_logreg_zipmap")
    header, *rows = logistic.holdout.read_text().splitlines()
    report = score(logistic.model, "\n".join([header, *("," + row.split(",", 1)[1] for row in rows)]).encode())
    assert (report.holdout.rows, report.holdout.correct, "non_finite_output" in codes(report)) == (190, 0, True)
