"""Text cells against the graph's encoders, and what exported trees lose."""

import io

import numpy as np
import onnx
import pandas as pd
import pytest

from tests.support.scoring import codes, csv, graph, node, refused, score

ML = {"domain": "ai.onnx.ml"}


def place_among(categories):
    """Says which of the categories a cell is, and -1 for none."""
    places = {
        "keys_strings": categories,
        "values_floats": np.arange(len(categories), dtype="f4"),
        "default_float": -1.0,
    }
    encoder = node("LabelEncoder", ["x"], ["y"], **places, **ML)
    return graph([encoder], {"x": ("O", ["N", 1])}, {"y": ("f4", ["N", 1])})


def message(report, code):
    return next(finding.message for finding in report.findings if finding.code == code)


@pytest.mark.parametrize(
    ("categories", "cells", "places"),
    [
        (["a", "nan"], ["a", "", "NA"], [0, 1, 1]),
        (["a", "None"], ["", "None", "NA"], [1, 1, -1]),
        (["NA", "US"], ["NA", ""], [0, -1]),
        (["NA", "nan"], ["NA", ""], [0, 1]),
        (["None", "nan"], [""], [-1]),
        (["1.0", "2.5", "nan"], ["1", "2.50", "", "3"], [0, 1, 2, -1]),
        (["1", "2"], ["1.0", "02"], [0, 1]),
        (["1", "1.0"], ["1", "1.0", "1.00"], [0, 1, -1]),
        (["250.1", "V45"], ["250.10"], [-1]),
        (["1.0", "2.5", "1000.0"], ['"2,5"', '"1,0"', '"1,000"'], [1, 0, -1]),
        (["False", "True"], ["t", "f"], [1, 0]),
        (["2026-03-02", "2026-03-03"], ["2026-03-03 00:00:00", "2026-03-02T00:00:00.000Z"], [1, 0]),
        (["2026-03-02 00:00:00", "2026-03-02 09:30:00"], ["2026-03-02", "2026-03-02T09:30:00.000"], [0, 1]),
        (["2026-03-02"], ["1772409600000", "2026-03-02 00:00:00+01:00"], [0, 0]),
        (["2026-03-02"], ["2026-03-02 09:30:00"], [-1]),
        (["007", "010"], ["7"], [-1]),
        (["False", "True"], ["true", "FALSE"], [1, 0]),
        ([" a", " ?"], ["a", "?"], [0, 1]),
        ([" a", "a "], ["a"], [-1]),
        (["male", "female"], ["Male"], [-1]),
    ],
    ids=str,
)
def test_a_cell_is_matched_where_only_one_reading_fits(categories, cells, places):
    report = score(place_among(categories), csv(kind=cells, label=places), tolerance=0.1)
    assert report.holdout.correct == len(cells)
    assert ("unknown_categories" in codes(report)) == (-1 in places)


def test_a_few_unseen_categories_earn_only_a_note():
    report = score(place_among(["a", "b"]), csv(kind=["a", "b"] * 20 + ["c"], label=[0, 1] * 20 + [-1]), tolerance=0.1)
    assert "unknown_categories" not in codes(report)
    assert any("'kind'" in note for note in report.interpretation.notes)


def test_an_encoder_that_refuses_unknown_categories_names_the_cell():
    encoder = node("OneHotEncoder", ["x"], ["y"], cats_strings=["a", "b"], zeros=0, **ML)
    model = graph([encoder], {"x": ("O", ["N"])}, {"y": ("f4", ["N", 2])})
    assert "'B' in 'kind'" in refused("inference_failed", model, csv(kind=["a", "B"], label=[0, 1]))


def test_each_column_of_a_wide_input_is_held_against_its_own_encoder():
    nodes = [
        node("ArrayFeatureExtractor", ["x", "second"], ["size"], **ML),
        node("Gather", ["x", "first"], ["colour"], axis=1),
        node("OneHotEncoder", ["size"], ["sizes"], cats_strings=["1.0", "2.0"], **ML),
        node("OneHotEncoder", ["colour"], ["colours"], cats_strings=["1", "red"], **ML),
        node("Add", ["sizes", "colours"], ["y"]),
    ]
    model = graph(nodes, {"x": ("O", ["N", 2])}, {"y": ("f4", ["N", 1, 2])}, {"first": [0], "second": [1]})
    report = score(model, csv(colour=["blue", "blue"], size=[1, 2], label=[0, 1]))
    assert report.holdout.correct == 2
    assert "2 of 2 cells of 'colour', such as 'blue'" in message(report, "unknown_categories")
    assert "'size'" not in message(report, "unknown_categories")


def test_text_that_is_also_read_as_words_is_left_alone():
    nodes = [
        node("LabelEncoder", ["x"], ["empty"], keys_strings=[""], values_floats=[1.0], default_float=0.0, **ML),
        node("Cast", ["x"], ["same"], to=8),
        node("Equal", ["same", "word"], ["is_word"]),
        node("Where", ["is_word", "one", "empty"], ["y"]),
    ]
    constants = {"word": np.array(["yes"], object), "one": np.float32(1)}
    model = graph(nodes, {"x": ("O", ["N", 1])}, {"y": ("f4", ["N", 1])}, constants, opset=19)
    report = score(model, csv(text=["yes", "no"], label=[1, 0]))
    assert (report.holdout.correct, "unknown_categories" in codes(report)) == (2, False)


def stump(mode="BRANCH_LEQ", tracks=0, value=0.0, imputes=False):
    """One split on the second of two features."""
    tree = node(
        "TreeEnsembleRegressor",
        ["filled"],
        ["y"],
        n_targets=1,
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_featureids=[1, 0, 0],
        nodes_modes=[mode, "LEAF", "LEAF"],
        nodes_values=[value, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        nodes_missing_value_tracks_true=[tracks, 0, 0],
        target_treeids=[0, 0],
        target_nodeids=[1, 2],
        target_ids=[0, 0],
        target_weights=[0.0, 1.0],
        **ML,
    )
    imputer = node("Imputer", ["x"], ["filled"], imputed_value_floats=[0.0], replaced_value_float=np.nan, **ML)
    before = imputer if imputes else node("Identity", ["x"], ["filled"])
    return graph([before, tree], {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 1])})


@pytest.mark.parametrize(
    ("model", "a", "b", "warns"),
    [
        (stump(), 1, "", True),
        (stump(), "", 1, False),
        (stump(imputes=True), 1, "", False),
        (stump(tracks=1), 1, "", False),
        (stump("BRANCH_LT"), 1, "", False),
        (stump("BRANCH_GT"), 1, "", False),
    ],
    ids=["scikit-learn", "never split on", "imputed", "LightGBM", "XGBoost", "CatBoost"],
)
def test_missing_values_in_trees_that_do_not_route_them(model, a, b, warns):
    report = score(model, csv(a=[0, a], b=[0, b], label=[0, 1]), tolerance=0.1)
    assert ("missing_values_not_routed" in codes(report)) == warns


@pytest.mark.parametrize(
    ("model", "values", "dtype", "warns"),
    [
        (stump("BRANCH_EQ", 1), [1, 2, 3], "category", True),
        (stump("BRANCH_EQ", 1), [0, 5, 10], "category", True),
        (stump("BRANCH_EQ", 1), [0, 1, 2], "category", False),
        (stump("BRANCH_EQ", 1), [1, 2, 3], "int64", True),
        (stump("BRANCH_EQ", 1, value=2.0), [1, 2, 3], "int64", False),
        (stump(tracks=1), [1, 2, 3], "category", True),
        (stump(), [1, 2, 3], "category", False),
    ],
    ids=["shifted", "spread", "own codes", "type lost", "learned as values", "ordered", "scikit-learn"],
)
def test_a_category_that_trees_learned_by_its_codes(model, values, dtype, warns):
    frame = pd.DataFrame({"a": np.arange(60.0), "grade": pd.Series(values * 20, dtype=dtype), "label": 0.0})
    frame.to_parquet(holdout := io.BytesIO())
    assert ("category_codes" in codes(score(model, holdout.getvalue(), tolerance=0.1))) == warns


@pytest.mark.parametrize(("cell", "is_warned"), [("West", True), ("west.", True), ("north", False)])
def test_even_one_misspelt_category_is_a_warning(cell, is_warned):
    report = score(
        place_among(["east", "west"]), csv(x=["east", "west"] * 20 + [cell], y=[0, 1] * 20 + [1]), tolerance=0
    )
    assert ("unknown_categories" in codes(report)) == is_warned


def test_a_text_column_without_any_value_is_an_empty_feature():
    assert "empty_feature" in codes(score(place_among(["a", "nan"]), csv(x=["", ""], y=[0, 1]), tolerance=0))


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin", "America/Denver"])
def test_timestamps_at_midnight_are_their_days(zone):
    days, content = ["2026-03-02", "2026-03-03"], io.BytesIO()
    pd.DataFrame({"x": pd.to_datetime(days).tz_localize(zone), "y": [0, 1]}).to_parquet(content)
    assert score(place_among(days), content.getvalue(), tolerance=0).holdout.correct == 2


@pytest.mark.parametrize(("learned", "warns"), [([0, 1, 2, 3], True), ([1, 2, 3, 4], False)], ids=["codes", "values"])
def test_trees_that_never_test_the_code_0_are_tried_on_the_codes(learned, warns):
    holdout = csv(a=range(80), grade=[1, 2, 3, 4] * 20, label=[int(each != 2) for each in learned] * 20)
    report = score(stump("BRANCH_EQ", 1, value=2.0), holdout, tolerance=0.1)
    assert (report.holdout.correct, "category_codes" in codes(report)) == (40 if warns else 80, warns)


def test_text_for_trees_that_learned_codes_is_refused_with_a_word_of_them():
    holdout = csv(a=[0, 1], grade=["low", "high"], label=[0, 1])
    assert "cat.codes" in refused("input_mismatch", stump("BRANCH_EQ", 1), holdout, tolerance=0.1)


def behind_scalers(model):
    """A MinMaxScaler that clips, and a StandardScaler."""
    proto = onnx.load_from_string(model)
    proto.graph.node[0].input[0] = "standard"
    steps = [
        node("Constant", [], ["factors"], value_floats=[0.5, 2.0]),
        node("Constant", [], ["low"], value_float=0.0),
        node("Mul", ["x", "factors"], ["scaled"]),
        node("Add", ["low", "scaled"], ["shifted"]),
        node("Clip", ["shifted", "low"], ["clipped"]),
        node("Scaler", ["clipped"], ["standard"], offset=[0.0], scale=[1.0], **ML),
    ]
    proto.graph.node.extend(steps)
    return proto.SerializeToString()


@pytest.mark.parametrize(
    ("imputes", "a", "b", "warns"), [(False, 1, "", True), (False, "", 1, False), (True, 1, "", False)]
)
def test_missing_values_are_followed_through_arithmetic(imputes, a, b, warns):
    report = score(behind_scalers(stump(imputes=imputes)), csv(a=[0, a], b=[0, b], label=[0, 1]), tolerance=0.1)
    assert ("missing_values_not_routed" in codes(report)) == warns


def test_a_category_that_was_scaled_was_learned_by_its_values():
    frame = pd.DataFrame({"a": np.arange(60.0), "grade": pd.Categorical([1, 2, 3] * 20), "label": 0.0})
    frame.to_parquet(holdout := io.BytesIO())
    assert "category_codes" not in codes(score(behind_scalers(stump(tracks=1)), holdout.getvalue(), tolerance=1))
